//! `--dry-run`: the rows that a run would have.

use super::Exit;
use crate::backend::Request;
use crate::device::Device;
use crate::gemm::{Bytes, rounded};
use crate::results::Row;
use crate::schedule::Sweep;
use crate::terminal::{Table, count, problem_name, say, variant_name};

fn flops(amount: f64) -> String {
    const UNITS: [&str; 7] = ["", "k", "M", "G", "T", "P", "E"];
    let unit = (amount.max(1.0).log10() as usize / 3).min(UNITS.len() - 1);
    format!("{} {}FLOP", rounded(amount / 1e3f64.powi(unit as i32), 3), UNITS[unit])
}

pub fn dry_run(sweep: &Sweep) -> Exit {
    let stand_in = Device::typical_gpu(90);
    let mut table = Table::new(&["job", "backend", "problem", ">memory", ">work", "where"]);
    let (mut rows, mut skipped, mut work, mut most_memory) = (0, 0, 0.0, Bytes(0));
    for slot in sweep.slots() {
        let (problem, mut row) = (sweep.problem(slot.point), Row::asked(sweep, slot));
        let (memory, fate) = match sweep.assess(slot) {
            Ok(recipe) => {
                row.tile = recipe.tile.map(|tile| tile.to_string()).unwrap_or_default();
                (work, most_memory) = (work + problem.flops(), most_memory.max(recipe.memory(problem)));
                (recipe.memory(problem), sweep.pools[slot.pool][0].model.clone())
            }
            Err(reason) => {
                skipped += 1;
                // What a backend's own rules say is worth knowing before the job gets to a GPU.
                let request = Request { problem, variant: sweep.variant(slot.point), device: &stand_in };
                let rule =
                    sweep.backend(slot.point).recipe(request).err().filter(|_| sweep.pools[slot.pool].is_empty());
                (
                    problem.bytes(),
                    format!("skipped: {reason}{}", rule.map(|rule| format!("; and {rule}")).unwrap_or_default()),
                )
            }
        };
        rows += 1;
        table.push([
            row.job.0.clone(),
            variant_name(&row),
            problem_name(&row),
            memory.to_string(),
            flops(problem.flops()),
            fate,
        ]);
    }
    say(table);
    say(format_args!(
        "{}: {} to run and {skipped} skipped. One call of each is {} in all; the largest takes {most_memory}.",
        count(rows, "row"),
        rows - skipped,
        flops(work),
    ));
    Exit::Passed
}
