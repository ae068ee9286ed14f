use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::config::{Schedule, stages_per_tile};
use super::*;
use crate::backend::{LaunchPlan, PlanRequest, plan_point};
use crate::device::Device;
use crate::problem::{DType, Groups, Layout, Op, Params, Problem, Scales, Size, Tile, Transpose, Variant, Weights};

const NT: Transpose = Transpose { a: Op::N, b: Op::T };

fn bf16([m, n, k]: [usize; 3]) -> Problem {
    Problem { transpose: NT, ..Problem::new(Size::new(m, n, k), Precision::Bf16) }
}

fn stating(tile: Option<Tile>, params: &[(&str, usize)]) -> Variant {
    let params = Params(params.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect());
    Variant { tile, params, ..Variant::of(CudaWgmma::NAME) }
}

fn plan(problem: &Problem, variant: &Variant) -> Result<LaunchPlan, String> {
    let request = PlanRequest { problem, variant, device: &Device::typical_gpu(90), limit: None };
    plan_point(&CudaWgmma, request).map_err(|error| error.to_string())
}

fn problems() -> impl Strategy<Value = Problem> {
    let side = || (0.0..14.0).prop_map(|power: f64| power.exp2() as usize);
    let (op, precision) = (|| prop::sample::select(&[Op::N, Op::T]), prop::sample::select(CudaWgmma::PRECISIONS));
    let layout = prop::sample::select(&[Layout::Row, Layout::Col]);
    let plain = ([side(), side(), side()], precision, [op(), op()], layout, 1..4usize).prop_map(
        |([m, n, k], precision, [a, b], layout, batch)| Problem {
            transpose: Transpose { a, b },
            layout,
            batch,
            ..Problem::new(Size::new(m, n, k), precision)
        },
    );
    let with_form = |(plain, form): (Problem, u8)| match form {
        0 => Problem { precision: Precision::E4m3, output: DType::Bf16, scales: Scales::Block, ..plain },
        1 => Problem { precision: Precision::F16, output: DType::F16, weights: Weights::parse("u4").unwrap(), ..plain },
        2 => Problem { groups: Groups::parse("5").unwrap(), layout: Layout::Row, batch: 1, ..plain },
        _ => plain,
    };
    (plain, 0..7u8).prop_map(with_form).prop_filter("the form suits", |problem| problem.skip_reason().is_none())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_choice_fits_the_gpu_and_gives_each_block_some_stages(problem in problems()) {
        let (variant, device) = (&stating(None, &[]), &Device::typical_gpu(90));
        let request = PlanRequest { problem: &problem, variant, device, limit: None };
        let task = KernelRequest::new(request, CudaWgmma::NAME, CudaWgmma::PRECISIONS).unwrap();
        let (shape, gpu, per_tile) = (&task.shape, task.gpu, stages_per_tile(&task.shape));
        for config in choices::all(&task).unwrap() {
            let (partition, bytes) = (config.partition(shape, gpu), config.shared_bytes(shape, config.most_stages(shape, gpu)));
            prop_assert!(config.resident * (bytes + 1024) <= 228 * 1024, "{config:?}");
            if let Schedule::StreamK(_) = config.schedule {
                // The kernel's scheduler relies on these.
                prop_assert!(partition.tiles % partition.clusters == 0 && partition.shares() <= partition.clusters, "{config:?}");
                prop_assert!(partition.part_stages < per_tile && partition.shared_stages % per_tile == 0, "{config:?}");
            } else {
                prop_assert_eq!(per_tile.div_ceil(partition.part_stages), partition.parts);
            }
        }
    }

    #[test]
    fn a_choice_that_is_stated_as_a_variant_leaves_no_other(problem in problems(), pick: prop::sample::Index) {
        let device = &Device::typical_gpu(90);
        let choices = |variant| fitting::choices(PlanRequest { problem: &problem, variant, device, limit: None }).unwrap();
        let open = stating(None, &[]);
        let stated = pick.get(&choices(&open)).variant.clone();
        prop_assert_eq!(choices(&stated).into_iter().map(|it| it.variant).collect::<Vec<_>>(), [stated.clone()]);
    }
}

#[test]
fn the_kernel_column_names_each_schedule() {
    let label = |schedule| {
        let variant = stating(Some(Tile::Square(128)), &[("SWAP_AB", 0), ("CLUSTER", 1), ("STAGES", 4), schedule]);
        plan(&bf16([512, 512, 4096]), &variant).unwrap().kernel
    };
    assert_eq!(
        [("PARTS", 1), ("PARTS", 3), ("CLUSTER_PARTS", 3), ("STREAM_PARTS", 3)].map(label),
        ["", ", split-K 3", ", cluster split-K 3", ", stream-K 3"]
            .map(|end| format!("wgmma, 4 stages, cluster 1{end}"))
    );
}

#[test]
fn a_stated_count_of_stages_rules_out_the_tiles_that_cannot_hold_them() {
    for stages in [2, 4, 9, 12] {
        let kernel = plan(&bf16([4096; 3]), &stating(None, &[("STAGES", stages)])).unwrap().kernel;
        assert!(kernel.contains(&format!(" {stages} stages")), "{kernel}");
    }
}

#[test]
fn a_tile_or_a_parameter_that_cannot_run_is_told_its_rule() {
    let reason = |tile, params: &[_]| plan(&bf16([512; 3]), &stating(tile, params)).err().unwrap();
    assert_eq!(
        reason(Some(Tile::Block(96, 100, 64)), &[]),
        "tile 96x100x64 does not suit cuda-wgmma here: the tile's M must be 16, 32, 48, 64, 128 or 192; \
         with swap-AB, the tile's N must be 16, 32, 48, 64, 128 or 192"
    );
    assert!(reason(Some(Tile::Block(64, 64, 32)), &[]).ends_with("its K must be 64"));
    assert!(reason(Some(Tile::Block(192, 256, 64)), &[]).contains("N must be 192 or less"));
    assert!(reason(Some(Tile::Block(128, 256, 64)), &[("STAGES", 5)]).contains("at most 4 stages fit"));
    assert!(reason(None, &[("CLUSTER", 2), ("CLUSTER_PARTS", 2)]).ends_with("here: CLUSTER_PARTS needs CLUSTER 1"));
    assert!(reason(None, &[("PARTS", 2), ("STREAM_PARTS", 2)]).starts_with("only one of"));
}

#[test]
fn parameters_that_only_an_unpromising_tile_can_meet_still_run() {
    let problem = Problem { transpose: Transpose { a: Op::T, b: Op::N }, ..bf16([64, 64, 512]) };
    assert!(plan(&problem, &stating(None, &[("CLUSTER", 2)])).unwrap().kernel.contains("cluster 2"));
}

#[test]
fn the_ranges_of_split_k_count_once_toward_the_limit_on_tiles() {
    let variant = stating(Some(Tile::Square(64)), &[("PARTS", 1024)]);
    assert!(plan(&bf16([131_072, 8, 65_536]), &variant).unwrap().kernel.ends_with("split-K 1024"));
}
