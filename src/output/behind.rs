//! Formatting, compressing and writing on a thread of their own, for jobs that leave cores idle.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use crossbeam_channel::Sender;

use super::RecordWriter;
use crate::format::{Batch, BatchBuffer};
use crate::job::Failure;

const BATCHES_BEHIND: usize = 4;

/// The thread gives the writer back once the batches have ended, unless it has failed.
type Writing = JoinHandle<Result<Box<dyn RecordWriter>, Failure>>;

pub struct WriteBehind(Option<(Sender<BatchBuffer>, Writing)>);

impl WriteBehind {
    pub fn start(mut writer: Box<dyn RecordWriter>) -> Result<Self, Failure> {
        let (sender, batches) = crossbeam_channel::bounded::<BatchBuffer>(BATCHES_BEHIND);
        let thread = thread::Builder::new().name("write behind".into()).spawn(move || {
            batches.into_iter().try_for_each(|records| writer.write(records.batch()))?;
            Ok(writer)
        });
        let thread = thread.map_err(|error| {
            Failure::node(format!("cannot start a thread to write output: {error}"))
        })?;
        Ok(Self(Some((sender, thread))))
    }

    fn join(&mut self) -> Result<Box<dyn RecordWriter>, Failure> {
        let (sender, thread) = self.0.take().ok_or_else(has_failed)?;
        drop(sender);
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

fn has_failed() -> Failure {
    Failure::user("the task wrote more after a write had failed")
}

impl RecordWriter for WriteBehind {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        match &self.0 {
            Some((sender, _)) if sender.send(batch.into()).is_ok() => Ok(()),
            _ => Err(self.join().err().unwrap_or_else(has_failed)),
        }
    }

    fn close(mut self: Box<Self>) -> Result<u64, Failure> {
        self.join()?.close()
    }
}

impl Drop for WriteBehind {
    /// A failed attempt's directory is deleted next, and a late write could make it again.
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}
