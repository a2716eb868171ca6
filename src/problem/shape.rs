//! The sizes of a problem's axes, written `m=4096,n=4096,k=4096`.

use std::fmt;

use crate::error::{Error, Result};
use crate::{text, typed};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Shape(Vec<(String, u64)>);

impl Shape {
    /// Reads sizes by name in any order, or as `4096x4096x4096` in the order of `axes`.
    pub fn parse(written: &str, axes: &[&str]) -> Result<Self> {
        if axes.is_empty() {
            return Err(Error::bad_input(
                "the problem has no variable axis, so it takes no `shapes`",
            ));
        }
        Self::read(written, axes).map_err(|why| {
            let example: Vec<String> = axes.iter().map(|axis| format!("{axis}=1024")).collect();
            let (written, example) = (text::quote(written), example.join(","));
            Error::bad_input(format!("the shape {written} {why}; write it as {example}"))
        })
    }

    /// Reads sizes by name. The names are checked by whoever knows the axes.
    pub fn parse_named(written: &str) -> Result<Self> {
        let pairs = typed::pairs(written).unwrap_or(Err("it names no size".to_owned()));
        pairs.map_err(unclear).and_then(Self::of).map_err(|why| {
            Error::bad_input(format!(
                "the shape {} {why}; it must name module-level sizes of the problem: batch_size=16,dim=4096",
                text::quote(written)
            ))
        })
    }

    fn read(written: &str, axes: &[&str]) -> std::result::Result<Self, String> {
        let in_order;
        let pairs: Vec<(&str, &str)> = match typed::pairs(written) {
            Some(named) => {
                let known = |(name, value)| match typed::name_among(name, axes) {
                    Some(axis) => Ok((axis, value)),
                    None => Err(format!("names {}, which is no axis", text::quote(name))),
                };
                let named = named.map_err(unclear)?.into_iter().map(known);
                named.collect::<std::result::Result<_, _>>()?
            }
            None => {
                in_order = typed::list(written, axes.len()).map_err(unclear)?;
                if in_order.len() > axes.len() {
                    let (given, wanted) = (in_order.len(), axes.len());
                    return Err(format!(
                        "has {given} sizes, more than the problem's {wanted}"
                    ));
                }
                let values = in_order.iter().map(String::as_str);
                axes.iter().copied().zip(values).collect()
            }
        };
        let given = Self::of(pairs)?;
        let size = |axis: &&str| {
            let found = given.0.iter().find(|(name, _)| name == axis).cloned();
            found.ok_or_else(|| format!("has no size for {axis}"))
        };
        let sizes = axes.iter().map(size);
        sizes.collect::<std::result::Result<_, _>>().map(Self)
    }

    fn of(pairs: Vec<(&str, &str)>) -> std::result::Result<Self, String> {
        let mut sizes: Vec<(String, u64)> = Vec::new();
        for (axis, value) in pairs {
            if sizes.iter().any(|(earlier, _)| earlier == axis) {
                return Err(format!("gives {axis} twice"));
            }
            let needs = |why| format!("needs a whole number from 1 for {axis}, and {why}");
            sizes.push((axis.to_owned(), typed::size(value).map_err(needs)?));
        }
        Ok(Self(sizes))
    }

    pub fn new(sizes: Vec<(String, u64)>) -> Self {
        Self(sizes)
    }

    pub fn pairs(&self) -> &[(String, u64)] {
        &self.0
    }

    pub fn sizes(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|(_, size)| *size)
    }
}

fn unclear(why: String) -> String {
    format!("is unclear: {why}")
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self
            .0
            .iter()
            .map(|(axis, size)| format!("{axis}={size}"))
            .collect();
        f.write_str(&pairs.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(written: &str) -> std::result::Result<String, String> {
        let shape = Shape::parse(written, &["m", "n", "k"]);
        shape
            .map(|shape| shape.to_string())
            .map_err(|error| error.message)
    }

    #[test]
    fn every_spelling_gives_the_same_shape() {
        for written in [
            "m=1,n=2,k=1024",
            "K=2^10, M=1, n=2,",
            "M=1 N=2 K=1k",
            "k=1,024,m=1; n = 2",
            "{\"m\": 1, \"n\": 2, \"k\": 1024}",
            "1x2x1024",
            "1 × 2 × 1,024",
            "1 2 1 << 10",
            "1,2,1024",
            "torch.Size([1, 2, 1,024])",
        ] {
            assert_eq!(parse(written).unwrap(), "m=1,n=2,k=1024");
        }
    }

    #[test]
    fn axes_that_differ_only_in_case_stay_apart() {
        assert_eq!(
            Shape::parse("K=1024,k=8", &["k", "K"]).unwrap().to_string(),
            "k=8,K=1024"
        );
    }

    #[test]
    fn a_bad_shape_says_what_is_wrong() {
        for (written, cause) in [
            ("m=1,n=2", "no size for k"),
            ("m=1,n=0,k=1", "from 1 for n"),
            ("m=1,n=2,k=3,K=4", "gives k twice"),
            ("m=1,n=2,k=3,j=4", "`j`, which is no axis"),
            ("m=1,n=2,k=30 40", "more than one number"),
            ("1 2 3 4", "has 4 sizes"),
            ("4,096x512", "no size for k"),
            ("4,96x512x8", "comma"),
            ("4,096,512", "`096` may be"),
            ("4 096 512", "`096` may be"),
        ] {
            assert!(parse(written).unwrap_err().contains(cause), "{written}");
        }
    }
}
