//! Every combination of a job's axes, in the order of the plan, repeats included.

use crate::gemm::{Format, Inputs, Problem, Variant};
use crate::job::{self, Axes, BackendAxes, Output, Shape};

/// Each problem with the index and the calls of its shape.
pub fn problems(axes: &Axes) -> impl Iterator<Item = (Problem, usize, u64)> {
    axes.sizes
        .values()
        .into_iter()
        .enumerate()
        .flat_map(|(index, shape)| forms(axes, shape).into_iter().map(move |it| (it, index, shape.calls)))
}

fn forms(axes: &Axes, shape: Shape) -> Vec<Problem> {
    let precisions = shape.precision.as_ref().map_or(&*axes.precisions, std::slice::from_ref);
    let mut forms: Vec<Problem> = precisions.iter().map(|&each| Problem::new(shape.size, each)).collect();
    vary(&mut forms, axes.outputs.iter(), |problem, &output| {
        if output == Output::F32 && problem.precision.is_narrow_float() {
            problem.output = Format::F32;
        }
    });
    vary(&mut forms, axes.layouts.iter(), |problem, &layout| problem.layout = layout);
    vary(&mut forms, axes.transposes.iter(), |problem, &transpose| {
        problem.transpose = shape.transpose.unwrap_or(transpose)
    });
    vary(&mut forms, axes.alphas.iter(), |problem, &alpha| problem.alpha = alpha);
    vary(&mut forms, axes.betas.iter(), |problem, &beta| problem.beta = beta);
    vary(&mut forms, axes.batches.values(), |problem, batch| problem.batch = shape.batch.unwrap_or(batch as usize));
    vary(&mut forms, axes.pads.values(), |problem, pad| problem.pad = pad as usize);
    vary(&mut forms, axes.inputs.iter(), |problem, chosen| {
        let Inputs { a, b, c } = &mut problem.inputs;
        for (operand, chosen) in [a, b, c].into_iter().zip(chosen) {
            if let Some(chosen) = chosen {
                operand.clone_from(chosen);
            }
        }
    });
    vary(&mut forms, axes.seeds.values(), |problem, seed| problem.seed = seed);
    vary(&mut forms, axes.in_places.iter(), |problem, &in_place| problem.in_place = in_place);
    for Problem { size, batch, inputs, transpose, .. } in &mut forms {
        let given = job::given([&inputs.a, &inputs.b, &inputs.c].map(Some), *transpose).unwrap_or_default();
        for (extent, given) in [&mut size.m, &mut size.n, &mut size.k, batch].into_iter().zip(given) {
            *extent = given.map_or(*extent, |(value, _)| value);
        }
    }
    forms
}

pub fn variants(backend: &BackendAxes) -> Vec<Variant> {
    let mut variants = vec![Variant::of(&backend.name)];
    vary(&mut variants, backend.tiles().into_iter(), |variant, tile| variant.tile = tile);
    for (name, values) in &backend.params {
        vary(&mut variants, values.iter(), |variant, value| {
            variant.params.0.insert(name.clone(), value.clone());
        });
    }
    variants
}

/// Replaces each item with one copy for each of `values`.
fn vary<T: Clone, V: Copy>(items: &mut Vec<T>, values: impl Iterator<Item = V>, set: impl Fn(&mut T, V)) {
    let values: Vec<V> = values.collect();
    let mut varied = Vec::with_capacity(items.len() * values.len());
    for item in items.iter() {
        for &value in &values {
            let mut copy = item.clone();
            set(&mut copy, value);
            varied.push(copy);
        }
    }
    *items = varied;
}
