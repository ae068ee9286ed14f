//! The canonical texts that ids are hashed from: lines of `key=value`.
//!
//! Ids are in users' CSV files, so the text of a point must never change. A field at its default is
//! left out, which lets a new field join without changing any id. The structs are taken apart in
//! full, so that such a field cannot be forgotten. Floats are given by their bits, free of any formatting.

use std::fmt::{Display, Write};

use crate::gemm::{Coverage, Distribution, Inputs, Placement, Problem, Settings, Timing, Tolerance, Variant};
use crate::job::Job;

#[derive(Default)]
struct Text(String);

impl Text {
    fn line(&mut self, key: &str, value: impl Display) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{key}={value}");
    }

    fn unless<T: Display + PartialEq>(&mut self, key: &str, value: T, default: T) {
        if value != default {
            self.line(key, value);
        }
    }

    fn optional(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.line(key, value);
        }
    }
}

pub fn point(job_name: &str, of_problem: &Problem, of_variant: &Variant) -> String {
    format!("job={job_name}\n{}{}", problem(of_problem), variant(of_variant))
}

pub fn problem(problem: &Problem) -> String {
    let &Problem { size, precision, output, layout, transpose, alpha, beta, batch, pad, ref inputs, seed, in_place } =
        problem;
    let (mut text, plain) = (Text::default(), Problem::new(size, precision));
    text.line("size", size);
    text.line("precision", precision);
    text.unless("output", output, plain.output);
    text.unless("layout", layout, plain.layout);
    text.unless("transpose", transpose, plain.transpose);
    text.unless("alpha", alpha.to_bits(), plain.alpha.to_bits());
    text.unless("beta", beta.to_bits(), plain.beta.to_bits());
    text.unless("batch", batch, plain.batch);
    text.unless("pad", pad, plain.pad);
    let Inputs { a, b, c } = inputs;
    for (key, own, default) in [("a", a, &plain.inputs.a), ("b", b, &plain.inputs.b), ("c", c, &plain.inputs.c)] {
        text.optional(key, (own != default).then(|| distribution(own)));
    }
    text.unless("seed", seed, plain.seed);
    text.unless("in_place", in_place, plain.in_place);
    text.0
}

fn distribution(distribution: &Distribution) -> String {
    match distribution {
        Distribution::Normal => "normal".to_owned(),
        Distribution::Uniform { low, high } => format!("uniform {} {}", low.to_bits(), high.to_bits()),
        Distribution::Integers { low, high } => format!("integers {low} {high}"),
        Distribution::Wide => "wide".to_owned(),
        Distribution::Ones => "ones".to_owned(),
        Distribution::Identity => "identity".to_owned(),
        Distribution::File(matrix) => format!("file {:032x}", matrix.hash),
    }
}

pub fn variant(Variant { backend, tile, params }: &Variant) -> String {
    let mut text = Text::default();
    text.line("backend", backend);
    text.optional("tile", *tile);
    for (name, value) in &params.0 {
        text.line("param", format_args!("{name}={value}"));
    }
    text.0
}

/// All of a job but its points.
pub fn job(Job { name, settings, baseline, axes: _ }: &Job) -> String {
    let &Settings { tolerance, coverage, timing, timeout, placement, memory_limit, streamed } = settings;
    let Timing { warmup, min_time, max_time, samples, cache } = timing;
    let (mut text, plain) = (Text::default(), Timing::default());
    text.line("job", name);
    text.optional("baseline", baseline.as_ref());
    text.optional("tolerance", tolerance.map(|Tolerance { abs, rel }| format!("{} {}", abs.to_bits(), rel.to_bits())));
    text.optional("verify", (coverage == Coverage::Full).then_some("full"));
    text.unless("warmup", warmup.as_nanos(), plain.warmup.as_nanos());
    text.unless("min_time", min_time.as_nanos(), plain.min_time.as_nanos());
    text.unless("max_time", max_time.as_nanos(), plain.max_time.as_nanos());
    text.optional("samples", samples);
    text.unless("cache", cache, plain.cache);
    text.unless("placement", placement, Placement::Any);
    text.optional("memory_limit", memory_limit.map(|limit| limit.0));
    text.unless("streamed", streamed, false);
    text.optional("timeout", timeout.map(|timeout| timeout.as_nanos()));
    text.0
}
