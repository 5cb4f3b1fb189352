//! A reduce. Its JVM starts up while the engine fetches.

use super::segments;
use super::session::Session;
use super::wire::{self, tag};
use crate::job::{Failure, ReducePhase, Sorter};
use crate::shuffle::CompletionLog;
use crate::task::hosted;

pub fn run(
    session: &mut Session,
    phase: &ReducePhase,
    sorter: Sorter,
    maps: &CompletionLog,
    memory: usize,
) -> Result<(), Failure> {
    let task = session.task;
    if sorter == Sorter::Jvm {
        session.send(&mut segments::lay_out(task, hosted::fetch(task, maps, memory / 3 * 2)?)?)?;
        return session.finish();
    }
    let records = hosted::fetch_and_merge(task, maps, memory)?;
    session.signal(tag::GO_ON)?;
    session.feed(records, &phase.types.key, tag::DONE, |_| Err(wire::garbled()))
}
