//! The part of Java's regular expressions that the `regex` crate can match exactly.

use std::fmt::Write;
use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use regex::{CaptureLocations, Regex};
use regex_syntax::hir::{Hir, HirKind};

/// A pattern that is malformed, or that we cannot promise to match as Java does.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the regular expression {pattern:?} has {construct}")]
pub struct UnsupportedRegex {
    pattern: String,
    construct: String,
}

/// A compiled pattern, and the group of it that is wanted.
pub struct JavaRegex {
    regex: Regex,
    /// The groups of `regex` that hold Java's whole match and the wanted group.
    whole: usize,
    wanted: usize,
    locations: CaptureLocations,
}

/// One match, and the wanted group if that took part in it.
pub struct Match {
    pub whole: Range<usize>,
    pub group: Option<Range<usize>>,
}

/// Java's `$` also matches before a final line terminator, though never inside a CRLF.
const AT_END: &str = r"(?:(?mR:$)(?:\r\n?|\n)|[\x{85}\x{2028}\x{2029}])?\z";
const ANY_BUT_TERMINATOR: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";

impl JavaRegex {
    pub fn new(pattern: &str, group: usize) -> Result<JavaRegex, UnsupportedRegex> {
        Self::compile(pattern, group)
            .map_err(|construct| UnsupportedRegex { pattern: pattern.to_owned(), construct })
    }

    fn compile(pattern: &str, group: usize) -> Result<JavaRegex, String> {
        let body = pattern.strip_prefix("(?i)");
        let mut translator = Translator {
            chars: body.unwrap_or(pattern).chars().peekable(),
            ignore_case: body.is_some(),
            out: String::new(),
        };
        let anchored_at_end = translator.translate()?;
        let hir = regex_syntax::parse(&translator.out).map_err(|_| "a syntax error")?;
        if hir.properties().minimum_len() == Some(0) {
            return Err("a way to match nothing".into());
        }
        if group > hir.properties().explicit_captures_len() {
            return Err(format!("no group {group}"));
        }
        check_repetitions(&hir, group, false)?;
        let (source, whole) = match anchored_at_end {
            true => (format!("({}){AT_END}", translator.out), 1),
            false => (translator.out, 0),
        };
        let regex = Regex::new(&source).map_err(|_| "too many states")?;
        Ok(JavaRegex { locations: regex.capture_locations(), regex, whole, wanted: whole + group })
    }

    /// The first match that starts at `start` or later. It is never empty.
    #[inline]
    pub fn find_at(&mut self, text: &str, start: usize) -> Option<Match> {
        if self.wanted == 0 {
            let whole = self.regex.find_at(text, start)?.range();
            return Some(Match { group: Some(whole.clone()), whole });
        }
        self.regex.captures_read_at(&mut self.locations, text, start)?;
        let range = |group| self.locations.get(group).map(|(start, end)| start..end);
        Some(Match { whole: range(self.whole)?, group: range(self.wanted) })
    }
}

/// Refuses the loops in which a backtracking matcher and an automaton can disagree.
fn check_repetitions(hir: &Hir, group: usize, mut in_loop: bool) -> Result<(), String> {
    match hir.kind() {
        HirKind::Repetition(repetition) if repetition.sub.properties().minimum_len() == Some(0) => {
            return Err("a repetition of something that can match nothing".into());
        }
        HirKind::Capture(capture) if in_loop && capture.index as usize == group => {
            return Err(format!("group {group} inside a repetition"));
        }
        HirKind::Repetition(_) => in_loop = true,
        _ => {}
    }
    hir.kind().subs().iter().try_for_each(|sub| check_repetitions(sub, group, in_loop))
}

enum Item {
    Literal(char),
    /// A bracketed class in the syntax of the `regex` crate.
    Class(&'static str),
}

struct Translator<'a> {
    chars: Peekable<Chars<'a>>,
    ignore_case: bool,
    out: String,
}

impl Translator<'_> {
    /// Translates all but a closing `$`, and returns whether there was one.
    fn translate(&mut self) -> Result<bool, String> {
        let (mut depth, mut has_alternatives) = (0, false);
        while let Some(c) = self.chars.next() {
            match c {
                '$' if self.chars.peek().is_none() && !has_alternatives => return Ok(true),
                '$' => return Err("a $ that does not close the whole pattern".into()),
                '(' => {
                    depth += 1;
                    self.out.push('(');
                    if self.chars.next_if_eq(&'?').is_some() {
                        self.chars
                            .next_if_eq(&':')
                            .ok_or("a (? other than (?: or a leading (?i)")?;
                        self.out.push_str("?:");
                    }
                }
                ')' | '|' | '^' => {
                    depth -= i32::from(c == ')');
                    has_alternatives |= c == '|' && depth == 0;
                    self.out.push(c);
                }
                '*' | '+' | '?' | '{' => self.quantifier(c)?,
                '.' => self.out.push_str(ANY_BUT_TERMINATOR),
                '[' => self.class()?,
                _ => match self.item(c)? {
                    Item::Class(class) => self.out.push_str(class),
                    Item::Literal(c) => {
                        self.out.push('[');
                        self.push_range(c, c);
                        self.out.push(']');
                    }
                },
            }
        }
        Ok(false)
    }

    fn quantifier(&mut self, first: char) -> Result<(), String> {
        self.out.push(first);
        if first == '{' {
            while let Some(c) = self.chars.next_if(|c| matches!(c, '0'..='9' | ',')) {
                self.out.push(c);
            }
            self.out.push(self.chars.next_if_eq(&'}').ok_or("a malformed {n,m}")?);
        }
        self.out.extend(self.chars.next_if_eq(&'?'));
        match self.chars.peek() {
            Some('*' | '+' | '?' | '{') => Err("a possessive or doubled quantifier".into()),
            _ => Ok(()),
        }
    }

    fn class(&mut self) -> Result<(), String> {
        self.out.push('[');
        self.out.extend(self.chars.next_if_eq(&'^'));
        loop {
            match self.class_item()? {
                Item::Class(class) => self.out.push_str(class),
                Item::Literal(low) => {
                    let mut ahead = self.chars.clone();
                    let mut high = low;
                    if ahead.next() == Some('-') && ahead.next() != Some(']') {
                        self.chars.next();
                        let Item::Literal(end) = self.class_item()? else {
                            return Err("a range that ends in a class".into());
                        };
                        high = end;
                    }
                    self.push_range(low, high);
                }
            }
            if self.chars.next_if_eq(&']').is_some() {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Result<Item, String> {
        match self.chars.next().ok_or("an unclosed [")? {
            '[' => Err("a class inside a class".into()),
            '&' if self.chars.peek() == Some(&'&') => Err("an intersection of classes".into()),
            c => self.item(c),
        }
    }

    /// The character or escape that starts with `first`.
    fn item(&mut self, first: char) -> Result<Item, String> {
        if first != '\\' {
            return Ok(Item::Literal(first));
        }
        let letter = self.chars.next().ok_or("a backslash at its end")?;
        Ok(match letter {
            'd' => Item::Class("[[:digit:]]"),
            'D' => Item::Class("[[:^digit:]]"),
            's' => Item::Class("[[:space:]]"),
            'S' => Item::Class("[[:^space:]]"),
            'w' => Item::Class("[[:word:]]"),
            'W' => Item::Class("[[:^word:]]"),
            't' => Item::Literal('\t'),
            'n' => Item::Literal('\n'),
            'r' => Item::Literal('\r'),
            'f' => Item::Literal('\x0c'),
            'x' | 'u' => {
                let length = if letter == 'x' { 2 } else { 4 };
                let code = (0..length)
                    .try_fold(0, |code, _| Some(code * 16 + self.chars.next()?.to_digit(16)?));
                Item::Literal(code.and_then(char::from_u32).ok_or("an unusual character code")?)
            }
            _ if letter.is_ascii_alphanumeric() => return Err(format!("the escape \\{letter}")),
            _ => Item::Literal(letter),
        })
    }

    /// Appends a range to an open class. Java's `(?i)` folds ASCII letters only.
    fn push_range(&mut self, low: char, high: char) {
        let _ = write!(self.out, r"\x{{{:x}}}-\x{{{:x}}}", u32::from(low), u32::from(high));
        if self.ignore_case {
            let letters = (low..=high.min('z')).filter(char::is_ascii_alphabetic);
            self.out.extend(letters.map(|letter| char::from(letter as u8 ^ 0x20)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first<'a>(pattern: &str, group: usize, text: &'a str) -> Option<&'a str> {
        Some(&text[JavaRegex::new(pattern, group).unwrap().find_at(text, 0)?.group?])
    }

    #[test]
    fn classes_and_case_folding_are_ascii_as_in_java() {
        assert_eq!(first(r"\w+", 0, "été"), Some("t"));
        assert_eq!(first(r"\d", 0, "٣"), None);
        assert_eq!(first("(?i)[k-m]é", 0, "\u{212a}é KÉ Ké"), Some("Ké"));
        assert_eq!(first(r"[]a\-\s-]+", 0, "x]a- \x0bx"), Some("]a- \x0b"));
    }

    #[test]
    fn dots_and_dollars_know_javas_line_terminators() {
        assert_eq!(first("a.+", 0, "ab\u{2028}c"), Some("ab"));
        assert_eq!(first("(a)b$", 1, "ab ab\u{85}"), Some("a"));
        assert_eq!(first("a\r$", 0, "a\r\n"), None);
    }

    #[test]
    fn everything_else_is_refused() {
        let patterns = r"a* \bx (a)\1 a++ (?=a)a (?s). [a[b]] [a&&b] \p{L} a|b$ (a*)+b ( [a a{ \";
        for pattern in patterns.split(' ') {
            assert!(JavaRegex::new(pattern, 0).is_err(), "{pattern}");
        }
        assert!(JavaRegex::new("(a)+", 1).is_err());
        assert!(JavaRegex::new("(a)", 2).is_err());
    }
}
