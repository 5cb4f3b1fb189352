//! Merging sorted segments with a loser tree.
//!
//! ```text
//!          tree[0]            the smallest entry of all: the current record
//!          tree[1]            each inner node holds the loser of the match played there
//!     tree[2]    tree[3]
//!     c0   c1    c2   c3      cursor i is leaf n + i
//! ```
//! When the winner's cursor moves on, its new entry replays only the matches on its way up. Nodes
//! hold whole entries, so a match is one integer comparison unless both keys are cut and agree.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::entry::{self, END, Entry};
use super::frame::Frame;
use super::run::SegmentReader;
use super::{Error, KeyOrder, Segment};

/// Sorted records, a block at a time.
pub(super) trait BlockSource: Send {
    /// Reads at least one record into `bytes` and says where, or returns `None` at the end.
    fn next_block(&mut self, bytes: &mut Vec<u8>) -> Result<Option<Range<usize>>, Error>;
}

struct Cursor {
    source: Box<dyn BlockSource>,
    block: Vec<u8>,
    block_end: usize,
    /// The current record. The next one starts at its end.
    frame: Frame,
    /// The normal form of the current key, unless it is its own.
    normal: Vec<u8>,
}

impl Cursor {
    #[inline]
    fn key(&self) -> &[u8] {
        &self.block[self.frame.key..self.frame.value]
    }
}

/// The records of several segments in key order. Of equal keys, an earlier segment's come first.
pub struct Merger {
    order: KeyOrder,
    cursors: Vec<Cursor>,
    /// Empty until the first record is asked for.
    tree: Vec<Entry>,
    bytes_loaded: u64,
}

impl Merger {
    pub fn new(segments: impl IntoIterator<Item = Segment>, order: KeyOrder) -> Merger {
        let sources =
            segments.into_iter().map(|segment| Box::new(SegmentReader::new(segment)) as _);
        Merger::of_sources(sources, order)
    }

    pub(super) fn of_sources(
        sources: impl IntoIterator<Item = Box<dyn BlockSource>>,
        order: KeyOrder,
    ) -> Merger {
        let cursors = sources.into_iter().map(|source| Cursor {
            source,
            block: Vec::new(),
            block_end: 0,
            frame: Frame::default(),
            normal: Vec::new(),
        });
        Merger { order, cursors: cursors.collect(), tree: Vec::new(), bytes_loaded: 0 }
    }

    /// Moves to the next record, the first at the first call. Returns false when there is none.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool, Error> {
        let Some(&winner) = self.tree.first() else { return self.start() };
        if winner == END {
            return Ok(false);
        }
        let rank = entry::tie_breaker(winner);
        if let repeats @ 1.. = &mut self.cursors[rank].frame.repeats {
            *repeats -= 1;
            return Ok(true);
        }
        let mut rising = self.step(rank)?;
        let mut node = (self.cursors.len() + rank) / 2;
        while node > 0 {
            let resting = self.tree[node];
            let resting_wins = self.precedes(resting, rising);
            self.tree[node] = select_unpredictable(resting_wins, rising, resting);
            rising = select_unpredictable(resting_wins, resting, rising);
            node /= 2;
        }
        self.tree[0] = rising;
        Ok(rising != END)
    }

    /// The current key and value.
    ///
    /// # Panics
    /// Unless the last call of [`advance`](Self::advance) returned true.
    #[inline]
    pub fn record(&self) -> (&[u8], &[u8]) {
        let cursor = &self.cursors[entry::tie_breaker(self.tree[0])];
        (cursor.key(), &cursor.block[cursor.frame.value..cursor.frame.end])
    }

    /// Passes over the copies of the current record that are stored as one with it, and returns
    /// their number. Panics as `record` does.
    #[inline]
    pub fn take_repeats(&mut self) -> usize {
        std::mem::take(&mut self.cursors[entry::tie_breaker(self.tree[0])].frame.repeats)
    }

    /// Equal for records whose keys tie, and seldom for others. Panics as `record` does.
    #[inline]
    pub fn key_digest(&self) -> u128 {
        self.tree[0] >> 32
    }

    /// The bytes of records read from the segments so far. It grows a block at a time.
    #[inline]
    pub fn bytes_loaded(&self) -> u64 {
        self.bytes_loaded
    }

    #[cfg(test)]
    pub(super) fn streams(&self) -> usize {
        self.cursors.len()
    }

    #[cold]
    fn start(&mut self) -> Result<bool, Error> {
        let leaves = self.cursors.len();
        let mut winners = vec![END; (2 * leaves).max(2)];
        for rank in 0..leaves {
            winners[leaves + rank] = self.step(rank)?;
        }
        self.tree = vec![END; leaves.max(1)];
        for node in (1..leaves).rev() {
            let (left, right) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], self.tree[node]) =
                if self.precedes(left, right) { (left, right) } else { (right, left) };
        }
        self.tree[0] = winners[1];
        Ok(winners[1] != END)
    }

    /// Moves one cursor on and returns its entry.
    #[inline(always)]
    fn step(&mut self, rank: usize) -> Result<Entry, Error> {
        let cursor = &mut self.cursors[rank];
        let mut next = cursor.frame.end;
        if next == cursor.block_end {
            let Some(records) = cursor.source.next_block(&mut cursor.block)? else {
                cursor.block = Vec::new();
                return Ok(END);
            };
            self.bytes_loaded += records.len() as u64;
            (next, cursor.block_end) = (records.start, records.end);
        }
        let frame = Frame::read(&cursor.block, next);
        cursor.frame = frame;
        // Too many segments are read at once for the processor to foresee this.
        super::memory::prefetch(&cursor.block, frame.end + 64);
        super::memory::prefetch(&cursor.block, frame.end + 128);
        let prefix = if self.order.is_bytes() {
            entry::prefix(&cursor.block[frame.key..], frame.value - frame.key, 0)
        } else {
            let key = &cursor.block[frame.key..frame.value];
            let normal = self.order.normalize(key, &mut cursor.normal);
            entry::prefix(normal, normal.len(), 0)
        };
        Ok(prefix | rank as u128)
    }

    #[inline(always)]
    fn precedes(&self, a: Entry, b: Entry) -> bool {
        if entry::undecided(a, b) { self.precedes_by_whole_key(a, b) } else { a < b }
    }

    #[inline(never)]
    fn precedes_by_whole_key(&self, a: Entry, b: Entry) -> bool {
        (self.normal_key(a), a) < (self.normal_key(b), b)
    }

    fn normal_key(&self, entry: Entry) -> &[u8] {
        let cursor = &self.cursors[entry::tie_breaker(entry)];
        if self.order.is_bytes() { cursor.key() } else { &cursor.normal }
    }
}

/// What a cursor takes besides its block.
const CURSOR_BYTES: u64 = 512;

/// Replaces neighbouring segments by their merge until the rest can be merged in one pass within
/// `memory`, rewriting no more than that takes. Merging only neighbours keeps equal keys in order.
/// Two segments are always merged at once, however large their records.
pub fn narrow<E>(
    mut segments: Vec<Segment>,
    memory: usize,
    mut merge: impl FnMut(Vec<Segment>) -> Result<Segment, E>,
) -> Result<Vec<Segment>, E> {
    let memory = memory as u64;
    let cost = |segment: &Segment| segment.extent.footprint + CURSOR_BYTES;
    let mut total: u64 = segments.iter().map(cost).sum();
    while total > memory && segments.len() > 2 {
        let mut rest = std::mem::take(&mut segments).into_iter().peekable();
        while total > memory && rest.len() > 1 && segments.len() + rest.len() > 2 {
            let mut group: Vec<Segment> = rest.by_ref().take(2).collect();
            let mut group_cost: u64 = group.iter().map(cost).sum();
            let merged_cost = super::block::TARGET_BYTES as u64 + CURSOR_BYTES;
            while let Some(next) = rest.next_if(|next| {
                total - group_cost + merged_cost > memory && group_cost + cost(next) <= memory
            }) {
                group_cost += cost(&next);
                group.push(next);
            }
            let merged = merge(group)?;
            total = total - group_cost + cost(&merged);
            segments.push(merged);
        }
        segments.extend(rest);
    }
    Ok(segments)
}
