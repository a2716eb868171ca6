//! What a candidate's text says of a macro, read without a preprocessor.

use std::sync::LazyLock;

use regex::Regex;

use crate::language::includes;
use crate::text;

static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^[ \t]*#[ \t]*(\w+)[ \t]*((\w*)(.*))"));

/// A source and its own headers, without comments.
pub struct Macros {
    texts: Vec<String>,
    defines: Vec<String>,
}

/// One `#define`.
struct Definition<'a> {
    value: &'a str,
    /// A condition round it asks about the same macro.
    guarded: bool,
}

impl Macros {
    pub fn new(texts: impl Iterator<Item = String>, defines: &[String]) -> Self {
        Self {
            texts: texts
                .map(|text| includes::without_comments(&text))
                .collect(),
            defines: defines.to_vec(),
        }
    }

    /// The value that it has at the start: the one given, else its only default.
    pub fn value(&self, name: &str) -> Option<String> {
        let mut given = self.defines.iter().rev().map(|define| split(define));
        match (
            given.find(|(own, _)| *own == name),
            &self.definitions(name)[..],
        ) {
            (Some((_, value)), _) => Some(value.to_owned()),
            (None, [only]) if only.guarded => Some(only.value.to_owned()),
            _ => None,
        }
    }

    /// Why its values may change nothing.
    pub fn warning(&self, name: &str) -> Option<String> {
        let values = self.defines.iter().map(|define| split(define).1);
        let mut texts = self.texts.iter().map(String::as_str).chain(values);
        let shown = text::quote(name);
        if !texts.any(|text| mentions(text, name)) {
            return Some(format!(
                "the source and its headers never mention {shown}: check its spelling"
            ));
        }
        let overridden = self.definitions(name).iter().any(|found| !found.guarded);
        overridden.then(|| {
            format!("the source's own #define of {shown} overrides every value: put it in #ifndef")
        })
    }

    fn definitions(&self, name: &str) -> Vec<Definition<'_>> {
        let mut found = Vec::new();
        for text in self.texts.iter().filter(|text| text.contains(name)) {
            // For each open condition, whether it asks about the macro.
            let mut open: Vec<bool> = Vec::new();
            for line in DIRECTIVE.captures_iter(text) {
                let (_, [directive, operands, first, rest]) = line.extract();
                match directive {
                    "if" | "ifdef" | "ifndef" => open.push(mentions(operands, name)),
                    "elif" => {
                        let earlier = open.pop().unwrap_or_default();
                        open.push(earlier || mentions(operands, name));
                    }
                    "endif" => drop(open.pop()),
                    "define" if first == name => found.push(Definition {
                        value: rest.trim(),
                        guarded: open.contains(&true),
                    }),
                    _ => {}
                }
            }
        }
        found
    }
}

/// A define's name and value. The compiler gives a bare name the value 1.
pub fn split(define: &str) -> (&str, &str) {
    define.split_once('=').unwrap_or((define, "1"))
}

fn mentions(text: &str, name: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    text.contains(name) && words.any(|word| word == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
#ifndef KERNEL_H
#define KERNEL_H
#ifndef TILE
#  define TILE 32  // PAD is gone
#endif
#if !defined(STAGES)
#if BIG
#define STAGES 4
#else
#define STAGES 2
#endif
#endif
#define WARPS 8
int rows = TILE_ROWS * UNROLL;
#endif
";

    fn macros(defines: &[&str]) -> Macros {
        let defines: Vec<String> = defines.iter().map(|&define| define.to_owned()).collect();
        Macros::new([SOURCE.to_owned()].into_iter(), &defines)
    }

    #[test]
    fn the_starting_value_is_the_last_given_or_the_only_default() {
        assert_eq!(macros(&[]).value("TILE").unwrap(), "32");
        assert_eq!(macros(&["TILE=8", "TILE=16"]).value("TILE").unwrap(), "16");
        for unknown in ["STAGES", "WARPS", "UNROLL"] {
            assert_eq!(macros(&[]).value(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn a_macro_that_can_have_no_effect_is_reported() {
        let macros = macros(&["UNROLL=(2*HALF)", "ROWS=1"]);
        for fine in ["TILE", "STAGES", "UNROLL", "BIG", "HALF"] {
            assert_eq!(macros.warning(fine), None, "{fine}");
        }
        for absent in ["PAD", "ROWS"] {
            assert!(macros.warning(absent).unwrap().contains("never mention"));
        }
        assert!(macros.warning("WARPS").unwrap().contains("#ifndef"));
    }
}
