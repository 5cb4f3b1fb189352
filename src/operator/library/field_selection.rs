//! `FieldSelectionMapReduce`: a key and a value made of chosen fields, like `cut`.

use std::ops::Range;

use super::expect_text_records;
use super::java_regex::JavaRegex;
use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::input::RecordReader;
use crate::job::{Failure, InputFormat};
use crate::task::{Emitter, MapOperator, ReduceInput, ReduceOperator, TaskContext};

/// The most fields that one side of a specification may list.
const MAX_FIELDS: usize = 1 << 20;

pub struct FieldSelection {
    /// A regular expression for splitting, and plain text for joining.
    separator: String,
    splitter: JavaRegex,
    key: Selection,
    value: Selection,
    ignore_key: bool,
    fields: Vec<Range<usize>>,
    selected: [String; 2],
}

/// Fields by their number from 0, and then all from some field on.
#[derive(Default)]
struct Selection {
    listed: Vec<usize>,
    rest_from: Option<usize>,
}

impl Selection {
    fn parse(spec: &str) -> Option<Selection> {
        let mut selection = Selection::default();
        for item in spec.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => selection.rest_from = Some(first),
                _ => selection.listed.extend((first..=last.parse().ok()?).take(MAX_FIELDS + 1)),
            }
            if selection.listed.len() > MAX_FIELDS {
                return None;
            }
        }
        Some(selection)
    }

    fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.rest_from.is_none()
    }

    fn join(&self, text: &str, fields: &[Range<usize>], separator: &str, out: &mut String) {
        out.clear();
        let rest = self.rest_from.unwrap_or(fields.len())..fields.len();
        for index in self.listed.iter().copied().chain(rest) {
            out.extend([fields.get(index).map_or("", |field| &text[field.clone()]), separator]);
        }
        // Hadoop removes one character, however long the separator is.
        out.pop();
    }
}

impl FieldSelection {
    pub fn mapper(task: &TaskContext) -> Result<FieldSelection, Failure> {
        let mut mapper = FieldSelection::new("map", &task.plan().conf)?;
        mapper.ignore_key = task.plan().input == InputFormat::Text;
        if mapper.key.is_empty() {
            std::mem::swap(&mut mapper.key, &mut mapper.value);
        }
        Ok(mapper)
    }

    pub fn reducer(task: &TaskContext) -> Result<FieldSelection, Failure> {
        expect_text_records(task)?;
        FieldSelection::new("reduce", &task.plan().conf)
    }

    /// Reads the settings of the `map` or the `reduce` side.
    pub fn new(side: &str, conf: &Conf) -> Result<FieldSelection, Failure> {
        let separator = conf.get_or("mapreduce.fieldsel.data.field.separator", "\t").into_owned();
        let setting = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let spec = conf.get_or(&setting, "0-:");
        let mut halves = spec.split(':');
        let mut next_half = || {
            Selection::parse(halves.next().unwrap_or_default()).ok_or_else(|| {
                Failure::bad_job(format!("{setting} is {spec:?}, and not of the form 0,2-4:1,5-"))
            })
        };
        Ok(FieldSelection {
            splitter: JavaRegex::new(&separator, 0).map_err(Failure::bad_job)?,
            separator,
            key: Selection { rest_from: None, ..next_half()? },
            value: next_half()?,
            ignore_key: false,
            fields: Vec::new(),
            selected: Default::default(),
        })
    }

    fn select(&mut self, record: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let text = str::from_utf8(record).map_err(Failure::bad_input)?;
        self.fields.clear();
        let mut start = 0;
        while let Some(found) = self.splitter.find_at(text, start) {
            self.fields.push(start..found.whole.start);
            start = found.whole.end;
        }
        self.fields.push(start..text.len());
        // Java's `split` drops trailing empty fields, if it has split anything.
        while start > 0 && self.fields.pop_if(|field| field.start == field.end).is_some() {}

        let [key, value] = &mut self.selected;
        self.key.join(text, &self.fields, &self.separator, key);
        self.value.join(text, &self.fields, &self.separator, value);
        out.emit(key.as_bytes(), value.as_bytes())
    }
}

impl MapOperator for FieldSelection {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        RecordTypes::TEXT
    }

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        let (types, mut record) = (input.types(), Vec::new());
        while let Some(batch) = input.next_batch()? {
            for (key, value) in batch.iter() {
                record.clear();
                // Hadoop puts no separator between the two, and jobs number their fields to suit.
                if !self.ignore_key {
                    types.key.write_text(key, &mut record).map_err(Failure::bad_input)?;
                }
                types.value.write_text(value, &mut record).map_err(Failure::bad_input)?;
                self.select(&record, out)?;
            }
        }
        Ok(())
    }
}

impl ReduceOperator for FieldSelection {
    /// A side with no fields is null, and so is left out of text output with its separator.
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        let class = |side: &Selection| {
            if side.is_empty() { WritableType::Null } else { WritableType::Text }
        };
        RecordTypes::new(class(&self.key), class(&self.value))
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        let mut record = Vec::new();
        while let Some((key, value)) = input.next_record()? {
            record.clear();
            WritableType::Text.write_text(key, &mut record).map_err(Failure::bad_input)?;
            record.extend_from_slice(self.separator.as_bytes());
            WritableType::Text.write_text(value, &mut record).map_err(Failure::bad_input)?;
            self.select(&record, out)?;
        }
        Ok(())
    }
}
