//! What a user needs in order to mend a failed job: the cause, the input, and a way to see it again.

use super::command::Program;
use super::submit::Submitter;
use crate::job::{Failure, FailureKind, Job, TaskKind};
use crate::runtime::{AttemptRecord, Report};

/// The cause on the first line, and the rest indented below it.
pub fn describe(submitter: &Submitter, job: &Job, report: &Report, cause: &Failure) -> String {
    let mut lines = vec![cause.message.clone()];
    lines.extend(cause.details.iter().cloned());
    if let Some(record) = culprit(report, cause) {
        let task = record.attempt.task;
        lines.push(format!("task:  {} on {}", record.attempt, record.host));
        lines.push(match task.kind {
            TaskKind::Map => format!("input: {}", job.splits[task.index as usize]),
            TaskKind::Reduce => format!("input: partition {} of the maps' output", task.index),
        });
        let repeatable = [FailureKind::User, FailureKind::BadInput, FailureKind::TimedOut];
        if submitter.command.program == Program::Streaming && repeatable.contains(&cause.kind) {
            let rerun = ["rerun".to_owned(), format!("{}_{:06}", task.kind.letter(), task.index)];
            lines.push(format!("rerun: {}", submitter.command.shell_line(submitter.site, &rerun)));
        }
    }
    lines.join("\n  ")
}

/// The attempt whose failure failed the job, unless the cause lay outside every task.
fn culprit<'a>(report: &'a Report, cause: &Failure) -> Option<&'a AttemptRecord> {
    let is_cause = |failure: &Failure| {
        failure.kind == cause.kind
            && cause.message.contains(&failure.message)
            && failure.details == cause.details
    };
    let failed =
        report.attempts.iter().filter(|record| record.failure.as_ref().is_some_and(is_cause));
    failed.max_by_key(|record| (record.attempt.number, std::cmp::Reverse(record.finished)))
}
