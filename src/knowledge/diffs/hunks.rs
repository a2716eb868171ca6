//! Reads a unified diff line by line, knowing each line's file and hunk. It may be cut anywhere.

/// A line of a hunk, or one that names a file.
pub struct Line<'a> {
    pub file: &'a str,
    /// The `@@` line; empty for a line that names a file.
    pub hunk: &'a str,
    /// In the diff, from 1.
    pub number: usize,
    /// Where it starts in the diff.
    pub offset: usize,
    pub text: &'a str,
}

pub fn lines(diff: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut file, mut hunk, mut end) = ("", "", 0);
    // The old and new lines that the hunk has still to show. Until it has, `--- x` is a removed `-- x`.
    let mut left = [0usize; 2];
    let numbered = diff.split_inclusive('\n').zip(1..);
    numbered.map(move |(whole, number)| {
        let (text, offset) = (whole.trim_end_matches(['\n', '\r']), end);
        end += whole.len();
        let sign = text.chars().next().unwrap_or(' ');
        if "-+ ".contains(sign) && left != [0, 0] {
            left[0] = left[0].saturating_sub(usize::from(sign != '+'));
            left[1] = left[1].saturating_sub(usize::from(sign != '-'));
        } else if text.starts_with("@@") {
            (hunk, left) = (text, lengths(text));
        } else if let Some(names) = text.strip_prefix("diff --git ") {
            let start = names.rfind(" b/").or(names.rfind(" \"b/"));
            let new = start.map_or(names, |at| &names[at + 1..]);
            (file, hunk, left) = (name(new), "", [0, 0]);
        } else if let Some(path) = text.strip_prefix("+++ ").or(text.strip_prefix("--- ")) {
            hunk = "";
            if !path.starts_with("/dev/null") {
                file = name(path);
            }
        }
        Line {
            file,
            hunk,
            number,
            offset,
            text,
        }
    })
}

/// The two counts of `@@ -3,7 +3,8 @@`; one that is left out is 1.
fn lengths(header: &str) -> [usize; 2] {
    let mut ranges = header.split(' ').skip(1);
    let count = |range: &str| range.split(',').nth(1).unwrap_or("1").parse().unwrap_or(0);
    [(); 2].map(|()| ranges.next().map_or(0, count))
}

fn name(path: &str) -> &str {
    let path = path.split('\t').next().unwrap_or(path).trim_matches('"');
    (path.strip_prefix("b/").or(path.strip_prefix("a/"))).unwrap_or(path)
}

/// A file's name without the octal escapes that git gives to bytes outside ASCII.
pub fn unescaped(name: &str) -> String {
    let mut pieces = name.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let byte = (piece.get(..3)).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(byte);
        bytes.extend(&piece.as_bytes()[if byte.is_some() { 3 } else { 0 }..]);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
