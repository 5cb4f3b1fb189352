//! Records from JSON Lines: one object on each line.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::columns::{self, SIDES};
use super::text;
use crate::format::{BatchBuffer, WritableType};
use crate::seq::annotation::{self, Annotation, Schema};
use crate::seq::field::{self, quote};
use crate::seq::options::{Options, Spelling};
use crate::seq::source::Stream;

pub(super) struct Reader {
    cutter: Cutter,
    layout: Arc<Layout>,
    /// The lines from which the layout was learnt.
    first: Option<(Vec<u8>, u64)>,
}

/// Whole lines, not yet parsed.
pub(super) struct Lines {
    text: Vec<u8>,
    first_number: u64,
    layout: Arc<Layout>,
}

struct Layout {
    /// The fields of the key and the value.
    names: [Option<String>; 2],
    classes: [WritableType; 2],
    spelling: Spelling,
    annotation: Option<Annotation>,
    drops_other_fields: bool,
    /// Which sides are doubles only by our guess, so that no integer may be rounded to fit.
    is_guessed_double: [bool; 2],
}

impl Reader {
    pub fn new(input: Stream, options: &Options) -> Result<(Schema, Self)> {
        let mut cutter = Cutter { input, rest: Vec::new(), next_number: 1, has_more: true };
        let first = cutter.next()?;
        let (sample, number) = first.as_ref().map_or((&[][..], 1), |(text, n)| (text, *n));
        let layout = Layout::learn(sample, number, options)?;
        let schema = Schema::imported(layout.classes.clone(), layout.annotation.as_ref());
        Ok((schema, Self { cutter, layout: Arc::new(layout), first }))
    }

    /// Before any are taken: whether there are no lines.
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn next_lines(&mut self) -> Result<Option<Lines>> {
        let next = if self.first.is_some() { self.first.take() } else { self.cutter.next()? };
        Ok(next.map(|(text, first_number)| Lines {
            text,
            first_number,
            layout: self.layout.clone(),
        }))
    }
}

struct Cutter {
    input: Stream,
    /// The start of a line.
    rest: Vec<u8>,
    next_number: u64,
    has_more: bool,
}

impl Cutter {
    /// Some whole lines, not all blank, and the number of the first.
    fn next(&mut self) -> Result<Option<(Vec<u8>, u64)>> {
        while self.has_more {
            let (number, searched) = (self.next_number, self.rest.len());
            ensure!(searched <= text::MAX_ROW_BYTES, "line {number} is longer than 1 GiB");
            self.has_more = text::read_piece(&mut self.input, &mut self.rest)?;
            let end = match memchr::memrchr(b'\n', &self.rest[searched..]) {
                _ if !self.has_more => self.rest.len(),
                Some(at) => searched + at + 1,
                None => continue,
            };
            let rest = self.rest.split_off(end);
            let lines = std::mem::replace(&mut self.rest, rest);
            self.next_number += memchr::memchr_iter(b'\n', &lines).count() as u64;
            if !lines.trim_ascii().is_empty() {
                return Ok(Some((lines, number)));
            }
        }
        Ok(None)
    }
}

/// The lines that are not blank, each with its number.
fn numbered(text: &[u8], first_number: u64) -> impl Iterator<Item = (&[u8], u64)> {
    let mut start = 0;
    (memchr::memchr_iter(b'\n', text).chain([text.len()]))
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
        .zip(first_number..)
        .filter(|(line, _)| !line.trim_ascii().is_empty())
}

impl Lines {
    pub fn weight(&self) -> usize {
        self.text.len()
    }

    pub fn parse(&self, out: &mut BatchBuffer) -> Result<()> {
        let (mut fields, mut payloads) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (line, number) in numbered(&self.text, self.first_number) {
            (parse_object(line, &mut fields))
                .and_then(|()| self.layout.read(&fields, &mut payloads))
                .with_context(|| format!("line {number}"))?;
            out.push(&payloads[0], &payloads[1]);
        }
        Ok(())
    }
}

impl Layout {
    /// The first line gives the fields, and the classes too unless the sample must suggest them.
    fn learn(sample: &[u8], first_number: u64, options: &Options) -> Result<Self> {
        let mut fields = Vec::new();
        let (mut names, mut annotation) = (SIDES.map(|side| Some(side.to_owned())), None);
        if let Some((line, number)) = numbered(sample, first_number).next() {
            let at_line = || format!("line {number}");
            parse_object(line, &mut fields).with_context(at_line)?;
            if let Some(at) = fields.iter().position(|(name, _)| name == annotation::NAME) {
                annotation = Some(parse_annotation(fields.remove(at).1).with_context(at_line)?);
            }
            let all: Vec<_> = fields.iter().map(|(name, _)| name.to_string()).collect();
            let chosen = columns::choose(&all, &options.input).with_context(at_line)?;
            names = chosen.map(|column| column.map(|column| all[column].clone()));
        }
        let mut guesses = [None, None];
        for (line, _) in numbered(sample, first_number) {
            // What is wrong with a line is reported when its turn comes.
            let _ = parse_object(line, &mut fields);
            for (guess, wanted) in guesses.iter_mut().zip(&names) {
                let found = fields.iter().find(|(name, _)| Some(&**name) == wanted.as_deref());
                *guess = Some(widen(guess.take(), found.map_or("null", |(_, json)| json.get())));
            }
        }
        let given = [&options.input.key_class, &options.input.value_class];
        let classes = [0, 1].map(|side| {
            let name = names[side].as_deref();
            let noted = (annotation.as_ref().zip(SIDES.iter().position(|&own| Some(own) == name)))
                .map(|(annotation, at)| annotation.classes()[at].clone());
            (given[side].clone().or(noted).or(guesses[side].take())).unwrap_or(WritableType::Text)
        });
        let spelling = options.style.bytes.or(annotation.as_ref().and_then(|noted| noted.bytes));
        let is_guessed_double = [0, 1].map(|side| {
            classes[side] == WritableType::Double && given[side].is_none() && annotation.is_none()
        });
        Ok(Self {
            is_guessed_double,
            names,
            classes,
            spelling: spelling.unwrap_or_default(),
            annotation,
            drops_other_fields: columns::has_choice(&options.input),
        })
    }

    fn read(&self, fields: &[Field<'_>], payloads: &mut [Vec<u8>; 2]) -> Result<()> {
        let mut found = [None; 2];
        for (name, json) in fields {
            let mut is_used = false;
            for side in (0..2).filter(|&side| self.names[side].as_deref() == Some(name)) {
                ensure!(found[side].replace(json.get()).is_none(), "{name:?} appears twice");
                is_used = true;
            }
            if name == annotation::NAME {
                let noted = parse_annotation(json)?;
                let first = self.annotation.as_ref().map(|first| (first.classes(), first.bytes));
                ensure!(
                    first.unwrap_or((self.classes.clone(), None)) == (noted.classes(), noted.bytes),
                    "its {name:?} differs from the first line's; a line with that field must come first"
                );
            } else if !is_used && !self.drops_other_fields {
                bail!("the field {name:?} would be lost; choose with --key and --value");
            }
        }
        for (side, payload) in payloads.iter_mut().enumerate() {
            let (class, name) = (&self.classes[side], self.names[side].as_deref());
            payload.clear();
            if let Some(json) = found[side]
                .filter(|json| self.is_guessed_double[side] && is_too_long_for_double(json))
            {
                bail!(
                    "{json} would be rounded to a {class}; --{}-class sets the class",
                    SIDES[side]
                );
            }
            if found[side].is_none() && *class != WritableType::Null {
                bail!("there is no field {:?}", name.unwrap_or(SIDES[side]));
            }
            parse_field(class, found[side].unwrap_or("null"), self.spelling, payload)
                .map_err(|error| anyhow!("{error:#}; --{}-class sets the class", SIDES[side]))?;
        }
        Ok(())
    }
}

/// Whether `json` is an integer past those that a double holds without gaps.
fn is_too_long_for_double(json: &str) -> bool {
    let digits = json.trim_start_matches('-');
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && !digits.parse().is_ok_and(|number: u64| number <= 1 << f64::MANTISSA_DIGITS)
}

/// The narrowest class that holds both `json` and what `so_far` does.
fn widen(so_far: Option<WritableType>, json: &str) -> WritableType {
    use WritableType::{Boolean, Double, Long, Null, Text};
    let class = match json.as_bytes()[0] {
        b'n' => Null,
        b't' | b'f' => Boolean,
        b'-' | b'0'..=b'9' if json.parse::<i64>().is_ok() => Long,
        b'-' | b'0'..=b'9' if json.contains(['.', 'e', 'E']) => Double,
        _ => Text,
    };
    match (so_far.unwrap_or(Null), class) {
        (Null, class) | (class, Null) => class,
        (Long, Double) | (Double, Long) => Double,
        (first, second) if first == second => first,
        _ => Text,
    }
}

fn parse_field(
    class: &WritableType,
    json: &str,
    spelling: Spelling,
    out: &mut Vec<u8>,
) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Escape {
        base64: String,
    }

    let invalid = || anyhow!("{} is not a valid {class}", quote(json.as_bytes()));
    match json.as_bytes() {
        b"null" => ensure!(*class == WritableType::Null, "a {class} cannot be null"),
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => {
            field::parse(class, text, spelling, out)?
        }
        [b'"', ..] => {
            field::parse(class, serde_json::from_str::<String>(json)?.as_bytes(), spelling, out)?;
        }
        [b'{', ..] if let Ok(escape) = serde_json::from_str::<Escape>(json) => {
            field::unspell(escape.base64.as_bytes(), Spelling::Base64, out)?;
        }
        // Anything else that is wanted as text keeps its JSON.
        text => {
            ensure!(!field::is_opaque(class) || spelling == Spelling::Text, invalid());
            field::parse(class, text, spelling, out)?;
        }
    }
    let is_valid = field::is_string(class) || field::is_opaque(class) || class.payload(out).is_ok();
    ensure!(is_valid, invalid());
    Ok(())
}

fn parse_annotation(json: &RawValue) -> Result<Annotation> {
    serde_json::from_str(json.get()).with_context(|| format!("the field {:?}", annotation::NAME))
}

type Field<'a> = (Cow<'a, str>, &'a RawValue);

/// Replaces `fields` with those of the object on `line`.
fn parse_object<'a>(line: &'a [u8], fields: &mut Vec<Field<'a>>) -> Result<()> {
    fields.clear();
    let line = str::from_utf8(line).context(text::NOT_UTF8)?;
    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Fields(fields)).and_then(|()| parser.end()).map_err(|error| {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line").map_or(&*message, |(problem, _)| problem);
        anyhow!("{problem} at column {}; JSON Lines has one object on each line", error.column())
    })
}

struct Fields<'a, 'b>(&'b mut Vec<Field<'a>>);

impl<'a> Visitor<'a> for Fields<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        #[derive(Deserialize)]
        struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

        while let Some((Name(name), json)) = map.next_entry()? {
            self.0.push((name, json));
        }
        Ok(())
    }
}
