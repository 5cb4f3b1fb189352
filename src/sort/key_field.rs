//! The `-k2,2nr` key specifications of `KeyFieldBasedComparator` and `KeyFieldBasedPartitioner`.

use serde::{Deserialize, Serialize};

use crate::conf::Conf;

/// Selected ranges of a key's fields, each with its way of comparing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyFields {
    separator: Vec<u8>,
    specs: Vec<Spec>,
}

/// One `-k` option. Positions count from 1; an end of 0 is the end of the key, or of the field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Spec {
    start_field: usize,
    start_byte: usize,
    end_field: usize,
    end_byte: usize,
    numeric: bool,
    reverse: bool,
}

impl Spec {
    const WHOLE_KEY: Spec = Spec {
        start_field: 1,
        start_byte: 1,
        end_field: 0,
        end_byte: 0,
        numeric: false,
        reverse: false,
    };

    fn parse(text: &str) -> Option<Spec> {
        let position = |text: &str, default_byte| {
            let number = |digits: &str| usize::try_from(digits.parse::<i32>().ok()?).ok();
            let text = text.trim_end_matches(['n', 'r']);
            match text.split_once('.') {
                Some((field, byte)) => Some((number(field)?, number(byte)?)),
                None => Some((number(text)?, default_byte)),
            }
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let ((start_field, start_byte), (end_field, end_byte)) =
            (position(start, 1)?, position(end, 0)?);
        let spec = Spec {
            start_field: start_field.max(1),
            start_byte,
            end_field,
            end_byte,
            numeric: text.contains('n'),
            reverse: text.contains('r'),
        };
        // At byte 0 of the first field, Hadoop reads from outside the key.
        ((spec.start_field, spec.start_byte) != (1, 0)).then_some(spec)
    }
}

impl KeyFields {
    /// The fields that the setting `options_key` selects; `None` if it is unset or empty.
    pub fn from_conf(options_key: &str, conf: &Conf) -> Result<Option<KeyFields>, String> {
        let separator = conf.get_or("mapreduce.map.output.key.field.separator", "\t");
        let options = conf.get(options_key).filter(|options| !options.is_empty());
        let fields = options.map(|options| KeyFields::parse(&options, separator.as_bytes()));
        fields.transpose().map_err(|problem| format!("{options_key}: {problem}"))
    }

    /// Reads options as Hadoop does: it knows `-n`, `-r`, `-nr` and `-k`, and ignores other words.
    pub fn parse(options: &str, separator: &[u8]) -> Result<KeyFields, String> {
        let mut whole_key = Spec::WHOLE_KEY;
        let mut specs = Vec::new();
        let mut words = options.split_ascii_whitespace();
        while let Some(word) = words.next() {
            whole_key.numeric |= matches!(word, "-n" | "-nr");
            whole_key.reverse |= matches!(word, "-r" | "-nr");
            let spec = if word == "-k" { words.next() } else { word.strip_prefix("-k") };
            if let Some(text) = spec {
                specs.push(Spec::parse(text).ok_or_else(|| {
                    format!("-k{text} is not of the form -k field[.byte][nr][,field[.byte][nr]]")
                })?);
            }
        }
        for spec in specs.iter_mut().filter(|spec| !spec.numeric && !spec.reverse) {
            (spec.numeric, spec.reverse) = (whole_key.numeric, whole_key.reverse);
        }
        if specs.is_empty() {
            specs.push(whole_key);
        }
        Ok(KeyFields { separator: separator.to_vec(), specs })
    }

    /// Appends bytes whose plain order is the order of the keys.
    #[inline]
    pub fn append_normal_form(&self, key: &[u8], out: &mut Vec<u8>) {
        for spec in &self.specs {
            let mark = out.len();
            match self.locate(spec, key) {
                None => out.extend_from_slice(&[0, 0]),
                Some((start, end)) if spec.numeric => {
                    push_number(&key[start..end.max(start)], key[start], out);
                }
                // Hadoop compares the lengths of ranges that end before they start.
                Some((start, end)) if end < start => {
                    out.extend_from_slice(&[0, 1]);
                    out.extend_from_slice(&(!((start - end) as u32)).to_be_bytes());
                }
                Some((start, end)) => push_text(&key[start..end], out),
            }
            if spec.reverse {
                invert(&mut out[mark..]);
            }
        }
    }

    /// The partitioner's hash, which runs on through all the selected bytes.
    #[inline]
    pub fn hash(&self, key: &[u8]) -> i32 {
        let ranges = self.specs.iter().filter_map(|spec| self.locate(spec, key));
        let selected = ranges.flat_map(|(start, end)| &key[start..end.max(start)]);
        selected.fold(0, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
    }

    /// The start and end of what `spec` selects, or `None` if it starts at or past the key's end.
    #[inline]
    fn locate(&self, spec: &Spec, key: &[u8]) -> Option<(usize, usize)> {
        let first = self.field(key, spec.start_field)?;
        let start =
            (first.0 + spec.start_byte).checked_sub(1).filter(|&start| start < key.len())?;
        let last = match spec.end_field {
            0 => None,
            field if field == spec.start_field => Some(first),
            field => self.field(key, field),
        };
        let end = last.map_or(key.len(), |(position, length)| {
            key.len().min(position + if spec.end_byte == 0 { length } else { spec.end_byte })
        });
        Some((start, end))
    }

    /// The position and length of a field. Hadoop's scan steps one byte past a separator while its
    /// positions count the whole of it, and partition numbers depend on that.
    #[inline]
    fn field(&self, key: &[u8], number: usize) -> Option<(usize, usize)> {
        let find = |rest: &[u8]| match self.separator[..] {
            [] => None,
            [separator] => rest.iter().position(|&byte| byte == separator),
            _ => rest.windows(self.separator.len()).position(|bytes| bytes == self.separator),
        };
        let mut scanned = 0;
        for _ in 1..number {
            scanned += find(&key[scanned..])? + 1;
        }
        let length = find(&key[scanned..]).unwrap_or(key.len() - scanned);
        Some((scanned + (number - 1) * self.separator.len().saturating_sub(1), length))
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// Appends `text` so that it is no prefix of any other and sorts above a missing field.
#[inline]
fn push_text(text: &[u8], out: &mut Vec<u8>) {
    const END: u8 = 1;
    const ESCAPE: u8 = 2;
    out.reserve(text.len() + 1);
    for &byte in text {
        if byte <= ESCAPE {
            out.push(ESCAPE);
        }
        out.push(byte);
    }
    out.push(END);
}

/// Appends the count of whole digits, those digits, the fraction and a tie-breaker; all inverted
/// for a negative number.
///
/// Hadoop breaks a tie between whole numbers by the byte that follows the digits, or else by the
/// field's `first` byte, so `01` < `1` < `1a`. It also ties `1.0` with all three, which no total
/// order can; here `1.0` ties with `1`.
#[inline]
fn push_number(field: &[u8], first: u8, out: &mut Vec<u8>) {
    fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    const LONG: usize = 126;

    let unsigned = field.strip_prefix(b"-");
    let (whole, rest) = split_digits(unsigned.unwrap_or(field));
    let whole = &whole[whole.iter().take_while(|&&digit| digit == b'0').count()..];
    let after_point = rest.strip_prefix(b".");
    let (fraction, rest) = after_point.map_or((&[][..], rest), split_digits);
    let trailing_zeros = fraction.iter().rev().take_while(|&&digit| digit == b'0').count();
    let fraction = &fraction[..fraction.len() - trailing_zeros];
    let negative = unsigned.is_some() && !(whole.is_empty() && fraction.is_empty());

    let mark = out.len();
    out.push(0x80 + whole.len().min(LONG) as u8);
    if whole.len() >= LONG {
        out.extend_from_slice(&(whole.len() as u32).to_be_bytes());
    }
    out.extend(whole.chunks(2).map(|pair| pair[0] << 4 | pair[pair.len() - 1] & 0xf));
    out.extend_from_slice(fraction);
    let signed = |byte: u8| byte ^ 0x80;
    let tie_breaker = match rest.first() {
        // Before other text, `1.5` is less than `1.50`.
        Some(_) if !fraction.is_empty() => trailing_zeros.min(255) as u8,
        None if !fraction.is_empty() => 0,
        Some(&next) => signed(next),
        None if negative || (after_point.is_none() && unsigned.is_none()) => signed(first),
        None => signed(*whole.first().unwrap_or(&b'0')),
    };
    out.extend_from_slice(&[0, tie_breaker]);
    if negative {
        invert(&mut out[mark..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks an order written as `a < b = c`, with `|` between fields.
    #[track_caller]
    fn assert_order(options: &str, order: &str) {
        let fields = KeyFields::parse(options, b"|").unwrap();
        let normal_form = |key: &str| {
            let mut out = Vec::new();
            fields.append_normal_form(key.as_bytes(), &mut out);
            out
        };
        let ties: Vec<Vec<&str>> =
            order.split(" < ").map(|tie| tie.split(" = ").collect()).collect();
        for tie in &ties {
            assert!(tie.iter().all(|key| normal_form(key) == normal_form(tie[0])), "{tie:?}");
        }
        for pair in ties.windows(2) {
            assert!(normal_form(pair[0][0]) < normal_form(pair[1][0]), "{pair:?}");
        }
    }

    #[test]
    fn numbers_sort_by_value() {
        assert_order("-n", "-100 < -9.5 < -9 = -9.0 = -09 < -.5 < -0 = 0 = 0.00 < .5 = 0.50");
        assert_order("-n", "0.5 < 0.51 < 1 = 1.0 < 1.5 = 01.50 < 9 < 10 < 99 < 101 < 110");
        let long = |digits| "9".repeat(digits);
        assert_order(
            "-n",
            &format!("-{0} < -{1} < {1} < {0} < {2}", long(126), long(125), long(300)),
        );
    }

    #[test]
    fn other_text_in_a_number_sorts_as_in_hadoop() {
        assert_order("-n", " 5 < +5 < 0 < abc = abd < foo < 01 < 1 < 1a < 1b < 1e3 < 2");
    }

    #[test]
    fn specs_apply_in_turn_and_global_flags_only_to_those_without_their_own() {
        assert_order("-k2,2nr -k1,1", "b|10 < a|9 < b|9 < a = a| < b");
        assert_order("-r -k1,1 -k2,2n", "b|2 < b|10 < ab|1 < a|1");
        assert_order("-rn", "10 < 9");
        assert_order("-k2,2", "z < z||z < z|\0 < z|\u{1} < z|\u{3} < y|a = z|a|b < a|a\0");
        assert_order("-k 1.2,1.3", "z < zab = yabz < aac");
    }

    #[test]
    fn hashes_are_hadoops() {
        let hash = |options, separator: &str, key: &str| {
            KeyFields::parse(options, separator.as_bytes()).unwrap().hash(key.as_bytes())
        };
        assert_eq!(hash("-k1,2", "\t", "a\tb"), 93594);
        assert_eq!(hash("-k1,1 -k2,2 -k3,3", "\t", "a\tb"), 3105);
        assert_eq!(hash("-k1", "\t", "é"), -1978);
        assert_eq!(hash("-k2,2", "::", "a::b::c"), hash("-k1", "\t", "b:"));
    }

    #[test]
    fn malformed_specs_are_rejected() {
        for options in ["-k1f", "-k1,", "-kx", "-k1.0", "-k99999999999"] {
            assert!(KeyFields::parse(options, b"\t").is_err(), "{options}");
        }
    }
}
