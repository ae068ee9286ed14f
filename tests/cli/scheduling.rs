//! How points are shared out among devices of unequal speed and memory.

use std::fs;

use rustix::process::Pid;

use crate::quick;
use crate::rig::{HELD, ROOMY, Rig, distinct, status};

#[test]
fn all_devices_work_at_once_and_each_point_runs_exactly_once_and_alone() {
    let rig = Rig::new(&[("Sim", ROOMY, 0), ("Sim", ROOMY / 2, 1), ("Sim", ROOMY / 4, 4)]);
    let job = quick("sizes: 1..20\nbackends: {name: simulated, params: {FAULT: hold, COPY: [1, 2, 3]}}");
    let mut running = rig.start_job(&job, &[]);
    rig.wait_for_held(&mut running, 3);
    let at_once = rig.log();
    assert!(at_once.len() == 3 && distinct(at_once.iter().map(|entry| &entry.device)) == 3, "{at_once:?}");
    rig.release();

    let run = running.finish().exits(0);
    assert_eq!(run.column("status"), ["pass"; 60]);
    assert_eq!(distinct(run.column("point_id")), 60);
    rig.assert_no_overlap();
    let begun = rig.begun();
    assert_eq!((begun.len(), distinct(begun.iter().map(|entry| &entry.point))), (60, 60));
    assert_eq!(distinct(begun.iter().map(|entry| entry.worker.as_raw_pid())), 3, "one worker for each device");
    for row in &run.rows {
        let point = format!("{0}x{0}x{0}/{1}", row["m"], row["params"].replace(' ', "/"));
        assert!(begun.iter().any(|entry| entry.point == point && entry.device == row["device_uuid"]), "{row:?}");
    }
}

#[test]
fn a_busy_device_holds_up_no_other() {
    let rig = Rig::of(2);
    let job = quick(&format!("jobs:\n- {{sizes: 100, backends: {HELD}}}\n- {{sizes: 1..30, backends: simulated}}"));
    let mut running = rig.start_job(&job, &[]);
    running.wait_until("all points have begun", || rig.begun().len() == 31);
    rig.release();
    assert_eq!(running.finish().exits(0).column("status"), ["pass"; 31]);
}

#[test]
fn the_points_of_a_problem_share_one_device_even_across_jobs() {
    let job = "jobs:
- {sizes: 1..12, backends: {name: simulated, params: {COPY: [1, 2]}}}
- {sizes: 1..12, backends: {name: simulated, params: {COPY: 3}}}";
    let run = Rig::new(&[("Sim", ROOMY, 1), ("Sim", ROOMY, 2), ("Sim", ROOMY, 3)]).run_job(&quick(job), &[]).exits(0);
    assert_eq!(run.column("status"), ["pass"; 36]);
    assert_eq!(distinct(run.rows.iter().map(|row| (&row["m"], &row["device_uuid"]))), 12);
}

#[test]
fn each_reference_is_computed_once_for_all_jobs_backends_and_models() {
    let job = "jobs:
- {sizes: 1..6, backends: [cpu-naive, simulated]}
- {sizes: 4..9, backends: [cpu-simd, simulated]}";
    let run = Rig::new(&[("One", ROOMY, 0), ("Other", ROOMY, 0)]).run_job(&quick(job), &["-v"]).exits(0);
    assert_eq!(run.rows.len(), 36);
    for size in 1..=9 {
        assert_eq!(run.stderr.matches(&format!("reference for f32 {size}x{size}x{size} ")).count(), 1, "{run}");
    }
}

#[test]
fn large_problems_go_to_the_device_with_room_for_them() {
    let rig = Rig::new(&[("Sim", 10_000, 0), ("Sim", 100_000, 2), ("Sim", 10_000, 0)]);
    let run = rig.run_job(&quick("sizes: [60..69, 4..9, 200]\nbackends: simulated"), &[]).exits(0);
    assert_eq!(run.column("status"), [&["pass"; 16][..], &["skipped"]].concat());
    assert_eq!(run.column("device_uuid")[..10], ["SIM-1"; 10]);
    assert!(run.rows[16]["message"].contains("468.8 KiB"), "{:?}", run.rows[16]);
    rig.assert_no_overlap();
}

#[test]
fn a_point_has_one_row_for_each_model() {
    let rig = Rig::new(&[("Big", ROOMY, 0), ("Small", 10_000, 0), ("Big", ROOMY, 0)]);
    let run = rig.run_job(&quick("sizes: [8, 64]\nbackends: simulated"), &[]).exits(0);
    assert_eq!(run.column("device"), ["Big", "Small", "Big", "Small"]);
    assert_eq!(run.column("status"), ["pass", "pass", "pass", "skipped"]);
    assert_eq!(run.rows[0]["point_id"], run.rows[1]["point_id"]);
}

/// Prepared problems are files in memory, which a process's resident size leaves out.
fn prepared_problems(runner: Pid) -> usize {
    let files = fs::read_dir(format!("/proc/{runner}/fd")).into_iter().flatten().flatten();
    files.filter(|file| fs::read_link(file.path()).is_ok_and(|to| to.to_string_lossy().contains("memfd:"))).count()
}

/// The peak KiB of the runner with its worker, and the most problems that were seen prepared at once.
fn peak_memory(problems: usize) -> (u64, usize) {
    let rig = Rig::of(1);
    // Leaking one matrix for each problem would be half a MiB each.
    let job = format!(
        "jobs:\n- {{sizes: 256x256x1, precisions: f64, seed: 1..{problems}, backends: simulated}}\n\
         - {{sizes: 2, backends: {HELD}}}"
    );
    let mut running = rig.start_job(&quick(&job), &["--threads", "2"]);
    let (runner, mut most_prepared) = (running.pid(), 0);
    running.wait_until("the last problem is held", || {
        most_prepared = most_prepared.max(prepared_problems(runner));
        rig.read("log").contains("hold")
    });
    let kib = |pid| status(pid, "VmHWM").or(status(pid, "VmRSS")).unwrap().trim_end_matches(" kB").parse::<u64>();
    let peak = kib(runner).unwrap() + kib(rig.wait_for_held(&mut running, 1)[0]).unwrap();
    rig.release();
    running.finish().exits(0);
    (peak, most_prepared)
}

#[test]
fn ten_times_the_problems_take_about_the_same_memory() {
    let ((few, _), (many, most_prepared)) = (peak_memory(12), peak_memory(120));
    assert!(many < few + 20 * 1024, "{few} KiB grew to {many} KiB");
    assert!((1..=12).contains(&most_prepared), "{most_prepared} problems were in memory at once");
}
