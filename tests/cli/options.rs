//! The options of the command line.

use std::fs;
use std::path::Path;

use crate::common::{JOB, OUT, read_csv};
use crate::rig::{ROOMY, Rig};
use crate::{quick, sandbox};

const SMALL: &str = "sizes: 4\nbackends: cpu-naive";

#[test]
fn without_out_each_run_gets_its_own_file_under_results() {
    let sandbox = sandbox();
    sandbox.write("mine.yaml", &quick(SMALL));
    let said = [(); 2].map(|()| sandbox.run(&["mine.yaml"]).exits(0).stdout).concat();
    let files: Vec<_> = fs::read_dir(sandbox.path("results")).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), 2);
    for file in files {
        let name = file.file_name().into_string().unwrap();
        assert!(name.starts_with("mine-2") && name.ends_with(".csv") && said.contains(&name), "{name}: {said}");
        assert_eq!(read_csv(&file.path()).len(), 1);
    }
}

#[test]
fn a_jobs_name_cannot_lead_its_results_out_of_the_folder() {
    let sandbox = sandbox();
    sandbox.write(JOB, &quick(&format!("name: ../a/b\n{SMALL}")));
    sandbox.run(&[JOB]).exits(0);
    assert!(fs::read_dir(sandbox.path("results")).unwrap().map(|file| file.unwrap().path().is_file()).eq([true]));
}

#[test]
fn out_makes_the_folders_that_it_names() {
    let sandbox = sandbox();
    sandbox.write(JOB, &quick(SMALL));
    sandbox.run(&[JOB, "--out", "new/folder/rows.csv"]).exits(0);
    assert_eq!(read_csv(&sandbox.path("new/folder/rows.csv")).len(), 1);
}

#[test]
fn an_existing_file_is_replaced_only_with_force() {
    let sandbox = sandbox();
    sandbox.write(JOB, &quick(SMALL));
    let precious = "precious\n".repeat(1000);
    sandbox.write(OUT, &precious);
    assert!(sandbox.run(&[JOB, "--out", OUT]).exits(2).stderr.contains("--force"));
    sandbox.run(&["absent.yaml", "--out", OUT, "--force"]).exits(2);
    sandbox.run(&[JOB, "--out", OUT, "--force", "--dry-run"]).exits(0);
    assert_eq!(sandbox.read(OUT), precious);
    sandbox.run(&[JOB, "--out", OUT, "--force"]).exits(0);
    assert_eq!(read_csv(&sandbox.path(OUT)).len(), 1);
}

#[test]
fn only_allows_any_value_of_a_column_and_requires_every_column() {
    let (sandbox, job) = (sandbox(), quick("sizes: [4, 5, 6]\nbackends: [cpu-naive, cpu-simd]"));
    let all = sandbox.run_job(&job, &[]).exits(0);
    let some = sandbox.run_job(&job, &["--only", "m=4", "--only", "m=6", "--only", "backend=cpu-simd"]).exits(0);
    assert_eq!(some.column("point_id"), [&all.rows[1]["point_id"], &all.rows[5]["point_id"]]);
}

#[test]
fn devices_keeps_the_run_off_the_other_gpus() {
    let rig = Rig::new(&[("One", ROOMY, 0), ("Other", ROOMY, 0), ("One", ROOMY, 0)]);
    let job = quick("sizes: 1..6\nbackends: simulated");
    assert_eq!(rig.run_job(&job, &["--devices", "2"]).exits(0).column("device_uuid"), ["SIM-2"; 6]);
    assert_eq!(rig.run_job(&job, &["--devices", "1,2"]).exits(0).column("device_uuid"), ["SIM-1", "SIM-2"].repeat(6));
    assert!(rig.run_job(&job, &["--devices", "3"]).exits(2).stderr.contains("3 GPUs"));
}

#[test]
fn a_dry_run_lists_memory_work_and_skips_and_runs_nothing() {
    let rig = Rig::new(&[("Sim", 1 << 20, 0)]);
    let run = rig.run_job("sizes: [100, 1000]\nbackends: simulated", &["--dry-run"]).exits(0);
    let line = |size| run.stdout.lines().find(|line| line.contains(size)).unwrap_or_default();
    assert!(["117.2 KiB", "2 MFLOP", "Sim"].iter().all(|part| line("100x100x100").contains(part)), "{run}");
    assert!(line("1000x1000x1000").contains("skipped"), "{run}");
    assert!(rig.log().is_empty() && !rig.path(OUT).exists());
}

#[test]
fn every_shipped_job_passes_a_dry_run() {
    let jobs = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("jobs")).unwrap();
    let paths = jobs.map(|job| job.unwrap().path());
    let jobs: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "yaml")).collect();
    assert!(jobs.len() >= 5);
    for job in jobs {
        let run = sandbox().run(&[job.to_str().unwrap(), "--dry-run"]).exits(0);
        assert!(run.stdout.contains("FLOP"), "{run}");
    }
}

#[test]
fn quiet_prints_nothing_unless_something_went_wrong() {
    let rig = Rig::of(1);
    let job =
        |fault| quick(&format!("sizes: 4\nbackends: [cpu-naive, {{name: simulated, params: {{FAULT: {fault}}}}}]"));
    let good = rig.run_job(&job("none"), &["-q"]).exits(0);
    assert!(good.stdout.is_empty() && good.stderr.is_empty() && good.rows.len() == 2, "{good}");
    let bad = rig.run_job(&job("zeros"), &["-q"]).exits(1);
    assert!(bad.stdout.contains(&bad.rows[1]["message"]) && !bad.stdout.contains("cpu-naive"), "{bad}");
}

#[test]
fn off_a_terminal_progress_is_plain_lines_and_the_closing_table_ends_with_the_path() {
    let run = sandbox().run_job(&quick("sizes: [4, 5]\nbackends: cpu-naive"), &[]).exits(0);
    assert!(run.stderr.contains("[1/2]") && run.stderr.contains("[2/2]"), "{run}");
    assert!(!run.to_string().contains(['\x1b', '\r']), "{run}");
    assert!(
        run.stdout.contains("4x4x4") && run.stdout.contains("5x5x5") && run.stdout.trim_end().ends_with(OUT),
        "{run}"
    );
}
