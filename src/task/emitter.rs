//! Where an operator puts its records.

use std::sync::Arc;

use super::collector::Collector;
use super::{KeyPartitioner, Reporter};
use crate::format::{BatchBuffer, MAX_FIELD_BYTES};
use crate::job::{Counter, Failure};
use crate::output::RecordWriter;
use crate::sort::RunWriter;

/// Copies what it is given, so keys and values may borrow from anywhere.
pub struct Emitter {
    sink: Sink,
    records: u64,
    reported: u64,
    counter: Counter,
    reporter: Arc<Reporter>,
}

/// An enum, where a trait object would cost a dynamic call per record.
#[expect(clippy::large_enum_variant, reason = "a task has one, and a box is one more load")]
pub(super) enum Sink {
    /// Map output, on its way to the reducers.
    Collector(Collector),
    /// The job's output.
    Output(BatchBuffer, Box<dyn RecordWriter>),
    /// A combiner's output.
    Run(RunWriter),
}

impl Emitter {
    const REPORT_EVERY: u64 = 1 << 14;

    pub(super) fn new(sink: Sink, counter: Counter, reporter: Arc<Reporter>) -> Emitter {
        Emitter { sink, records: 0, reported: 0, counter, reporter }
    }

    #[inline(always)]
    pub fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        if key.len() | value.len() > MAX_FIELD_BYTES {
            return Err(too_long(key.len().max(value.len())));
        }
        self.records += 1;
        if self.records.is_multiple_of(Self::REPORT_EVERY) {
            self.report()?;
        }
        match &mut self.sink {
            Sink::Collector(collector) => collector.collect(key, value),
            sink => sink.push(key, value),
        }
    }

    /// Before the first record of a map: replaces the plan's partitioner.
    pub fn partition_by(&mut self, own: KeyPartitioner) {
        if let Sink::Collector(collector) = &mut self.sink {
            collector.partition().replace_with(own);
        }
    }

    #[cold]
    fn report(&mut self) -> Result<(), Failure> {
        self.reporter.count(self.counter, self.records - self.reported);
        self.reported = self.records;
        self.reporter.tick()
    }

    pub(super) fn records(&self) -> u64 {
        self.records
    }

    pub(super) fn sink(&mut self) -> &mut Sink {
        &mut self.sink
    }

    pub(super) fn into_sink(mut self) -> Result<Sink, Failure> {
        self.report()?;
        Ok(self.sink)
    }
}

impl Sink {
    /// Out of line, to keep small the loops that [`Emitter::emit`] is compiled into.
    #[inline(never)]
    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        match self {
            Sink::Collector(collector) => collector.collect(key, value)?,
            Sink::Output(buffer, writer) => {
                buffer.push(key, value);
                if buffer.is_full() {
                    writer.write(buffer.batch())?;
                    buffer.clear();
                }
            }
            Sink::Run(run) => run.push(key, value)?,
        }
        Ok(())
    }
}

#[cold]
fn too_long(bytes: usize) -> Failure {
    Failure::user(format!("a key or value of {bytes} bytes is past Hadoop's limit of 2 GiB"))
}
