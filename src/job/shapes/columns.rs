//! Says what each column of a table of shapes holds, from its name.

use super::shape::FORM_AXES;
use super::unknown_columns;
use crate::text::quoted;

const MOST_COLUMNS: usize = 10_000;

/// The matrices that a column is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Of {
    /// A and B for a type or a transpose, and all matrices for a layout.
    All,
    A,
    B,
    C,
    /// The result, where it is told apart from the C that beta scales.
    D,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// m, n or k, by its position in that list.
    Extent(usize),
    Batch,
    Calls,
    Alpha,
    Beta,
    Type(Of),
    Transpose(Of),
    Layout(Of),
    Leading(Of),
    Compute,
    /// A name such as `accum`. It is the compute type only if the cells are types.
    VagueCompute,
    /// An axis of `FORM_AXES`, by its position there.
    Form(usize),
    /// The same, if its first cell that is not off is a value of that axis.
    VagueForm(usize),
    /// A bias or an activation, as other programs name it.
    Epilogue,
    /// Whether the product is a grouped GEMM.
    Grouped,
    /// The kind of operation in the CUTLASS profiler's table.
    OperationKind,
    /// A name such as `type`, `op` or `A`, which says too little. The cells tell whether it bears on the problem.
    Vague(Of),
    /// The name of a layer or the like. Whatever the cells say, they are only labels.
    Label,
    Unknown,
}

impl Role {
    /// Whether no cell of the column has said anything about a problem so far.
    pub fn is_unused(self) -> bool {
        matches!(self, Self::Vague(_) | Self::VagueCompute | Self::Label | Self::Unknown)
    }
}

/// Names in lower case and without spaces or punctuation. Those that `by_parts` understands are not listed.
const NAMES: [(Role, &str); 17] = [
    (Role::Extent(0), "m"),
    (Role::Extent(1), "n"),
    (Role::Extent(2), "k"),
    (Role::Batch, "batch batches batchcount batchsize bs bsz nbatch nbatches numbatch numbatches batchcnt"),
    (Role::Calls, "calls count ncalls numcalls callcount ofcalls numberofcalls repeats occurrences"),
    (Role::Alpha, "alpha α alphas alphaab"),
    (Role::Beta, "beta β betas betac"),
    (Role::Transpose(Of::All), "ops"),
    (Role::Transpose(Of::A), "ta at aᵀ opa aop tra atr xposea lhst"),
    (Role::Transpose(Of::B), "tb bt bᵀ opb bop trb btr xposeb rhst weightt"),
    (Role::Epilogue, "activationtype activation biasvector bias hasbias usebias"),
    (Role::Grouped, "groupedgemm"),
    (Role::OperationKind, "operationkind"),
    (
        Role::Vague(Of::All),
        "type types op operation mode order format storage form variant kind in input inputs ab dt element \
         elem major ti typ fmt routine function func",
    ),
    (Role::Vague(Of::D), "out output outputs result to"),
    (Role::Label, "layer layers name layername label id tag note notes comment comments description model module set"),
    // These are the types of tensors that the runner's GEMM does not have.
    (
        Role::Label,
        "biastype biasdtype auxtype etype scaletype scaledtype scalea scaleb scalec scaled scalee runtimeinputdatatypea \
         runtimeinputdatatypeb enablesm90mixeddtypeshuffletest",
    ),
];

const MATRICES: [(Of, &str); 5] = [
    (Of::All, " i in input inputs ab operand operands src"),
    (Of::A, "a lhs left x act activation activations mat1 ina inputa"),
    (Of::B, "b rhs right w weight weights wei mat2 inb inputb"),
    (Of::C, "c"),
    (Of::D, "d o out output outputs result dst y cd"),
];

const TYPES: &str = "type types dtype dtypes datatype precision precisions prec dt element elementtype elemtype elem \
                     scalartype numerictype";
const TRANSPOSES: &str = "trans transpose transposes transposed transposition transp istransposed istranspose";
const LAYOUTS: &str = "layout layouts major rowmajor colmajor columnmajor majorness storageorder memoryorder";
const COMPUTES: &str = "compute comp computation acc accum accumulator accumulate accumulation math";

/// Words that add nothing to a column's name, as in `GEMM data layout`.
const FILLERS: [&str; 12] =
    ["gemm", "matmul", "matrix", "tensor", "torch", "memory", "mem", "storage", "data", "value", "val", "flag"];

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

/// What is left of `name` without a word of `properties` at its start or at its end.
fn without<'a>(name: &'a str, properties: &'a str) -> impl Iterator<Item = &'a str> {
    properties.split(' ').flat_map(move |it| [name.strip_prefix(it), name.strip_suffix(it)]).flatten()
}

/// Understands a name that is made of a property and a matrix in either order, such as `a_dtype` or `Layout of B`.
fn by_parts(name: &str) -> Option<Role> {
    let matrix = |rest: &str| MATRICES.iter().find(|(_, words)| is_in(words, rest)).map(|(of, _)| *of);
    let of = |properties| without(name, properties).find_map(matrix);
    let operand = |of: &Of| matches!(of, Of::All | Of::A | Of::B);
    if is_in(COMPUTES, name) {
        return Some(Role::VagueCompute);
    }
    if without(name, TYPES).chain(without(name, "mode")).any(|rest| is_in(COMPUTES, rest)) {
        return Some(Role::Compute);
    }
    let is_letter = |rest: &&str| rest.len() == 1;
    let leading = without(name, "ld").filter(is_letter).find_map(matrix).filter(|_| name.starts_with("ld"));
    let letter = Some(name).filter(is_letter).filter(|name| "abcd".contains(name)).and_then(matrix);
    (of(TYPES).map(Role::Type))
        .or(of(TRANSPOSES).filter(operand).map(Role::Transpose))
        .or(of(LAYOUTS).map(Role::Layout))
        .or(leading.map(Role::Leading))
        .or(of("order format").or(letter).map(Role::Vague))
}

/// The words of a heading, in lower case. hipblaslt-bench puts a number such as `[0]:` before its first heading.
fn words(heading: &str) -> Vec<String> {
    let numbered = heading.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let name = numbered.filter(|(number, _)| number.parse::<u64>().is_ok()).map_or(heading, |(_, name)| name);
    name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// A heading without the remark that explains m, n or k, as in `M (tokens)`. A remark such as `(x1000)` is kept.
fn without_remark(heading: &str) -> &str {
    let is_explanation = |remark: &str| {
        !remark.contains(char::is_numeric)
            && remark.len() > 3
            && !["thousand", "million"].iter().any(|it| remark.contains(it))
    };
    heading.split_once('(').filter(|(_, remark)| is_explanation(remark)).map_or(heading, |(name, _)| name)
}

fn role(heading: &str) -> Role {
    let lookup = |name: String| {
        let form = FORM_AXES.iter().position(|axis| axis.column == name);
        let form = form.map(|at| if name == "epilogue" { Role::Form(at) } else { Role::VagueForm(at) });
        let listed = form.or(NAMES.iter().find(|(_, names)| is_in(names, &name)).map(|(role, _)| *role));
        // Without this, `dtype` would be the type of D.
        let is_whole = |properties| is_in(properties, &name);
        listed.or(is_whole(TYPES).then_some(Role::Type(Of::All))).or_else(|| by_parts(&name))
    };
    let loosely = || {
        // A remark in brackets is dropped, as in `transA (0/1)`.
        let mut words = words(heading.split(['(', '[']).find(|part| !part.is_empty())?);
        words.retain(|word| !FILLERS.contains(&word.as_str()) && !["of", "is", "mat"].contains(&word.as_str()));
        let is_loose = |role: &Role| !matches!(role, Role::Extent(_) | Role::Calls | Role::VagueForm(_));
        Some(words.concat()).filter(|name| name.len() > 1).and_then(lookup).filter(is_loose)
    };
    let extent = || lookup(words(without_remark(heading)).concat()).filter(|role| matches!(role, Role::Extent(_)));
    lookup(words(heading).concat()).or_else(extent).or_else(loosely).unwrap_or(Role::Unknown)
}

/// The program that wrote a table.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Anyone,
    Cutlass,
    /// hipblaslt-bench, or rocblas-bench, whose table is alike.
    Hipblaslt,
}

pub struct Column {
    pub heading: String,
    pub role: Role,
}

pub struct Header {
    pub columns: Vec<Column>,
    pub source: Source,
}

impl Header {
    /// Whether a line names the columns m, n and k.
    pub fn is_in(cells: &[&str]) -> bool {
        let is_named = |cell: &str, letter: char| {
            let name = without_remark(cell).rsplit(']').find(|part| !part.is_empty()).unwrap_or_default();
            let mut letters = name.chars().filter(|c| c.is_alphanumeric());
            letters.next().is_some_and(|c| c.eq_ignore_ascii_case(&letter))
                && letters.next().is_none()
                && words(without_remark(cell)).len() == 1
        };
        ['m', 'n', 'k'].into_iter().all(|letter| cells.iter().any(|cell| is_named(cell, letter)))
    }

    pub fn new(cells: &[&str]) -> Result<Self, String> {
        if cells.len() > MOST_COLUMNS {
            return Err(format!("the header has {} columns; the limit is {MOST_COLUMNS}. Remove some", cells.len()));
        }
        let mut columns: Vec<Column> = cells.iter().map(|&it| Column { heading: it.into(), role: role(it) }).collect();
        let names: Vec<Vec<String>> = cells.iter().map(|cell| words(cell)).collect();
        let has = |columns: &[Column], role| columns.iter().filter(|column| column.role == role).count();
        // `d_type` is the type of D if another column gives the inputs' type.
        if let Some(at) = names.iter().rposition(|name| name.concat() == "dtype") {
            let [all, a, b, d] = [Of::All, Of::A, Of::B, Of::D].map(|of| has(&columns, Role::Type(of)));
            let at = names.iter().position(|name| *name == ["d", "type"]).unwrap_or(at);
            if d == 0 && (a > 0 && b > 0 || names[at].len() == 2 && all + a + b > 1) {
                columns[at].role = Role::Type(Of::D);
            }
        }
        // `B` is the batch, unless it comes with an `A`.
        if let Some(at) = names.iter().position(|name| *name == ["b"]).filter(|_| !names.iter().any(|it| *it == ["a"]))
        {
            columns[at].role = Role::Batch;
        }
        for (at, Column { heading, role }) in columns.iter().enumerate() {
            let overlaps = |other: &&Column| match (*role, other.role) {
                (Role::Epilogue | Role::Compute, _) => false,
                (Role::Transpose(own), Role::Transpose(other)) => own == other || [own, other].contains(&Of::All),
                (own, other) => own == other,
            };
            if let Some(earlier) = columns[..at].iter().take_while(|_| !role.is_unused()).find(overlaps) {
                let (first, second) = (quoted(&earlier.heading), quoted(heading));
                return Err(format!("the columns {first} and {second} say the same thing. Remove or rename one"));
            }
            if *role == Role::Unknown || heading.ends_with('\'') {
                unknown_columns::check_heading(heading, &names[at])?;
            }
        }
        let is_of_amd = |name: &Vec<String>| {
            name.first().is_some_and(|word| is_in("hipblaslt rocblas hipblas", word)) && name.len() > 1
        };
        let is_numbered = cells[0].starts_with('[') && names[0].concat() == "transa";
        let has_blas_names = has(&columns, Role::Leading(Of::A)) > 0 && names.iter().any(is_of_amd);
        let source = match () {
            () if has(&columns, Role::OperationKind) > 0 && names.iter().any(|it| *it == ["provider"]) => {
                Source::Cutlass
            }
            () if is_numbered || has_blas_names || has(&columns, Role::Grouped) > 0 => Source::Hipblaslt,
            () => Source::Anyone,
        };
        Ok(Self { columns, source })
    }

    pub fn position(&self, role: Role) -> Option<usize> {
        self.columns.iter().position(|column| column.role == role)
    }
}
