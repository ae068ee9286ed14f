//! `cuda-auto`: picks the built-in kernel that the cost model expects to be fastest.

use super::{CudaMma, CudaOzaki, CudaSimt, CudaSplit, CudaTiled, CudaWgmma};
use crate::backend::{Backend, BackendSpec, LaunchPlan, PlanRequest, plan_point};
use crate::outcome::PointError;
use crate::problem::axes;

pub struct CudaAuto;

impl Backend for CudaAuto {
    fn spec(&self) -> BackendSpec<'_> {
        // Each candidate skips the axes that it does not support.
        BackendSpec { axes: axes::ALL, ..BackendSpec::gpu("cuda-auto") }
    }

    fn plan(&self, request: PlanRequest) -> Result<LaunchPlan, PointError> {
        let (mut plans, mut reasons) = (Vec::new(), Vec::new());
        let PlanRequest { problem, device, .. } = request;
        let mma_can_pay = device.gpu.as_ref().is_none_or(|gpu| CudaMma::can_pay(problem.precision, gpu, &device.model));
        let candidates: [(&dyn Backend, bool); 5] =
            [(&CudaWgmma, true), (&CudaMma, mma_can_pay), (&CudaSplit, true), (&CudaSimt, true), (&CudaTiled, true)];
        let ozaki = CudaOzaki::can_pay(request).then_some((&CudaOzaki as &dyn Backend, true));
        for (backend, can_pay) in candidates.into_iter().chain(ozaki) {
            match plan_point(backend, request) {
                Ok(plan) => plans.push((plan, can_pay)),
                Err(reason) => reasons.push(reason.to_string()),
            }
        }
        // Plans that fit in memory are ranked by time. A plan that repacks may not fit where a simpler plan does. If no
        // plan fits, the smallest wins, so that the skipped row reports the least memory that is needed.
        let room = request.room();
        let rank = |(plan, can_pay): &(LaunchPlan, bool)| {
            (plan.memory(problem).max(room), !can_pay, plan.estimated_ns.map_or(u64::MAX, |ns| ns as u64))
        };
        // Only tensor-core precisions can lack a kernel, so the reasons of `cuda-wgmma` and `cuda-mma` are enough.
        let none =
            || PointError::Skip(format!("none of the project's kernels can run it: {}", reasons[..2].join("; ")));
        plans.into_iter().min_by_key(rank).map(|(plan, _)| plan).ok_or_else(none)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Device;
    use crate::problem::{Precision, Problem, Size, Tile, Variant};

    fn plan(backend: &dyn Backend, variant: &Variant, device: &Device, precision: Precision) -> Option<LaunchPlan> {
        let problem = &Problem::new(Size::new(4096, 4096, 4096), precision);
        plan_point(backend, PlanRequest { problem, variant, device, limit: None }).ok()
    }

    #[test]
    fn each_generation_gets_the_kernel_that_suits_its_units() {
        use Precision::{Bf16, Cf64, E4m3, F16, F32, F64, I8};
        for (capability, model, expected) in [
            (75, "Tesla T4", ["mma", "tiled", "mma", "none", "simt", "ozaki", "ozaki"]),
            (75, "NVIDIA GeForce GTX 1660", ["tiled", "tiled", "mma", "none", "simt", "ozaki", "ozaki"]),
            (80, "NVIDIA A100", ["mma", "mma", "mma", "none", "split", "ozaki", "ozaki"]),
            (86, "NVIDIA GeForce RTX 3090", ["mma", "mma", "mma", "none", "simt", "ozaki", "ozaki"]),
            (89, "NVIDIA L40S", ["mma", "mma", "mma", "mma", "split", "ozaki", "ozaki"]),
            (90, "NVIDIA H100", ["wgmma", "wgmma", "wgmma", "wgmma", "split", "ozaki", "ozaki"]),
            (120, "NVIDIA GeForce RTX 5090", ["mma", "mma", "mma", "mma", "simt", "ozaki", "ozaki"]),
        ] {
            let device = Device { model: model.into(), ..Device::typical_gpu(capability) };
            let kernels = [F16, Bf16, I8, E4m3, F32, F64, Cf64].map(|precision| {
                let label = plan(&CudaAuto, &Variant::of("cuda-auto"), &device, precision)
                    .map_or("none".into(), |it| it.kernel);
                label.trim_start_matches("repack, ").split([',', ' ']).next().unwrap().to_owned()
            });
            assert_eq!(kernels, expected, "{model}");
        }
    }

    #[test]
    fn doubles_that_are_too_short_for_ozaki_get_tensor_cores_only_where_those_are_fast() {
        for (capability, model, expected) in [
            (75, "Tesla T4", ["simt", "tiled"]),
            (80, "NVIDIA A100", ["mma", "mma"]),
            (86, "NVIDIA GeForce RTX 3090", ["simt", "tiled"]),
            (89, "NVIDIA L40S", ["simt", "tiled"]),
            (90, "NVIDIA H100", ["mma", "mma"]),
            (120, "NVIDIA GeForce RTX 5090", ["simt", "tiled"]),
        ] {
            let device = &Device { model: model.into(), ..Device::typical_gpu(capability) };
            let kernels = [Precision::F64, Precision::Cf64].map(|precision| {
                let (problem, variant) =
                    (&Problem::new(Size::new(4096, 4096, 32), precision), &Variant::of("cuda-auto"));
                plan_point(&CudaAuto, PlanRequest { problem, variant, device, limit: None }).unwrap().kernel
            });
            assert_eq!(kernels, expected, "{model}");
        }
    }

    #[test]
    fn a_stated_tile_gets_fewer_stages_before_it_is_skipped() {
        let variant = Variant { tile: Some(Tile::Block(128, 256, 64)), ..Variant::of("cuda-mma") };
        let stages = |capability| {
            let build = plan(&CudaMma, &variant, &Device::typical_gpu(capability), Precision::F16)?.builds[0].clone();
            build.defines.iter().find(|(name, _)| name == "STAGES")?.1.parse().ok()
        };
        assert_eq!([80, 86, 75].map(stages), [Some(3), Some(2), None]);
    }

    #[test]
    fn a_slower_card_gets_a_longer_estimate() {
        let estimate =
            |device: &Device| plan(&CudaAuto, &Variant::of("cuda-auto"), device, Precision::F16)?.estimated_ns;
        let fast = Device::typical_gpu(86);
        let mut slow = fast.clone();
        slow.gpu.as_mut().unwrap().clock_mhz /= 2.0;
        let ratio = estimate(&slow).unwrap() / estimate(&fast).unwrap();
        assert!((1.8..=2.0).contains(&ratio), "{ratio}");
    }
}
