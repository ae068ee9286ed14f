//! The product as a textbook has it. It shares no index arithmetic with the code under test.

use gemm_runner::problem::{DType, Epilogue, Layout, Op, Place, Problem, Role, Size, Value};

/// The order in which the terms of a sum are added.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Forward,
    Reverse,
    Pairwise,
    /// So many partial sums, added at the end.
    SplitK(usize),
}

/// A right kernel, until a test changes a field.
#[derive(Clone, Copy)]
pub struct TripleLoop<'a> {
    pub problem: &'a Problem,
    pub order: Order,
    pub is_fused: bool,
    /// Whether every operation rounds to f32. Otherwise it is f64, where sums of i8 products are exact.
    pub is_single: bool,
    /// What happens to each element of A and B as it is read.
    pub load: &'a dyn Fn(Role, Value) -> Value,
    /// Whether an element of C leaves out a term.
    pub drops: &'a dyn Fn(Place, usize) -> bool,
}

fn op(problem: &Problem, role: Role) -> Op {
    [problem.transpose.a, problem.transpose.b, Op::N][role as usize]
}

fn dtype(problem: &Problem, role: Role) -> DType {
    if role == Role::C { problem.output } else { problem.precision.input() }
}

fn shape(problem: &Problem, role: Role) -> (usize, usize) {
    let Size { m, n, k } = problem.size;
    [(m, k), (k, n), (m, n)][role as usize]
}

/// Where an element of op(A), op(B) or C is stored.
pub fn index(problem: &Problem, role: Role, Place { batch, row, col }: Place) -> usize {
    let (rows, cols) = shape(problem, role);
    let (row, col, rows, cols) =
        if op(problem, role) == Op::N { (row, col, rows, cols) } else { (col, row, cols, rows) };
    match problem.layout {
        Layout::Row => (batch * rows + row) * (cols + problem.pad) + col,
        Layout::Col => (batch * cols + col) * (rows + problem.pad) + row,
    }
}

pub fn get(problem: &Problem, role: Role, bytes: &[u8], place: Place) -> Value {
    let value = dtype(problem, role).get(bytes, index(problem, role, place));
    if op(problem, role) == Op::C { value.conj() } else { value }
}

pub fn set_c(problem: &Problem, c: &mut [u8], place: Place, value: Value) {
    problem.output.set(c, index(problem, Role::C, place), value);
}

/// Every element of an operand, row by row.
pub fn places(problem: &Problem, role: Role) -> impl Iterator<Item = Place> + use<> {
    let (rows, cols) = shape(problem, role);
    (0..problem.batch * rows * cols).map(move |i| Place {
        batch: i / (rows * cols),
        row: i / cols % rows,
        col: i % cols,
    })
}

impl<'a> TripleLoop<'a> {
    pub fn new(problem: &'a Problem) -> Self {
        Self {
            problem,
            order: Order::Forward,
            is_fused: false,
            is_single: matches!(problem.accumulator(), DType::F32 | DType::Cf32),
            load: &|_, value| value,
            drops: &|_, _| false,
        }
    }

    pub fn run(&self, [a, b, c]: [&mut [u8]; 3], epilogue: Epilogue) {
        for (place, value) in places(self.problem, Role::C).zip(self.answer([a, b, c], epilogue)) {
            set_c(self.problem, c, place, value);
        }
    }

    /// The elements of C in the order of [`places`], before they are rounded to the output's format.
    pub fn answer(&self, operands: [&[u8]; 3], Epilogue { alpha, beta }: Epilogue) -> Vec<Value> {
        let (problem, Size { m, n, k }) = (self.problem, self.problem.size);
        let [a, b] = [Role::A, Role::B].map(|role| {
            let load = |place| (self.load)(role, get(problem, role, operands[role as usize], place));
            places(problem, role).map(load).collect::<Vec<_>>()
        });
        let element = |place @ Place { batch, row, col }| {
            let kept = (0..k).filter(|&l| !(self.drops)(place, l));
            let terms: Vec<_> = kept.map(|l| [a[(batch * m + row) * k + l], b[(batch * k + l) * n + col]]).collect();
            let old = if beta == 0.0 { Value::ZERO } else { get(problem, Role::C, operands[2], place) };
            self.add_product(self.add_product(Value::ZERO, [beta.into(), old]), [alpha.into(), self.sum(&terms)])
        };
        places(problem, Role::C).map(element).collect()
    }

    fn sum(&self, terms: &[[Value; 2]]) -> Value {
        let add_term = |sum, term: &[Value; 2]| self.add_product(sum, *term);
        let add = |sum, part| self.add_product(sum, [Value::ONE, part]);
        match self.order {
            Order::Reverse => terms.iter().rev().fold(Value::ZERO, add_term),
            Order::Pairwise if terms.len() > 1 => {
                let (first, second) = terms.split_at(terms.len() / 2);
                add(self.sum(first), self.sum(second))
            }
            Order::Forward | Order::Pairwise => terms.iter().fold(Value::ZERO, add_term),
            Order::SplitK(parts) => (terms.chunks(terms.len().div_ceil(parts)))
                .map(|part| part.iter().fold(Value::ZERO, add_term))
                .fold(Value::ZERO, add),
        }
    }

    fn add_product(&self, sum: Value, [x, y]: [Value; 2]) -> Value {
        let re = self.mul_add(x.re, y.re, sum.re);
        if !self.problem.precision.is_complex() {
            return re.into();
        }
        Value::new(self.mul_add(-x.im, y.im, re), self.mul_add(x.im, y.re, self.mul_add(x.re, y.im, sum.im)))
    }

    fn mul_add(&self, x: f64, y: f64, sum: f64) -> f64 {
        match (self.is_single, self.is_fused) {
            (true, true) => (x as f32).mul_add(y as f32, sum as f32).into(),
            (true, false) => (x as f32 * y as f32 + sum as f32).into(),
            (false, true) => x.mul_add(y, sum),
            (false, false) => x * y + sum,
        }
    }
}
