//! `Shape`: a size, with the values that its row or its call gives the other axes.

use crate::problem::{Axis, AxisValue, DType, Layout, Op, Precision, Problem, Size, Transpose, axes};

/// A finite alpha or beta, held as its bits so that shapes can be hashed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar(u64);

impl Scalar {
    pub fn new(value: f64) -> Self {
        Self((value + 0.0).to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

/// The axes that a table sets in a column of the same name, with the values of a job file.
pub static FORM_AXES: [&Axis; 4] = [&axes::EPILOGUE, &axes::SCALES, &axes::WEIGHTS, &axes::GROUPS];

/// Each value that is given overrides the job's values on that axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub size: Size,
    pub precision: Option<Precision>,
    pub output: Option<DType>,
    pub layout: Option<Layout>,
    pub transpose: Option<Transpose>,
    /// The layouts of A and B, where they are given apart from that of C.
    pub operand_layouts: [Option<Layout>; 2],
    pub alpha: Option<Scalar>,
    pub beta: Option<Scalar>,
    pub batch: Option<usize>,
    pub pad: Option<usize>,
    /// The axes of [`FORM_AXES`] that it sets, each with its cell as the CSV would have it.
    pub forms: Vec<(&'static str, String)>,
    pub calls: u64,
}

/// Restates the transposes for a problem whose matrices all have `layout`. A matrix in the other layout is the
/// transpose of one in this layout.
fn transposes_in(layout: Layout, Transpose { a, b }: Transpose, [of_a, of_b]: [Option<Layout>; 2]) -> Transpose {
    let restated = |op, own: Option<Layout>| match op {
        _ if own.is_none_or(|own| own == layout) => op,
        Op::N => Op::T,
        Op::T | Op::C => Op::N,
    };
    Transpose { a: restated(a, of_a), b: restated(b, of_b) }
}

impl Shape {
    pub fn of(size: Size) -> Self {
        Self {
            size,
            precision: None,
            output: None,
            layout: None,
            transpose: None,
            operand_layouts: [None; 2],
            alpha: None,
            beta: None,
            batch: None,
            pad: None,
            forms: Vec::new(),
            calls: 1,
        }
    }

    /// Whether the shape gives one of `FORM_AXES` a value other than `none`.
    pub fn turns_on(&self, axis: &Axis) -> bool {
        self.forms.iter().any(|(column, cell)| *column == axis.column && cell != "none")
    }

    /// The value that the shape gives an axis, if it gives one.
    pub fn value(&self, axis: &Axis) -> Option<AxisValue> {
        fn given<T: Copy + Send + Sync + 'static>(value: Option<T>, set: fn(&mut Problem, T)) -> Option<AxisValue> {
            value.map(|value| AxisValue::new(value, set))
        }
        let implied = (self.operand_layouts != [None; 2]).then_some(Transpose::NN);
        let transposes = self.transpose.or(implied).map(|transpose| (transpose, self.operand_layouts));
        match axis {
            _ if *axis == axes::PRECISION => {
                given(self.precision, |problem, it| *problem = Problem::new(problem.size, it))
            }
            _ if *axis == axes::OUTPUT => given(self.output, |problem, it| problem.output = it),
            _ if *axis == axes::LAYOUT => given(self.layout, |problem, it| problem.layout = it),
            // The problem has its layout by now, because that axis comes first.
            _ if *axis == axes::TRANSPOSE => given(transposes, |problem, (transpose, layouts)| {
                problem.transpose = transposes_in(problem.layout, transpose, layouts);
            }),
            _ if *axis == axes::ALPHA => given(self.alpha, |problem, it| problem.alpha = it.get()),
            _ if *axis == axes::BETA => given(self.beta, |problem, it| problem.beta = it.get()),
            _ if *axis == axes::BATCH => given(self.batch, |problem, it| problem.batch = it),
            _ if *axis == axes::PAD => given(self.pad, |problem, it| problem.pad = it),
            _ => {
                self.forms.iter().find(|(column, _)| *column == axis.column).and_then(|(_, cell)| axis.parse(cell).ok())
            }
        }
    }

    /// By how many elements the `leading` dimensions of A, B and C exceed those of packed matrices in `layout`. Returns
    /// None if one is too short for that layout.
    pub fn paddings(&self, layout: Layout, leading: [Option<usize>; 3]) -> Option<Vec<usize>> {
        let transpose = transposes_in(layout, self.transpose.unwrap_or(Transpose::NN), self.operand_layouts);
        let Size { m, n, k } = self.size;
        let matrices = [(transpose.a, [m, k]), (transpose.b, [k, n]), (Op::N, [m, n])].into_iter().zip(leading);
        let padding = |((op, [rows, cols]), leading): ((Op, [usize; 2]), Option<usize>)| {
            let [lines, length] = if (layout == Layout::Row) == (op == Op::N) { [rows, cols] } else { [cols, rows] };
            // The distance between lines means nothing if there is only one.
            leading.filter(|_| lines > 1).map(|leading| leading.checked_sub(length))
        };
        matrices.filter_map(padding).collect()
    }

    /// The shape with the `pad` of these paddings. Returns None if they differ, which `pad` cannot express. Packed
    /// matrices leave the axis to the job.
    pub fn with_paddings(&self, paddings: &[usize]) -> Option<Self> {
        let pad = paddings.first().copied().filter(|&pad| pad > 0);
        paddings.windows(2).all(|pair| pair[0] == pair[1]).then_some(Self { pad, ..self.clone() })
    }
}
