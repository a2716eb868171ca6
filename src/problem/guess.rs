//! The domain of a random input, which other harnesses' definitions leave to be told from its name.
//! Without one, a chain of products overflows FP16, and the root of a variance is NaN.

use super::definition::{Declaration, Formula, Generator};
use super::operand::Pattern;
use crate::dtype::Dtype;

const MATRIX_ENDINGS: [&str; 5] = ["_weight", "_weights", "_proj", "_projs", "_weight_matrix"];
const BINARY_MASKS: [&str; 5] = [
    "attention_mask",
    "aspect_ratio_mask",
    "drop_mask",
    "text_mask",
    "x_mask",
];
const SAYS_BINARY: [&str; 5] = [
    "binary",
    "0 or 1",
    "{0, 1}",
    "0.0 for masked",
    "1.0 for valid",
];

/// For any definition with a Python reference.
pub fn by_last_word(name: &str, input: &Declaration) -> Option<Generator> {
    let last_word = name.trim_end_matches(char::is_numeric).rsplit('_').next();
    let dims = input.shape.as_deref().filter(|_| is_wide_float(input))?;
    match last_word? {
        "weight" | "weights" | "proj" => scaled_by_fan_in(dims),
        "var" | "variance" | "std" | "rstd" => Some(uniform(0.5, 1.5)),
        _ => None,
    }
}

/// The data that SOL-ExecBench gives an input which a workload calls `random`.
pub fn as_sol_execbench(name: &str, input: &Declaration) -> Option<Generator> {
    let dims = input.shape.as_deref()?;
    if matches!(input.dtype, Dtype::Int16 | Dtype::Int32 | Dtype::Int64) {
        return Some(uniform(-1024.0, 1023.0));
    }
    if !is_wide_float(input) {
        return None;
    }
    let about = input.description.as_str().unwrap_or_default();
    let about = about.to_lowercase();
    let is_of_a_norm = |ending| {
        let stem = name.strip_suffix(ending).unwrap_or_default();
        unnumbered(stem).ends_with("norm")
    };
    let is_causal = matches!(name, "attention_mask" | "causal_mask")
        || (about.contains("causal") && about.contains("attention mask"));
    if is_of_a_norm("_weight") {
        Some(Generator::Pattern(Pattern::Ones))
    } else if is_of_a_norm("_bias") {
        Some(Generator::Pattern(Pattern::Zeros))
    } else if is_causal {
        let otherwise = whatever_its_sizes(name, &about, dims).unwrap_or_default();
        Some(Generator::CausalIfSquare(Box::new(otherwise)))
    } else {
        whatever_its_sizes(name, &about, dims)
    }
}

/// `A` and `g` are decays only where they go into an exponent. A product's `A` must have both signs.
pub fn would_misread(name: &str, reference: &str) -> bool {
    matches!(name, "A" | "g") && !reference.contains("exp(")
}

/// The rest of SOL-ExecBench's rules. The first that fits wins.
fn whatever_its_sizes(name: &str, about: &str, dims: &[Formula]) -> Option<Generator> {
    let (stem, says) = (unnumbered(name), |words: &str| about.contains(words));
    let is_binary = BINARY_MASKS.contains(&name)
        || (name.ends_with("_mask") && SAYS_BINARY.into_iter().any(says));
    // A number may follow each of these, unless it is a longer name that ends in `variance`.
    let is_positive = matches!(stem.rsplit('_').next(), Some("var" | "std" | "rstd"))
        || stem == "variance"
        || name.ends_with("_variance");
    let is_matrix = stem == "weight" || MATRIX_ENDINGS.iter().any(|end| stem.ends_with(end));
    let pattern = match name {
        _ if is_binary => return Some(Generator::Bernoulli { p: 0.5 }),
        "cos" | "cos_cached" | "rope_cos" => Pattern::Cosines,
        "sin" | "sin_cached" | "rope_sin" => Pattern::Sines,
        _ if is_positive => Pattern::Positive,
        // The decays of a state-space model.
        "A" => return Some(uniform(-1.0, -0.001)),
        "A_log" => return Some(uniform(-5.0, -1.0)),
        "g" => return Some(uniform(-5.0, 0.0)),
        "A_cumsum" => Pattern::Falling,
        "attn_weights" | "attention_weights" | "routing_weights" => Pattern::Probabilities,
        _ if says("softmax") && says("output") => Pattern::Probabilities,
        _ => return scaled_by_fan_in(dims).filter(|_| is_matrix),
    };
    Some(Generator::Pattern(pattern))
}

fn is_wide_float(input: &Declaration) -> bool {
    input.dtype.format().is_some() && input.dtype.bits() > 8
}

fn unnumbered(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn uniform(low: f64, high: f64) -> Generator {
    Generator::Uniform {
        low: Formula::Number(low),
        high: Formula::Number(high),
    }
}

/// `None` for a vector.
fn scaled_by_fan_in(dims: &[Formula]) -> Option<Generator> {
    let deviation = match dims {
        [_, .., Formula::Number(size)] => Formula::Number(size.powf(-0.5)),
        [_, .., Formula::Text(size)] => Formula::Text(format!("({size}) ** -0.5")),
        _ => return None,
    };
    Some(Generator::Normal { deviation })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(dtype: Dtype, description: &str) -> Declaration {
        let dims = vec![Formula::Number(8.0), Formula::Number(16.0)];
        let mut input = Declaration::new(Some(dims), dtype, None);
        input.description = description.into();
        input
    }

    #[test]
    fn only_a_reference_with_an_exponent_has_decays() {
        assert!(would_misread("A", "return A @ B.T"));
        assert!(
            !would_misread("A", "return (dt * A).exp() * x") && !would_misread("cos", "x * cos")
        );
    }

    #[test]
    fn each_rule_of_sol_execbench_applies_in_its_turn() {
        let pattern = |own| Some(Generator::Pattern(own));
        let causal = |otherwise| Some(Generator::CausalIfSquare(Box::new(otherwise)));
        let coin = Generator::Bernoulli { p: 0.5 };
        let scaled = Generator::Normal {
            deviation: Formula::Number(0.25),
        };
        for (name, description, expected) in [
            ("q_norm2_weight", "", pattern(Pattern::Ones)),
            ("layernorm_bias", "", pattern(Pattern::Zeros)),
            ("attention_mask", "", causal(coin.clone())),
            ("m", "Causal attention mask", causal(Generator::Random)),
            ("pad_mask", "Binary", Some(coin)),
            ("pad_mask", "Added to the scores", None),
            ("rope_cos", "", pattern(Pattern::Cosines)),
            ("sin", "", pattern(Pattern::Sines)),
            ("x_rstd1", "", pattern(Pattern::Positive)),
            ("A_log", "", Some(uniform(-5.0, -1.0))),
            ("A_cumsum", "", pattern(Pattern::Falling)),
            ("routing_weights", "", pattern(Pattern::Probabilities)),
            ("p", "Output of softmax", pattern(Pattern::Probabilities)),
            ("up_projs", "", Some(scaled.clone())),
            ("weight2", "", Some(scaled)),
            ("weights", "", None),
        ] {
            let input = matrix(Dtype::Bfloat16, description);
            assert_eq!(as_sol_execbench(name, &input), expected, "{name}");
        }
        let of_type = |dtype| as_sol_execbench("weight", &matrix(dtype, ""));
        assert_eq!(of_type(Dtype::Float8E4m3), None);
        assert_eq!(of_type(Dtype::Int64), Some(uniform(-1024.0, 1023.0)));
    }
}
