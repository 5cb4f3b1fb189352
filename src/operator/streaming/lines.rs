//! Cuts a child's output into lines, and each line into a key and a value, in one pass.

use crate::format::Span;
use crate::format::scan::{BLOCK, LONG_LINE, find_in_buffer, low_bits};

/// Lines end at LF, CRLF or a lone CR. By default each whole line is a key.
#[derive(Default)]
pub struct LineSplitter {
    separator: Vec<u8>,
    /// The key ends at this separator, counting from 1; with 0 it ends with the line.
    key_fields: usize,
    /// Whether the last line ended in a CR, so that a line feed which comes next belongs to it.
    after_cr: bool,
}

impl LineSplitter {
    /// A line with fewer than `key_fields` separators is all key.
    pub fn keyed(separator: &[u8], key_fields: usize) -> LineSplitter {
        if separator.is_empty() || memchr::memchr2(b'\n', b'\r', separator).is_some() {
            return LineSplitter::default();
        }
        LineSplitter {
            separator: separator.to_vec(),
            key_fields: key_fields.max(1),
            after_cr: false,
        }
    }

    /// Appends a span for each whole line, and returns the number of bytes used. The next call
    /// must start with the rest. When `at_end`, an unterminated line counts.
    pub fn split(&mut self, bytes: &[u8], at_end: bool, spans: &mut Vec<Span>) -> usize {
        let (separator, mut after_cr) = (&self.separator[..], self.after_cr);
        let first_byte = separator.first().copied().unwrap_or_default();
        let mut line_start = 0;
        // How many more separators end this line's key, and the end of the last one found.
        let (mut wanted, mut field_start) = (self.key_fields, 0);
        let mut push = |start: usize, end: usize, wanted: usize, field_start: usize| {
            let (key_end, value_start) = match wanted == 0 && !separator.is_empty() {
                true => (field_start - separator.len(), field_start),
                false => (end, end),
            };
            let [key_start, key_end, value_start, value_end] =
                [start, key_end, value_start, end].map(|position| position as u32);
            spans.push(Span { key_start, key_end, value_start, value_end });
        };

        let mut base = 0;
        while base < bytes.len() {
            if base >= line_start + LONG_LINE {
                let third = if wanted > 0 { first_byte } else { b'\n' };
                let Some(skipped) = memchr::memchr3(b'\n', b'\r', third, &bytes[base..]) else {
                    break;
                };
                base += skipped;
            }
            let mut ends = find_in_buffer(bytes, base, [b'\n', b'\r']);
            let mut candidates = find_in_buffer(bytes, base, [first_byte]);
            loop {
                let end_offset = ends.trailing_zeros() as usize;
                let mut in_line = candidates & low_bits(end_offset);
                candidates ^= in_line;
                while wanted > 0 && in_line != 0 {
                    let at = base + in_line.trailing_zeros() as usize;
                    in_line &= in_line - 1;
                    if separator.len() == 1
                        || (at >= field_start && bytes[at..].starts_with(separator))
                    {
                        (wanted, field_start) = (wanted - 1, at + separator.len());
                    }
                }
                if ends == 0 {
                    break;
                }
                ends &= ends - 1;
                let end = base + end_offset;
                let is_cr = bytes[end] == b'\r';
                if !(after_cr && end == line_start && !is_cr) {
                    push(line_start, end, wanted, field_start);
                }
                (line_start, wanted, after_cr) = (end + 1, self.key_fields, is_cr);
            }
            base += BLOCK;
        }
        self.after_cr = after_cr;
        if at_end && line_start < bytes.len() {
            push(line_start, bytes.len(), wanted, field_start);
            return bytes.len();
        }
        line_start
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::Batch;

    fn plainly(text: &str, separator: &str, key_fields: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let cut = |line: &str| match line.match_indices(separator).nth(key_fields - 1) {
            Some((at, _)) => (line[..at].into(), line[at + separator.len()..].into()),
            None => (line.into(), Vec::new()),
        };
        text.lines().map(cut).collect()
    }

    #[test]
    fn records_do_not_depend_on_how_the_output_arrives() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let separator = ["\t", "::", ":\t:", "\n", "\0"][rng.usize(..5)];
            let (key_fields, rarity) = (rng.usize(1..4), rng.usize(1..40));
            let character = |_| match rng.usize(..rarity) {
                0 => ['\n', '\r'][rng.usize(..2)],
                _ => ['a', '\t', ':', ':', '\0'][rng.usize(..5)],
            };
            let mut text: String = (0..300).map(character).collect();
            text.insert_str(
                rng.usize(..300),
                &"a".repeat(rng.usize(..2) * rng.usize(..2 * LONG_LINE)),
            );

            let mut splitter = LineSplitter::keyed(separator.as_bytes(), key_fields);
            let (mut records, mut start, mut end) = (Vec::new(), 0, 0);
            while end < text.len() {
                end = text.len().min(end + rng.usize(..150));
                let (bytes, mut spans) = (&text.as_bytes()[start..end], Vec::new());
                start += splitter.split(bytes, end == text.len(), &mut spans);
                let batch = Batch { keys: bytes, values: bytes, spans: &spans };
                records.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
            }
            assert_eq!(records, plainly(&text, separator, key_fields), "{text:?} {separator:?}");
        }
    }
}
