//! Map output on its way to sorted runs: summed or counted if it can be, then sorted.
//!
//! Many mappers give every key one value, such as `1`. For as long as one does, its records are
//! counted in a hash table, and each key goes on as one record that stands for all of its own.
//! Nothing is lost, not even the order of a key's values, so this serves any reducer.

use super::TaskContext;
use super::buffers::Buffers;
use super::partition::Partition;
use super::spill::Spiller;
use crate::format::RecordTypes;
use crate::job::{Counter, Failure, ReducePhase};
use crate::sort::{Drained, Fold, FoldTable, Run};

/// A longer value is data, and will not be the next record's too.
const MAX_COUNTED_VALUE: usize = 16;
/// Counting ends after this many keys, unless they repeat. It takes a few milliseconds.
const TRIAL_KEYS: usize = 100_000;

pub(super) struct Collector {
    table: Option<(FoldTable, Sums)>,
    /// Whether the first record is yet to come, and may start a table that counts.
    may_count: bool,
    buffers: Buffers,
    types: RecordTypes,
    payload_bytes: u64,
    /// What Hadoop's count of output bytes adds to the payloads, beyond its share per record.
    long_prefix_bytes: u64,
    records: u64,
}

/// What a table's sums are.
enum Sums {
    Folded(Fold),
    /// Numbers of records, which all have this value.
    Counts(Box<[u8]>),
}

impl Collector {
    pub fn new(task: &TaskContext, phase: &ReducePhase) -> Result<Collector, Failure> {
        let spiller = Spiller::new(task.clone());
        let fold = spiller.combiner()?.and_then(|combiner| combiner.fold());
        let mut buffers = Buffers::new(spiller, Partition::new(phase)?)?;
        let table = match fold {
            Some(fold) => {
                Some((FoldTable::new(buffers.make_way_for_fold(), usize::MAX)?, Sums::Folded(fold)))
            }
            None => None,
        };
        Ok(Collector {
            table,
            // A table would shuffle different keys that a comparator ties.
            may_count: fold.is_none() && phase.order.is_bytes(),
            buffers,
            types: phase.types.clone(),
            payload_bytes: 0,
            long_prefix_bytes: 0,
            records: 0,
        })
    }

    #[inline(always)]
    pub fn collect(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.records += 1;
        self.payload_bytes += (key.len() + value.len()) as u64;
        if key.len() | value.len() > i8::MAX as usize {
            let beyond_empty =
                self.serialized_len(key.len(), value.len()) - self.serialized_len(0, 0);
            self.long_prefix_bytes += beyond_empty - (key.len() + value.len()) as u64;
        }
        match &mut self.table {
            Some((table, sums)) if key.len() <= FoldTable::MAX_KEY_BYTES => {
                let amount = match sums {
                    Sums::Folded(fold) => {
                        fold.decode(value).ok_or_else(|| unfoldable(*fold, value))?
                    }
                    // Byte by byte, since `==` would be a call.
                    Sums::Counts(only) if only.iter().eq(value) => 1,
                    Sums::Counts(_) => return self.stop_counting(key, value),
                };
                if table.add(key, amount)? { self.drain_table() } else { Ok(()) }
            }
            _ if self.may_count => self.start_counting(key, value),
            _ => self.buffers.push(key, value),
        }
    }

    #[cold]
    fn start_counting(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.may_count = false;
        if value.len() <= MAX_COUNTED_VALUE
            && let Some(bytes) = self.buffers.make_way_for_counts()
        {
            self.table = Some((FoldTable::new(bytes, TRIAL_KEYS)?, Sums::Counts(value.into())));
        }
        // Counted or not, it is ahead of the other records of its key.
        self.buffers.push(key, value)
    }

    #[cold]
    fn stop_counting(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        self.empty_table()?;
        self.table = None;
        self.buffers.push(key, value)
    }

    pub fn partition(&mut self) -> &mut Partition {
        self.buffers.partition()
    }

    fn serialized_len(&self, key: usize, value: usize) -> u64 {
        (self.types.key.serialized_len(key) + self.types.value.serialized_len(value)) as u64
    }

    #[cold]
    fn drain_table(&mut self) -> Result<(), Failure> {
        if self.empty_table()?.is_some_and(|drained| !drained.has_paid()) {
            let given_up = self.table.take();
            if matches!(given_up, Some((_, Sums::Folded(_)))) {
                self.buffers.resume_combining();
            }
        }
        Ok(())
    }

    fn empty_table(&mut self) -> Result<Option<Drained>, Failure> {
        let buffers = &mut self.buffers;
        Ok(match &mut self.table {
            None => None,
            Some((table, Sums::Folded(fold))) => {
                let drained =
                    table.drain(|key, sum| buffers.push(key, fold.encode(&sum.to_be_bytes())))?;
                let reporter = &buffers.task().reporter;
                reporter.count(Counter::CombineInputRecords, drained.records);
                reporter.count(Counter::CombineOutputRecords, drained.keys);
                Some(drained)
            }
            Some((table, Sums::Counts(value))) => {
                // Keys leave in no fixed order, so a spill among them would not be repeatable.
                let (records, key_bytes) = table.contents();
                buffers.keep_together(records, key_bytes + records * value.len())?;
                let push =
                    |key: &[u8], count| buffers.push_repeated(key, value, count as usize - 1);
                Some(table.drain(push)?)
            }
        })
    }

    /// The map's whole output, in the order in which equal keys must be merged.
    pub fn finish(mut self) -> Result<Vec<Run>, Failure> {
        self.empty_table()?;
        self.table = None;
        let prefix_bytes = self.records * self.serialized_len(0, 0) + self.long_prefix_bytes;
        let reporter = &self.buffers.task().reporter;
        reporter.count(Counter::MapOutputBytes, self.payload_bytes + prefix_bytes);
        self.buffers.finish()
    }
}

#[cold]
fn unfoldable(fold: Fold, value: &[u8]) -> Failure {
    Failure::user(format!("the combiner ({fold:?}) was given a value of {} bytes", value.len()))
}
