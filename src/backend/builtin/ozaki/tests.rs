//! A model of the kernels' arithmetic, step for step and with their constants, against exact integers.

use num_complex::Complex;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::moduli::{Basis, CHUNK_TERMS, Divider, MOST_CHUNKS, Moduli, Reducer};

type Integer = Complex<i128>;

const LIMB: f64 = 4_294_967_296.0;

/// The planes of one term, as `write_residues` finds them.
fn planes(by: &Reducer, term: Integer) -> Vec<i32> {
    let fold = |(number, (places, start)): (i128, &([i8; 8], i8))| {
        let bytes = (i64::try_from(number).unwrap() ^ i64::MIN).to_le_bytes();
        i32::from(*start) + bytes.iter().zip(places).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>()
    };
    let reduce = |x: i32| x - ((i64::from(x) * i64::from(by.reciprocal) + (1 << 31)) >> 32) as i32 * by.modulus;
    let folded = [term.re, term.im].into_iter().zip(&by.parts).map(fold).collect();
    mixed(folded).into_iter().map(|it| i8::try_from(reduce(it)).unwrap().into()).collect()
}

fn mixed(parts: Vec<i32>) -> Vec<i32> {
    if let [a, b] = parts[..] { vec![a + b, a - b] } else { parts }
}

/// The byte that `ResidueEpilogue` stores.
fn residue(by: Divider, sum: i32) -> u8 {
    let quotient = (i64::from(sum) * i64::from(i32::try_from(by.multiplier).unwrap())) >> (32 + by.shift);
    u8::try_from(i64::from(sum) - quotient * by.modulus as i64).unwrap()
}

/// `remainder` of the kernel `rebuild`.
fn remainder(mut limbs: [f64; 4], basis: &Basis) -> f64 {
    let joined = |limbs: [f64; 4]| limbs.into_iter().rev().fold(0.0, |whole: f64, limb| whole.mul_add(LIMB, limb));
    let (quotient, mut carry) = ((joined(limbs) * basis.reciprocal).round_ties_even(), 0.0);
    for (i, limb) in limbs.iter_mut().enumerate() {
        *limb = (-quotient).mul_add(basis.product[i].into(), *limb) + carry;
        carry = if i < 3 { (*limb / LIMB).round_ties_even() } else { 0.0 };
        *limb -= carry * LIMB;
    }
    joined(limbs)
}

/// The parts of the dot product, with each term in a chunk of its own if there are few enough.
fn dot(moduli: Moduli, count: usize, terms: &[[Integer; 2]]) -> Vec<f64> {
    let (basis, mut sums) = (moduli.basis(count), vec![[0.0; 4]; moduli.parts]);
    for (index, weights) in basis.weights.iter().enumerate() {
        let reducer = moduli.reducer(index);
        for chunk in terms.chunks(terms.len().div_ceil(MOST_CHUNKS)) {
            let sum = |part| {
                chunk.iter().map(|pair| pair.map(|it| planes(&reducer, it)[part])).map(|[a, b]: [i32; 2]| a * b).sum()
            };
            let bytes = (0..moduli.parts).map(|part| residue(moduli.divider(index), sum(part)).into()).collect();
            for ((limbs, weight), byte) in sums.iter_mut().zip(weights).zip(mixed(bytes)) {
                limbs.iter_mut().zip(weight).for_each(|(limb, &it)| *limb += f64::from(byte) * f64::from(it));
            }
        }
    }
    sums.into_iter().map(|limbs| remainder(limbs, &basis)).collect()
}

/// Integers in these directions, whose norm is just within the limit.
fn scaled(moduli: Moduli, count: usize, values: &[[f64; 2]]) -> Vec<Integer> {
    let values: Vec<_> =
        values.iter().map(|&[re, im]| Complex::new(re, if moduli.parts == 2 { im } else { 0.0 })).collect();
    let scale = moduli.limit(count) / values.iter().map(Complex::norm_sqr).sum::<f64>().sqrt();
    // The guard takes few moduli only for terms that need no rounding.
    let whole = |x: f64| if count > 5 { (x * scale).round_ties_even() } else { x * scale } as i128;
    values.iter().map(|it| Complex::new(whole(it.re), whole(it.im))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_rebuilt_sum_is_the_exact_one_to_the_last_place(
        is_complex: bool,
        pick: prop::sample::Index,
        values in prop::collection::vec([[-1.0..1.0, -1.0..1.0], [-1.0..1.0, -1.0..1.0]], 1..100),
        kind in 0..4,
    ) {
        let moduli = Moduli::of(is_complex);
        let count = 1 + pick.index(moduli.most());
        let [a, b] = [0, 1].map(|i| scaled(moduli, count, &values.iter().map(|it| it[i]).collect::<Vec<_>>()));
        let terms: Vec<_> = match kind {
            // These two have the largest sums, and the next cancels altogether.
            0 => a.iter().map(|a| [*a, a.conj()]).collect(),
            1 => a.iter().map(|a| [*a, -a.conj()]).collect(),
            2 => a.iter().zip(&b).flat_map(|(a, b)| [[a / 2, b / 2], [-a / 2, b / 2]]).collect(),
            _ => a.into_iter().zip(b).map(Into::into).collect(),
        };
        let exact: Integer = terms.iter().map(|[a, b]| a * b).sum();
        for (found, exact) in dot(moduli, count, &terms).into_iter().zip([exact.re, exact.im]) {
            let last_place = (exact.unsigned_abs() >> 53).next_power_of_two();
            let allowed = if exact as f64 as i128 == exact { 0 } else { 2 * last_place };
            prop_assert!((found as i128).abs_diff(exact) <= allowed, "{found} for {exact}");
        }
    }

    #[test]
    fn the_epilogue_leaves_a_byte_with_the_residue_of_any_sum(is_complex: bool, short in 0..1 << 20) {
        let (moduli, largest) = (Moduli::of(is_complex), 128 * 128 * CHUNK_TERMS as i32);
        for divider in (0..moduli.most()).map(|index| moduli.divider(index)) {
            let modulus = divider.modulus as i32;
            let multiple = (largest - short) / modulus * modulus;
            for sum in [largest, short, multiple - 1, multiple, multiple + 1].into_iter().flat_map(|it| [it, -it]) {
                prop_assert_eq!(i32::from(residue(divider, sum)) % modulus, sum.rem_euclid(modulus));
            }
        }
    }
}
