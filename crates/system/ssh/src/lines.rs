//! Cuts what a remote terminal shows into lines of plain text.

/// A longer line is passed on in pieces.
const LONGEST_LINE_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct Lines {
    pending: Vec<u8>,
    /// Whether a part of the current line has been passed on.
    has_begun: bool,
}

impl Lines {
    /// A carriage return ends a line too, so each state of a progress bar is a line of its own.
    pub(crate) fn push(&mut self, bytes: &[u8], on_line: &mut dyn FnMut(String)) {
        for &byte in bytes {
            match byte {
                b'\r' => self.flush(on_line),
                b'\n' => {
                    self.flush(on_line);
                    if !std::mem::take(&mut self.has_begun) {
                        on_line(String::new());
                    }
                }
                _ => {
                    let starts_character = byte & 0b1100_0000 != 0b1000_0000;
                    // A character has at most four bytes, so more than that is not text.
                    let room = if starts_character { 0 } else { 3 };
                    if self.pending.len() >= LONGEST_LINE_BYTES + room {
                        self.flush(on_line);
                    }
                    self.pending.push(byte);
                }
            }
        }
    }

    /// Passes on the unfinished line, if there is one.
    pub(crate) fn flush(&mut self, on_line: &mut dyn FnMut(String)) {
        let line = without_control_sequences(&String::from_utf8_lossy(&self.pending));
        self.pending.clear();
        if !line.is_empty() {
            self.has_begun = true;
            on_line(line);
        }
    }
}

/// Removes the sequences with which programs on a terminal set colours and move the cursor.
fn without_control_sequences(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| {
        let piece = piece.trim_start_matches(|it| (' '..='?').contains(&it));
        piece.strip_prefix(|it| ('@'..='~').contains(&it)).unwrap_or(piece)
    });
    std::iter::once(first).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(chunks: &[&[u8]]) -> Vec<String> {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        chunks.iter().for_each(|chunk| lines.push(chunk, &mut |line| found.push(line)));
        lines.flush(&mut |line| found.push(line));
        found
    }

    #[test]
    fn line_ends_and_characters_may_be_split_between_packets() {
        assert_eq!(lines(&[b"a\r", b"\n\r\nb\xc3", b"\xa9\nc"]), ["a", "", "b\u{e9}", "c"]);
    }

    #[test]
    fn colours_are_removed_and_a_progress_bar_gives_several_lines() {
        assert_eq!(lines(&[b"\x1b[1;32m1%\x1b[0m\r\x1b[K\r2%\r\r\n"]), ["1%", "2%"]);
    }

    #[test]
    fn an_endless_line_is_passed_on_in_pieces_of_whole_characters() {
        let text = "\u{20ac}".repeat(LONGEST_LINE_BYTES);
        let pieces = lines(&[text.as_bytes()]);
        assert!(pieces.len() > 2 && pieces.concat() == text);
        assert!(lines(&[&[0x80; 3 * LONGEST_LINE_BYTES]]).len() > 2);
    }
}
