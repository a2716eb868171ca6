//! Pieces of Markdown replies. Other people's text goes through these, and stays text.

/// What a reply keeps free for its closing lines.
pub const FOOTER_BYTES: usize = 500;

/// Appends entries while they fit in `budget`, and returns how many did. The first always does.
pub fn push_fitting(
    out: &mut String,
    entries: impl Iterator<Item = String>,
    budget: usize,
) -> usize {
    let mut shown = 0;
    for entry in entries {
        if shown > 0 && out.len() + entry.len() + FOOTER_BYTES > budget {
            break;
        }
        out.push_str(&entry);
        shown += 1;
    }
    shown
}

/// Appends the rows that fit in `budget`, and then says how many more `nouns` the JSON has.
pub fn push_rows(out: &mut String, rows: impl Iterator<Item = String>, nouns: &str, budget: usize) {
    let rows = Vec::from_iter(rows);
    let rest = rows.len() - push_fitting(out, rows.into_iter(), budget);
    out.extend((rest > 0).then(|| format!("\n{rest} more {nouns} with format=json.\n")));
}

/// Says how to page on, if anything is left.
pub fn more(offset: usize, shown: usize, total: usize) -> String {
    match offset.saturating_add(shown) {
        next if next < total => format!("\n{} more: repeat with offset={next}.\n", total - next),
        _ => String::new(),
    }
}

/// A code block whose fence is longer than any run of backticks inside it.
pub fn fence(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!(
        "{fence}{language}\n{}\n{fence}\n",
        code.trim_end_matches('\n')
    )
}

pub fn header(columns: &[&str]) -> String {
    format!("{}|{}\n", row(columns), "---|".repeat(columns.len()))
}

pub fn row<S: AsRef<str>>(cells: &[S]) -> String {
    let escape = |cell: &S| cell.as_ref().replace('|', "\\|").replace('\n', " ");
    format!(
        "| {} |\n",
        cells.iter().map(escape).collect::<Vec<_>>().join(" | ")
    )
}

pub fn bullets<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {}\n", item.as_ref().replace('\n', " ")))
        .collect()
}

/// "1 page", "2 pages".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// About four significant digits, and never an exponent.
pub fn figure(value: f64) -> String {
    let decimals = (3.0 - value.abs().max(1e-3).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

/// The arithmetic rate where there is one, else the bandwidth.
pub fn rate(tflops: Option<f64>, gbps: Option<f64>) -> String {
    let arithmetic = tflops.map(|rate| format!("{} TFLOP/s", figure(rate)));
    arithmetic
        .or(gbps.map(|rate| format!("{} GB/s", figure(rate))))
        .unwrap_or_default()
}

pub fn sandbox_warning(gaps: &[String]) -> String {
    match gaps {
        [] => String::new(),
        gaps => format!("\nNot fully sandboxed: {}.\n", gaps.join("; ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_close_its_fence_or_its_cell() {
        assert_eq!(fence("", "a\n```\nb"), "````\na\n```\nb\n````\n");
        assert_eq!(row(&["a|b\nc"]), "| a\\|b c |\n");
    }

    #[test]
    fn figures_keep_four_digits() {
        assert_eq!(
            [12345.6, 138.91, 0.85123].map(figure),
            ["12346", "138.9", "0.8512"]
        );
    }
}
