//! Drains a child's output, keeping its head and tail in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::thread::JoinHandle;

pub fn start(stream: Option<impl Read + Send + 'static>, limit: usize) -> JoinHandle<String> {
    std::thread::spawn(move || {
        let mut kept = Kept {
            half: limit / 2,
            ..Kept::default()
        };
        if let Some(mut stream) = stream {
            // A broken pipe ends the output; what came before it still counts.
            let _ = io::copy(&mut stream, &mut kept);
        }
        kept.into_text()
    })
}

#[derive(Default)]
struct Kept {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Kept {
    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            let note = format!(
                "\n[{} bytes left out (limits.output_bytes)]\n",
                self.dropped
            );
            self.head.extend(note.bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

impl Write for Kept {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (head, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn long_output_keeps_both_ends_and_counts_the_rest() {
        let kept = |text: &'static str| super::start(Some(text.as_bytes()), 6).join().unwrap();
        assert_eq!(kept("abcdef"), "abcdef");
        assert_eq!(
            kept("abcdefghij"),
            "abc\n[4 bytes left out (limits.output_bytes)]\nhij"
        );
    }
}
