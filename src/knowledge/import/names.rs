//! Names a change: by the pull request that its commit's message gives, or else by the commit.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::knowledge::corpus::page::Page;
use crate::text;

pub struct Names {
    pub number: Option<u64>,
    pub title: String,
    pub id: String,
    /// These two are paths in the corpus.
    pub page: String,
    pub bundle: String,
    /// Below the repository's web page.
    pub url: String,
}

impl Names {
    pub fn of(sha: &str, message: &str, slug: &str, corpus: &Path) -> Self {
        let (request, title) = pull_request(message);
        // A revert or a cherry-pick can repeat a number that is taken.
        let request = request.filter(|(number, _)| {
            let Ok(page) = std::fs::read(corpus.join(format!("sources/prs/{slug}/PR-{number}.md")))
            else {
                return true;
            };
            let page = Page::parse("", &text::decode(&page));
            page.is_ok_and(|page| page.first(&["merge_sha"]).as_deref() == Some(sha))
        });
        let key = request.map_or(sha[..12].to_owned(), |(number, _)| number.to_string());
        let (page, bundle, url) = match request {
            Some((_, true)) => ("PR", "mr", format!("-/merge_requests/{key}")),
            Some((_, false)) => ("PR", "gh", format!("pull/{key}")),
            None => ("commit", "commit", format!("commit/{sha}")),
        };
        Self {
            number: request.map(|(number, _)| number),
            title,
            id: format!("pr-{slug}-{key}"),
            page: format!("sources/prs/{slug}/{page}-{key}.md"),
            bundle: format!("evidence/pull-bundles/{slug}/{bundle}-{key}"),
            url,
        }
    }
}

/// The number that a merge's or a squashed commit's message gives, with whether it is GitLab's, and
/// the change's title.
fn pull_request(message: &str) -> (Option<(u64, bool)>, String) {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\AMerge pull request #(\d+)|\A.*\(#(\d+)\)[ \t\r]*(?:\n|\z)|(?m)^See merge request \S*!(\d+)").expect("a fixed pattern")
    });
    let number = NUMBER.captures(message).and_then(|found| {
        let digits = found.iter().skip(1).flatten().next()?;
        Some((digits.as_str().parse().ok()?, found.get(3).is_some()))
    });
    let mut lines = (message.lines().map(str::trim)).filter(|line| !line.is_empty());
    let subject = lines.next().unwrap_or("(no message)");
    // A merge's subject names only its branch.
    let below = lines.next().filter(|line| {
        number.is_some() && subject.starts_with("Merge ") && !line.starts_with("See merge request")
    });
    (number, below.unwrap_or(subject).to_owned())
}
