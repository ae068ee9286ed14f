//! An input matrix that was read from a user's file.

use serde::{Deserialize, Serialize};

use super::{DType, Place, Value};
use crate::text::{number, rounded};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matrix {
    /// The name of the file, as the job spells it.
    pub name: String,
    /// Batch, rows and columns.
    pub shape: [usize; 3],
    /// A hash of the shape and the values. It does not depend on the file format.
    pub hash: u128,
    /// The least and the greatest of all real and imaginary parts.
    pub range: [f64; 2],
    /// The elements that a data type is most likely unable to hold: the minima, the maxima, the first non-integer and
    /// the first complex value.
    #[serde(skip)]
    extremes: Vec<(Place, Value)>,
    /// They are not serialized: workers get the values through shared memory, with the reference.
    #[serde(skip)]
    elements: Elements,
}

/// Turns the bytes at the start of a slice into a value.
pub type Decoder = fn(&[u8]) -> Value;

#[derive(Clone, Debug)]
pub enum Elements {
    /// The real and the imaginary parts, in row-major order. The imaginary parts may be empty.
    Parts([Vec<f64>; 2]),
    /// The bytes of a binary file, which take as little as an eighth of the memory of f64. `strides` are the distances
    /// in bytes between matrices, rows and columns.
    Encoded { bytes: Vec<u8>, strides: [usize; 3], decode: Decoder },
}

impl Default for Elements {
    fn default() -> Self {
        Self::Parts(Default::default())
    }
}

impl Elements {
    #[inline(always)]
    fn get(&self, [_, rows, cols]: [usize; 3], Place { batch, row, col }: Place) -> Value {
        let value = match self {
            Self::Parts([real, imaginary]) => {
                let index = (batch * rows + row) * cols + col;
                Value::new(real[index], imaginary.get(index).copied().unwrap_or(0.0))
            }
            Self::Encoded { bytes, strides, decode } => {
                decode(&bytes[batch * strides[0] + row * strides[1] + col * strides[2]..])
            }
        };
        // Turns -0 into +0, because not every file format keeps the sign of a zero.
        Value::new(value.re + 0.0, value.im + 0.0)
    }

    /// Hands the values to `visit` in row-major order, some at a time, with the index of the first.
    fn scan(&self, shape: [usize; 3], mut visit: impl FnMut(usize, &[Value])) {
        const RUN: usize = 1024;
        let ([_, rows, cols], mut values) = (shape, Vec::with_capacity(RUN));
        for line in 0..shape[0] * rows {
            let (batch, row) = (line / rows, line % rows);
            for first in (0..cols).step_by(RUN) {
                values.clear();
                for col in first..cols.min(first + RUN) {
                    values.push(self.get(shape, Place { batch, row, col }));
                }
                visit(line * cols + first, &values);
            }
        }
    }
}

impl PartialEq for Matrix {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

impl Matrix {
    /// The shape must not be empty. Fails with the first element that is a NaN or an infinity.
    pub fn new(name: &str, shape: [usize; 3], elements: Elements) -> Result<Self, (Place, Value)> {
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        hash.update(bytemuck::bytes_of(&shape.map(|extent| extent as u64)));
        let (mut notable, mut numbers, mut range) = (Vec::new(), Vec::new(), [f64::INFINITY, f64::NEG_INFINITY]);
        let (mut first_fraction, mut first_complex, mut first_infinite) = (None, None, None);
        for is_imaginary in [false, true] {
            if is_imaginary && first_complex.is_none() {
                break;
            }
            let (mut least, mut most) = ((0, f64::INFINITY), (0, f64::NEG_INFINITY));
            elements.scan(shape, |first, values| {
                numbers.clear();
                for (offset, value) in values.iter().enumerate() {
                    let (i, x) = (first + offset, if is_imaginary { value.im } else { value.re });
                    (least, most) = (if x < least.1 { (i, x) } else { least }, if x > most.1 { (i, x) } else { most });
                    first_fraction = first_fraction.or_else(|| (value.re as i64 as f64 != value.re).then_some(i));
                    first_complex = first_complex.or((value.im != 0.0).then_some(i));
                    first_infinite = first_infinite.or((!x.is_finite()).then_some(i));
                    numbers.push(x);
                }
                hash.update(bytemuck::cast_slice(&numbers));
            });
            notable.extend([least.0, most.0]);
            range = [range[0].min(least.1), range[1].max(most.1)];
        }
        let element = |index| {
            let place = Self::place(shape, index);
            (place, elements.get(shape, place))
        };
        if let Some(index) = first_infinite {
            return Err(element(index));
        }
        notable.extend(first_fraction.into_iter().chain(first_complex));
        notable.sort_unstable();
        let extremes = notable.into_iter().map(element).collect();
        Ok(Self { name: name.into(), shape, hash: hash.digest128(), range, extremes, elements })
    }

    /// Converts a row-major index to a batch index, row and column.
    pub fn place([_, rows, cols]: [usize; 3], index: usize) -> Place {
        Place { batch: index / (rows * cols), row: index / cols % rows, col: index % cols }
    }

    /// Returns one element. If the file holds a single matrix, every product of the batch uses that matrix.
    #[inline(always)]
    pub fn get(&self, place: Place) -> Value {
        self.elements.get(self.shape, if self.shape[0] == 1 { Place { batch: 0, ..place } } else { place })
    }

    /// The name and the shape, as in "a.npy (3 x 4)".
    pub fn with_shape(&self) -> String {
        let [batch, rows, cols] = self.shape;
        format!("{} ({}{rows} x {cols})", self.name, if batch > 1 { format!("{batch} x ") } else { String::new() })
    }

    /// Describes the first of the extreme elements that `is_unfit`, and its position.
    pub(super) fn misfit(&self, is_unfit: impl Fn(Value) -> bool) -> Option<String> {
        let (place, value) = self.extremes.iter().find(|(_, value)| is_unfit(*value))?;
        let value = if value.im == 0.0 { number(value.re) } else { value.to_string() };
        Some(format!("{} has {value} at {}", self.name, place.counted_from_one(self.shape[0] > 1)))
    }

    /// Describes an element that `dtype` cannot hold, and its position. Rounding is acceptable, unless it turns the
    /// whole matrix into zeros.
    pub(super) fn skip_reason(&self, dtype: DType) -> Option<String> {
        let why = |value: Value| {
            let is_beyond = if dtype.is_integer() {
                value.re < dtype.min() || value.re > dtype.max()
            } else {
                !dtype.round(value).is_finite()
            };
            Some(match () {
                () if value.im != 0.0 && !dtype.is_complex() => "is real. Use cf32 or cf64".into(),
                () if is_beyond => format!("holds {}..{}", rounded(dtype.min(), 10), rounded(dtype.max(), 10)),
                () if dtype.is_integer() && value.re.fract() != 0.0 => "holds only whole numbers".into(),
                () => return None,
            })
        };
        let fault = self.misfit(|value| why(value).is_some()).zip(self.extremes.iter().find_map(|it| why(it.1)));
        let all_are_zero = |round: &dyn Fn(Value) -> Value| self.extremes.iter().all(|it| round(it.1) == Value::ZERO);
        let vanishes = || {
            (all_are_zero(&|value| dtype.round(value)) && !all_are_zero(&|value| value))
                .then(|| format!("all of {} rounds to 0 in {dtype}", self.name))
        };
        fault.map(|(element, why)| format!("{element}, and {dtype} {why}")).or_else(vanishes)
    }
}

impl Place {
    /// Formats the position for a message, counting from 1 as a user would in the file.
    pub fn counted_from_one(self, has_batch: bool) -> String {
        let matrix = if has_batch { format!(" of matrix {}", self.batch + 1) } else { String::new() };
        format!("row {}, column {}{matrix} (counting from 1)", self.row + 1, self.col + 1)
    }
}
