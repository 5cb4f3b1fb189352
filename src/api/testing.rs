//! Trying a job out on records in memory.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};

use super::driver::registry_of;
use super::out::push_checked;
use super::shape::Shapes;
use super::source::Origin;
use super::{Datum, Driver, Finished, Job, Result};
use crate::conf::{self, Conf};
use crate::format::BatchBuffer;
use crate::format::sequence::{self, Header};
use crate::fs::FileSystems;
use crate::runtime;

impl Job {
    /// Prepares a run for a unit test, which takes its records from memory and returns them there.
    ///
    /// It needs no Hadoop and heeds no configuration. The real engine sorts, partitions and
    /// combines, with one map for each input, in a temporary directory that is removed.
    pub fn test(&self) -> Test<'_> {
        Test { job: self, inputs: Vec::new(), settings: Vec::new(), side_files: Vec::new() }
    }
}

/// A run of a [`Job`] for a unit test.
#[must_use = "nothing happens until `run`"]
pub struct Test<'a> {
    job: &'a Job,
    inputs: Vec<Result<Stream>>,
    settings: Vec<(String, String)>,
    side_files: Vec<(String, Vec<u8>)>,
}

#[derive(Debug)]
struct Stream {
    header: Header,
    batches: Vec<BatchBuffer>,
}

impl Stream {
    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if self.batches.last().is_none_or(BatchBuffer::is_full) {
            self.batches.push(BatchBuffer::default());
        }
        Ok(push_checked(self.batches.last_mut().expect("there is one"), key, value)?)
    }
}

impl Test<'_> {
    /// Gives the job's next mapper these records, in place of its source's.
    pub fn input<K: Datum, V: Datum>(mut self, records: impl IntoIterator<Item = (K, V)>) -> Self {
        let mut stream = Stream { header: Shapes::of::<K, V>().header(), batches: Vec::new() };
        let pushed = records.into_iter().try_for_each(|(key, value)| {
            key.with_payload(&mut Vec::new(), |key| {
                value.with_payload(&mut Vec::new(), |value| stream.push(key, value))
            })
        });
        self.inputs.push(pushed.map(|()| stream));
        self
    }

    /// Gives the job's next mapper each line of `text` with its offset.
    pub fn lines(self, text: &str) -> Self {
        self.input(
            text.lines().map(|line| ((line.as_ptr().addr() - text.as_ptr().addr()) as i64, line)),
        )
    }

    /// Sets one of Hadoop's settings or one of the job's own.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.settings.push((key.to_owned(), value.to_string()));
        self
    }

    /// Sets the number of reducers, which is otherwise 1.
    pub fn reducers(self, count: u32) -> Self {
        self.set("mapreduce.job.reduces", count)
    }

    /// Gives the job a side file.
    pub fn side_file(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.side_files.push((name.to_owned(), content.as_ref().to_vec()));
        self
    }

    /// Fails as the job would, with the same message.
    pub fn run(self) -> Result<Tested> {
        let mut job = self.job.clone();
        let (wanted, given) = (job.inputs.len(), self.inputs.len());
        ensure!(wanted == given, "the job has {wanted} inputs, but the test gives {given}");
        for (number, (input, stream)) in (1..).zip(job.inputs.iter_mut().zip(self.inputs)) {
            let Stream { header, batches } = stream?;
            let unfit = |why| anyhow!("input {number} does not suit its mapper: {why}");
            input.takes.check_header(&header).map_err(unfit)?;
            input.origin = Origin::Memory(Arc::new(batches));
        }
        let driver = driver(&[&job])?;
        let dir = tempfile::tempdir()?;
        let mut run =
            self.settings.iter().fold(driver.job(&job), |run, (key, value)| run.set(key, value));
        for (index, (name, content)) in self.side_files.iter().enumerate() {
            let path = dir.path().join(index.to_string());
            fs::write(&path, content)?;
            run = run.side_file(path.display(), name);
        }
        let output = dir.path().join("out");
        let finished = run.sequence_output(output.display()).run()?;
        let mut tested = Tested { finished, outputs: BTreeMap::new() };
        tested.load(&output, "")?;
        Ok(tested)
    }
}

/// A driver that runs jobs here, and logs nothing.
pub(super) fn driver(jobs: &[&Job]) -> Result<Driver> {
    Ok(Driver::new(Conf::load(None)?, Vec::new(), registry_of(jobs)?, |job, registry| {
        let file_systems = FileSystems::new(&job.plan.conf, &conf::user_name());
        runtime::run(job, registry, &file_systems, Default::default())
    }))
}

/// What a [`Test`] has produced.
#[derive(Debug)]
pub struct Tested {
    finished: Finished,
    outputs: BTreeMap<String, Stream>,
}

impl Tested {
    fn load(&mut self, dir: &Path, prefix: &str) -> Result<()> {
        let mut entries = fs::read_dir(dir)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.path().is_dir() {
                self.load(&entry.path(), &format!("{prefix}{name}/"))?;
            } else if !name.starts_with(['.', '_']) {
                let mut reader = sequence::Reader::new(File::open(entry.path())?)?;
                let empty = Stream { header: reader.header().clone(), batches: Vec::new() };
                let base = name.rsplitn(3, '-').last().unwrap_or_default();
                let stream = self.outputs.entry(format!("{prefix}{base}")).or_insert(empty);
                while let Some(batch) = reader.next_batch()? {
                    batch.iter().try_for_each(|(key, value)| stream.push(key, value))?;
                }
            }
        }
        Ok(())
    }

    /// The job's records, part after part.
    ///
    /// # Panics
    /// If they are not of these types.
    #[track_caller]
    pub fn output<K: Datum, V: Datum>(&self) -> Vec<(K::At<'_>, V::At<'_>)> {
        self.named::<K, V>("part")
    }

    /// The records of a named output, which are none if nothing was written to it.
    ///
    /// # Panics
    /// If they are not of these types.
    #[track_caller]
    pub fn named<K: Datum, V: Datum>(&self, name: &str) -> Vec<(K::At<'_>, V::At<'_>)> {
        let Some(Stream { header, batches }) = self.outputs.get(name) else { return Vec::new() };
        if let Err(why) = Shapes::of::<K, V>().check_header(header) {
            panic!("the output {name}: {why}");
        }
        let records = batches.iter().flat_map(|batch| batch.batch().iter());
        let decoded = records.map(|(key, value)| K::decode(key).zip(V::decode(value)));
        decoded.collect::<Option<_>>().expect("the output's records are of other types")
    }

    /// See [`Finished::counter`].
    pub fn counter(&self, group: &str, name: &str) -> i64 {
        self.finished.counter(group, name)
    }
}
