//! cuBLASLt logs, profiler traces and TunableOp files.

use super::*;

#[test]
fn a_real_cublaslt_log_gives_the_same_calls_at_levels_2_and_5() {
    for name in ["h100-level2.log", "h100-level5.log"] {
        let (shapes, notes) = read(sample(name));
        let expected = [
            "512x128x256 f16 col tn *2",
            "80x96x64 f32 col tn",
            "40x40x16 bf16 col tn batch 6",
            "64x64x96 f64 col nt",
            "80x96x64 cf32 col cn",
            "80x96x64 f32 col tn beta 1",
            "32x64x128 e4m3 col tn",
            "48x32x64 i8 col tn",
            "96x80x64 tf32 col tn",
        ];
        assert_eq!(shapes, expected);
        assert!(notes.contains("2 lines are run without the fused bias") && notes.contains("beta 1"), "{notes}");
        assert_eq!(notes.lines().count(), 2, "{notes}");
    }
}

#[test]
fn a_real_trace_gives_each_product_once_as_row_major() {
    let (shapes, notes) = read(sample("h100-trace.json"));
    let expected = [
        "128x512x256 f16 nt *2",
        "96x80x64 f32 nt",
        "40x40x16 bf16 nt batch 6",
        "64x64x96 f64 tn",
        "96x80x64 cf32 nt",
        "96x80x64 f32 nt alpha 2 beta 0.5",
        "64x32x128 e4m3 nt",
        "32x48x64 i8 nt",
        "80x96x64 f32 nt",
    ];
    assert_eq!(shapes, expected);
    assert!(
        notes.contains("2 calls are run without the fused bias") && notes.contains("1 call is run as f32"),
        "{notes}"
    );
}

#[test]
fn tunableop_files_give_every_kind_of_operator() {
    let scaled = "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Float_TN,tn_32_64_128_ld_128_128_32_rw_0_bias_None\n";
    let (shapes, notes) = read(sample("h100-untuned.csv") + scaled + &scaled.replace("fn_F", "fnuz_F"));
    let expected = [
        "512x128x256 f16 col tn",
        "80x96x64 f32 col tn",
        "40x40x16 bf16 col tn batch 6",
        "64x64x96 f64 col nt",
        "80x96x64 cf32 col cn",
        "96x80x64 tf32 col tn",
        "32x64x128 e4m3 to f32 col tn",
    ];
    assert_eq!(shapes, expected);
    assert!(notes.contains("left out, because the type `Float8_e4m3fnuz`"), "{notes}");
    assert!(read("GemmTunableOp_Half_NN,nn_48_16_3").1.contains("may be cut off"));
    assert_refused("GemmTunableOp_Half_NN,nn_48_16", Some(1), "`nn_48_16` are not understood");
    assert_refused(&format!("{scaled}GEMM,nn_4_4_4"), Some(2), "no operator");
    assert_refused("Validator,PT_VERSION,2.9.0\n", None, "PYTORCH_TUNABLEOP_RECORD_UNTUNED=1");
}

#[test]
fn a_log_says_what_it_leaves_out_or_changes() {
    let call = sample("cublaslt.log");
    let plain = "96x48x64 bf16 col tn";
    for (other, shapes, note) in [
        (call[..200].into(), &[plain][..], "the log ends in the middle of the call (line 2)"),
        (call.replacen("R_16BF", "R_4F_E2M1", 2), &[plain], "the type `R_4F_E2M1`"),
        (call.replacen("ld=64", "ld=64 order=ORDER_COL32", 1), &[plain], "the order `COL32`"),
        (call.replace("=96", "=0"), &[plain], "a matrix is empty"),
        (call.replacen("ld=64", "ld=192", 1), &["96x48x64 bf16 col tn *2"], "run packed"),
        (call.replace("COMPUTE_32F", "COMPUTE_16F"), &["96x48x64 bf16 col tn *2"], "in place of `COMPUTE_16F`"),
        (call.replacen("ld=64", "ld=96 order=ORDER_ROW", 1), &[plain, "96x48x64 bf16 col"], ""),
        (call.replace("ld=64", "ld=72").replace("ld=96", "ld=104"), &[plain, "96x48x64 bf16 col tn pad 8"], ""),
        (format!("step 1: {} {call}loss 0.3\n", call.trim()), &["96x48x64 bf16 col tn *3"], ""),
    ] {
        let (read, notes) = read(call.clone() + &other);
        assert!(
            read == shapes && notes.contains(note) && notes.is_empty() == note.is_empty(),
            "{other}{read:?}{notes}"
        );
    }
    assert_refused(&(call.replacen("rows=64", "rows=65", 1) + &call), Some(1), "op(A) is 96 x 65");
    assert_refused(&format!("{call}{}\n{call}", &call[..200]), Some(2), "the call lacks its");
    assert_refused(&call.replace("Trace", "Api"), None, "CUBLASLT_LOG_LEVEL=2");
}

fn event(name: &str, span: [u32; 2], arguments: &str) -> String {
    let [start, length] = span;
    format!(
        r#"{{"ph": "X", "name": "aten::{name}", "pid": 1, "tid": 1, "ts": {start}, "dur": {length}, "args": {{{arguments}}}}}"#
    )
}

#[test]
fn a_trace_counts_only_the_operators_that_ran() {
    let of = |dtype: &str| {
        format!(
            r#""Input Dims": [[8, 2], [2, 4]], "Input Strides": [[2, 1], [4, 1]], "Input type": ["{dtype}", "{dtype}"]"#
        )
    };
    let [outer, inner, next] = [
        event("mm", [0, 10], &of("float")),
        event("mm", [5, 5], &of("c10::Half")),
        event("mm", [10, 3], &of("c10::Half")),
    ];
    assert_eq!(read(format!("[{outer}, {inner}, {next}]")).0, ["8x4x2 f16 *2"]);
    assert_eq!(read(format!("[{inner}, {outer}, {next}]")).0, ["8x4x2 f16 *2"]);
    let other_thread = inner.replace(r#""tid": 1"#, r#""tid": 2"#);
    assert_eq!(read(format!("[{outer}, {other_thread}]")).0, ["8x4x2 f32", "8x4x2 f16"]);

    let old = event("mm", [0, 1], r#""Input Dims": [[8, 2], [2, 4]], "Input type": ["double", "double"]"#);
    let attention = event("_scaled_dot_product_flash_attention", [2, 1], "");
    let (shapes, notes) = read(format!("[{old}, {attention}, {}]", event("mm", [4, 1], &of("long int"))));
    assert_eq!(shapes, ["8x4x2 f64"]);
    assert!(
        ["no strides", "flash_attention` is not one GEMM", "`long int`"].iter().all(|it| notes.contains(it)),
        "{notes}"
    );

    assert_refused(&format!("[{}]", event("mm", [0, 1], "")), None, "the trace has no shapes. Record a run with");
    assert_refused(&format!("[\n{outer},"), Some(2), "it ends too early");
    assert_refused(r#"{"hidden_size": 4096}"#, Some(1), "missing field `traceEvents`");
}
