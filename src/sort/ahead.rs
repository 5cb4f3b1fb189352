//! The lower levels of a merge on threads of their own, for a reducer that has cores to spare.
//!
//! ```text
//! segments ─► helper ─┐     Helpers read, check, decompress and merge neighbouring segments,
//! segments ─► helper ─┴─►   so the reducer's thread is left with a few streams from memory.
//! ```

use std::ops::Range;
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

use super::block::TARGET_BYTES;
use super::frame::{Frame, MAX_HEADER};
use super::merge::BlockSource;
use super::{Error, KeyOrder, Merger, Segment};

/// Enough to ride out a pause of either thread.
const BLOCKS_AHEAD: usize = 4;
/// Less is merged before a thread would repay its start.
const LEAST_BYTES: u64 = 8 << 20;

type Block = Result<Vec<u8>, Error>;

impl Merger {
    /// As [`new`](Self::new), with up to `threads` helpers whose blocks take up to `memory` in all.
    pub fn with_helpers(
        segments: Vec<Segment>,
        order: KeyOrder,
        threads: usize,
        memory: usize,
    ) -> Result<Merger, Error> {
        let largest = segments.iter().map(|segment| segment.extent.footprint).max().unwrap_or(0);
        let each = (BLOCKS_AHEAD + 2) * (TARGET_BYTES + largest as usize);
        // With more, the last level would be the deepest.
        let helpers = threads.min(segments.len().isqrt()).min(memory / each);
        if helpers == 0 || Segment::total_len(&segments) < LEAST_BYTES {
            return Ok(Merger::new(segments, order));
        }
        let sources = segments.chunks(segments.len().div_ceil(helpers)).map(|neighbours| {
            let helper = Helper::start(Merger::new(neighbours.to_vec(), order.clone()))?;
            Ok(Box::new(helper) as _)
        });
        Ok(Merger::of_sources(sources.collect::<Result<Vec<_>, Error>>()?, order))
    }
}

/// Its thread stops at the end, at an error, or when this is dropped.
struct Helper {
    blocks: Receiver<Block>,
    thread: Option<JoinHandle<()>>,
}

impl Helper {
    fn start(merger: Merger) -> Result<Helper, Error> {
        let (sender, blocks) = crossbeam_channel::bounded(BLOCKS_AHEAD);
        let thread = thread::Builder::new().name("merge".into());
        let thread = thread.spawn(move || send_all(merger, &sender)).map_err(Error::Thread)?;
        Ok(Helper { blocks, thread: Some(thread) })
    }
}

fn send_all(mut merger: Merger, blocks: &Sender<Block>) {
    while let Some(block) = next_block(&mut merger).transpose() {
        let has_failed = block.is_err();
        if blocks.send(block).is_err() || has_failed {
            break;
        }
    }
}

fn next_block(merger: &mut Merger) -> Result<Option<Vec<u8>>, Error> {
    let (mut block, mut end) = (vec![0; TARGET_BYTES], 0);
    while end < TARGET_BYTES && merger.advance()? {
        let repeats = merger.take_repeats();
        let (key, value) = merger.record();
        let needed = end + MAX_HEADER + key.len() + value.len();
        if needed > block.len() {
            block.reserve_exact(needed - block.len());
            block.resize(needed, 0);
        }
        end = Frame::write(&mut block, end, key, value, repeats).end;
    }
    block.truncate(end);
    Ok((end > 0).then_some(block))
}

impl Drop for Helper {
    /// A failed attempt must not leave a merge behind, holding memory that the next one is given.
    fn drop(&mut self) {
        self.blocks = crossbeam_channel::never();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl BlockSource for Helper {
    fn next_block(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Range<usize>>, Error> {
        if let Ok(block) = self.blocks.recv() {
            *bytes = block?;
            return Ok(Some(0..bytes.len()));
        }
        // A panic closes the channel too, and must not pass for the end of the records.
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
        Ok(None)
    }
}
