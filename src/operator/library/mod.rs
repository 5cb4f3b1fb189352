//! The mappers and reducers of Hadoop's own library.

mod aggregate;
mod field_selection;
mod java_regex;
mod numbers;

pub use aggregate::Aggregate;
pub use field_selection::FieldSelection;

use self::java_regex::JavaRegex;
use crate::conf::Conf;
use crate::format::scan::for_each_word;
use crate::format::{RecordTypes, WritableType, java};
use crate::input::RecordReader;
use crate::job::Failure;
use crate::sort::Fold;
use crate::task::{
    Emitter, MapOperator, Mapper, ReduceInput, ReduceOperator, Reducer, TaskContext, Values,
};

/// Passes every record on.
pub struct Identity;

impl Mapper for Identity {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        input.clone()
    }

    #[inline]
    fn map(&mut self, key: &[u8], value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        out.emit(key, value)
    }
}

impl ReduceOperator for Identity {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        input.clone()
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        while let Some((key, value)) = input.next_record()? {
            out.emit(key, value)?;
        }
        Ok(())
    }
}

/// Swaps keys and values.
pub struct Inverse;

impl Mapper for Inverse {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        RecordTypes::new(input.value.clone(), input.key.clone())
    }

    #[inline]
    fn map(&mut self, key: &[u8], value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        out.emit(value, key)
    }
}

/// The class of a count that is `BYTES` wide, 4 or 8.
const fn count_type<const BYTES: usize>() -> WritableType {
    if BYTES == 4 { WritableType::Int } else { WritableType::Long }
}

/// Emits each word of the value with a count of 1, which is `BYTES` wide.
pub struct TokenCount<const BYTES: usize>;

impl<const BYTES: usize> Mapper for TokenCount<BYTES> {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        RecordTypes::new(WritableType::Text, count_type::<BYTES>())
    }

    #[inline]
    fn map(&mut self, _key: &[u8], line: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let one = &1u64.to_be_bytes()[8 - BYTES..];
        let decoded = (!line.is_ascii()).then(|| java::lossy_utf8(line));
        let line = decoded.as_ref().map_or(line, |text| text.as_bytes());
        for_each_word(line, |word| out.emit(word, one))
    }
}

/// Emits each match of a regular expression in the value with a count of 1.
pub struct RegexCount(JavaRegex);

impl RegexCount {
    pub fn new(conf: &Conf) -> Result<RegexCount, Failure> {
        let pattern = conf.get("mapreduce.mapper.regex");
        let pattern =
            pattern.ok_or_else(|| Failure::bad_job("mapreduce.mapper.regex is not set"))?;
        let group = conf.get_int("mapreduce.mapper.regexmapper..group", 0)?;
        JavaRegex::new(&pattern, group).map(RegexCount).map_err(Failure::bad_job)
    }
}

impl Mapper for RegexCount {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        RecordTypes::new(WritableType::Text, WritableType::Long)
    }

    fn map(&mut self, _key: &[u8], line: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        let (text, mut start) = (java::lossy_utf8(line), 0);
        while let Some(found) = self.0.find_at(&text, start) {
            let group = found.group.ok_or_else(|| {
                let whole = &text[found.whole.clone()];
                Failure::user(format!("the wanted group has no part in the match {whole:?}"))
            })?;
            out.emit(text[group].as_bytes(), &1u64.to_be_bytes())?;
            start = found.whole.end;
        }
        Ok(())
    }
}

/// A mapper that Java declares for values of `Text`, and that fails on any other class.
pub struct OnText<M>(pub M);

impl<M: Mapper> MapOperator for OnText<M> {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        self.0.output_types(input)
    }

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        expect_class("the mapper's values", &input.types().value, &WritableType::Text)?;
        MapOperator::run(&mut self.0, input, out)
    }
}

/// Adds each key's counts, which are `BYTES` wide. The sum wraps, as Java's does.
pub struct Sum<const BYTES: usize>(());

impl<const BYTES: usize> Sum<BYTES> {
    pub fn new(task: &TaskContext) -> Result<Self, Failure> {
        if let Some(reduce) = &task.plan().reduce {
            expect_class("the values to sum", &reduce.types.value, &count_type::<BYTES>())?;
        }
        Ok(Sum(()))
    }
}

impl<const BYTES: usize> Reducer for Sum<BYTES> {
    const FOLD: Option<Fold> = Some(if BYTES == 4 { Fold::SumInt } else { Fold::SumLong });

    #[inline]
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values,
        out: &mut Emitter,
    ) -> Result<(), Failure> {
        let mut sum = 0i64;
        while let Some(value) = values.next()? {
            let count = count_type::<BYTES>().integer(value);
            sum =
                sum.wrapping_add(count.ok_or_else(|| Failure::bad_input("a count is malformed"))?);
        }
        out.emit(key, &sum.to_be_bytes()[8 - BYTES..])
    }
}

fn expect_class(what: &str, found: &WritableType, wanted: &WritableType) -> Result<(), Failure> {
    if found != wanted {
        return Err(Failure::bad_job(format!("{what} must be {wanted}, and are {found}")));
    }
    Ok(())
}

/// Fails unless the job's map output is `Text` on both sides.
fn expect_text_records(task: &TaskContext) -> Result<(), Failure> {
    let Some(reduce) = &task.plan().reduce else { return Ok(()) };
    expect_class("the reducer's keys", &reduce.types.key, &WritableType::Text)?;
    expect_class("the reducer's values", &reduce.types.value, &WritableType::Text)
}
