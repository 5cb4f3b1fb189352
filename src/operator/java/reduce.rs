//! A reduce. Its JVM starts up while the engine fetches.

use super::segments;
use super::session::Session;
use super::wire::{self, tag};
use crate::job::{Failure, ReducePhase, Sorter};
use crate::shuffle::CompletionLog;
use crate::sort::Segment;
use crate::task::hosted;

pub fn run(
    session: &mut Session,
    phase: &ReducePhase,
    sorter: Sorter,
    maps: &CompletionLog,
    memory: usize,
) -> Result<(), Failure> {
    let (task, merge_memory) = (session.task, memory / 3);
    let fetched = hosted::fetch(task, maps, memory - merge_memory)?;
    if sorter == Sorter::Jvm {
        session.send(&mut segments::lay_out(task, fetched)?)?;
        return session.finish();
    }
    let bytes = Segment::total_len(&fetched);
    let records = hosted::merge(task, fetched, merge_memory)?;
    session.signal(tag::GO_ON)?;
    session.feed((records, bytes), &phase.types.key, tag::DONE, |_| Err(wire::garbled()))
}
