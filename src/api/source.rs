//! Where a mapper's records come from: files, or an input format of the job's own.

use std::fmt::Debug;
use std::io::BufReader;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::blame::{self, Lapse, guard};
use super::mapper::Consumer;
use super::out::push_checked;
use super::shape::Shapes;
use super::{Datum, Result, Settings, Task};
use crate::format::BatchBuffer;
use crate::format::sequence::Header;
use crate::fs::{self, FileSystems, Path};
use crate::job::{self, Api, Counter, CustomSplit, Failure, SplitSource};
use crate::{conf, input};

/// A format of files. Compressed ones are known by their suffix, and Hadoop's settings for each
/// format hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Files {
    /// Each line's offset (`i64`) and the line (`&str` or [`Text`](super::Text)).
    Lines,
    /// As `Lines`, with many small files in each split.
    CombinedLines,
    /// As `Lines`, with `mapreduce.input.lineinputformat.linespermap` lines in each split.
    CountedLines,
    /// Each line, cut at its first tab into two texts.
    KeyValueLines,
    /// Each record's offset (`i64`) and its `fixedlengthinputformat.record.length` bytes.
    FixedLength,
    /// The records of SequenceFiles, whose classes must suit the mapper's types.
    Sequence,
}

/// An input of a job's own, such as a database. See `examples/jobs/table.rs` for a real one.
///
/// ```
/// use std::ops::Range;
/// use stampede::{InputFormat, Records, Result, Settings, Split, Task};
///
/// /// The numbers below `numbers.end`, with a map for each million.
/// struct Numbers;
///
/// impl InputFormat for Numbers {
///     type Key = i64;
///     type Value = ();
///     type Part = Range<i64>;
///
///     fn splits(&self, settings: &Settings) -> Result<Vec<Split<Range<i64>>>> {
///         let end: i64 = settings.get("numbers.end")?;
///         let starts = (0..end).step_by(1_000_000);
///         Ok(starts.map(|start| Split::new(start..end.min(start + 1_000_000))).collect())
///     }
///
///     fn read(&self, mut part: Range<i64>, _: &Task, records: &mut Records<i64, ()>) -> Result<()> {
///         part.try_for_each(|number| records.push(number, ()))
///     }
/// }
/// ```
pub trait InputFormat: Send + Sync + 'static {
    /// The type of its keys, with `'static` for any lifetime.
    type Key: Datum;
    /// The type of its values, likewise.
    type Value: Datum;
    /// What one map reads. It travels to the map as JSON, and failures show its `Debug` form.
    type Part: Serialize + DeserializeOwned + Debug;

    /// Cuts the input into one split for each map. This runs in the driver's process.
    fn splits(&self, settings: &Settings) -> Result<Vec<Split<Self::Part>>>;

    /// Pushes every record of one part. This runs in the map, and again if that is retried.
    fn read(
        &self,
        part: Self::Part,
        task: &Task,
        records: &mut Records<Self::Key, Self::Value>,
    ) -> Result<()>;
}

/// The part of an [`InputFormat`] that one map reads, and where it is best read.
#[derive(Clone, Debug)]
#[must_use]
pub struct Split<P> {
    part: P,
    size: u64,
    hosts: Vec<String>,
}

impl<P> Split<P> {
    /// A split that is equally near to every host.
    pub fn new(part: P) -> Split<P> {
        Split { part, size: 0, hosts: Vec::new() }
    }

    /// About how many bytes it has. Larger splits run first.
    pub fn size(self, size: u64) -> Split<P> {
        Split { size, ..self }
    }

    /// The hosts that its map should run on, best first, as their NodeManagers name them. It runs
    /// elsewhere if they are busy.
    pub fn hosts(self, hosts: impl IntoIterator<Item: ToString>) -> Split<P> {
        Split { hosts: hosts.into_iter().map(|host| host.to_string()).collect(), ..self }
    }
}

/// Takes the records that an [`InputFormat`] reads, and hands them to the mapper in batches.
pub struct Records<'a, K, V> {
    task: &'a Task,
    consumer: Consumer<'a>,
    batch: BatchBuffer,
    buffers: [Vec<u8>; 2],
    pushed: u64,
    lapse: Lapse,
    types: PhantomData<fn(K, V)>,
}

impl<K: Datum, V: Datum> Records<'_, K, V> {
    /// Copies a record. A failure here fails the attempt, whether or not it is passed on.
    #[inline]
    pub fn push(&mut self, key: K::At<'_>, value: V::At<'_>) -> Result<()> {
        self.pushed += 1;
        self.task.pulse(self.pushed)?;
        let ([key_buffer, value_buffer], batch) = (&mut self.buffers, &mut self.batch);
        let pushed = key.with_payload(key_buffer, |key| {
            value.with_payload(value_buffer, |value| push_checked(batch, key, value))
        });
        let flushed =
            pushed.and_then(|()| if self.batch.is_full() { self.flush() } else { Ok(()) });
        flushed.map_err(|failure| self.lapse.note(failure))
    }

    /// Says how much of the part has been read, from 0 to 1.
    pub fn set_progress(&self, fraction: f32) {
        self.task.context.reporter.set_progress(if fraction.is_nan() { 0.0 } else { fraction });
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let consumed = (self.consumer)(self.batch.batch());
        self.batch.clear();
        consumed
    }
}

/// [`Files`], or any [`InputFormat`] whose records are of `K` and `V`.
pub trait Source<K, V> {
    #[doc(hidden)]
    fn erase(self) -> AnySource;
}

impl<K, V> Source<K, V> for Files {
    fn erase(self) -> AnySource {
        AnySource::files(self)
    }
}

impl<F: InputFormat> Source<F::Key, F::Value> for F {
    fn erase(self) -> AnySource {
        AnySource(Origin::Own(Arc::new(self)))
    }
}

/// A source, whatever its types.
#[doc(hidden)]
#[derive(Clone)]
pub struct AnySource(pub(super) Origin);

#[derive(Clone)]
pub(super) enum Origin {
    Files(job::InputFormat),
    Own(Arc<dyn OwnFormat>),
    /// A test's.
    Memory(Arc<Vec<BatchBuffer>>),
}

pub(super) trait OwnFormat: Send + Sync {
    fn plan(&self, input: u32, settings: &Settings) -> Result<Vec<job::Split>>;
    fn feed(&self, split: &CustomSplit, task: &Task, consumer: Consumer) -> Result<(), Failure>;
}

impl<F: InputFormat> OwnFormat for F {
    fn plan(&self, input: u32, settings: &Settings) -> Result<Vec<job::Split>> {
        let describe = |Split { part, size, hosts }| {
            let label = conf::hide_secrets(&format!("{part:?}")).chars().take(200).collect();
            let data = serde_json::to_vec(&part)?;
            let custom = CustomSplit { input, label, len: size, data, ..CustomSplit::default() };
            Ok(job::Split { source: SplitSource::Custom(custom), hosts, racks: Vec::new() })
        };
        self.splits(settings)?.into_iter().map(describe).collect()
    }

    fn feed(&self, split: &CustomSplit, task: &Task, consumer: Consumer) -> Result<(), Failure> {
        let (batch, buffers, pushed, lapse) = Default::default();
        let mut records =
            Records { task, consumer, batch, buffers, pushed, lapse, types: PhantomData };
        let read = guard("input format", || {
            self.read(serde_json::from_slice(&split.data)?, task, &mut records)
        });
        let position = format_args!("after {} records of {}", records.pushed, split.label);
        let read = read.map_err(|failure| blame::at(failure, position));
        records.lapse.or(read)?;
        records.flush()
    }
}

impl AnySource {
    fn files(files: Files) -> AnySource {
        AnySource(Origin::Files(match files {
            Files::Lines => job::InputFormat::Text,
            Files::CombinedLines => job::InputFormat::CombineText,
            Files::CountedLines => job::InputFormat::NLine,
            Files::KeyValueLines => job::InputFormat::KeyValueText,
            Files::FixedLength => job::InputFormat::FixedLength,
            Files::Sequence => job::InputFormat::SequenceFile,
        }))
    }
}

impl Origin {
    pub fn keys_are_offsets(&self) -> bool {
        use job::InputFormat::{CombineText, FixedLength, NLine, Text};
        matches!(self, Origin::Files(Text | CombineText | NLine | FixedLength))
    }

    /// The splits of the job's input of this number, whose mapper `takes` these types.
    pub fn plan(
        &self,
        input: u32,
        paths: &[Path],
        takes: &Shapes,
        settings: &Settings,
        file_systems: &FileSystems,
    ) -> Result<Vec<job::Split>> {
        let custom = |label, len, files| {
            SplitSource::Custom(CustomSplit { input, label, len, files, ..CustomSplit::default() })
        };
        match self {
            Origin::Own(format) => format.plan(input, settings),
            Origin::Memory(_) => Ok(vec![job::Split::anywhere(custom(
                format!("input {}", input + 1),
                0,
                Vec::new(),
            ))]),
            Origin::Files(format) => {
                let splits =
                    input::plan_splits(*format, Api::New, paths, &settings.0, file_systems)?;
                let unfit = |path, why| anyhow::anyhow!("{path} does not suit its mapper: {why}");
                for found in input::record_types(*format, &splits, &settings.0, file_systems)? {
                    takes.check(&found).map_err(|why| unfit(&paths[0], why))?;
                }
                if *format == job::InputFormat::SequenceFile && takes.has_tuples() {
                    let files = splits.iter().flat_map(job::Split::files);
                    let starts: Vec<_> = files.filter(|it| it.start == 0 && it.len > 0).collect();
                    fs::in_parallel(&starts, |&job::FileRange { path, .. }| {
                        let start = file_systems.get(path)?.open_range(path, 0..4096)?;
                        let header = Header::read(&mut BufReader::new(start))?;
                        takes.check_header(&header).map_err(|why| unfit(path, why))
                    })?;
                }
                let tagged = |split: job::Split| job::Split {
                    source: custom(split.to_string(), split.len(), split.files().to_vec()),
                    ..split
                };
                Ok(splits.into_iter().map(tagged).collect())
            }
        }
    }

    /// Reads a split that [`plan`](Self::plan) made.
    pub fn feed(
        &self,
        split: &CustomSplit,
        task: &Task,
        consumer: Consumer,
    ) -> Result<(), Failure> {
        let (job, reporter) = (&task.context.job, &task.context.reporter);
        let counted: Consumer = &mut |batch| {
            reporter.count(Counter::MapInputRecords, batch.len() as u64);
            consumer(batch)
        };
        match self {
            Origin::Own(format) => format.feed(split, task, counted),
            Origin::Memory(batches) => batches.iter().try_for_each(|batch| counted(batch.batch())),
            Origin::Files(format) => {
                let files = job::Split::anywhere(SplitSource::Files(split.files.clone()));
                let mut reader = input::open(format, &files, &job.plan.conf, &job.file_systems)?;
                while let Some(batch) = reader.next_batch()? {
                    counted(batch)?;
                    reporter.set_progress(reader.progress());
                    reporter.tick()?;
                }
                let (scheme, bytes) = (split.files[0].path.scheme(), reader.bytes_read());
                reporter.count(Counter::BytesRead, bytes);
                reporter.update(|report| report.counters.add_traffic(scheme, bytes, 0));
                Ok(())
            }
        }
    }
}
