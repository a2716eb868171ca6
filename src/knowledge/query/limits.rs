//! Recognizes a question about a limit of the hardware, such as the shared memory of a block.
//!
//! Its words are on every page about that resource, but the figure is on the hardware pages.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// A longer question describes a problem, or is a pasted message.
const MOST_WORDS: usize = 14;

pub fn is_asked(query: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let amount = "max|maximum|limits?|capacity|largest|how (many|much|big|large)|number of";
        let resource = "shared mem(ory)?|smem|registers?|regs|threads|warps|blocks|ctas|sms|cores\
            |l1|l2|cache|hbm|vram|constant memory|(block|grid|cluster) (size|dimensions?)";
        let store = "l1|l2|cache|register file|shared memory|smem|hbm|vram|warp";
        let size = format!("({store}) size|size of (the |a )?({store})|(sm|core) count");
        // These ask what to choose or why something failed, and not what the hardware has.
        let advice = "should|best|optimal|choose|pick|need|why|errors?|exceed\\w*|out of|slow\\w*\
            |spill\\w*|reduce|raise|increase|triton";
        [amount, resource, &size, advice]
            .map(|words| text::pattern(&format!(r"(?-u)\b({words})\b")))
    });
    let lower = query.to_ascii_lowercase();
    let [amount, resource, size, advice] = PATTERNS.each_ref().map(|own| own.is_match(&lower));
    (size || (amount && resource)) && !advice && lower.split_whitespace().count() <= MOST_WORDS
}
