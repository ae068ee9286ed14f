//! What a person sees: progress and logs on standard error, tables on standard output.

mod progress;
mod summary;
mod table;
mod totals;

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::ProgressBar;
use tracing::Level;

pub use progress::Progress;
pub use summary::Summary;
pub use table::Table;
pub use totals::Totals;

use crate::results::Row;

/// Hidden until a sweep shows it. Logs are written around it.
static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

struct AroundBar;

impl Write for AroundBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed terminal is no reason to stop a sweep.
        BAR.suspend(|| io::stderr().write_all(bytes)).ok();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start_logging(level: Level) {
    let logger = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(|| AroundBar);
    if level > Level::INFO {
        logger.with_timer(tracing_subscriber::fmt::time::uptime()).init()
    } else {
        logger.without_time().init()
    }
}

fn is_terminal() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb")
}

/// Prints a line. A reader that has gone, as `head` does, is no error.
pub fn say(text: impl std::fmt::Display) {
    writeln!(io::stdout(), "{text}").ok();
}

/// A row's backend with its tile and parameters.
pub fn variant_name(row: &Row) -> String {
    let tile = if row.tile.is_empty() { String::new() } else { format!("tile {}", row.tile) };
    words([&row.backend.0, &tile, &row.params.0])
}

/// A row's precision and size, and what else is not the default.
pub fn problem_name(row: &Row) -> String {
    words([&row.precision, &row.size().to_string(), &particulars(row)])
}

/// What a row's problem has besides its precision and size, leaving out defaults.
fn particulars(row: &Row) -> String {
    let unless = |is_default: bool, text: String| if is_default { String::new() } else { text };
    let has_own_output = row.output == "f32" && !["f32", "tf32"].contains(&row.precision.as_str());
    words([
        &unless(!has_own_output, "to f32".into()),
        &unless(row.layout == "row", row.layout.clone()),
        &unless(row.transpose == "nn", row.transpose.clone()),
        &unless(row.alpha.0 == 1.0, format!("alpha {}", crate::gemm::number(row.alpha.0))),
        &unless(row.beta.0 == 0.0, format!("beta {}", crate::gemm::number(row.beta.0))),
        &unless(row.batch == 1, format!("batch {}", row.batch)),
        &unless(row.pad == 0, format!("pad {}", row.pad)),
        &unless(
            row.input.0 == if row.precision == "i8" { "integers -128..127" } else { "normal" },
            format!("({})", row.input.0),
        ),
        &unless(row.seed == 1, format!("seed {}", row.seed)),
    ])
}

fn words<const N: usize>(parts: [&String; N]) -> String {
    parts.into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// "1 point", "2 points".
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
