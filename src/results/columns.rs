//! The CSV's columns by name, and what each holds.

use std::sync::LazyLock;

use super::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Real,
    Whole,
    Truth,
}

const REALS: &str = "time_ms gflops speedup l2_error rel_l2_error max_abs_error sum_abs_error mean_abs_error error_ratio \
    checked_pct alpha beta time_min_ms noise_pct transfer_ms reference_ms peak_pct sm_clock_mhz power_w";

const WHOLES: &str = "m n k mismatches batch pad seed calls memory_limit samples registers shared_bytes device_bytes \
    panels plan_index plan_points";

/// In the order of the file.
pub static COLUMNS: LazyLock<Vec<(String, Kind)>> = LazyLock::new(|| {
    let Ok(serde_json::Value::Object(cells)) = serde_json::to_value(Row::default()) else { return Vec::new() };
    let kind = |name: &str| match name {
        _ if REALS.split(' ').any(|real| real == name) => Kind::Real,
        _ if WHOLES.split(' ').any(|whole| whole == name) => Kind::Whole,
        "in_place" => Kind::Truth,
        _ => Kind::Text,
    };
    cells.keys().map(|name| (name.clone(), kind(name))).collect()
});

/// Every result file has the columns up to this one. Those after it read as empty where they are absent.
pub const LAST_REQUIRED: &str = "point_id";
