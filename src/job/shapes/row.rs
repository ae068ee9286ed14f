//! Turns a row of a table into a shape. Every cell that bears on the problem is honoured, or the row is refused.

use super::Shape;
use super::columns::{Column, Header, Of, Role, Source};
use super::shape::FORM_AXES;
use super::types::{Type, Types, is_type_name};
use super::unknown_columns;
use super::values::{self, whole};
use crate::problem::{Layout, Op, Precision, Size, Transpose, axes};
use crate::text::quoted;

const MOST_CALLS: u64 = 1_000_000_000_000;
const LIMIT: u64 = Size::LIMIT as u64;

pub struct Row {
    pub shape: Shape,
    /// The leading dimensions of A, B and C.
    pub leading: [Option<usize>; 3],
    pub has_epilogue: bool,
    /// Why the runner has no product of the row's types, if it has none.
    pub unsupported: Option<String>,
}

/// A value for each variant of `Of`, with the heading of the column that gave it.
struct Given<'a, T>([Option<(T, &'a str)>; 5]);

impl<'a, T: Copy> Given<'a, T> {
    fn new() -> Self {
        Self([None; 5])
    }

    /// Fails if another column has given a value that is not the same by `key`.
    fn set<K: PartialEq>(&mut self, of: Of, value: T, heading: &'a str, key: fn(T) -> K) -> Result<(), String> {
        match self.0[of as usize].replace((value, heading)) {
            Some((earlier, other)) if key(earlier) != key(value) => {
                Err(format!("the columns {} and {} disagree. Remove or rename one", quoted(other), quoted(heading)))
            }
            _ => Ok(()),
        }
    }

    fn get(&self, of: Of) -> Option<T> {
        self.0[of as usize].map(|(value, _)| value)
    }
}

/// What the cells of a row have said so far.
struct Cells<'a> {
    row: Row,
    types: Given<'a, &'a str>,
    ops: Given<'a, Op>,
    layouts: Given<'a, Layout>,
    computes: Vec<&'a str>,
}

impl<'a> Cells<'a> {
    fn set_transposes(&mut self, Transpose { a, b }: Transpose, heading: &'a str) -> Result<(), String> {
        [(Of::A, a), (Of::B, b)].into_iter().try_for_each(|(of, op)| self.ops.set(of, op, heading, |op| op))
    }

    fn set_layout(&mut self, of: Of, cell: &str, heading: &'a str) -> Result<(), String> {
        // A column such as `row_major` holds truth values.
        let name = heading.to_lowercase();
        let named = [("row", [Layout::Col, Layout::Row]), ("col", [Layout::Row, Layout::Col])];
        let by_truth = named.iter().find(|(word, _)| name.contains(word)).zip(values::op(cell).ok());
        let mut set = |of, layout| self.layouts.set(of, layout, heading, |layout| layout);
        if let Some(((_, layouts), truth)) = by_truth.filter(|(_, truth)| *truth != Op::C) {
            return set(of, layouts[usize::from(truth == Op::T)]);
        }
        match (of, values::three_layouts(cell), values::transposes(cell)) {
            (Of::All, Some(layouts), _) => {
                [Of::A, Of::B, Of::D].into_iter().zip(layouts).try_for_each(|(of, it)| set(of, it))
            }
            // Many tools call the transposes a layout.
            (Of::All, _, Ok(transposes)) if !cell.eq_ignore_ascii_case("cc") => {
                self.set_transposes(transposes, heading)
            }
            (Of::A | Of::B, ..) if ["n", "t"].contains(&cell.to_lowercase().as_str()) => {
                self.ops.set(of, values::op(cell)?, heading, |op| op)
            }
            _ => set(of, values::layout(cell)?),
        }
    }

    fn read(&mut self, Column { heading, role }: &'a Column, cell: &'a str, decimal_mark: char) -> Result<(), String> {
        let shape = &mut self.row.shape;
        match *role {
            Role::Batch => {
                let batch = whole("batch", cell, 1, LIMIT)? as usize;
                if shape.batch.replace(batch).is_some_and(|earlier| earlier != batch) {
                    return Err(format!(
                        "{} and another column both give the batch. Remove or rename one",
                        quoted(heading)
                    ));
                }
            }
            Role::Calls => shape.calls = whole("calls", cell, 1, MOST_CALLS)?,
            Role::Alpha => shape.alpha = Some(values::scalar("alpha", cell, decimal_mark)?),
            Role::Beta => shape.beta = Some(values::scalar("beta", cell, decimal_mark)?),
            Role::Type(of) => {
                // CUTLASS writes a type with its layout, as in `f16:row`, and `void` for a C that is not read.
                let (dtype, layout) = cell.split_once(':').filter(|_| !cell.contains("::")).unwrap_or((cell, ""));
                if !layout.is_empty() {
                    self.set_layout(of, layout, heading)?;
                }
                if !(matches!(of, Of::C | Of::D) && ["void", "default"].contains(&dtype)) {
                    self.types.set(of, dtype, heading, Type::parse)?;
                }
            }
            Role::Transpose(Of::All) => self.set_transposes(values::transposes(cell)?, heading)?,
            Role::Transpose(of) => self.ops.set(of, values::op(cell)?, heading, |op| op)?,
            Role::Layout(of) => self.set_layout(of, cell, heading)?,
            Role::Leading(of) => {
                // Some tools write 0 for the default.
                let leading = Some(whole(heading, cell, 0, LIMIT)? as usize).filter(|&leading| leading > 0);
                self.row.leading[(of as usize).clamp(1, 3) - 1] = leading;
            }
            Role::Compute => self.computes.push(cell),
            Role::Form(at) | Role::VagueForm(at) if cell.contains(char::is_alphanumeric) => {
                // One group is an ordinary product.
                let axis = FORM_AXES[at];
                let is_off = values::is_off(cell) || *axis == axes::GROUPS && cell == "1";
                match axis.filter(if is_off { "none" } else { cell }) {
                    Ok(value) => shape.forms.push((axis.column, value)),
                    Err(_) if *axis == axes::EPILOGUE => self.row.has_epilogue = true,
                    Err(cause) => return Err(format!("{cause}. To have the column ignored, name it `note`")),
                }
            }
            Role::Epilogue => self.row.has_epilogue |= !values::is_off(cell),
            Role::Grouped if !values::is_off(cell) => {
                return Err("this row is a grouped GEMM, but does not say how its rows are grouped. Remove it, or write it with a column groups".into());
            }
            Role::OperationKind if !cell.eq_ignore_ascii_case("gemm") => {
                return Err(format!("the operation {} is not a dense GEMM. Remove the row", quoted(cell)));
            }
            _ => {}
        }
        Ok(())
    }

    fn settle_types(&mut self, is_tf32_kernel: bool) -> Result<(), String> {
        let (types, shape) = (&self.types, &mut self.row.shape);
        let [a, b] = [Of::A, Of::B].map(|of| types.get(of).or(types.get(Of::All)));
        let mut stated = Types { a, b, c: types.get(Of::C), d: types.get(Of::D), compute: None };
        let is_tf32 = |text: &&str| Type::parse(text) == Some(Type::Of(Precision::Tf32));
        // `precision` may say tf32 where `a_type` says f32.
        let says_tf32 = self.computes.iter().copied().chain(types.get(Of::All)).any(|text| is_tf32(&text));
        stated.compute = (says_tf32 || is_tf32_kernel).then_some("tf32");
        if let Err(cause) = stated.apply(shape) {
            self.row.unsupported = Some(cause);
            return Ok(());
        }
        if let Some(all) = types.get(Of::All).filter(|it| Type::parse(it) != shape.precision.map(Type::Of))
            && Type::parse(all) != a.and_then(Type::parse)
        {
            return Err(format!("the precision {} is not the type of A and B. Remove one of the columns", quoted(all)));
        }
        for &compute in &self.computes {
            if shape.precision.is_none() {
                return Err(format!(
                    "the row has the compute type {}, but no type of A and B. Add a column dtype",
                    quoted(compute)
                ));
            }
            if let Some(compute) = (Types { compute: Some(compute), ..stated }).unmet_compute(shape) {
                let precision = shape.precision.unwrap_or(Precision::F32);
                let own = precision.accumulator();
                self.row.unsupported = Some(format!("{precision} is accumulated in {own}, and not as {compute}"));
            }
        }
        Ok(())
    }

    fn settle_layouts(&mut self, source: Source) -> Result<(), String> {
        let (layouts, shape) = (&self.layouts, &mut self.row.shape);
        let [a, b] = [Of::A, Of::B].map(|of| self.ops.get(of));
        shape.transpose = a.or(b).map(|_| Transpose { a: a.unwrap_or(Op::N), b: b.unwrap_or(Op::N) });
        let of_blas = (source == Source::Hipblaslt).then_some(Layout::Col);
        shape.layout = [Of::D, Of::C, Of::All].into_iter().find_map(|of| layouts.get(of)).or(of_blas);
        shape.operand_layouts =
            [Of::A, Of::B].map(|of| layouts.get(of).or(layouts.get(Of::All).filter(|&it| Some(it) != shape.layout)));
        let mut operands = [a, b].into_iter().zip(shape.operand_layouts);
        if operands.any(|(op, own)| op == Some(Op::C) && own.is_some() && own != shape.layout) {
            return Err(
                "a conjugate transpose needs its matrix in the layout of C. Give all matrices one layout".into()
            );
        }
        Ok(())
    }
}

/// Parses a row's m, n and k.
pub fn size(header: &Header, cells: &[&str]) -> Result<Size, String> {
    let extent = |axis: usize| {
        let what = ["m", "n", "k"][axis];
        let cell = header.position(Role::Extent(axis)).and_then(|at| cells.get(at)).filter(|cell| !cell.is_empty());
        let cell = cell.ok_or_else(|| format!("this row has no {what}. Fill it in, or remove the row"))?;
        whole(what, cell, 1, LIMIT).map(|extent| extent as usize)
    };
    Ok(Size::new(extent(0)?, extent(1)?, extent(2)?))
}

/// Parses the rest of a row. A vaguely named column gets its role from its first cell that tells one.
pub fn parse(header: &mut Header, cells: &[&str], size: Size, decimal_mark: char) -> Result<Row, String> {
    let is_telling = |cell: &str| cell.contains(char::is_alphanumeric) && !cell.eq_ignore_ascii_case("n/a");
    for (column, cell) in header.columns.iter_mut().zip(cells).filter(|(_, cell)| is_telling(cell)) {
        let is_on = || {
            ["true", "yes"].contains(&cell.to_lowercase().as_str())
                || *cell == "1" && column.heading.eq_ignore_ascii_case("accumulate")
        };
        column.role = match column.role {
            // NumPy calls the layouts C and F.
            Role::Vague(of) if ["C", "F"].contains(cell) && column.heading.to_lowercase().contains("order") => {
                Role::Layout(of)
            }
            // Such a column may also hold a layer's name, or the number of its parameters.
            Role::VagueForm(at) if values::is_off(cell) => Role::VagueForm(at),
            Role::VagueForm(at) => FORM_AXES[at].parse(cell).map_or(Role::Unknown, |_| Role::Form(at)),
            Role::Vague(of) => values::role_by_cell(of, cell).unwrap_or(Role::Unknown),
            Role::VagueCompute if Type::parse(cell).is_some() || is_type_name(cell) => Role::Compute,
            Role::VagueCompute if is_on() => {
                let heading = quoted(&column.heading);
                return Err(format!("the column {heading} may mean that C is added to. Write a column beta instead"));
            }
            // A later cell may still be a type or a truth value.
            role => role,
        };
    }
    let row = Row { shape: Shape::of(size), leading: [None; 3], has_epilogue: false, unsupported: None };
    let mut read = Cells { row, types: Given::new(), ops: Given::new(), layouts: Given::new(), computes: Vec::new() };
    let filled = || header.columns.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
    filled().try_for_each(|(column, cell)| read.read(column, cell, decimal_mark))?;
    // CUTLASS gives a kernel that rounds f32 to tf32 the type f32, and only the kernel's name tells.
    read.settle_types(header.source == Source::Cutlass && cells.iter().any(|cell| cell.contains("tf32")))?;
    read.settle_layouts(header.source)?;
    if read.row.unsupported.is_some() {
        return Ok(read.row);
    }
    let mut unknown = filled().filter(|(column, _)| column.role == Role::Unknown && !column.heading.is_empty());
    unknown.try_for_each(|(column, cell)| unknown_columns::check_cell(&column.heading, cell, &read.row.shape))?;
    Ok(read.row)
}
