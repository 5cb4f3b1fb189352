//! A map whose output the engine sorts.
//!
//! A JVM that has a combiner waits after each batch until it is told to go on. We say so at once,
//! and work on that batch while it makes the next. When a spill is due we take that next batch
//! early and hold back our answer, so the JVM is free to combine and no two writers ever meet.

use super::session::Session;
use super::wire::{self, Fields, tag};
use crate::format::WritableType;
use crate::job::{Failure, ReducePhase};
use crate::sort::{Merger, RunWriter};
use crate::task::Finished;
use crate::task::hosted::{Combine, MapSorter};

pub fn run(session: &mut Session, phase: &ReducePhase, memory: usize) -> Result<Finished, Failure> {
    let mut sorter = MapSorter::new(session.task, memory)?;
    let key_type = &phase.types.key;
    let mut mapper = Mapper { session, key_type, combines: false, early: None };
    let mut body = Vec::new();
    loop {
        match mapper.next(&mut body)? {
            tag::COMBINE => mapper.combines = true,
            tag::RECORDS => {
                mapper.go_on()?;
                let mut batch = Fields(&body);
                while let Some((partition, key, value)) = batch.record()? {
                    let key = key_type.payload(key).map_err(Failure::user)?;
                    if partition >= phase.reducers {
                        return Err(wire::garbled());
                    }
                    if !sorter.try_push(partition, key, value) {
                        let record = (partition, key, value);
                        mapper.with_combiner(|combine| sorter.spill_and_push(record, combine))?;
                    }
                }
            }
            tag::END => break,
            _ => return Err(wire::garbled()),
        }
    }
    mapper.early = Some((tag::END, body));
    mapper.with_combiner(|combine| sorter.spill(combine))?;
    mapper.go_on()?;
    session.finish()?;
    sorter.publish()
}

struct Mapper<'a, 'b> {
    session: &'a mut Session<'b>,
    key_type: &'a WritableType,
    combines: bool,
    /// A message that has been read and not answered.
    early: Option<(u8, Vec<u8>)>,
}

impl Mapper<'_, '_> {
    fn next(&mut self, body: &mut Vec<u8>) -> Result<u8, Failure> {
        let Some((tag, early)) = self.early.take() else { return self.session.receive(body) };
        *body = early;
        Ok(tag)
    }

    fn go_on(&mut self) -> Result<(), Failure> {
        if self.combines { self.session.signal(tag::GO_ON) } else { Ok(()) }
    }

    fn with_combiner(
        &mut self,
        spill: impl FnOnce(Option<&mut Combine>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if self.combines {
            spill(Some(&mut |records, run| self.combine(records, run)))
        } else {
            spill(None)
        }
    }

    /// As in Hadoop, what the combiner emits is neither sorted nor partitioned again.
    fn combine(&mut self, records: Merger, run: &mut RunWriter) -> Result<(), Failure> {
        if self.early.is_none() {
            let mut body = Vec::new();
            self.early = Some((self.session.receive(&mut body)?, body));
        }
        self.session.signal(tag::COMBINE)?;
        let key_type = self.key_type;
        self.session.feed((records, 0), key_type, tag::END, |mut batch| {
            while let Some((_, key, value)) = batch.record()? {
                run.push(key_type.payload(key).map_err(Failure::user)?, value)?;
            }
            Ok(())
        })
    }
}
