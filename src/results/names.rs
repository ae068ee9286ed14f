//! Rows in words.

use super::Row;
use crate::gemm::number;

impl Row {
    /// Its backend with its tile and parameters.
    pub fn variant_name(&self) -> String {
        let tile = if self.tile.is_empty() { String::new() } else { format!("tile {}", self.tile) };
        words([&self.backend.0, &tile, &self.params.0])
    }

    /// Its precision and size, and what else is not the default.
    pub fn problem_name(&self) -> String {
        words([&self.precision, &self.size().to_string(), &self.particulars()])
    }

    /// "squares: cuda-tiled tile 32 f32 64x64x64"
    pub fn name(&self) -> String {
        format!("{}: {} {}", self.job.0, self.variant_name(), self.problem_name())
    }

    /// Its device's model, and which card where each has rows of its own.
    pub fn place_name(&self) -> String {
        let card = self.card().map(|uuid| format!("({uuid})")).unwrap_or_default();
        words([&self.device.0, &card])
    }

    /// "fail (missing-terms): 12 of 4096 elements..."
    pub fn verdict(&self) -> String {
        let diagnosis = self.diagnosis.map(|diagnosis| format!(" ({diagnosis})")).unwrap_or_default();
        let colon = if self.message.0.is_empty() { "" } else { ": " };
        format!("{}{diagnosis}{colon}{}", self.status, self.message.0)
    }

    /// What its problem has besides its precision and size, leaving out defaults.
    pub fn particulars(&self) -> String {
        let unless = |is_default: bool, text: String| if is_default { String::new() } else { text };
        let has_own_output = self.output == "f32" && !["f32", "tf32"].contains(&self.precision.as_str());
        let default_input = if self.precision == "i8" { "integers -128..127" } else { "normal" };
        words([
            &unless(!has_own_output, "to f32".into()),
            &unless(self.layout == "row", self.layout.clone()),
            &unless(self.transpose == "nn", self.transpose.clone()),
            &unless(self.alpha.0 == 1.0, format!("alpha {}", number(self.alpha.0))),
            &unless(self.beta.0 == 0.0, format!("beta {}", number(self.beta.0))),
            &unless(self.batch == 1, format!("batch {}", self.batch)),
            &unless(self.pad == 0, format!("pad {}", self.pad)),
            &unless(self.input.0 == default_input, format!("({})", self.input.0)),
            &unless(self.seed == 1, format!("seed {}", self.seed)),
            &unless(!self.in_place, "in place".into()),
            &unless(self.panels.is_none(), "in panels, timed without copies".into()),
        ])
    }
}

/// Those that are not empty, with spaces between.
pub fn words<const N: usize>(parts: [&String; N]) -> String {
    parts.into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// "1 point", "2 points".
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
