//! Merging any number of segments within a task's memory, in several passes if it must be.

use std::time::Instant;

use super::spill::Spiller;
use super::{TaskContext, attempt};
use crate::job::Failure;
use crate::shuffle::{self, CompletionLog};
use crate::sort::{self, Merger, Run, RunWriter, Segment};

/// A map hands over its runs as they are, which saves a pass, unless it has more than this. Each
/// run costs every reducer a segment.
const MAX_UNMERGED_RUNS: usize = 16;

pub(super) fn merge_if_many(spiller: &Spiller, runs: Vec<Run>) -> Result<Vec<Run>, Failure> {
    if runs.len() <= MAX_UNMERGED_RUNS {
        return Ok(runs);
    }
    let (task, started) = (spiller.task(), Instant::now());
    task.job.spare_buffers.release();
    let mut merged = spiller.start_run(runs.iter().map(Run::bytes).sum::<u64>() as usize);
    for partition in 0..spiller.phase().reducers {
        let segments = runs.iter().filter_map(|run| run.segment(partition)).collect();
        merged.start_partition(partition)?;
        copy(task, merger(spiller, segments, task.job.task_memory, 0)?, &mut merged)?;
    }
    task.reporter.update(|report| report.times.sort += started.elapsed());
    Ok(vec![spiller.finish_run(merged)?])
}

/// A reducer's records and the bytes that they are stored in, within one slot's `memory`.
pub fn fetch_and_merge(
    task: &TaskContext,
    maps: &CompletionLog,
    memory: usize,
) -> Result<(Merger, u64), Failure> {
    let (job, spiller) = (&task.job, Spiller::new(task.clone()));
    let reducers = spiller.phase().reducers;
    let for_merging = match job.shuffle.is_in_process() {
        // Nothing is copied, and the maps have left their slots for good.
        true => memory * (job.slots / job.slots.min(reducers as usize)),
        false => memory / 3,
    };
    let segments = attempt::fetch(task, maps, memory.saturating_sub(for_merging))?;
    let bytes = Segment::total_len(&segments);
    // One core reduces, and one writes.
    let helpers = job.cores_each(reducers).saturating_sub(2);
    Ok((merger(&spiller, segments, for_merging, helpers)?, bytes))
}

fn merger(
    spiller: &Spiller,
    segments: Vec<Segment>,
    memory: usize,
    helpers: usize,
) -> Result<Merger, Failure> {
    let for_helpers = if helpers > 0 { memory / 8 } else { 0 };
    let merge = |segments| {
        Merger::with_helpers(segments, spiller.phase().order.clone(), helpers, for_helpers)
    };
    let segments = sort::narrow(segments, memory - for_helpers, |group| {
        let mut run = spiller.start_run(Segment::total_len(&group) as usize);
        copy(spiller.task(), merge(group)?, &mut run)?;
        Ok::<_, Failure>(spiller.finish_run(run)?.segment(0).expect("no segment is empty"))
    })?;
    Ok(merge(segments)?)
}

fn copy(task: &TaskContext, mut records: Merger, run: &mut RunWriter) -> Result<(), Failure> {
    let (job, mut loaded) = (task.attempt.task.job, 0);
    while records.advance().map_err(|error| shuffle::blame(job, error))? {
        let repeats = records.take_repeats();
        let (key, value) = records.record();
        run.push_repeated(key, value, repeats)?;
        if loaded != records.bytes_loaded() {
            loaded = records.bytes_loaded();
            task.reporter.tick()?;
        }
    }
    Ok(())
}
