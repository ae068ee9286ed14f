//! Expands a job's axes into every combination, in plan order. Repeated values are not removed here.

use crate::job::{self, Axes, BackendAxes, Shape};
use crate::problem::{Distribution, Precision, Problem, Variant, axes};

/// Yields each problem with the index of its shape and that shape's number of calls.
pub fn problems(axes: &Axes) -> impl Iterator<Item = (Problem, usize, u64)> {
    axes.sizes
        .values()
        .into_iter()
        .enumerate()
        .flat_map(|(index, shape)| forms(axes, &shape).into_iter().map(move |it| (it, index, shape.calls)))
}

/// The problems of one shape. A value that the shape gives for an axis overrides the job's values.
fn forms(job: &Axes, shape: &Shape) -> Vec<Problem> {
    let mut forms = vec![Problem::new(shape.size, Precision::F32)];
    for axis in axes::ALL {
        forms = match shape.value(axis) {
            Some(value) => forms.iter().map(|form| value.applied_to(form)).collect(),
            None => forms.iter().flat_map(|form| job.stated.along(axis, form)).collect(),
        };
    }
    for Problem { size, batch, inputs, transpose, groups, .. } in &mut forms {
        let mut given = job::given(inputs, *transpose).unwrap_or_default();
        // A file for B may hold the matrix of each group.
        let matrices = [&inputs.a, &inputs.b, &inputs.c].map(Distribution::matrices);
        given[3] = given[3].filter(|_| groups.as_ref().is_none_or(|groups| matrices != [1, groups.count(), 1]));
        for (extent, given) in [&mut size.m, &mut size.n, &mut size.k, batch].into_iter().zip(given) {
            *extent = given.map_or(*extent, |(value, _)| value);
        }
    }
    forms
}

pub fn variants(backend: &BackendAxes) -> Vec<Variant> {
    let of_set = |set: &job::ParamSet| {
        let mut variants = vec![Variant::of(&backend.name)];
        vary(&mut variants, backend.tiles().into_iter(), |variant, tile| variant.tile = tile);
        for (name, values) in set {
            vary(&mut variants, values.iter(), |variant, value| {
                variant.params.0.insert(name.clone(), value.clone());
            });
        }
        variants
    };
    backend.param_sets.iter().flat_map(of_set).collect()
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
