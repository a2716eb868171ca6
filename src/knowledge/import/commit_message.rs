//! What a commit's message says of the pull request that brought it.

use std::sync::LazyLock;

use regex::Regex;

/// The number that a merge's or a squashed commit's message gives, with whether it is GitLab's, and
/// the change's title.
pub fn pull_request(message: &str) -> (Option<(u64, bool)>, String) {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\AMerge pull request #(\d+)|\A.*\(#(\d+)\)[ \t\r]*(?:\n|\z)|(?m)^See merge request \S*!(\d+)").expect("a fixed pattern")
    });
    let number = NUMBER.captures(message).and_then(|found| {
        let digits = found.iter().skip(1).flatten().next()?;
        Some((digits.as_str().parse().ok()?, found.get(3).is_some()))
    });
    let mut lines = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let subject = lines.next().unwrap_or("(no message)");
    // A merge's subject names only its branch.
    let below = lines.next().filter(|line| {
        number.is_some() && subject.starts_with("Merge ") && !line.starts_with("See merge request")
    });
    (number, below.unwrap_or(subject).to_owned())
}
