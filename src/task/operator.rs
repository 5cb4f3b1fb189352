//! The traits that a task runs.
//!
//! Keys and values are payload bytes (see [`crate::format::Batch`]). [`Mapper`] and [`Reducer`]
//! are called per record and per group, from a loop that is compiled for each implementation.
//! [`MapOperator`] and [`ReduceOperator`] take the whole stream, for those that own their loop.

use super::{Emitter, ReduceInput, Values};
use crate::format::RecordTypes;
use crate::input::RecordReader;
use crate::job::Failure;
use crate::sort::Fold;

pub trait Mapper: Send {
    /// The classes of what this emits, given those of what it reads.
    fn output_types(&self, input: &RecordTypes) -> RecordTypes;

    fn map(&mut self, key: &[u8], value: &[u8], out: &mut Emitter) -> Result<(), Failure>;

    /// Called once after the last record.
    fn finish(&mut self, _out: &mut Emitter) -> Result<(), Failure> {
        Ok(())
    }
}

pub trait Reducer: Send {
    /// Set by a reducer that does exactly this to its values and keeps the key. As a combiner it
    /// is then applied in a hash table, before any sorting.
    const FOLD: Option<Fold> = None;

    /// The classes of what this emits, given those of what it reads.
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        input.clone()
    }

    /// Called once per group, with the group's first key. Values left unread are skipped.
    fn reduce(&mut self, key: &[u8], values: &mut Values, out: &mut Emitter)
    -> Result<(), Failure>;

    /// Called once after the last group.
    fn finish(&mut self, _out: &mut Emitter) -> Result<(), Failure> {
        Ok(())
    }
}

/// Maps one whole split. `input` and `out` may each be lent to another thread.
pub trait MapOperator: Send {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes;

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure>;
}

/// Reduces one whole partition or, as a combiner, one partition of one spill. An instance runs once.
pub trait ReduceOperator: Send {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes;

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure>;

    /// See [`Reducer::FOLD`].
    fn fold(&self) -> Option<Fold> {
        None
    }
}

impl<M: Mapper> MapOperator for M {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        Mapper::output_types(self, input)
    }

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        while let Some(batch) = input.next_batch()? {
            for (key, value) in batch.iter() {
                self.map(key, value, out)?;
            }
        }
        self.finish(out)
    }
}

impl<R: Reducer> ReduceOperator for R {
    fn output_types(&self, input: &RecordTypes) -> RecordTypes {
        Reducer::output_types(self, input)
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        input.for_each_group(|key, values| self.reduce(key, values, out))?;
        self.finish(out)
    }

    fn fold(&self) -> Option<Fold> {
        R::FOLD
    }
}
