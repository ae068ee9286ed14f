//! Speedups between the CPU and a GPU. The two cannot take turns, so it is the ratio of their rows, known only at the end.

use std::collections::HashMap;

use super::{Real, Row};
use crate::schedule::{Slot, Sweep};

/// For each baseline. Of several GPUs, the first one's time is kept.
#[derive(Default)]
pub struct BaselineTimes(HashMap<usize, (Slot, f64)>);

impl BaselineTimes {
    pub fn note(&mut self, sweep: &Sweep, slot: Slot, row: &Row) {
        if let Some(time) = row.time_ms.filter(|_| sweep.baselines[slot.point] == Some(slot.point)) {
            let kept = self.0.entry(slot.point).or_insert((slot, time.0));
            if slot < kept.0 {
                *kept = (slot, time.0);
            }
        }
    }

    pub fn fill_speedup(&self, sweep: &Sweep, slot: Slot, row: &mut Row) {
        let baseline =
            sweep.baselines[slot.point].filter(|&baseline| sweep.is_on_cpu(baseline) != sweep.is_on_cpu(slot.point));
        if let Some(((_, baseline), time)) = baseline.and_then(|baseline| self.0.get(&baseline)).zip(row.time_ms) {
            row.speedup = Real::of(baseline / time.0, 4);
        }
    }
}
