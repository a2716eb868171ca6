//! Simulates right and wrong arithmetic on seeded data, and holds it to the tolerance.

use fastrand::Rng;

use super::*;

const RANDOM: Leeway = Leeway {
    amplitude: None,
    magnification: None,
    is_whole: false,
    has_one_sign: false,
    cancels: false,
};
const SHIFTED: Leeway = Leeway {
    amplitude: Some(128.0),
    has_one_sign: true,
    ..RANDOM
};
const INTEGERS: Leeway = Leeway {
    is_whole: true,
    ..RANDOM
};
const LENGTHS: [usize; 6] = [1, 2, 7, 131, 4099, 65_537];

fn normal(random: &mut Rng, count: usize) -> Vec<f32> {
    let one = |_| {
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    };
    (0..count).map(one).map(|value| value as f32).collect()
}

/// Keeps `bits` bits after the leading one, rounding to nearest or cutting.
fn narrow(value: f32, bits: u32, rounds: bool) -> f32 {
    let dropped = 23 - bits;
    let half = u32::from(rounds) << (dropped - 1);
    f32::from_bits((value.to_bits() + half) >> dropped << dropped)
}

fn pairwise(values: &[f32]) -> f32 {
    match values {
        [only] => *only,
        _ => pairwise(&values[..values.len() / 2]) + pairwise(&values[values.len() / 2..]),
    }
}

fn exact(values: impl Iterator<Item = f64>) -> f64 {
    f64::from(values.sum::<f64>() as f32)
}

fn sum_model(dtype: Dtype, precision: Precision, length: usize) -> Model {
    Model {
        dtype,
        precision,
        may_narrow: true,
        weighted_rows: false,
        reduction_length: length as f64,
        contracts: true,
        is_exact: false,
        reference_error: None,
    }
}

/// The share of its tolerance that an error takes, by the formula in judge.h.
fn used(model: Model, data: Leeway, usual_scale: f64, expected: f64, actual: f32) -> f64 {
    let summary = Summary {
        sum_of_squares: expected * expected,
        largest_magnitude: expected.abs(),
        non_integers: i64::from(expected.fract() != 0.0),
        ..Summary::default()
    };
    let t = model.tolerance(data, &summary, 1, usual_scale);
    let allowed = t.rounding * expected.abs()
        + (t.accumulation * (expected.abs() + t.scale)).min(t.cap)
        + t.floor;
    (f64::from(actual) - expected).abs() / allowed
}

/// Whether one FP32 sum of `length` standard normal terms passes.
fn passes(precision: Precision, data: Leeway, length: usize, expected: f64, actual: f32) -> bool {
    let model = sum_model(Dtype::Float32, precision, length);
    used(model, data, (length as f64).sqrt(), expected, actual) <= 1.0
}

/// As Hopper's tensor cores sum FP8 products: 32 at a time, each cut to 13 bits below the largest.
fn hopper_sum(products: &[f32]) -> f32 {
    products.chunks(32).fold(0.0, |sum, group| {
        let terms = || group.iter().chain([&sum]);
        let largest = terms().fold(f32::MIN_POSITIVE, |most, term| most.max(term.abs()));
        let step = (largest.log2().floor() - 13.0).exp2();
        let total = terms().map(|term| (term / step).trunc() * step).sum();
        narrow(total, 13, false)
    })
}

#[test]
fn every_order_of_summation_passes() {
    let mut random = Rng::with_seed(1);
    for length in LENGTHS {
        for _ in 0..(200_000 / length).clamp(4, 2000) {
            for (data, shift) in [(RANDOM, 0.0), (SHIFTED, -128.0)] {
                let values: Vec<f32> = normal(&mut random, length)
                    .iter()
                    .map(|v| v + shift)
                    .collect();
                let expected = exact(values.iter().map(|&v| f64::from(v)));
                let blocked = values.chunks(random.usize(1..=length)).map(pairwise).sum();
                for sum in [
                    values.iter().sum(),
                    values.iter().rev().sum(),
                    pairwise(&values),
                    blocked,
                ] {
                    assert!(
                        passes(Precision::Fp32, data, length, expected, sum),
                        "{length}: {sum} for {expected}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_dot_product_passes_at_the_declared_precision_and_fails_below_it() {
    let mut random = Rng::with_seed(2);
    for length in [7, 131, 4099] {
        let mut failures = [0; 3];
        for _ in 0..200 {
            let (a, b) = (normal(&mut random, length), normal(&mut random, length));
            let pairs = || a.iter().zip(&b);
            let expected = exact(pairs().map(|(&x, &y)| f64::from(x) * f64::from(y)));
            let dot = |bits, rounds| {
                pairs()
                    .map(|(&x, &y)| narrow(x, bits, rounds) * narrow(y, bits, rounds))
                    .sum()
            };
            let check = |precision, sum| passes(precision, RANDOM, length, expected, sum);
            assert!(check(Precision::Fp32, pairs().map(|(x, y)| x * y).sum()));
            assert!(
                check(Precision::Tf32, dot(10, false)) && check(Precision::Tf32, dot(10, true))
            );

            let in_half = pairs().fold(0.0, |sum, (x, y)| narrow(sum + x * y, 10, true));
            let lowered = [
                (Precision::Fp32, dot(10, true)),
                (Precision::Tf32, dot(7, true)),
                (Precision::Fp32, in_half),
            ];
            for (count, (precision, sum)) in failures.iter_mut().zip(lowered) {
                *count += usize::from(!check(precision, sum));
            }
        }
        assert!(
            failures.iter().all(|count| *count > 0),
            "{length}: {failures:?}"
        );
    }
}

#[test]
fn one_lost_integer_fails_in_a_sum_too_long_for_random_data_to_show_it() {
    let length = 1 << 28;
    assert!(passes(Precision::Fp32, RANDOM, length, 20_000.5, 20_001.5));
    assert!(passes(
        Precision::Fp32,
        INTEGERS,
        length,
        20_000.0,
        20_000.0
    ));
    assert!(!passes(
        Precision::Fp32,
        INTEGERS,
        length,
        20_000.0,
        20_001.0
    ));
}

#[test]
fn a_long_fp8_sum_of_positive_terms_passes_only_if_it_is_promoted() {
    let (mut random, length) = (Rng::with_seed(3), 4096);
    let model = sum_model(Dtype::Bfloat16, Precision::Fp8, length);
    let positive = |value: f32| narrow(value.abs(), 3, true);
    let (a, b) = (normal(&mut random, length), normal(&mut random, length));
    let products = Vec::from_iter(a.iter().zip(b).map(|(&x, y)| positive(x) * positive(y)));
    let expected = exact(products.iter().map(|&product| f64::from(product)));
    let one_sign = Leeway {
        has_one_sign: true,
        ..RANDOM
    };
    let used = |sum| used(model, one_sign, 64.0, expected, sum);
    assert!(used(products.chunks(128).map(hopper_sum).sum()) < 0.1);
    assert!(used(hopper_sum(&products)) > 2.0);
}

#[test]
fn an_fp8_product_may_err_far_in_one_element_but_not_by_one_percent_in_all() {
    let (model, scale) = (sum_model(Dtype::Bfloat16, Precision::Fp8, 528), 11.4);
    // cuBLASLt gave this on an H200, with block scales.
    assert!(used(model, RANDOM, scale, -0.018_798_828, -0.041_992_188) < 0.6);
    assert!(used(model, RANDOM, scale, -0.018_798_828, -0.07) > 1.0);

    let sums = normal(&mut Rng::with_seed(4), 4096);
    let stored = |value| narrow(value, 7, true);
    let is_refused = |kernel: &dyn Fn(f32) -> f32| {
        let squares = sums.iter().map(|sum| {
            let sum = sum * scale as f32;
            used(
                model,
                RANDOM,
                scale,
                stored(sum).into(),
                stored(kernel(sum)),
            )
            .powi(2)
        });
        (squares.sum::<f64>() / 4096.0).sqrt() > model.most_rms_used(4096).unwrap()
    };
    assert!(is_refused(&|sum| 1.01 * sum));
    assert!(!is_refused(&|sum| stored(stored(sum / 0.77) * 1.1) * 0.7));
}
