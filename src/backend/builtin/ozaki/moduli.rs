//! The moduli of `cuda-ozaki`, and the constants with which its kernels take residues and rebuild integers.

use itertools::Itertools;

const REAL: [i128; 16] = [256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193];

/// Modulo each of these, -1 has a square root.
const COMPLEX: [i128; 17] = [241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89];

/// The most terms in one sum of residues, which then stays within 2^30.
pub const CHUNK_TERMS: usize = 1 << 16;

/// The weighted residues of so many chunks add up exactly in an f64.
pub const MOST_CHUNKS: usize = 64;

/// As many moduli as leave their product under 2^127, and a scaled term under 2^63.
#[derive(Clone, Copy, Debug)]
pub struct Moduli {
    all: &'static [i128],
    /// The real numbers in an element, and its planes for each modulus.
    pub parts: usize,
    /// The number that dense inputs need.
    pub usual: usize,
}

/// `Reducer` of kernels/ozaki/planes.cu.
pub struct Reducer {
    pub modulus: i32,
    pub reciprocal: i32,
    /// For each part, the residues of the places of the bytes, and that of -2^63.
    pub parts: Vec<([i8; 8], i8)>,
}

/// The fields of `ResidueEpilogue` in kernels/ozaki/epilogues.cuh.
#[derive(Clone, Copy)]
pub struct Divider {
    pub modulus: usize,
    pub multiplier: usize,
    pub shift: usize,
}

pub type Limbs = [u32; 4];

/// `Basis` of kernels/ozaki/rebuild.cu.
pub struct Basis {
    pub reciprocal: f64,
    pub product: Limbs,
    /// For each modulus and part.
    pub weights: Vec<Vec<Limbs>>,
}

fn limbs(number: i128) -> Limbs {
    [0, 32, 64, 96].map(|bits| (number >> bits) as u32)
}

fn braced(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    format!("{{{}}}", items.into_iter().format(","))
}

impl Moduli {
    pub fn of(is_complex: bool) -> Self {
        if is_complex { Self { all: &COMPLEX, parts: 2, usual: 15 } } else { Self { all: &REAL, parts: 1, usual: 14 } }
    }

    pub fn most(self) -> usize {
        self.all.len()
    }

    fn product(self, count: usize) -> i128 {
        self.all[..count].iter().product()
    }

    /// The largest 2-norm of a scaled vector. The margin is for the rounding of its terms, and of the quotient.
    pub fn limit(self, count: usize) -> f64 {
        (self.product(count) as f64 / 2.0).sqrt() * (1.0 - 1.0 / 4096.0)
    }

    /// What stands for the unit of each part: 1, and for the imaginary part a square root of -1.
    fn units(self, modulus: i128) -> impl Iterator<Item = i128> {
        [1].into_iter().chain((1..modulus).filter(move |root| root * root % modulus == modulus - 1)).take(self.parts)
    }

    pub fn reducer(self, index: usize) -> Reducer {
        let modulus = self.all[index];
        let nearest = |number: i128| ((number + modulus / 2).rem_euclid(modulus) - modulus / 2) as i8;
        let part = |factor: i128| (std::array::from_fn(|byte| nearest(factor << (8 * byte))), nearest(-factor << 63));
        Reducer {
            modulus: modulus as i32,
            reciprocal: (((1 << 32) + modulus / 2) / modulus) as i32,
            parts: self.units(modulus).map(part).collect(),
        }
    }

    pub fn divider(self, index: usize) -> Divider {
        let modulus = self.all[index] as usize;
        let shift = (modulus - 1).ilog2() as usize - 1;
        Divider { modulus, multiplier: ((1 << (32 + shift)) + modulus / 2) / modulus, shift }
    }

    pub fn basis(self, count: usize) -> Basis {
        let product = self.product(count);
        let weights = self.all[..count].iter().map(|&modulus| {
            // The sum of a complex number's residues is 2 re, and their difference 2 j im.
            let factors = self.units(modulus).map(|unit| unit * self.parts as i128);
            let others = product / modulus;
            let inverse = |number: i128| (1..modulus).find(|it| it * number % modulus == 1).expect("they are coprime");
            factors.map(|factor| limbs(others * inverse(others % modulus * factor))).collect()
        });
        Basis { reciprocal: (product as f64).recip(), product: limbs(product), weights: weights.collect() }
    }

    /// The macro `LIMITS`. It and the two below are C++ initializers.
    pub fn limits_macro(self) -> String {
        braced((1..=self.most()).map(|count| format!("{:e}", self.limit(count))))
    }

    pub fn reducers_macro(self) -> String {
        braced((0..self.most()).map(|index| self.reducer(index)).map(|it| {
            let part = |&(places, start): &([i8; 8], i8)| {
                let [low, high]: [u32; 2] = bytemuck::cast(places);
                format!("{{{low}u,{high}u,{start}}}")
            };
            format!("{{{},{},{}}}", it.modulus, it.reciprocal, braced(it.parts.iter().map(part)))
        }))
    }

    pub fn bases_macro(self) -> String {
        braced((1..=self.most()).map(|count| self.basis(count)).map(|it| {
            let weights = it.weights.iter().map(|parts| braced(parts.iter().map(braced)));
            format!("{{{:e},{},{}}}", it.reciprocal, braced(it.product), braced(weights))
        }))
    }
}
