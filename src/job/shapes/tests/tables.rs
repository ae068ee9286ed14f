//! Tables of shapes, and the output of benchmarks.

use super::*;

#[test]
fn tables_as_people_save_them_give_the_same_shapes_with_repeats_folded() {
    for text in [
        "m,n,k,trans_a,trans_b,set\n1,2,3,0,0,x\n4,2,3,1,0,y\n1,2,3,0,0,z\n",
        "Shapes of model 7\n\nLayer;K;N;M;Transpose;Count\n\"q; k\";3;2;1;NN;2,0\nout;3;2;4;tn;\n;;;;;\n",
        "x,m,n,k,ta,tb,calls\n# k,n,m\na,1e0,2.000e+00,3,n,n,2\nb,4,2,3,t,n,1\nTotal,5,4,6,,,3",
        "# m n k transA transB calls\n1 2 3 N N 2\n# note\n4 2 3 T N 1",
        ",M,N,K,A transposed,B transposed,num_calls\r0,1.0,2,3,False,False,2\r1,4,2,3,True,False,1",
        "type,order,m,n,k,layout,calls,lora_alpha\nattention,1,1,2,3,NN,2,16\nmlp,2,4,2,3,TN,1,16",
    ] {
        assert_eq!(read(text).0, ["1x2x3 f32 *2", "4x2x3 f32 tn"], "{text}");
    }
}

#[test]
fn each_sample_gives_the_problems_that_it_states() {
    for (name, shapes) in [
        ("indexed-header.csv", &["96x48x64 f32 col tn"][..]),
        ("d-type.csv", &["96x48x64 bf16 to f32 tn"]),
        ("hipblaslt-bench.csv", &["96x48x64 bf16 col tn beta 1"]),
        ("cutlass-profiler.csv", &["96x48x64 f16 col tn"]),
        ("cublaslt.log", &["96x48x64 bf16 col tn"]),
        ("tunableop.csv", &["96x24x64 bf16 col tn", "48x16x32 f16 col"]),
        ("odd-layer-names.csv", &["8x8x8 f32", "6x6x6 f32", "4x4x4 f32", "2x2x2 f32"]),
    ] {
        assert_eq!(read(sample(name)).0, shapes, "{name}");
    }
    assert_eq!(read(sample("odd-layer-names.csv")).1, "1 line is left out as a total (line 6)");
}

#[test]
fn a_column_that_bears_on_the_problem_is_honoured_under_its_usual_spellings() {
    for (columns, cells, problem) in [
        ("type", "bf16", "bf16"),
        ("Data Type", "torch.float16", "f16"),
        ("d_type", "f16", "f16"),
        ("in_dtype,out_dtype", "half,float", "f16 to f32"),
        ("input,output", "bf16,f32", "bf16 to f32"),
        ("precision,d_type", "bf16,f32", "bf16 to f32"),
        ("Atype,Btype,Ctype,computeType", "CUDA_R_16F,CUDA_R_16F,CUDA_R_32F,CUBLAS_COMPUTE_32F", "f16 to f32"),
        ("atype,btype,ctype,dtype", "s8,s8,s32,s32", "i8"),
        ("ElementA,ElementB,ElementAccumulator", "cutlass::half_t,cutlass::half_t,float", "f16"),
        ("dtype_a,dtype_b,Result type", "f8_r,f8_r,bf16_r", "e4m3"),
        ("a_type,b_type,compute_type", "f32_r,f32_r,xf32_r", "tf32"),
        ("a_type,b_type,c_type,d_type,beta", "f16,f16,f16,f32,0", "f16 to f32"),
        ("Trans A (0/1),is_transposed_b", "1,yes", "f32 tt"),
        ("op", "NT", "f32 nt"),
        ("transpose_lhs,opB", "CblasTrans,HIPBLAS_OP_N", "f32 tn"),
        ("Memory layout", "Column-major", "f32 col"),
        ("order", "CblasColMajor", "f32 col"),
        ("row_major", "false", "f32 col"),
        ("layout", "rcr", "f32 nt"),
        ("a_layout,b_layout", "row,col", "f32 nt"),
        ("LayoutA,LayoutB,LayoutC,transb", "RowMajor,RowMajor,ColumnMajor,t", "f32 col tn"),
        ("A,B,C,D", "fe4m3:row,fe4m3:column,void:column,bf16:row", "e4m3 nt"),
        ("α,Beta value", "-2,\"0,5\"", "f32 alpha -2 beta 0.5"),
        ("B", "7", "f32 batch 7"),
        ("bsz", "7", "f32 batch 7"),
        ("lda,ldb,ldc", "11,5,11", "f32 col pad 3"),
        ("kernel,dtype,transpose", "sgemm_tn,f32,tn", "f32 tn"),
        ("transa,transb,lda,ldb,ldc", "N,N,8,2,8", "f32 col"),
        ("layout,lda,ldb,ldc", "row,5,7,7", "f32 pad 3"),
        ("compute,accum,dt,major,cc_major", "1.5 TFLOP,4,0.1,9,9", "f32"),
        ("note,file", "GemmTunableOp_Half_TN,run_1", "f32"),
        ("itype,otype,trA,weight_t,beta_c", "f16,f32,T,1,1", "f16 to f32 tt beta 1"),
        ("function,order,use_tf32", "rocblas_dgemm,F,false", "f64 col"),
        ("name,parallel,block", "fp16,column,single", "f32"),
    ] {
        let text = format!("m,n,k,{columns}\n8,4,2,{cells}\n");
        assert_eq!(read(&text).0, [format!("8x4x2 {problem}")], "{text}");
    }
}

#[test]
fn a_column_that_cannot_be_honoured_is_refused() {
    for (columns, cells, line, words) in [
        ("a_type,b_type", "f16,i8", 2, "A is `f16` and B is `i8`"),
        ("dtype,weight_dtype", "bf16,int4", 2, "the type `int4` is not one of"),
        ("dtype,out_dtype", "e4m3,f16", 2, "can be bf16 or f32, but not f16"),
        ("dtype,accum", "f16,f16", 2, "accumulated in f32"),
        ("a_type,b_type,c_type,d_type,beta", "f16,f16,f16,f32,1", 2, "C is `f16` and D is `f32`"),
        ("precision,a_type,b_type", "f32,f16,f16", 2, "not the type of A and B"),
        ("compute_type", "f16", 2, "no type of A and B"),
        ("type", "fp8", 2, "ambiguous"),
        ("quantisation", "int8", 2, "`quantisation` holds `int8`"),
        ("blas call", "TN", 2, "`blas call` holds `TN`"),
        ("layout", "C", 2, "Write row or col"),
        ("layout,transpose", "nt,tn", 2, "disagree"),
        ("second_is_transposed", "1", 1, "may change the product"),
        ("accumulate", "True", 2, "a column beta"),
        ("allow_tf32", "True", 2, "`allow_tf32` holds `True`"),
        ("number format", "double", 2, "`number format` holds `double`"),
        ("type", "Z", 2, "`type` holds `Z`"),
        ("half", "1", 2, "`half` holds `1`"),
        ("complex", "True", 2, "`complex` holds `True`"),
        ("storage_a", "col", 2, "`storage_a` holds `col`"),
        ("memory_format", "channels_last", 2, "`memory_format` holds"),
        ("config", "bf16_large", 2, "`config` holds"),
        ("kernel,dtype", "sgemm_tn,f32", 2, "`kernel` holds"),
        ("accumulate", "1", 2, "a column beta"),
        ("bits", "16", 1, "a column dtype"),
        ("bytes_per_element", "2", 1, "a column dtype"),
        ("adjoint_a", "1", 1, "may change the product"),
        ("A'", "1", 1, "may change the product"),
        ("use_beta", "1", 1, "may change the product"),
        ("L", "12", 1, "batch or calls"),
        ("conj_a", "1", 1, "may change the product"),
        ("alpha_imag", "1", 1, "may change the product"),
        ("beta", "1+2j", 2, "not a finite real number"),
        ("grouped_gemm", "1", 2, "grouped GEMM"),
        ("OperationKind", "spgemm", 2, "not a dense GEMM"),
    ] {
        assert_refused(&format!("m,n,k,{columns}\n8,4,2,{cells}\n"), Some(line), words);
    }
}

#[test]
fn a_bad_table_is_refused_with_its_line() {
    for (text, line, words) in [
        ("1,2,3\n", 1, "no header"),
        ("m,n,k\n", 1, "no rows"),
        ("m,n,k\n1,2,3\n1,2,", 3, "has no k"),
        ("m,n,k,calls\n1,2,3", 2, "has 3 cells"),
        ("layer name m n k calls\nq 8 16 32 4", 2, "has 5 cells"),
        ("m,n,k\n1,024,2,3", 2, "has 4 cells"),
        ("m;n;k\n1.024;2;3", 2, "not a whole number"),
        ("m,n,k\n0,2,3", 2, "out of range"),
        ("m,n,k,dtype\n1,2,3,c64", 2, "ambiguous"),
        ("m,n,k,M\n1,2,3,4", 1, "the same thing"),
        ("layer,m,n,k,note\nb,4,,2,all heads", 2, "has no n"),
        ("layer,m,n,k\nmean,0,4,2", 2, "out of range"),
        ("m,n,k,order\n1,2,3,-\n1,2,3,col\n1,2,3,?", 4, "Write row or col"),
        ("layer,m,n,k\nsum,1,2x,3", 2, "not a whole number"),
        ("layer,m,n,k\na,1,2,3\n#2,1,2x,3", 3, "not a whole number"),
        ("layer,m,n,k\na,1,2,3\n#2,1,024,2,3", 3, "has 5 cells"),
        ("m,n,k\n1,2,3\n#REF!,2,3", 3, "`#REF!`"),
    ] {
        assert_refused(text, Some(line), words);
    }
}

#[test]
fn a_row_is_left_out_for_its_numbers_and_never_for_its_name_alone() {
    let called_total = |line| {
        format!(
            "1 line is called a total, but run as a shape, because the numbers are not those of a total (line {line})"
        )
    };
    for (rows, kept, note) in [
        ("//a/b,8|layer # 2,6|\"#3, too\",4|#,2", "8 6 4 2", ""),
        ("total,2|a,8|Sum,4|mean,3|total loss,64", "2 8 4 3 64", &called_total(2)[..]),
        ("a,8|total,4|b,2", "8 4 2", &called_total(3)),
        ("a,8|a Total,8|b,4|b Total,4", "8 4", "2 lines are left out as a total (line 3, 5)"),
        ("a,8|b,4|SUM,12", "8 4", "1 line is left out as a total (line 4)"),
        ("#1,8|#2,4|,12", "8 4", "1 line is left out as a total (line 4)"),
        ("a,8|b,4|total_all,12", "8 4", "1 line is left out as a total (line 4)"),
        ("a,8|b,4|,12", "8 4", "1 line is left out as a total (line 4)"),
        ("a,8|b,4|Total:,900", "8 4", "1 line is left out as a total (line 4)"),
        ("Gesamt,12|a,8|b,4", "8 4", "1 line is left out as a total (line 2)"),
        (
            "a,8|b,4|mlp total,12|c,2|d,1|head total,3|All,15",
            "8 4 2 1",
            "3 lines are left out as a total (line 4, 7, 8)",
        ),
        ("a,8|b,3|Average,5.5|Total,", "8 3", "2 lines are left out as a total (line 4, 5)"),
        ("a,8|b,4|Average,6", "8 4", "1 line is left out as a total (line 4)"),
        ("a,8|# b,4", "8", "1 line is left out as a shape that is commented out (line 3)"),
    ] {
        let row =
            |row: &str| row.rsplit_once(',').map(|(name, side)| format!("{name},{side},{side},{side}\n")).unwrap();
        let text = format!("layer,m,n,k\n{}", rows.split('|').map(row).collect::<String>());
        let shapes: Vec<String> = kept.split(' ').map(|side| format!("{side}x{side}x{side} f32")).collect();
        assert_eq!(read(&text), (shapes, note.into()), "{text}");
    }
}

#[test]
fn a_total_may_repeat_shared_extents_or_add_up_only_the_calls() {
    for (rows, kept) in [
        ("a,8,4,2,1\nb,8,6,3,1\nTotal,8,10,5,", &["8x4x2 f32", "8x6x3 f32"][..]),
        ("a,8,4,2,1\nb,8,6,3,1\nsum,8,10,5,2", &["8x4x2 f32", "8x6x3 f32"]),
        ("a,8,4,2,3\nb,8,4,2,2\nTotal,8,4,2,5", &["8x4x2 f32 *5"]),
        ("a,8,4,2,1\nb,8,4,2,1\nAverage,8,4,2,1", &["8x4x2 f32 *2"]),
    ] {
        let (shapes, notes) = read(format!("layer,m,n,k,calls\n{rows}"));
        assert!(shapes == kept && notes == "1 line is left out as a total (line 4)", "{rows}: {shapes:?} {notes}");
    }
}

#[test]
fn a_markdown_table_is_read_and_the_lines_above_it_are_named() {
    let (shapes, notes) = read("Shapes\n\n| 1 | 1 | 1 |\n| M (tokens) | N | K |\n|---|--:|---|\n| 8 | 4 | 2 |\n");
    assert_eq!(shapes, ["8x4x2 f32"]);
    assert_eq!(notes, "2 lines are left out as text above the header (line 1, 3)");
}

#[test]
fn a_benchmarks_whole_output_gives_each_problem_once() {
    let table = sample("hipblaslt-bench.csv");
    let prose = "hipBLASLt version: 100200\nDevice ID 0 : gfx942\nwith 206.1 GB memory, max. SCLK 2100 MHz\n".repeat(3);
    let (shapes, notes) = read(format!("{prose}[0]:{table}    --Solution index: 3\nWinner:\n[1]:{table}{prose}"));
    assert_eq!(shapes, ["96x48x64 bf16 col tn beta 1"]);
    assert!(notes.contains("\n11 lines are left out as the tool's other output"), "{notes}");
    let (shapes, notes) = read(format!("{table}{}", table.replace("bf16_r", "f4_r")));
    assert!(shapes.len() == 1 && notes.contains("left out, because the type `f4_r`"), "{notes}");
    let tf32 = sample("cutlass-profiler.csv").replace("f16", "f32").replace("kernel_two", "s1688tf32gemm");
    assert_eq!(read(tf32).0, ["96x48x64 f32 col tn", "96x48x64 tf32 col tn"]);
}

#[test]
fn a_table_sets_the_epilogue_the_scales_the_weights_and_the_groups() {
    let table = "m,n,k,dtype,Epilogue,scales,weights,groups\n8,8,8,bf16,Bias+SiLU,,INT4/32,1\n8,8,8,int8,,rowwise,none,3+5\n\
                 8,8,8,f16,dgelu,,,4\n";
    let (shapes, notes) = read(table);
    assert_eq!(
        shapes,
        ["8x8x8 bf16 bias+silu i4/32 weights", "8x8x8 i8 row scales to bf16 groups 3+5", "8x8x8 f16 groups 4"]
    );
    assert!(notes.contains("without the fused bias or activation (line 4)"), "{notes}");
    assert!(notes.contains("because of the column groups (line 3, 4)"), "{notes}");
    for cell in ["64", "0.25", "q_proj"] {
        assert_eq!(read(format!("m,n,k,weights\n8,8,8,{cell}\n")).0, ["8x8x8 f32"]);
    }
    assert_refused("m,n,k,weights\n8,8,8,i4\n8,8,8,nf4\n", Some(3), "unknown kind of weights `nf4`");
    assert_refused("m,n,k,weights,group_size\n8,8,8,i4,32\n", Some(2), "as in i4/32");
    assert_refused("m,n,k,quant\n8,8,8,nvfp4\n", Some(2), "weights");
    assert_refused("m,n,k,scaling\n8,8,8,rowwise\n", Some(2), "scales");
}
