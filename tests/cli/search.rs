//! `search`: a budget of variants, their leaders, and what the other commands make of them.

use std::collections::HashSet;

use crate::common::{JOB, OUT, Row, column, read_csv, write_csv};
use crate::rig::Rig;
use crate::{quick, sandbox};

/// Twelve variants, of which the two without a delay are by far the fastest.
const SMALL: &str = "backends: {name: simulated, params: {DELAY: [0, 20, 21, 22, 23, 24], COPY: [1, 2]}}";
const LARGE: &str = "backends: {name: simulated, params: {DELAY: 0..3, COPY: 1..100}}";

fn job(sizes: &str, budget: usize, backends: &str) -> String {
    quick(&format!("sizes: {sizes}\nsearch: {{budget: {budget}}}\n{backends}"))
}

fn winners(rows: &[Row]) -> Vec<&Row> {
    rows.iter().filter(|row| row["search_rank"] == "1").collect()
}

#[test]
fn a_search_keeps_to_its_budget_and_ranks_five_leaders_for_each_problem() {
    let run = Rig::of(1).run_job(&job("[4, 5]", 9, LARGE), &[]).exits(0);
    assert_eq!(run.column("point_id").into_iter().collect::<HashSet<_>>().len(), 18, "{run}");
    assert_eq!(run.column("search_id").into_iter().collect::<HashSet<_>>().len(), 2);
    let mut ranks = run.column("search_rank");
    ranks.retain(|rank| !rank.is_empty());
    ranks.sort_unstable();
    assert_eq!(ranks.concat(), "1122334455");
    assert_eq!(run.stdout.matches("after trying 9 of 400 variants").count(), 2, "{run}");
    // The two problems are prepared at the same time, so either may run first.
    let start = |rows: &[Row]| rows.iter().map(|row| row["started_at"].clone()).min();
    let mut searches: Vec<&[Row]> = run.rows.chunks(9).collect();
    searches.sort_by_key(|rows| start(rows));
    let first_winner = &winners(searches[0])[0]["params"];
    assert!(searches[1].iter().any(|row| row["params"] == *first_winner), "the next problem starts from it: {run}");
}

#[test]
fn the_winners_line_runs_the_winner_under_the_same_id() {
    let tiles = "sizes: 8\nbackends: {name: cpu-tiled, tiles: [2, 4x8x2, 8]}";
    let words = "sizes: 4\nbackends: {name: simulated, params: {COPY: [\"it's\", 'a b, c', 'null']}}";
    for space in [tiles, words] {
        let rig = Rig::of(1);
        let searched = rig.run_job(&quick(&format!("{space}\nsearch: {{time: 1h}}")), &[]).exits(0);
        assert_eq!(searched.rows.len(), 3);
        let line = searched.stdout.lines().find(|line| line.starts_with("backends: ")).unwrap();
        let pasted = rig.run_job(&quick(&format!("{}\n{line}", space.lines().next().unwrap())), &[]).exits(0);
        assert_eq!(pasted.column("point_id"), [&winners(&searched.rows)[0]["point_id"]]);
    }
}

#[test]
fn a_clear_loser_is_timed_briefly_and_a_leader_in_full() {
    // The second problem starts from the winner, so that its losers come after a fast variant.
    let text = job("[4, 5]", 12, SMALL).replace("samples: 1", "samples: 4");
    let run = Rig::of(1).run_job(&text, &[]).exits(0);
    assert!(winners(&run.rows)[0]["params"].ends_with("DELAY=0"), "{run}");
    assert!(run.rows.iter().any(|row| row["samples"] == "3" && row["message"].contains("timed briefly")), "{run}");
    assert!(run.rows.iter().filter(|row| !row["search_rank"].is_empty()).all(|row| row["samples"] == "4"));
}

#[test]
fn a_wrong_variant_fails_the_run_never_wins_and_can_be_rerun() {
    let rig = Rig::of(1);
    let text = job("4", 9, "backends: {name: simulated, params: {FAULT: [none, zeros, kill], COPY: 1..3}}");
    let run = rig.run_job(&text, &[]).exits(1);
    assert!(run.rows.iter().all(|row| row["search_rank"].is_empty() != row["params"].ends_with("none")), "{run}");
    let wrong = run.rows.iter().find(|row| row["status"] == "fail").unwrap();
    let rerun = rig.run_job(&text, &["--only", &format!("point_id={}", wrong["point_id"])]).exits(1);
    assert_eq!([rerun.column("params"), rerun.column("search_id")], [[&*wrong["params"]], [""]]);
    assert!(run.stdout.contains("--only 'params=COPY=1 FAULT=zeros' --only point_id="), "{run}");
    let options =
        ["--only", &format!("params={}", wrong["params"]), "--only", &format!("point_id={}", wrong["point_id"])];
    assert_eq!(rig.run_job(&text, &options).exits(1).column("params"), [&wrong["params"]]);
    let narrowed = rig.run_job(&text, &["--only", "params=FAULT=none"]).exits(0);
    assert_eq!((narrowed.rows.len(), winners(&narrowed.rows).len()), (3, 1));
    assert!(rig.run_job(&text, &["--only", "params=FAULT=other"]).exits(2).stderr.contains("leaves no point"));
}

#[test]
fn a_stopped_search_is_a_gap_until_it_is_resumed_within_its_budget() {
    let rig = Rig::of(1);
    let whole = rig.run_job(&job("4", 12, LARGE), &[]).exits(0).rows;
    let resume = || rig.run(&[JOB, "--out", OUT, "--resume"]).exits(0);
    assert!(resume().stderr.contains("is finished"));
    assert_eq!(read_csv(&rig.path(OUT)), whole);

    let text = rig.read(OUT);
    let lines = text.split_inclusive('\n').skip(1).zip(&whole);
    let unranked: Vec<&str> = lines.filter(|(_, row)| row["search_rank"].is_empty()).map(|it| it.0).take(4).collect();
    rig.write(OUT, &(text.split_inclusive('\n').next().unwrap().to_owned() + &unranked.concat()));
    let kept = read_csv(&rig.path(OUT));
    assert!(rig.run(&["merge", OUT, "-o", "merged.csv"]).exits(3).stdout.contains("missing: 1 point"));
    assert!(rig.run(&["report", OUT, "-o", "page.html"]).stdout.contains("1 point absent"));
    resume();
    let rows = read_csv(&rig.path(OUT));
    assert_eq!((rows.len(), winners(&rows).len()), (12, 1));
    assert!(kept.iter().all(|row| column(&rows, "point_id").contains(&&*row["point_id"])));
}

#[test]
fn untried_variants_are_no_gaps_in_shards_or_reports() {
    let rig = Rig::of(1);
    rig.write(JOB, &job("[4, 5, 6]", 6, LARGE));
    for shard in ["1", "2"] {
        rig.run(&[JOB, "--shard", &format!("{shard}/2"), "--out", &format!("{shard}.csv")]).exits(0);
    }
    rig.run(&["merge", "1.csv", "2.csv", "-o", "all.csv"]).exits(0);
    assert_eq!(read_csv(&rig.path("all.csv")).len(), 18);
    assert!(rig.run(&["report", "all.csv", "-o", "page.html"]).exits(0).stdout.contains("Passed"));
    rig.run(&["merge", "1.csv", "-o", "part.csv"]).exits(3);
}

#[test]
fn a_comparison_holds_the_winners_against_each_other() {
    let rig = Rig::of(1);
    let night = |name: &str, delays: &str| {
        let backends = format!("backends: {{name: simulated, params: {{DELAY: {delays}}}}}");
        let mut rows = rig.run_job(&job("4", 3, &backends), &[]).exits(0).rows;
        // The times are set to what the delays are, so that the machine's load decides nothing.
        for row in &mut rows {
            let ms = row["params"]["DELAY=".len()..].to_owned();
            for (name, cell) in [("time_ms", &*ms), ("time_min_ms", &*ms), ("samples", "9"), ("noise_pct", "0.1")] {
                row.insert(name.into(), cell.into());
            }
        }
        write_csv(&rig.path(name), &rows);
    };
    night("first.csv", "[1, 40, 41]");
    night("other-losers.csv", "[1, 42, 43]");
    night("slower.csv", "[9, 40, 41]");
    assert!(rig.run(&["compare", "first.csv", "other-losers.csv"]).exits(0).stdout.contains(": 1 unchanged"));
    let slower = rig.run(&["compare", "first.csv", "slower.csv"]);
    assert!(slower.code != Some(0) && slower.stdout.contains("params DELAY=1 to DELAY=9"), "{slower}");
    assert!(!slower.stdout.contains("missing"), "{slower}");

    let mut swept = read_csv(&rig.path("first.csv"));
    swept.iter_mut().for_each(|row| row.extend([("search_id".into(), "".into()), ("search_rank".into(), "".into())]));
    write_csv(&rig.path("swept.csv"), &swept);
    assert!(rig.run(&["compare", "swept.csv", "slower.csv"]).stdout.contains("1 slower"));
    for files in [["swept.csv", "other-losers.csv"], ["first.csv", "swept.csv"]] {
        assert!(rig.run(&["compare", files[0], files[1]]).exits(0).stdout.contains(": 1 unchanged"));
    }
}

#[test]
fn ten_million_combinations_are_not_listed() {
    let sandbox = sandbox();
    sandbox.write("k.cu", "// A B C D E F G");
    let params = "A: 1..10, B: 1..10, C: 1..10, D: 1..10, E: 1..10, F: 1..10, G: 1..10";
    let kernel = |params: &str, requires: &str| {
        let launch = "source: k.cu, entry: f, args: [a, b, c], block: 1, grid: 1";
        let mine = format!("{{{launch}, params: {{{params}}}, requires: [{requires}]}}");
        format!("kernels: {{mine: {mine}}}\nsizes: 8\nbackends: mine\nsearch: {{budget: 5}}")
    };
    let requires = "A == B, C < B, D + E == 3, G % 5 == F, m % A == 7";
    let run = sandbox.run_job(&kernel(params, requires), &["--dry-run"]).exits(0);
    assert!(run.stdout.contains(&format!("a search of up to 5 of {} variants", 45 * 2 * 8)), "{run}");
    assert!(run.stdout.contains("no variant can run") && run.stdout.contains("m % A == 7"), "{run}");
    let run = sandbox.run_job(&kernel(params, "A > 10"), &["--dry-run"]).exits(0);
    assert!(run.stdout.contains("rules out every variant"), "{run}");
    let run = sandbox.run_job(&kernel(&params.replace("G: 1..10", "G: 1..11"), "A > 1"), &["--dry-run"]).exits(2);
    assert!(run.stderr.contains("more than 10000000 combinations"), "{run}");
}

#[test]
fn a_search_that_makes_no_sense_is_refused_with_the_cure() {
    let tiled = "backends: {name: cpu-tiled, tiles: [2, 4]}";
    for (job, message) in [
        (format!("search: {{seed: 2}}\n{tiled}"), "has no limit"),
        (format!("search: 200\n{tiled}"), "{budget: 200}"),
        (format!("search: {{budget: 0}}\n{tiled}"), "the budget"),
        (format!("search: {{budget: 2}}\nbaseline: cpu-tiled\n{tiled}"), "would be searched"),
        (format!("search: {{budget: 2}}\nstreamed: true\n{tiled}"), "does not go with"),
        ("search: {budget: 2}\ntiles: [2, 4]\nbackends: [cpu-tiled, {name: cpu-tiled, tiles: 8}]".into(), "twice"),
    ] {
        let run = sandbox().run_job(&format!("sizes: 8\n{job}"), &[]).exits(2);
        assert!(run.stderr.contains(message), "{run}");
    }
    let job = "defaults: {search: {budget: 1}, sizes: 8, timing: {warmup: 0, samples: 1}}
jobs: [{search: false, backends: {name: cpu-tiled, tiles: [2, 4]}}]";
    assert_eq!(sandbox().run_job(job, &[]).exits(0).column("search_id"), ["", ""]);
}

#[test]
fn a_search_without_a_gpu_is_one_skipped_row_and_one_on_a_gpu_that_breaks_goes_on() {
    let run = Rig::of(0).run_job(&job("4", 5, LARGE), &[]).exits(3);
    assert_eq!(run.column("status"), ["skipped"]);
    let rig = Rig::of(2);
    let run = rig.run_job(&job("4", 9, "backends: {name: simulated, params: {FAULT: [break, a, b, c, d, e]}}"), &[]);
    assert_eq!((run.rows.len(), winners(&run.rows).len()), (6, 1), "{run}");
}

#[test]
fn a_leader_that_fails_when_it_runs_again_loses_its_pass_even_if_it_takes_the_gpu_down() {
    let backends = "backends: {name: simulated, params: {FAULT: [break-when-reloaded, a, b]}}";
    let run = Rig::of(2).run_job(&job("4", 9, backends), &[]).exits(1);
    assert_eq!((run.column("status"), winners(&run.rows).len()), (vec!["crash", "pass", "pass"], 1), "{run}");
}

#[test]
fn a_search_that_met_a_full_gpu_runs_again_on_resume() {
    let rig = Rig::of(1);
    rig.run_job(&job("4", 3, LARGE), &[]).exits(0);
    let text = rig.read(OUT);
    let mut rows = read_csv(&rig.path(OUT));
    let header: Vec<&str> = text.lines().next().unwrap().split(',').collect();
    let line = |row: &mut Row| {
        row.extend([("status", "skipped"), ("search_rank", "")].map(|(name, cell)| (name.into(), cell.into())));
        header.iter().map(|name| row[*name].as_str()).collect::<Vec<_>>().join(",") + "\r\n"
    };
    rig.write(OUT, &format!("{}\r\n{}", header.join(","), rows.iter_mut().map(line).collect::<String>()));
    rig.run(&[JOB, "--out", OUT, "--resume"]).exits(0);
    assert_eq!(column(&read_csv(&rig.path(OUT)), "status"), ["pass"; 3]);
}

#[test]
fn the_first_rows_of_leaders_in_a_killed_run_are_not_counted() {
    let rig = Rig::of(1);
    rig.run_job(&job("4", 3, LARGE), &[]).exits(0);
    let text = rig.read(OUT);
    let (header, ranked) = text.split_once("\r\n").unwrap();
    // No cell after the rank has a comma.
    let from_end = header.rsplit(',').position(|name| name == "search_rank").unwrap();
    let unranked = |line: &str| {
        let mut cells: Vec<&str> = line.split(',').collect();
        *cells.iter_mut().nth_back(from_end).unwrap() = "";
        cells.join(",") + "\r\n"
    };
    let first: String = ranked.lines().map(unranked).collect();
    rig.write(OUT, &format!("{header}\r\n{first}{ranked}"));
    assert!(!rig.run(&["merge", OUT, "-o", "merged.csv"]).exits(0).stdout.contains("duplicate"));
    rig.run(&[JOB, "--out", OUT, "--resume"]).exits(0);
    assert_eq!([rig.read("merged.csv"), rig.read(OUT)], [text.clone(), text]);
}

#[test]
fn a_variant_that_failed_is_missing_until_it_runs_again_which_compare_makes_it_do() {
    let rig = Rig::of(1);
    let night = |budget, faults: &str, options: &[&str]| {
        rig.run_job(
            &job("4", budget, &format!("backends: {{name: simulated, params: {{FAULT: [{faults}]}}}}")),
            options,
        )
    };
    write_csv(&rig.path("old.csv"), &night(9, "a, b, c, zeros, negated", &[]).exits(1).rows);
    let retried = night(1, "a, b, c, zeros, negated", &["--compare", "old.csv"]).exits(1);
    assert_eq!(retried.column("status"), ["pass", "fail", "fail"], "the failures come on top of the budget");
    assert!(night(9, "a, b, c", &["--compare", "old.csv"]).exits(3).stdout.contains("missing: 2"));
}

#[test]
fn compare_tries_the_older_winner_first() {
    let rig = Rig::of(1);
    let old = rig.run_job(&job("4", 12, LARGE), &[]).exits(0).rows;
    write_csv(&rig.path("old.csv"), &old);
    let new = rig.run_job(&job("4", 1, LARGE), &["--compare", "old.csv", "--threshold", "1000%"]).exits(0);
    assert_eq!(new.column("params"), [&winners(&old)[0]["params"]]);
}

#[test]
fn a_device_is_called_new_only_if_the_same_search_ran_on_another() {
    let (rig, job) = (Rig::of(1), job("4", 3, "backends: {name: simulated, params: {FAULT: [a, b, c]}}"));
    write_csv(&rig.path("old.csv"), &rig.run_job(&job, &[]).exits(0).rows);
    let narrowed = rig.run_job(&job, &["--compare", "old.csv", "--only", "params=FAULT=a"]).exits(0);
    assert!(!narrowed.stdout.contains("had no rows before"), "{narrowed}");
    rig.write("old.csv", &rig.read("old.csv").replace(&narrowed.rows[0]["device"], "Older"));
    let moved = rig.run_job(&job, &["--compare", "old.csv"]);
    assert!(moved.stdout.contains("Older has no rows now") && moved.stdout.contains("had no rows before"), "{moved}");
}

#[test]
fn a_variant_that_failed_and_now_wins_is_fixed() {
    let rig = Rig::of(1);
    let new = rig.run_job(&job("4", 3, LARGE), &[]).exits(0).rows;
    let mut old = new.clone();
    for row in &mut old {
        let cells = match row["search_rank"].as_str() {
            "1" => vec![("status", "fail"), ("search_rank", ""), ("time_ms", ""), ("gflops", "")],
            "2" => vec![("search_rank", "1")],
            _ => vec![],
        };
        row.extend(cells.into_iter().map(|(name, cell)| (name.into(), cell.into())));
    }
    write_csv(&rig.path("old.csv"), &old);
    let compared = rig.run(&["compare", "old.csv", OUT, "--junit", "junit.xml"]).exits(0);
    assert!(compared.stdout.contains("1 fixed") && !rig.read("junit.xml").contains("<failure"), "{compared}");
}

#[test]
fn two_runs_of_one_search_merge_into_one_row_for_each_variant_and_one_winner() {
    let rig = Rig::of(1);
    rig.write(JOB, &job("4", 9, "backends: {name: simulated, params: {COPY: 1..8}}"));
    for name in ["1.csv", "2.csv"] {
        rig.run(&[JOB, "--out", name]).exits(0);
    }
    rig.run(&["merge", "1.csv", "2.csv", "-o", "all.csv"]).exits(0);
    let rows = read_csv(&rig.path("all.csv"));
    assert_eq!((rows.len(), winners(&rows).len()), (8, 1));
}
