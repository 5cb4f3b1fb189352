//! The closing summary of a job: where its time went, and which keys overloaded a reducer.

use std::time::Duration;

use tracing::{info, warn};

use crate::job::{Counter, TaskKind};
use crate::runtime::{AttemptRecord, Report};
use crate::task::Times;

const LOGGER: &str = "stampede.Summary";

/// A reducer is overloaded at this multiple of the other reducers' mean.
const SKEW_FACTOR: u64 = 3;
/// Below this, no imbalance costs any time.
const SKEW_MIN_RECORDS: u64 = 100_000;
/// A key is hot if it brings this fraction of its reducer's records.
const HOT_FRACTION: f64 = 0.1;

pub fn log(report: &Report) {
    info!(target: LOGGER, "{}", describe_time(report));
    if let Some(skew) = describe_skew(report) {
        warn!(target: LOGGER, "{skew}");
    }
}

fn describe_time(report: &Report) -> String {
    let total = |part: fn(&Times) -> Duration| {
        seconds(report.attempts.iter().map(|record| part(&record.report.times)).sum())
    };
    let waiting = match report.job.local {
        true => String::new(),
        false => format!(", {} of it waiting for containers", seconds(idle_time(report))),
    };
    format!(
        "Took {}{waiting}. Summed over tasks: scripts' CPU {}, sort {}, shuffle {}",
        seconds(report.elapsed),
        total(|times| times.scripts),
        total(|times| times.sort),
        total(|times| times.shuffle),
    )
}

/// How long no attempt was running, up to the start of the last.
fn idle_time(report: &Report) -> Duration {
    let mut spans: Vec<_> =
        report.attempts.iter().map(|record| (record.started, record.finished)).collect();
    spans.sort();
    let (mut idle, mut busy_until) = (Duration::ZERO, Duration::ZERO);
    for (started, finished) in spans {
        idle += started.saturating_sub(busy_until);
        busy_until = busy_until.max(finished);
    }
    idle
}

fn describe_skew(report: &Report) -> Option<String> {
    let is_reduce = |record: &&AttemptRecord| {
        record.attempt.task.kind == TaskKind::Reduce && record.failure.is_none()
    };
    let load = |record: &&AttemptRecord| record.report.counters.get(Counter::ReduceInputRecords);
    let reduces: Vec<_> = report.attempts.iter().filter(is_reduce).collect();
    let busiest = reduces.iter().copied().max_by_key(load)?;
    let (records, total) = (load(&busiest), reduces.iter().map(load).sum::<u64>());
    let others_mean = (total - records).checked_div(reduces.len() as u64 - 1)?;
    if records < SKEW_MIN_RECORDS || records < others_mean * SKEW_FACTOR {
        return None;
    }
    let keys = busiest.report.hot_keys.iter();
    let hot: Vec<String> = keys
        .filter(|hot| hot.records as f64 >= records as f64 * HOT_FRACTION)
        .map(|hot| format!("{:?} ({} records)", hot.key, hot.records))
        .collect();
    let cause = match hot.is_empty() {
        true => "No single key is to blame, so look at the partitioner".to_owned(),
        false => format!("Hot keys: {}", hot.join(", ")),
    };
    Some(format!(
        "Reducer {} of {} got {}% of all records. {cause}",
        busiest.attempt.task.index,
        reduces.len(),
        records * 100 / total,
    ))
}

pub fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}
