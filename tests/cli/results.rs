//! What the CSV holds.

use std::path::Path;

use gemm_runner::outcome::Status;

use crate::common::{OUT, Row, number};
use crate::rig::{HELD, ROOMY, Rig};
use crate::{quick, sandbox};

/// Later releases only append to this.
const HEADER: &str = "job,backend,precision,m,n,k,tile,status,time_ms,gflops,speedup,\
    l2_error,rel_l2_error,max_abs_error,sum_abs_error,mean_abs_error,mismatches,error_ratio,checked_pct,\
    diagnosis,message,layout,transpose,alpha,beta,batch,pad,output,input,seed,params,in_place,placement,calls,\
    baseline,tolerance,memory_limit,time_min_ms,noise_pct,samples,cache,timer,transfer_ms,reference_ms,peak_pct,\
    kernel,registers,shared_bytes,device_bytes,panels,source_hash,\
    device,device_uuid,sm_clock_mhz,power_w,throttled,driver,library,host,started_at,runner_version,job_hash,point_id,plan_index,plan_points,plan_hash,\
    reference,job_file,guards,search_id,search_rank,caveats,prepare_ms,epilogue,scales,weights,groups";

const NORMS: [&str; 6] =
    ["l2_error", "rel_l2_error", "max_abs_error", "sum_abs_error", "mean_abs_error", "error_ratio"];

/// To the four digits that cells have at least.
fn is_close(x: f64, y: f64) -> bool {
    (x / y - 1.0).abs() < 1e-3
}

#[test]
fn the_header_is_the_documented_one() {
    let sandbox = sandbox();
    sandbox.run_job(&quick("sizes: 4\nbackends: cpu-naive"), &[]).exits(0);
    assert_eq!(sandbox.read(OUT).split_once("\r\n").unwrap().0, HEADER);
}

#[test]
fn a_row_states_its_point() {
    let job = "name: all
sizes: 6x5x4
precisions: half
output: f32
layouts: col
transposes: tn
alpha: -2
beta: 0.5
batch: 3
pad: 1
inputs: uniform 0..10
seed: 7
backends: {name: cpu-tiled, tiles: 2}
timing: {warmup: 0, samples: 3, cache: hot}";
    let run = sandbox().run_job(job, &[]).exits(0);
    let cells = |names: &str| names.split(' ').map(|name| run.rows[0][name].as_str()).collect::<Vec<_>>().join(",");
    assert_eq!(cells("job backend precision m n k tile status"), "all,cpu-tiled,f16,6,5,4,2,pass");
    assert_eq!(
        cells("layout transpose alpha beta batch pad output input seed"),
        "col,tn,-2,0.5,3,1,f32,uniform 0..10,7"
    );
    assert_eq!(cells("mismatches checked_pct samples cache timer diagnosis message"), "0,100,3,hot,clock,,");
}

#[test]
fn gflops_counts_2mnk_for_each_product_and_8mnk_if_complex() {
    let job = quick("sizes: 6x5x4\nbatch: 3\nprecisions: [f32, cf32]\nbackends: cpu-naive");
    let run = sandbox().run_job(&job, &[]).exits(0);
    let flops = |row| number(row, "gflops") * number(row, "time_ms") * 1e6;
    assert!(is_close(flops(&run.rows[0]), 720.0) && is_close(flops(&run.rows[1]), 2880.0), "{:?}", run.rows);
}

#[test]
fn a_finished_file_is_in_plan_order_whatever_order_the_rows_came_in() {
    let rig = Rig::of(1);
    let job = quick(&format!("sizes: [9, 3, 5]\nbackends: [{HELD}, cpu-naive]"));
    let mut running = rig.start_job(&job, &[]);
    rig.wait_for_held(&mut running, 1);
    running.wait_until("the CPU's rows are on disk", || rig.read(OUT).matches(",cpu-naive,").count() == 3);
    rig.release();
    let run = running.finish().exits(0);
    assert_eq!(run.column("m"), ["9", "9", "3", "3", "5", "5"]);
    assert_eq!(run.column("backend"), ["simulated", "cpu-naive"].repeat(3));
}

#[test]
fn speedup_is_one_for_the_baseline_and_measured_for_the_rest_of_its_kind() {
    let job = "jobs:
- {sizes: 16, backends: [cpu-simd, cpu-naive], baseline: cpu-naive}
- {sizes: 16, backends: {name: simulated, params: {COPY: [1, 2]}}, baseline: simulated}
- {sizes: 16, backends: cpu-simd}";
    let run = Rig::of(1).run_job(&quick(job), &[]).exits(0);
    assert_eq!([1, 2, 4].map(|at| &run.rows[at]["speedup"]), ["1", "1", ""]);
    assert!(number(&run.rows[0], "speedup") > 0.0 && number(&run.rows[3], "speedup") > 0.0);
}

#[test]
fn speedup_between_the_cpu_and_a_gpu_is_the_ratio_of_their_rows() {
    for (baseline, at) in [("cpu-naive", 0), ("simulated", 1)] {
        let job = quick(&format!("sizes: 16\nbackends: [cpu-naive, simulated]\nbaseline: {baseline}"));
        let run = Rig::new(&[("Sim", ROOMY, 2)]).run_job(&job, &[]).exits(0);
        let is_ratio =
            |row| is_close(number(row, "speedup"), number(&run.rows[at], "time_ms") / number(row, "time_ms"));
        assert!(run.rows.len() == 2 && run.rows.iter().all(is_ratio), "{:?}", run.rows);
    }
}

#[test]
fn a_baseline_that_fails_gives_no_speedup() {
    let job = "sizes: 8\nbackends: [cpu-naive, {name: simulated, params: {FAULT: [zeros, none]}}]\nbaseline: simulated";
    let run = Rig::of(1).run_job(&quick(job), &[]).exits(1);
    assert_eq!(run.column("status"), ["pass", "fail", "pass"]);
    assert_eq!(run.column("speedup"), [""; 3]);
}

#[test]
fn norms_are_the_same_on_every_run_and_any_number_of_threads() {
    let job = quick("sizes: [210x190x20, 70x40x600]\nprecisions: [f64, cf32]\nbackends: [cpu-tiled, cpu-simd]");
    let norms = |threads| {
        let run = sandbox().run_job(&job, &["--threads", threads]).exits(0);
        run.rows.iter().map(|row: &Row| NORMS.map(|name| number(row, name))).collect::<Vec<_>>()
    };
    let first = norms("1");
    assert!(first.len() == 8 && first.iter().any(|norms| norms[0] > 0.0));
    for threads in ["1", "2", "7"] {
        assert_eq!(norms(threads), first, "{threads} threads");
    }
}

#[test]
fn a_size_too_large_for_any_machine_is_a_skipped_row_with_its_memory() {
    let job = quick("sizes: [10000000, 1000000000000, 4]\nbackends: [cpu-simd, simulated]");
    let run = Rig::of(1).run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["skipped", "skipped", "skipped", "skipped", "pass", "pass"]);
    assert!(run.rows[..2].iter().all(|row| row["message"].contains("1.066 PiB")), "{run}");
    assert!(run.rows[2..4].iter().all(|row| row["message"].contains("memory")), "{run}");
}

#[test]
fn an_answer_that_overflows_is_a_skipped_row() {
    let job = quick("sizes: 2x2x8192\nprecisions: [f16, f32]\ninputs: uniform 0..10\nbackends: cpu-simd");
    let run = sandbox().run_job(&job, &[]).exits(0);
    assert_eq!(run.column("status"), ["skipped", "pass"]);
    assert!(run.rows[0]["message"].contains("overflow"), "{run}");
}

#[test]
fn names_that_a_spreadsheet_would_change_stay_text() {
    let names = ["=1+1", "007", "a,\"b\""].map(|name| format!("- {{name: '{name}', sizes: 4, backends: cpu-naive}}\n"));
    let run = sandbox().run_job(&quick(&format!("jobs:\n{}", names.concat())), &[]).exits(0);
    assert_eq!(run.column("job"), ["'=1+1", "'007", "a,\"b\""]);
    assert!(["point_id", "job_hash", "runner_version"].iter().all(|&name| run.rows[0][name].parse::<f64>().is_err()));
}

#[test]
fn results_of_the_first_release_still_read_whole() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/results-v1.csv");
    let rows: Vec<gemm_runner::results::Row> =
        csv::Reader::from_path(&sample).unwrap().deserialize().collect::<Result<_, _>>().unwrap();
    let statuses = [Status::Pass, Status::Fail, Status::Crash, Status::Timeout, Status::Error, Status::Skipped];
    assert!(statuses.iter().all(|&status| rows.iter().any(|row| row.status == status)));
    assert!(rows.iter().any(|row| row.job.0 == "=1+1"));

    let mut writer = csv::Writer::from_writer(Vec::new());
    rows.iter().for_each(|row| writer.serialize(row).unwrap());
    let (written, original) = (writer.into_inner().unwrap(), crate::common::read_csv(&sample));
    for (again, original) in csv::Reader::from_reader(&written[..]).deserialize::<Row>().zip(original) {
        let again = again.unwrap();
        original.iter().for_each(|(name, cell)| assert_eq!(&again[name], cell, "{name}"));
    }
}
