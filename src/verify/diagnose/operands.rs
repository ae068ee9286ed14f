//! Hypotheses about how a kernel has misread scales, 4-bit codes, zero points or groups. One is accepted only if it
//! reproduces every sampled wrong element.

use super::Finding;
use super::hypotheses::Hypotheses;
use crate::outcome::Diagnosis;
use crate::problem::{Offsets, Place, Role, Storage, Value, WeightFormat};
use crate::verify::TestCaseKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Misreading {
    None,
    /// These name the tensors that are misread, which are scales unless stated.
    Ignored(&'static [Role]),
    Inverted(&'static [Role]),
    Twice(&'static [Role]),
    /// Every matrix of the batch, or every group, takes the cells of the first.
    OfFirstMatrix(&'static [Role]),
    /// The cell of the grid is off by so many rows and blocks of k. Zero points count too.
    Shifted(&'static [Role], [isize; 2]),
    /// Every block of k takes the cell of the first block.
    FirstBlock(&'static [Role]),
    /// Every row or column takes the cells of the first one.
    FirstVector(&'static [Role]),
    /// The grid is read in the other layout.
    Transposed(&'static [Role]),
    /// A and B take each other's scales.
    Exchanged,
    /// The scales that hold for all of k also multiply the bias, beta C, or both.
    ScalesAddends {
        bias: bool,
        old_c: bool,
    },
    NibblesSwapped,
    /// The codes are read in this format, and this is taken as their zero point.
    CodesAs(WeightFormat, u8),
    ZeroPointOff(i8),
    /// Rows are multiplied by the matrix of the group that is so much later.
    Neighbour(isize),
    FirstMatrix,
}

use Misreading as M;

const FARTHEST_GROUP: isize = 16;

const SCALES: [&[Role]; 4] = [&[Role::ScaleA], &[Role::ScaleB], &[Role::ScaleA, Role::ScaleB], &[Role::GlobalScaleB]];
const GRIDS: [&[Role]; 5] = [SCALES[0], SCALES[1], SCALES[2], &[Role::ZeroB], &[Role::ScaleB, Role::ZeroB]];

impl Misreading {
    fn finding(self) -> Option<Finding> {
        let named = |roles: &[Role], what: &str| {
            let names: Vec<_> = roles.iter().map(Role::to_string).collect();
            format!("{} {} {what}", names.join(" and "), if roles.len() > 1 { "are" } else { "is" })
        };
        let order = |step: isize| if step > 0 { "next" } else { "previous" };
        let (what, cause) = match self {
            M::None => return None,
            M::Ignored(roles) => (named(roles, "not applied"), "a step that some or all elements do not go through"),
            M::Inverted(roles) => (named(roles, "inverted"), "a division, as in quantizing. The scales multiply"),
            M::Twice(roles) => (named(roles, "applied twice"), "a step in both the main loop and the epilogue"),
            M::OfFirstMatrix(roles) => {
                (named(roles, "taken from the first matrix for all of them"), "a missing offset")
            }
            M::ScalesAddends { bias, old_c } => {
                let addends = [(bias, "the bias"), (old_c, "beta C")].into_iter().filter(|it| it.0).map(|it| it.1);
                (
                    format!("the scales also multiply {}", addends.collect::<Vec<_>>().join(" and ")),
                    "scales that are applied too late",
                )
            }
            M::Shifted(roles, [0, step]) => {
                (named(roles, &format!("taken from the {} block of k", order(step))), "an index that is off by one")
            }
            M::Shifted(roles, [step, _]) => {
                let what = format!("taken from the {} row, column or block of them", order(step));
                (named(roles, &what), "an index that is off by one")
            }
            M::FirstBlock(roles) => {
                (named(roles, "taken from the first block of k for all blocks"), "a pointer that does not advance")
            }
            M::FirstVector(roles) => (
                named(roles, "taken from the first row or column for all of them"),
                "a missing offset, or a kernel for another kind of scales",
            ),
            M::Transposed(roles) => (named(roles, "read transposed"), "strides that are assumed, and not the tensor's"),
            M::Exchanged => ("scale_a and scale_b have changed places".into(), "their order in `args`"),
            M::NibblesSwapped => ("the two weights of each byte are swapped".into(), "the even one is the low nibble"),
            M::CodesAs(WeightFormat::I4, _) => ("the codes are read as signed integers".into(), "a kernel for i4"),
            M::CodesAs(WeightFormat::U4, 0) => (
                "the codes are read as 0 to 15".into(),
                "a sign that is not extended, or a zero point that is left out",
            ),
            M::CodesAs(WeightFormat::U4, zero) => (
                format!("the codes are read as 0 to 15, less {zero}"),
                "a fixed zero point, where the job has two's complement or `zero_b`",
            ),
            M::CodesAs(..) => ("the codes are read as e2m1".into(), "a kernel for mxfp4 or nvfp4"),
            M::ZeroPointOff(step) => (
                format!("the zero point is too {} by one", if step > 0 { "large" } else { "small" }),
                "GPTQ's first format stores it less one, and `zero_b` has it as it is",
            ),
            M::Neighbour(step) => (
                match step {
                    -1 | 1 => format!("rows are multiplied by the matrix of the {} group", order(step)),
                    _ => format!(
                        "rows are multiplied by the matrix of {} group",
                        if step > 0 { "a later" } else { "an earlier" }
                    ),
                },
                "a tile that crosses the end of a group, or offsets that are taken as starts. Each is the end of its group",
            ),
            M::FirstMatrix => {
                ("rows are multiplied by the matrix of the first group".into(), "a missing offset into B")
            }
        };
        let diagnosis = match self {
            M::NibblesSwapped | M::CodesAs(..) | M::ZeroPointOff(_) => Diagnosis::WrongUnpacking,
            M::Neighbour(_) | M::FirstMatrix => Diagnosis::WrongGroup,
            _ => Diagnosis::WrongScale,
        };
        Some(Finding::new(diagnosis, what, cause))
    }
}

impl Hypotheses<'_> {
    /// The matrix of B that the kernel has used for an element of C.
    pub(super) fn matrix_of_b(&self, misreading: Misreading, at: Place) -> Option<usize> {
        let right = Offsets(&self.offsets).matrix_of_b(at);
        match misreading {
            M::FirstMatrix => Some(0),
            M::Neighbour(step) => right.checked_add_signed(step),
            _ => Some(right),
        }
    }

    /// The scale or zero point that the kernel has used for an element of an operand, where a row is a row of op(A) or a
    /// column of op(B). It is `neutral` if there is no such tensor.
    fn grid_value(&self, misreading: Misreading, role: Role, at: Place, neutral: f64) -> Option<f64> {
        let Some(grid) = self.problem.scale_grid(role) else { return Some(neutral) };
        let (storage, mut cell) = (grid.storage, grid.cell(at));
        let shifted = |index: usize, step, count: usize| index.saturating_add_signed(step).min(count - 1);
        let read = |role, storage: Storage, cell| self.stored(role, storage.index(cell)).map(|value| value.re);
        match misreading {
            M::Ignored(roles) if roles.contains(&role) => return Some(neutral),
            M::Inverted(roles) if roles.contains(&role) => return read(role, storage, cell).map(f64::recip),
            M::Twice(roles) if roles.contains(&role) => return read(role, storage, cell).map(|it| it * it),
            M::Transposed(roles) if roles.contains(&role) => {
                return read(role, Storage { by_rows: !storage.by_rows, ..storage }, cell);
            }
            M::Exchanged => return read(if role == Role::ScaleA { Role::ScaleB } else { Role::ScaleA }, storage, cell),
            M::Shifted(roles, [down, along]) if roles.contains(&role) => {
                (cell.row, cell.col) = (shifted(cell.row, down, storage.rows), shifted(cell.col, along, storage.cols));
            }
            M::OfFirstMatrix(roles) if roles.contains(&role) => cell.batch = 0,
            M::FirstBlock(roles) if roles.contains(&role) => cell.col = 0,
            M::FirstVector(roles) if roles.contains(&role) => cell.row = 0,
            _ => {}
        }
        read(role, storage, cell)
    }

    /// The factors by which the kernel has multiplied the bias and the old C, for this row of op(A) and column of op(B).
    pub(super) fn factors_of_addends(&self, misreading: Misreading, [row, col]: [Place; 2]) -> Option<[f64; 2]> {
        let M::ScalesAddends { bias, old_c } = misreading else { return Some([1.0; 2]) };
        let is_whole =
            |(role, _): &(Role, Place)| self.problem.scale_grid(*role).is_some_and(|it| it.storage.cols == 1);
        let grids = [(Role::ScaleA, row), (Role::ScaleB, col), (Role::GlobalScaleB, col)].into_iter().filter(is_whole);
        let factor: f64 = grids.map(|(role, at)| self.grid_value(M::None, role, at, 1.0)).product::<Option<_>>()?;
        Some([bias, old_c].map(|is_scaled| if is_scaled { factor } else { 1.0 }))
    }

    /// The number that the kernel has multiplied for an element of op(A) or op(B). `stored` gives the memory of a place.
    pub(super) fn operand(
        &self,
        (misreading, role): (Misreading, Role),
        place: Place,
        stored: impl Fn(Place) -> Option<Value>,
    ) -> Option<Value> {
        let grid_value = |grid, neutral| self.grid_value(misreading, grid, role.by_vectors(place), neutral);
        let scale = grid_value(if role == Role::A { Role::ScaleA } else { Role::ScaleB }, 1.0)?;
        let Some(weights) = self.problem.weights.filter(|_| role == Role::B) else {
            return Some(stored(place)? * scale);
        };
        let is_high = (place.row % 2 == 1) != (misreading == M::NibblesSwapped);
        let code = stored(Place { row: place.row / 2, ..place })?.re as u8 >> (4 * u8::from(is_high));
        let value = match misreading {
            M::CodesAs(format, zero) => format.decode(code) - f64::from(zero),
            M::ZeroPointOff(step) => weights.format.decode(code) - grid_value(Role::ZeroB, 0.0)? - f64::from(step),
            _ => weights.format.decode(code) - grid_value(Role::ZeroB, 0.0)?,
        };
        Some((value * scale * grid_value(Role::GlobalScaleB, 1.0)?).into())
    }

    /// Tests the hypotheses that apply to the problem's tensors, the simplest first.
    pub fn misread_operands(&self) -> Option<Finding> {
        let problem = self.problem;
        // On the inputs of the other probes, many mistakes give the same result.
        if !matches!(self.case.kind(), TestCaseKind::Job | TestCaseKind::Index(_)) {
            return None;
        }
        let present = |roles: &&[Role]| roles.iter().all(|&role| problem.has(role));
        let mut all = Vec::new();
        all.extend(
            SCALES
                .into_iter()
                .filter(present)
                .flat_map(|roles| [M::Ignored, M::Inverted, M::Twice, M::OfFirstMatrix].map(|kind| kind(roles))),
        );
        for roles in GRIDS.into_iter().filter(present) {
            all.extend([M::FirstBlock(roles), M::FirstVector(roles), M::Transposed(roles)]);
            all.extend([[0, 1], [0, -1], [1, 0], [-1, 0]].map(|steps| M::Shifted(roles, steps)));
        }
        all.extend(problem.has(Role::ScaleA).then_some(M::Exchanged));
        let addends =
            [(true, false), (false, true), (true, true)].map(|(bias, old_c)| M::ScalesAddends { bias, old_c });
        all.extend(addends.into_iter().filter(|_| problem.is_quantized()));
        if let Some(weights) = problem.weights {
            use WeightFormat::{I4, Mxfp4, U4};
            all.push(M::NibblesSwapped);
            all.extend([1, -1].map(M::ZeroPointOff).into_iter().filter(|_| !weights.format.is_float()));
            all.extend([M::CodesAs(I4, 0), M::CodesAs(U4, 0), M::CodesAs(U4, 8), M::CodesAs(Mxfp4, 0)]);
        }
        let all_groups = [M::Neighbour(-1), M::Neighbour(1), M::FirstMatrix];
        all.extend(all_groups.into_iter().filter(|_| problem.groups.is_some()));
        if let Some(found) = all.into_iter().find(|misreading| self.fits_any(&[*misreading])) {
            return found.finding();
        }
        // One tile may reach across several small or empty groups.
        let mut directions = [-1, 1].into_iter().filter(|_| problem.groups.is_some());
        let nearby = |sign: isize| (1..=FARTHEST_GROUP).map(|steps| M::Neighbour(sign * steps)).collect::<Vec<_>>();
        M::Neighbour(directions.find(|&sign| self.fits_any(&nearby(sign)))? * FARTHEST_GROUP).finding()
    }
}
