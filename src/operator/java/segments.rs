//! Map output that Hadoop's own classes have sorted and will merge.
//!
//! Each of their segments travels in one of ours, cut into records with empty keys. So it has the
//! shuffle, the checksums and the recovery that every other job has.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;

use super::session::local_dir;
use super::wire::{Outgoing, tag};
use crate::job::{Failure, at};
use crate::shuffle;
use crate::sort::{KeyOrder, Merger, Segment};
use crate::task::{Finished, TaskContext, hosted};

const PIECE_BYTES: u64 = 128 << 10;

/// The raw length of a segment that holds only the mark of its end.
const EMPTY_BYTES: u64 = 2;

pub fn publish(task: &TaskContext) -> Result<Finished, Failure> {
    let [data, index] =
        ["file.out", "file.out.index"].map(|it| local_dir(task).join("output").join(it));
    let entries = fs::read(&index).map_err(at(&index))?;
    let file = File::open(&data).map_err(at(&data))?;
    let reducers = task.plan().reducers() as usize;
    let entries = shuffle::index_entries(&entries).filter(|all| all.len() == reducers);
    let entries =
        entries.ok_or_else(|| Failure::node(format!("{} is damaged", index.display())))?;
    let bytes = file.metadata().map_err(at(&data))?.len() as usize;
    hosted::publish_sorted(task, bytes + bytes / 1000 + 64 * reducers, |run| {
        let mut piece = Vec::new();
        for (partition, [start, raw, len]) in (0..).zip(entries) {
            run.start_partition(partition)?;
            let end = if raw > EMPTY_BYTES { start + len } else { start };
            for offset in (start..end).step_by(PIECE_BYTES as usize) {
                piece.resize(PIECE_BYTES.min(end - offset) as usize, 0);
                file.read_exact_at(&mut piece, offset).map_err(at(&data))?;
                run.push(&[], &piece)?;
                task.reporter.tick()?;
            }
        }
        Ok(())
    })
}

/// Restores Hadoop's segments in one file, and returns the message that says where each is.
pub fn lay_out(task: &TaskContext, fetched: Vec<Segment>) -> Result<Outgoing, Failure> {
    let (path, job) = (local_dir(task).join("fetched"), task.attempt.task.job);
    let mut file = File::create(&path).map_err(at(&path))?;
    let (mut message, mut end) = (Outgoing::new(tag::GO_ON), 0);
    message.string(&path.to_string_lossy());
    for segment in fetched {
        let (mut pieces, start) = (Merger::new([segment], KeyOrder::Bytes), end);
        while pieces.advance().map_err(|error| shuffle::blame(job, error))? {
            let (_, piece) = pieces.record();
            file.write_all(piece).map_err(at(&path))?;
            end += piece.len() as u64;
            task.reporter.tick()?;
        }
        message.long(start).long(end - start);
    }
    Ok(message)
}
