//! A reducer's or a combiner's input: merged records, and the groups that they form.

use std::sync::Arc;

use super::{HotKey, Reporter, TaskContext};
use crate::format::{RecordTypes, WritableType};
use crate::job::{Api, Counter, Failure, JobId, ReducePhase};
use crate::shuffle;
use crate::sort::{KeyOrder, Merger};

/// How many of a reducer's largest groups are reported, and how much of each key.
const HOT_KEYS: usize = 3;
const HOT_KEY_BYTES: usize = 80;

/// A key and its value.
type Record<'a> = (&'a [u8], &'a [u8]);

#[derive(Clone, Copy)]
pub(super) enum Role {
    Combiner,
    /// With the size of the input, for progress.
    Reducer {
        bytes: u64,
    },
}

/// Read it either by record or by group.
pub struct ReduceInput {
    merger: Merger,
    types: RecordTypes,
    grouping: KeyOrder,
    /// Whether keys with different digests are known to be in different groups.
    groups_follow_order: bool,
    /// The normal form and the digest of the current group's key.
    group: Vec<u8>,
    group_digest: u128,
    scratch: Vec<u8>,
    /// The first key of the current group, unless that is `group` itself.
    group_key: Vec<u8>,
    group_records: u64,
    /// How many more times the current record is to be given. They have been counted.
    repeats: usize,
    hot_keys: Vec<HotKey>,
    /// A group must be larger than this to be among the hot keys.
    hot_threshold: u64,
    /// Not yet reported.
    records: u64,
    groups: u64,
    reported_bytes: u64,
    role: Role,
    job: JobId,
    reporter: Arc<Reporter>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    SameGroup,
    NewGroup,
    End,
}

impl ReduceInput {
    pub(super) fn new(merger: Merger, role: Role, task: &TaskContext, phase: &ReducePhase) -> Self {
        // As in Hadoop, a grouping comparator is for the reducer alone.
        let grouping = match (role, task.plan().output.api) {
            (Role::Combiner, Api::New) => &phase.order,
            _ => &phase.grouping,
        };
        ReduceInput {
            merger,
            types: phase.types.clone(),
            grouping: grouping.clone(),
            groups_follow_order: *grouping == phase.order || grouping.is_bytes(),
            group: Vec::new(),
            group_digest: 0,
            scratch: Vec::new(),
            group_key: Vec::new(),
            group_records: 0,
            repeats: 0,
            hot_keys: Vec::new(),
            hot_threshold: if matches!(role, Role::Combiner) { u64::MAX } else { 1 },
            records: 0,
            groups: 0,
            reported_bytes: 0,
            role,
            job: task.attempt.task.job,
            reporter: task.reporter.clone(),
        }
    }

    pub fn types(&self) -> &RecordTypes {
        &self.types
    }

    /// The next key and value, whatever its group.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Failure> {
        Ok((self.step()? != Step::End).then(|| self.merger.record()))
    }

    /// As [`next_record`](Self::next_record), with the number of copies of the record that follow
    /// and are now passed over.
    #[inline(always)]
    pub fn next_repeated(&mut self) -> Result<Option<(Record<'_>, usize)>, Failure> {
        let has_record = self.step()? != Step::End;
        Ok(has_record.then(|| (self.merger.record(), std::mem::take(&mut self.repeats))))
    }

    /// Calls `reduce` with each group's first key and its values.
    #[inline]
    pub fn for_each_group(
        &mut self,
        mut reduce: impl FnMut(&[u8], &mut Values) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut key = Vec::new();
        let mut step = self.step()?;
        while step != Step::End {
            key.clear();
            key.extend_from_slice(self.merger.record().0);
            let mut values = Values { input: self, first: true, after: None };
            reduce(&key, &mut values)?;
            step = loop {
                match values.after {
                    Some(step) => break step,
                    None => drop(values.next()?),
                }
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn step(&mut self) -> Result<Step, Failure> {
        if self.repeats == 0 {
            return self.step_in_merge();
        }
        self.repeats -= 1;
        // Otherwise it ticks once a block, and a block may stand for billions of records.
        if self.repeats & 0xffff == 0xffff {
            self.reporter.tick()?;
        }
        Ok(Step::SameGroup)
    }

    #[inline]
    fn step_in_merge(&mut self) -> Result<Step, Failure> {
        if !self.merger.advance().map_err(|error| shuffle::blame(self.job, error))? {
            return Ok(Step::End);
        }
        self.repeats = self.merger.take_repeats();
        let copies = 1 + self.repeats as u64;
        self.records += copies;
        if self.merger.bytes_loaded() != self.reported_bytes {
            self.report()?;
        }
        let digest = self.merger.key_digest();
        let differs = self.groups_follow_order && digest != self.group_digest;
        let key = self.merger.record().0;
        let normal = self.grouping.normalize(key, &mut self.scratch);
        if !differs && self.group_records > 0 && normal == self.group {
            self.group_records += copies;
            return Ok(Step::SameGroup);
        }
        if self.group_records > self.hot_threshold {
            let key = if self.grouping.is_bytes() { &self.group } else { &self.group_key };
            self.hot_threshold = rank(&mut self.hot_keys, &self.types.key, key, self.group_records);
        }
        self.group.clear();
        self.group.extend_from_slice(normal);
        if !self.grouping.is_bytes() {
            key.clone_into(&mut self.group_key);
        }
        (self.group_digest, self.group_records) = (digest, copies);
        self.groups += 1;
        Ok(Step::NewGroup)
    }

    #[cold]
    fn report(&mut self) -> Result<(), Failure> {
        self.reported_bytes = self.merger.bytes_loaded();
        let (records, groups) =
            (std::mem::take(&mut self.records), std::mem::take(&mut self.groups));
        match self.role {
            Role::Combiner => self.reporter.count(Counter::CombineInputRecords, records),
            Role::Reducer { bytes } => {
                self.reporter.count(Counter::ReduceInputRecords, records);
                self.reporter.count(Counter::ReduceInputGroups, groups);
                // Hadoop gives a third each to fetching, merging and reducing.
                let read = (self.reported_bytes as f32 / bytes.max(1) as f32).min(1.0);
                self.reporter.set_progress((2.0 + read) / 3.0);
            }
        }
        self.reporter.tick()
    }

    pub(super) fn finish(mut self) -> Result<(), Failure> {
        if self.group_records > self.hot_threshold {
            let key = if self.grouping.is_bytes() { &self.group } else { &self.group_key };
            rank(&mut self.hot_keys, &self.types.key, key, self.group_records);
        }
        self.reporter.update(|report| report.hot_keys.append(&mut self.hot_keys));
        self.report()
    }
}

/// Puts a group among the largest, and returns the size that the next must pass to join them.
#[cold]
fn rank(hot: &mut Vec<HotKey>, class: &WritableType, key: &[u8], records: u64) -> u64 {
    let start = &key[..key.len().min(HOT_KEY_BYTES)];
    let mut text = Vec::new();
    if class.write_text(start, &mut text).is_err() {
        text = hex::encode(start).into_bytes();
    }
    let at = hot.partition_point(|larger| larger.records >= records);
    hot.insert(at, HotKey { key: String::from_utf8_lossy(&text).into_owned(), records });
    hot.truncate(HOT_KEYS);
    hot.get(HOT_KEYS - 1).map_or(1, |smallest| smallest.records)
}

/// The values of one group, read once. They stream from the merge, so a group may be of any size.
pub struct Values<'a> {
    input: &'a mut ReduceInput,
    first: bool,
    /// What followed the group, once it has ended.
    after: Option<Step>,
}

impl Values<'_> {
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an Iterator cannot lend")]
    pub fn next(&mut self) -> Result<Option<&[u8]>, Failure> {
        Ok(self.next_record()?.map(|(_, value)| value))
    }

    /// Passes over the copies of the last value that are stored as one with it, and returns their number.
    #[inline]
    pub fn take_repeats(&mut self) -> usize {
        if self.first || self.after.is_some() { 0 } else { std::mem::take(&mut self.input.repeats) }
    }

    /// The next value with its own key, which a grouping order may let differ from the first.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Failure> {
        if self.after.is_none() && !std::mem::take(&mut self.first) {
            self.after = Some(self.input.step()?).filter(|&step| step != Step::SameGroup);
        }
        Ok(self.after.is_none().then(|| self.input.merger.record()))
    }
}
