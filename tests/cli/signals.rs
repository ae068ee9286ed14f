//! A run that is stopped keeps its rows and leaves no process behind.

use rustix::process::{Pid, Signal};

use crate::common::{OUT, Run, wait_until};
use crate::quick;
use crate::rig::{HELD, Rig, is_alive};

/// Sends the signal when five rows are on disk and both devices are in the middle of a launch.
fn stop_with(signal: Signal) -> Run {
    let rig = Rig::of(2);
    let job = format!("jobs:\n- {{sizes: 1..5, backends: cpu-naive}}\n- {{sizes: 6..9, backends: {HELD}}}");
    let mut running = rig.start_job(&quick(&job), &[]);
    let workers: Vec<Pid> = rig.wait_for_held(&mut running, 2);
    running.wait_until("five rows are on disk", || rig.read(OUT).matches("\r\n").count() == 6);
    assert!(workers.iter().all(|&worker| is_alive(worker)));
    running.signal(signal);
    let run = running.finish();
    wait_until("the workers have gone", || !workers.iter().any(|&worker| is_alive(worker)));
    run
}

#[test]
fn sigint_and_sigterm_keep_the_finished_rows_in_plan_order() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let run = stop_with(signal).exits(code);
        assert_eq!(run.column("m"), ["1", "2", "3", "4", "5"]);
        assert_eq!(run.column("status"), ["pass"; 5]);
        assert!(run.stdout.contains(OUT), "{run}");
    }
}

#[test]
fn kill_9_leaves_the_finished_rows_and_no_worker() {
    let run = stop_with(Signal::KILL);
    assert_eq!(run.code, None);
    assert_eq!(run.column("status"), ["pass"; 5]);
}

#[test]
fn a_run_that_ends_by_itself_has_waited_for_its_workers() {
    let rig = Rig::of(2);
    rig.run_job(&quick("sizes: 1..8\nbackends: simulated"), &[]).exits(0);
    assert!(!rig.begun().iter().any(|entry| is_alive(entry.worker)));
}
