//! A page's pointer to lines of an upstream repository.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct SourceRef {
    /// An id in the repository map.
    pub source_id: String,
    pub path: String,
    pub anchor: Option<String>,
    /// The commit at which the lines were counted.
    pub commit: Option<String>,
}

impl SourceRef {
    /// The first and last line of an anchor such as `L10-L40` or `L7`.
    pub fn lines(&self) -> Option<(usize, usize)> {
        let anchor = self
            .anchor
            .as_ref()?
            .trim_start_matches('#')
            .strip_prefix('L')?;
        let (first, last) = anchor.split_once('-').unwrap_or((anchor, anchor));
        let (first, last) = (
            first.parse().ok()?,
            last.trim_start_matches('L').parse().ok()?,
        );
        (1 <= first && first <= last).then_some((first, last))
    }
}
