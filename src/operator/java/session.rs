//! The talk with a JVM during one attempt.

use std::path::PathBuf;

use super::AskToCommit;
use super::jvm::Jvm;
use super::wire::{self, Fields, Outgoing, tag};
use crate::format::WritableType;
use crate::job::{Failure, SplitSource, at};
use crate::shuffle;
use crate::sort::Merger;
use crate::task::TaskContext;

/// A batch fits the socket's buffer, so that sending it seldom waits.
const BATCH_BYTES: usize = 96 << 10;

pub struct Session<'a> {
    pub task: &'a TaskContext,
    jvm: &'a mut Jvm,
    ask_to_commit: AskToCommit<'a>,
    reusable: bool,
}

/// Where Hadoop's classes may spill. It goes with the slot's temporary files.
pub fn local_dir(task: &TaskContext) -> PathBuf {
    task.tmp_dir.join(".local")
}

impl<'a> Session<'a> {
    pub fn start(
        jvm: &'a mut Jvm,
        task: &'a TaskContext,
        ask_to_commit: AskToCommit<'a>,
    ) -> Result<Session<'a>, Failure> {
        let offset = match task.split.as_ref().map(|split| &split.source) {
            Some(SplitSource::Custom(split)) => split.data.first_chunk().copied(),
            _ => None,
        };
        let offset = offset.map_or(0, u64::from_be_bytes);
        let dir = local_dir(task);
        std::fs::create_dir_all(&dir).map_err(at(&dir))?;
        let mut order = Outgoing::new(tag::TASK);
        jvm.send(
            order.string(&task.attempt.to_string()).string(&dir.to_string_lossy()).long(offset),
        )?;
        Ok(Session { task, jvm, ask_to_commit, reusable: false })
    }

    pub fn send(&mut self, message: &mut Outgoing) -> Result<(), Failure> {
        self.jvm.send(message)
    }

    pub fn signal(&mut self, tag: u8) -> Result<(), Failure> {
        self.jvm.send(&mut Outgoing::new(tag))
    }

    /// Serves the messages that can come at any time, and returns the tag of the next other one.
    pub fn receive(&mut self, body: &mut Vec<u8>) -> Result<u8, Failure> {
        let reporter = &self.task.reporter;
        loop {
            let tag = self.jvm.receive(body)?;
            reporter.tick()?;
            let mut fields = Fields(body);
            match tag {
                tag::PROGRESS => {
                    reporter.set_progress(fields.float()?);
                    let status = fields.string()?;
                    reporter.update(|report| report.status = status);
                }
                tag::WANTS_TO_COMMIT => {
                    (self.ask_to_commit)()?;
                    self.signal(tag::GO_ON)?;
                }
                tag::DONE => {
                    self.reusable = fields.int()? != 0;
                    let counters = fields.counters()?;
                    reporter.update(|report| report.counters.merge(&counters));
                    return Ok(tag);
                }
                _ => return Ok(tag),
            }
        }
    }

    /// Waits for the end of the task.
    pub fn finish(&mut self) -> Result<(), Failure> {
        if self.receive(&mut Vec::new())? == tag::DONE { Ok(()) } else { Err(wire::garbled()) }
    }

    pub fn is_reusable(&self) -> bool {
        self.reusable
    }

    /// Answers each pull from `records`, which hold `bytes`, until the JVM sends `last`. The next
    /// batch is made while the JVM works on the one before. What it sends back goes to `take`.
    pub fn feed(
        &mut self,
        (mut records, bytes): (Merger, u64),
        key_type: &WritableType,
        last: u8,
        mut take: impl FnMut(Fields) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut batch, mut body) = (Outgoing::new(tag::RECORDS), Vec::new());
        let job = self.task.attempt.task.job;
        loop {
            let read = records.bytes_loaded() as f32 / bytes.max(1) as f32;
            let empty = batch.restart(tag::RECORDS).float(read.min(1.0)).bytes().len();
            while batch.bytes().len() < BATCH_BYTES
                && records.advance().map_err(|error| shuffle::blame(job, error))?
            {
                let (key, value) = records.record();
                batch.int(key_type.serialized_len(key.len()) as u32).int(value.len() as u32);
                key_type.serialize(key, batch.bytes());
                batch.bytes().extend_from_slice(value);
            }
            if batch.bytes().len() == empty {
                batch.restart(tag::END);
            }
            loop {
                match self.receive(&mut body)? {
                    tag::PULL => break,
                    tag::RECORDS => take(Fields(&body))?,
                    tag if tag == last => return Ok(()),
                    _ => return Err(wire::garbled()),
                }
            }
            self.send(&mut batch)?;
        }
    }
}
