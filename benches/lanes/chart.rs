//! The bars that go with a table.

use std::fmt::Write;

/// Each bar is a label, a ratio and the baseline's name.
pub fn chart(title: &str, bars: &[(String, f64, String)]) -> String {
    const LEFT: f64 = 270.0;
    const UNIT: f64 = 360.0;
    const ROW: usize = 18;
    let (height, even) = (ROW * (bars.len() + 3), LEFT + UNIT);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"-30 0 870 {height}\" width=\"870\" font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect x=\"-30\" width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
         <text x=\"{LEFT}\" y=\"20\" font-weight=\"bold\">{title}: speed over the baseline's (the line is 1)</text>\n"
    );
    for ((label, ratio, against), top) in bars.iter().zip((2 * ROW..).step_by(ROW)) {
        let (line, fill) = (top + 11, if *ratio >= 1.0 { "#2b7a4b" } else { "#7f9cb8" });
        writeln!(
            svg,
            "<text x=\"{}\" y=\"{line}\" text-anchor=\"end\">{label}</text>\
             <rect x=\"{LEFT}\" y=\"{top}\" width=\"{:.1}\" height=\"13\" fill=\"{fill}\"/>\
             <text x=\"{:.1}\" y=\"{line}\">{ratio:.2}x {against}</text>",
            LEFT - 8.0,
            UNIT * ratio,
            LEFT + UNIT * ratio.max(1.0) + 6.0,
        )
        .unwrap();
    }
    svg + &format!(
        "<path d=\"M{even} 30V{}\" stroke=\"black\"/>\n</svg>\n",
        height - ROW
    )
}
