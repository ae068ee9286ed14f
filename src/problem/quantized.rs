//! A quantized operand as the numbers that are multiplied, and those numbers as the tensors that a kernel gets.

use super::{ByRole, DType, Place, Problem, Role, ScaleGrid, Storage, Value, WeightFormat};

/// The stored tensors of one operand. A row is a row of op(A) or a column of op(B), and the columns run along k.
#[derive(Clone, Copy)]
pub struct Quantized<'a> {
    stored: Storage,
    bytes: &'a [u8],
    format: Option<WeightFormat>,
    scales: (ScaleGrid, &'a [u8]),
    zeros: Option<(ScaleGrid, &'a [u8])>,
    global_scales: Option<(ScaleGrid, &'a [u8])>,
}

impl<'a> Quantized<'a> {
    /// None if the operand has no scales.
    pub fn new(problem: &Problem, operand: Role, tensors: &ByRole<&'a [u8]>) -> Option<Self> {
        let grid =
            |role: Role| problem.scale_grid(role).filter(|_| role.operand() == operand).map(|it| (it, tensors[role]));
        Some(Self {
            stored: problem.by_vectors(operand),
            bytes: tensors[operand],
            format: problem.weights.filter(|_| operand == Role::B).map(|weights| weights.format),
            scales: grid(Role::ScaleA).or(grid(Role::ScaleB))?,
            zeros: grid(Role::ZeroB),
            global_scales: grid(Role::GlobalScaleB),
        })
    }

    /// The layout that the scaled elements would have in f64.
    pub fn storage(&self) -> Storage {
        let cols = self.stored.cols << usize::from(self.format.is_some());
        Storage { dtype: DType::F64, cols, pad: 0, ..self.stored }
    }

    /// Fills `values` with the scaled elements of one line, from `place` on.
    pub fn decode(&self, mut place: Place, mut values: &mut [f64]) {
        let Self { stored, bytes, .. } = self;
        while !values.is_empty() {
            let at = |(grid, bytes): (ScaleGrid, &[u8])| grid.storage.get(bytes, grid.cell(place)).re;
            let (scale, zero) = (at(self.scales) * self.global_scales.map_or(1.0, at), self.zeros.map_or(0.0, at));
            let (span, along) = (self.scales.0.span[usize::from(stored.by_rows)], stored.line_and_position(place)[1]);
            let sharing = values.split_off_mut(..values.len().min(span - along % span)).expect("it is no longer");
            if let Some(format) = self.format {
                let line = &bytes[stored.index(Place { col: 0, ..place })..];
                for (term, value) in (along..).zip(&mut *sharing) {
                    *value = (format.decode(line[term / 2] >> (term % 2 * 4)) - zero) * scale;
                }
            } else {
                let elements = &bytes[stored.dtype.bytes(stored.index(place))..][..stored.dtype.bytes(sharing.len())];
                stored.dtype.decode(elements, |i, value| sharing[i] = value.re * scale);
            }
            *(if stored.by_rows { &mut place.col } else { &mut place.row }) += sharing.len();
        }
    }
}

impl Problem {
    /// Fills a piece of a B of 4-bit weights. `code` is given a place in op(B).
    pub fn fill_codes(&self, first: usize, bytes: &mut [u8], code: impl Fn(Place) -> u8 + Sync) {
        self.storage(Role::B).fill_runs(first, bytes, |run, bytes| {
            for (i, byte) in bytes.iter_mut().enumerate() {
                let [low, high] = [0, 1].map(|half| code(Place { row: 2 * (run.start + i) + half, ..run.place(i) }));
                *byte = high << 4 | low;
            }
        });
    }

    /// Fills a piece of any tensor, for inputs whose scales are all 1. `element` is asked for the elements of op(A),
    /// op(B), C and the bias. The groups are those of the job.
    pub fn fill_unscaled(&self, role: Role, first: usize, bytes: &mut [u8], element: impl Fn(Place) -> Value + Sync) {
        let storage = self.storage(role);
        match (role, self.weights) {
            (Role::B, Some(weights)) => {
                self.fill_codes(first, bytes, |at| weights.format.encode(element(at).re, WeightFormat::MIDDLE))
            }
            (Role::A | Role::B | Role::C | Role::Bias, _) => storage.fill(first, bytes, element),
            (Role::ScaleA | Role::ScaleB | Role::GlobalScaleB, _) => storage.fill(first, bytes, |_| Value::ONE),
            (Role::ZeroB, _) => storage.fill(first, bytes, |_| WeightFormat::MIDDLE.into()),
            (Role::Offsets, _) => self.generate_from(role, first, bytes),
        }
    }
}
