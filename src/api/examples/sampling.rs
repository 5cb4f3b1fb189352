//! Split points that give each reducer a like share of the keys.

use std::ops::ControlFlow;

use anyhow::anyhow;

use super::Error;
use crate::fs::FileSystems;
use crate::input;
use crate::job::{Failure, Job, Partitioner, Plan, Split};

/// Shows `visit` the keys of a split until it breaks.
pub fn visit_keys(
    plan: &Plan,
    split: &Split,
    file_systems: &FileSystems,
    mut visit: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> Result<(), Failure> {
    let mut reader = input::open(&plan.input, split, &plan.conf, file_systems)?;
    while let Some(batch) = reader.next_batch()? {
        if batch.iter().try_for_each(|(key, _)| visit(key)).is_break() {
            break;
        }
    }
    Ok(())
}

/// Partitions the job at evenly spaced samples, chosen with Hadoop's arithmetic.
pub fn partition_by_samples(job: &mut Job, mut samples: Vec<Vec<u8>>) -> Result<(), Error> {
    let Some(reduce) = &mut job.plan.reduce else { return Ok(()) };
    let (reducers, count) = (reduce.reducers, samples.len());
    if count < reducers as usize {
        return Err(anyhow!(
            "{count} sampled keys are too few to divide among {reducers} reducers"
        )
        .into());
    }
    let order = reduce.order.clone();
    let (mut left, mut right) = (Vec::new(), Vec::new());
    samples
        .sort_unstable_by(|a, b| order.normalize(a, &mut left).cmp(order.normalize(b, &mut right)));
    let step = count as f32 / reducers as f32;
    let sample =
        |index: u32| samples[((step * index as f32).round() as usize).min(count - 1)].clone();
    reduce.partitioner =
        Partitioner::Ranges { order, split_points: (1..reducers).map(sample).collect() };
    Ok(())
}
