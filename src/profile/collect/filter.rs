//! The `kernel` argument, reduced to what no tool can read as a pattern or a flag.

use crate::error::{Error, Result};
use crate::text;

/// Part of a function's own name: letters, digits and underscores. Empty matches every kernel.
#[derive(Default)]
pub struct KernelFilter(String);

impl KernelFilter {
    /// Takes a name as any reply shows it, and drops its namespaces, templates and parameters.
    pub fn new(given: Option<&str>) -> Result<Self> {
        let Some(given) = given else {
            return Ok(Self::default());
        };
        let plain = given.trim().trim_start_matches("void ");
        let plain = plain.replace("<unnamed>::", "");
        let qualified = plain.split(['<', '(']).next().unwrap_or_default();
        let own = qualified.rsplit("::").next().unwrap_or_default();
        let is_name = own.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name || !(1..=1000).contains(&own.len()) {
            return Err(Error::bad_input(format!(
                "`kernel` is part of a function's name, such as `gemm`, and no pattern: {} is not one",
                text::quote(given)
            )));
        }
        Ok(Self(own.to_owned()))
    }

    pub fn part(&self) -> Option<&str> {
        (!self.0.is_empty()).then_some(&self.0)
    }

    /// An identifier appears unchanged in a mangled name.
    pub fn matches(&self, symbol: &str) -> bool {
        symbol.contains(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_is_a_name_and_never_a_pattern() {
        let part = |given| KernelFilter::new(Some(given)).ok().map(|filter| filter.0);
        for given in ["sum", "void <unnamed>::sum<a::B>(float *)", "ns::sum"] {
            assert_eq!(part(given).as_deref(), Some("sum"));
        }
        for given in [".*", "a|b", "--help", "a,kns=b", "regex:a", "<", " "] {
            assert_eq!(part(given), None, "{given}");
        }
    }
}
