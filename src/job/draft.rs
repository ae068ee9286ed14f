//! A job in the making: the built-in values, overlaid with `defaults` and then with the job's own keys.

use std::ops::RangeInclusive;

use super::axes::{Axes, Axis, BackendAxes, InputChoice, Numbers, Output, Shapes, Sizes};
use super::error::{Fault, quoted};
use super::folder::Folder;
use super::node::{Field, Node, find};
use super::settings::{self, StatedTiming};
use super::{Job, KnownBackend, backends, inputs, numbers, sizes, words};
use crate::gemm::{Distribution, Layout, Precision, Problem, Settings, Size, Transpose};

const EXTENTS: [&str; 3] = ["m", "n", "k"];
const DEFAULT_BASELINE: &str = "cublas";

fn is_file(input: &Option<Distribution>) -> bool {
    matches!(input, Some(Distribution::File(_)))
}

#[derive(Clone)]
pub struct Draft<'a> {
    known: &'a [KnownBackend],
    folder: &'a Folder<'a>,
    sizes: Option<Sizes>,
    extents: [Option<Numbers>; 3],
    precisions: Axis<Precision>,
    outputs: Axis<Output>,
    layouts: Axis<Layout>,
    transposes: Axis<Transpose>,
    alphas: Axis<f64>,
    betas: Axis<f64>,
    batches: Numbers,
    pads: Numbers,
    inputs: Axis<InputChoice>,
    seeds: Numbers,
    in_places: Axis<bool>,
    backends: Option<Axis<BackendAxes>>,
    tiles: Option<Axis<Shapes>>,
    baseline: &'a str,
    settings: Settings,
    timing: StatedTiming,
}

impl<'a> Draft<'a> {
    pub fn new(known: &'a [KnownBackend], folder: &'a Folder<'a>) -> Self {
        let plain = Problem::new(Size::new(1, 1, 1), Precision::F32);
        Self {
            known,
            folder,
            sizes: None,
            extents: Default::default(),
            precisions: [plain.precision].into(),
            outputs: [Output::Default].into(),
            layouts: [plain.layout].into(),
            transposes: [plain.transpose].into(),
            alphas: [plain.alpha].into(),
            betas: [plain.beta].into(),
            batches: Numbers::one(plain.batch as u64),
            pads: Numbers::one(plain.pad as u64),
            inputs: [InputChoice::default()].into(),
            seeds: Numbers::one(plain.seed),
            in_places: [plain.in_place].into(),
            backends: None,
            tiles: None,
            baseline: DEFAULT_BASELINE,
            settings: Settings::default(),
            timing: StatedTiming::default(),
        }
    }

    pub fn overlaid(&self, fields: &[Field]) -> Result<Self, Fault> {
        let mut draft = self.clone();
        // What a map states itself comes last, and so wins over what it has merged in.
        fields
            .iter()
            .filter(|field| field.merges > 0)
            .chain(fields.iter().filter(|field| field.merges == 0))
            .try_for_each(|field| draft.set(field))?;
        let (listed, table) = (find(fields, "sizes"), find(fields, "shapes_from"));
        if let Some((_, table)) = listed.zip(table).filter(|(listed, table)| listed.merges == table.merges) {
            return Err(table.key.fault("`sizes` and `shapes_from` both give the sizes. Keep one of them"));
        }
        let sizes = listed.into_iter().chain(table).min_by_key(|field| field.merges);
        // Of `sizes` and m, n, k, the one stated nearer to the job replaces the other.
        let extent = EXTENTS.iter().filter_map(|name| find(fields, name)).min_by_key(|field| field.merges);
        match (sizes, extent) {
            (Some(sizes), Some(extent)) if sizes.merges == extent.merges => {
                let message =
                    format!("`{0}` and `{1}` both give the size. Use `{0}`, or m, n and k", sizes.name, extent.name);
                return Err(extent.key.fault(message));
            }
            (Some(sizes), Some(extent)) if extent.merges < sizes.merges => draft.sizes = None,
            (Some(_), _) => draft.extents = Default::default(),
            (None, Some(_)) => draft.sizes = None,
            // Files for A and B replace the sizes of the defaults.
            (None, None)
                if find(fields, "inputs").is_some()
                    && draft.inputs.iter().all(|[a, b, _]| is_file(a) && is_file(b)) =>
            {
                (draft.sizes, draft.extents) = Default::default();
            }
            (None, None) => {}
        }
        Ok(draft)
    }

    fn set(&mut self, &Field { name, value, .. }: &Field) -> Result<(), Fault> {
        let wholes = |limits: RangeInclusive<u64>| value.axis(|text| numbers::span(name, text, limits.clone()));
        match name {
            "sizes" => self.sizes = Some(Sizes::Listed(sizes::sizes(value)?)),
            "shapes_from" => self.sizes = Some(Sizes::Table(value.parse(|name| self.folder.shapes(name))?)),
            "m" => self.extents[0] = Some(Numbers(wholes(1..=sizes::LIMIT)?)),
            "n" => self.extents[1] = Some(Numbers(wholes(1..=sizes::LIMIT)?)),
            "k" => self.extents[2] = Some(Numbers(wholes(1..=sizes::LIMIT)?)),
            "precisions" => self.precisions = value.axis(words::precision)?,
            "output" => self.outputs = value.axis(|text| words::choose("output", text, words::OUTPUTS))?,
            "layouts" => self.layouts = value.axis(|text| words::choose("layout", text, words::LAYOUTS))?,
            "transposes" => self.transposes = value.axis(words::transpose)?,
            "alpha" => self.alphas = value.axis(|text| numbers::real(name, text))?,
            "beta" => self.betas = value.axis(|text| numbers::real(name, text))?,
            "batch" => self.batches = Numbers(wholes(1..=sizes::LIMIT)?),
            "pad" => self.pads = Numbers(wholes(0..=sizes::LIMIT)?),
            "inputs" => self.inputs = inputs::read(value, self.folder)?,
            "seed" => self.seeds = Numbers(wholes(0..=u64::MAX)?),
            "backends" => self.backends = Some(backends::read(value, self.known)?),
            "tiles" => self.tiles = Some(sizes::tiles(value)?),
            "baseline" => self.baseline = &value.parse(|text| backends::named(text, self.known))?.name,
            "tolerance" => self.settings.tolerance = Some(settings::tolerance(value)?),
            "verify" => self.settings.coverage = value.parse(|text| words::choose("check", text, words::COVERAGES))?,
            "timing" => self.timing = self.timing.overlaid(value)?,
            "timeout" => self.settings.timeout = Some(value.parse(settings::timeout)?),
            "placement" => {
                self.settings.placement = value.parse(|text| words::choose(name, text, words::PLACEMENTS))?
            }
            "in_place" => self.in_places = value.axis(|text| words::choose("truth value", text, words::TRUTHS))?,
            "streamed" => {
                self.settings.streamed = value.parse(|text| words::choose("truth value", text, words::TRUTHS))?
            }
            "memory_limit" => self.settings.memory_limit = Some(value.parse(settings::memory_limit)?),
            // `name` and the file's own keys are the caller's.
            _ => {}
        }
        Ok(())
    }

    /// The job that `node`, with its `fields`, makes of these defaults.
    pub fn job(&self, name: String, node: &Node, fields: &[Field]) -> Result<Job, Fault> {
        let draft = self.overlaid(fields)?;
        let lacks = |what: &str, cure: &str| node.fault(format!("the job {} has no {what}. {cure}", quoted(&name)));
        let sizes = match (draft.sizes, draft.extents) {
            (Some(sizes), _) => sizes,
            (None, extents) if draft.inputs.iter().flatten().any(is_file) => {
                Sizes::Crossed(extents.map(|it| it.unwrap_or(Numbers::one(0))))
            }
            (None, [Some(m), Some(n), Some(k)]) => Sizes::Crossed([m, n, k]),
            (None, [None, None, None]) => return Err(lacks("sizes", "Add `sizes: [256, 64x32x48]`, or m, n and k")),
            (None, extents) => {
                let missing = EXTENTS.into_iter().zip(extents).filter(|(_, values)| values.is_none());
                let missing: Vec<String> = missing.map(|(name, _)| quoted(name)).collect();
                return Err(lacks(&missing.join(" or "), "Give all of m, n and k, or use `sizes`"));
            }
        };
        let listed = draft.backends.ok_or_else(|| lacks("backends", "Add some, such as `backends: [cpu-simd]`"))?;
        let mut backends = listed.to_vec();
        for backend in backends.iter_mut().filter(|backend| backend.has_tiles && backend.tiles.is_none()) {
            backend.tiles = draft.tiles.clone();
        }
        let has_baseline = backends.iter().any(|backend| backend.name == draft.baseline);
        if let Some(own) = find(fields, "baseline").filter(|_| !has_baseline) {
            let message = format!("the baseline {} is not one of the job's backends. Add it to them", draft.baseline);
            return Err(own.value.fault(message));
        }
        let Self { precisions, outputs, layouts, transposes, alphas, betas, batches, pads, inputs, seeds, .. } = draft;
        Ok(Job {
            name,
            settings: Settings { timing: draft.timing.settled(), ..draft.settings },
            baseline: has_baseline.then(|| draft.baseline.to_owned()),
            axes: Axes {
                sizes,
                precisions,
                outputs,
                layouts,
                transposes,
                alphas,
                betas,
                batches,
                pads,
                inputs,
                seeds,
                in_places: draft.in_places,
                backends,
            },
        })
    }
}
