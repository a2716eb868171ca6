//! What the reader of each format makes of a file: its text, and where its sections start.

use crate::text;

const TITLE_BYTES: usize = 300;

#[derive(Default)]
pub struct Outlined {
    pub title: Option<String>,
    pub body: String,
    pub marks: Vec<Mark>,
}

/// A heading, or the signature that opens an entry of an API reference.
#[derive(Default)]
pub struct Mark {
    pub level: usize,
    /// Code in it stands between backticks.
    pub title: String,
    /// Where it starts in the body, and where the text under it does.
    pub offset: usize,
    pub text_offset: usize,
    /// The one that the file gives it, if any.
    pub anchor: Option<String>,
    pub is_entry: bool,
    /// It is a part of an entry, such as "Parameters", and starts no section.
    pub is_inner: bool,
    /// The functions that it only lists.
    pub listed: Vec<String>,
}

impl Mark {
    pub fn heading(level: usize, title: &str, offset: usize, text_offset: usize) -> Self {
        let title = without_signs(title);
        // A paragraph with a rule right under it is a heading too, and all of it must be found.
        let is_cut = title.len() > TITLE_BYTES;
        Self {
            level,
            title: text::clip(&title, TITLE_BYTES),
            offset,
            text_offset: if is_cut { offset } else { text_offset },
            ..Self::default()
        }
    }

    /// Its signature is a part of its text.
    pub fn entry(level: usize, name: &str, offset: usize) -> Self {
        Self {
            anchor: Some(name.to_owned()),
            is_entry: true,
            ..Self::heading(level, name, offset, offset)
        }
    }
}

/// A heading on one line, without the permalink sign of Sphinx, Doxygen or an icon font.
pub fn without_signs(title: &str) -> String {
    let is_sign = |c| matches!(c, '¶' | '◆' | '🔗' | '\u{200b}' | '\u{e000}'..='\u{f8ff}');
    text::one_line(&title.replace(is_sign, ""))
}
