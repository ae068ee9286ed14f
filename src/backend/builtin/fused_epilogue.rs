//! The macros and the fields of kernels/common/fused_epilogue.cuh, which adds scales, a bias and an activation to an
//! epilogue.

use super::{Field, Pointer, Shape, Struct};
use crate::cuda::compile::Build;
use crate::problem::{Activation, Role, Scales, WeightFormat};

/// One tensor that is broadcast over C, with the name of its field and of its C++ type.
struct Broadcast {
    names: [&'static str; 2],
    /// None if the epilogue does without it.
    role: Option<Role>,
    is_per_vector: bool,
}

fn broadcasts(shape: &Shape) -> [Broadcast; 3] {
    // The main loop applies block scales.
    let (form, has_scales) = (shape.form, matches!(shape.form.scales, Scales::Tensor | Scales::Row));
    let has_global_scale = form.weights.is_some_and(|weights| weights.format == WeightFormat::Nvfp4);
    let of_b = has_scales.then_some(Role::ScaleB).or(has_global_scale.then_some(Role::GlobalScaleB));
    let is_per_vector = form.scales == Scales::Row;
    [
        Broadcast { names: ["scale_a", "ScaleA"], role: has_scales.then_some(Role::ScaleA), is_per_vector },
        Broadcast { names: ["scale_b", "ScaleB"], role: of_b, is_per_vector },
        Broadcast { names: ["bias", "Bias"], role: form.fusion.has_bias.then_some(Role::Bias), is_per_vector: true },
    ]
}

pub fn is_needed(shape: &Shape) -> bool {
    shape.form.fusion.has_activation() || broadcasts(shape).iter().any(|it| it.role.is_some())
}

pub fn define(mut build: Build, shape: &Shape) -> Build {
    for Broadcast { names, role, is_per_vector } in broadcasts(shape) {
        let extent = match role {
            None => "ABSENT",
            Some(_) if !is_per_vector => "PER_MATRIX",
            Some(role) => ["PER_ROW", "PER_COL"][shape.side_of(role)],
        };
        build = build.define(&names[0].to_uppercase(), extent);
    }
    let activation = match shape.form.fusion.activation {
        Activation::None => "NO_ACTIVATION".into(),
        activation => activation.to_string().to_uppercase(),
    };
    build.define("BIAS_TYPE", shape.c.dtype).define("ACTIVATION", activation)
}

pub fn fields(shape: &Shape) -> [(&'static str, Field); 3] {
    broadcasts(shape).map(|Broadcast { names: [field, name], role, is_per_vector }| {
        let side = role.map(|role| shape.sides[shape.side_of(role)]);
        let count = side.filter(|_| is_per_vector).map_or(1, |side| side.rows);
        // All groups share the scales of A, and all matrices share the bias.
        let has_matrices = role != Some(Role::Bias) && side.is_some_and(|side| side.batch > 1);
        let fields = [
            ("data", Field::Pointer(role.map_or(Pointer::Null, Pointer::Tensor))),
            ("matrix_step", Field::I64(if has_matrices { count } else { 0 })),
            ("count", Field::I64(count)),
        ];
        (field, Field::Struct(Struct::new(name, fields)))
    })
}
