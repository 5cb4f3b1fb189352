//! A sum for each key, in a hash table: for exact combiners, and for counting equal records.
//!
//! The table is open, with keys of up to 15 bytes inside their slots. A large one misses the cache
//! on most probes, so records wait in a short queue while their slots are fetched.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;

use super::Error;
use super::memory::{Region, prefetch};

/// How the values of one key become one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// The wrapping sum of `IntWritable`s.
    SumInt,
    /// The wrapping sum of `LongWritable`s.
    SumLong,
}

impl Fold {
    /// `None` if the value is not of the fold's class.
    #[inline]
    pub fn decode(self, value: &[u8]) -> Option<u64> {
        match self {
            Fold::SumInt => Some(u32::from_be_bytes(value.try_into().ok()?).into()),
            Fold::SumLong => Some(u64::from_be_bytes(value.try_into().ok()?)),
        }
    }

    /// The value for a big-endian sum of decoded values.
    #[inline]
    pub fn encode(self, sum: &[u8; 8]) -> &[u8] {
        match self {
            Fold::SumInt => &sum[4..],
            Fold::SumLong => sum,
        }
    }
}

/// Two words of key, then the sum. The top byte of the second word is 0 in a free slot, the length
/// of a key that [`pack`] put in the slot, or [`ELSEWHERE`].
type Slot = [u64; 3];

/// Marks a slot that holds its key's hash, and the key's length and position in a byte buffer.
const ELSEWHERE: u64 = 0xff << 56;
const MAX_PACKED: usize = 15;
const QUEUE: usize = 128;
const GROUP: usize = 32;
const FIRST_SLOTS: usize = 1 << 12;

pub struct FoldTable {
    hasher: RandomState,
    slots: Region,
    capacity: usize,
    max_capacity: usize,
    keys: usize,
    long_keys: Vec<u8>,
    max_long_key_bytes: usize,
    /// Records, each with the index of its home slot.
    queue: Box<[(usize, Slot); QUEUE]>,
    queued: usize,
    queued_long_keys: Vec<u8>,
    records: u64,
    trial_keys: usize,
}

impl FoldTable {
    /// Longer keys go straight to the sort buffer.
    pub const MAX_KEY_BYTES: usize = 4096;

    /// A table that grows to take at most about `bytes`. Past `trial_keys` it grows only if its keys
    /// repeat.
    pub fn new(bytes: usize, trial_keys: usize) -> Result<FoldTable, Error> {
        Ok(FoldTable {
            trial_keys,
            hasher: RandomState::default(),
            slots: Region::new(FIRST_SLOTS * size_of::<Slot>())?,
            capacity: FIRST_SLOTS,
            // Half for the slots, a quarter for the smaller table that they grow from.
            max_capacity: bytes / 2 / size_of::<Slot>(),
            keys: 0,
            long_keys: Vec::new(),
            max_long_key_bytes: (bytes / 4).min(1 << 30),
            queue: Box::new([(0, [0; 3]); QUEUE]),
            queued: 0,
            queued_long_keys: Vec::new(),
            records: 0,
        })
    }

    /// Adds to a key's sum. Returns true if the table must be drained before the next.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], amount: u64) -> Result<bool, Error> {
        let words = if (1..=MAX_PACKED).contains(&key.len()) { pack(key) } else { self.hold(key) };
        let index = home(hash(&self.hasher, words), self.capacity);
        self.queue[self.queued % QUEUE] = (index, [words[0], words[1], amount]);
        self.queued += 1;
        if self.queued.is_multiple_of(GROUP) { self.end_group() } else { Ok(false) }
    }

    /// Asked for back to back, many slots are looked up and fetched at once.
    #[inline(never)]
    fn end_group(&mut self) -> Result<bool, Error> {
        for &(index, _) in &self.queue[self.queued - GROUP..self.queued] {
            prefetch(&self.slots, index * size_of::<Slot>());
            prefetch(&self.slots, (index + 1) * size_of::<Slot>());
        }
        if self.queued == QUEUE { self.empty_queue_and_grow() } else { Ok(false) }
    }

    #[inline(never)]
    fn hold(&mut self, key: &[u8]) -> [u64; 2] {
        debug_assert!(key.len() <= Self::MAX_KEY_BYTES);
        [self.hasher.hash_one(key), append_long_key(&mut self.queued_long_keys, key)]
    }

    fn empty_queue(&mut self) {
        let slots: &mut [Slot] = bytemuck::cast_slice_mut(&mut self.slots);
        for &(mut index, new) in &self.queue[..self.queued] {
            loop {
                let slot = &mut slots[index];
                let same = if new[1] < ELSEWHERE {
                    (slot[0] ^ new[0]) | (slot[1] ^ new[1]) == 0
                } else {
                    slot[0] == new[0]
                        && slot[1] >= ELSEWHERE
                        && long_key(&self.long_keys, slot[1])
                            == long_key(&self.queued_long_keys, new[1])
                };
                if same {
                    slot[2] = slot[2].wrapping_add(new[2]);
                    break;
                }
                if slot[1] == 0 {
                    *slot = new;
                    if new[1] >= ELSEWHERE {
                        let key = long_key(&self.queued_long_keys, new[1]);
                        slot[1] = append_long_key(&mut self.long_keys, key);
                    }
                    self.keys += 1;
                    break;
                }
                index = if index + 1 == slots.len() { 0 } else { index + 1 };
            }
        }
        self.records += self.queued as u64;
        self.queued = 0;
        self.queued_long_keys.clear();
    }

    /// Returns true if the table is full and can grow no more.
    fn empty_queue_and_grow(&mut self) -> Result<bool, Error> {
        self.empty_queue();
        if self.long_keys.len() >= self.max_long_key_bytes {
            return Ok(true);
        }
        if self.keys < self.capacity / 2 {
            return Ok(false);
        }
        // Few steps, since each one costs a pass and pushes hot keys off their home slots.
        let factor = if self.capacity < 1 << 21 { 8 } else { 2 };
        let capacity = self.max_capacity.min(self.capacity * factor);
        let so_far = Drained { records: self.records, keys: self.keys as u64 };
        if capacity < 2 * self.capacity || (self.keys > self.trial_keys && !so_far.has_paid()) {
            return Ok(true);
        }
        let mut region = Region::new(capacity * size_of::<Slot>())?;
        let slots: &mut [Slot] = bytemuck::cast_slice_mut(&mut region);
        for slot in bytemuck::cast_slice::<u8, Slot>(&self.slots).iter().filter(|s| s[1] != 0) {
            let mut index = home(hash(&self.hasher, [slot[0], slot[1]]), capacity);
            while slots[index][1] != 0 {
                index = (index + 1) % capacity;
            }
            slots[index] = *slot;
        }
        (self.slots, self.capacity) = (region, capacity);
        Ok(false)
    }

    /// How many records a drain gives now, and at least the bytes of their keys.
    pub fn contents(&mut self) -> (usize, usize) {
        self.empty_queue();
        (self.keys, self.keys * MAX_PACKED + self.long_keys.len())
    }

    /// Hands over each key with its sum, in no order, and leaves the table empty.
    pub fn drain<E>(
        &mut self,
        mut take: impl FnMut(&[u8], u64) -> Result<(), E>,
    ) -> Result<Drained, E> {
        self.empty_queue();
        let mut unpacked = [0; MAX_PACKED];
        let slots: &mut [Slot] = bytemuck::cast_slice_mut(&mut self.slots);
        for index in 0..slots.len() {
            if let Some(&[_, word, _]) = slots.get(index + GROUP) {
                prefetch(
                    &self.long_keys,
                    select_unpredictable(word >= ELSEWHERE, word as u32, 0) as usize,
                );
            }
            let slot = &mut slots[index];
            let key = match slot[1] {
                0 => continue,
                ELSEWHERE.. => long_key(&self.long_keys, slot[1]),
                _ => unpack([slot[0], slot[1]], &mut unpacked),
            };
            take(key, slot[2])?;
            *slot = [0; 3];
        }
        self.long_keys.clear();
        let keys = std::mem::take(&mut self.keys) as u64;
        Ok(Drained { records: std::mem::take(&mut self.records), keys })
    }
}

/// How many records became how many.
#[derive(Clone, Copy, Debug)]
pub struct Drained {
    pub records: u64,
    pub keys: u64,
}

impl Drained {
    /// Keys that seldom repeat cost a probe each and save no sorting.
    pub fn has_paid(self) -> bool {
        self.records >= self.keys + self.keys / 4
    }
}

#[inline]
fn hash(hasher: &RandomState, words: [u64; 2]) -> u64 {
    if words[1] >= ELSEWHERE {
        return words[0];
    }
    // One round leaves keys that differ in a few digits clustered under some seeds.
    hasher.hash_one(hasher.hash_one((words[0], words[1])))
}

#[inline]
fn home(hash: u64, capacity: usize) -> usize {
    ((u128::from(hash) * capacity as u128) >> 64) as usize
}

fn append_long_key(bytes: &mut Vec<u8>, key: &[u8]) -> u64 {
    let word = ELSEWHERE | (key.len() as u64) << 32 | bytes.len() as u64;
    bytes.extend_from_slice(key);
    word
}

fn long_key(bytes: &[u8], word: u64) -> &[u8] {
    &bytes[word as u32 as usize..][..(word >> 32) as u16 as usize]
}

/// Where [`pack`] reads a key of `len` bytes: three groups of four, then three single bytes. They
/// overlap as needed to cover any length from 4 to 15; below 4 the single bytes cover it alone.
#[inline(always)]
fn pieces(len: usize) -> ([usize; 3], [usize; 3]) {
    let last_group = len.saturating_sub(4);
    let first_single = select_unpredictable(len >= 4, 8, 0);
    ([0, last_group.min(4), last_group], [0, 1, 2].map(|i| (first_single + i).min(len - 1)))
}

/// A key of 1 to 15 bytes as two words. Lengths of words are random, so this has no branch on them.
#[inline(always)]
fn pack(key: &[u8]) -> [u64; 2] {
    let (groups, singles) = pieces(key.len());
    let source: &[u8] = select_unpredictable(key.len() >= 4, key, &[0; 4]);
    let group = |at: usize| source[at..].first_chunk().map_or(0, |&four| u32::from_le_bytes(four));
    let last =
        u32::from_le_bytes([key[singles[0]], key[singles[1]], key[singles[2]], key.len() as u8]);
    [
        u64::from(group(groups[0])) | u64::from(group(groups[1])) << 32,
        u64::from(group(groups[2])) | u64::from(last) << 32,
    ]
}

fn unpack(words: [u64; 2], key: &mut [u8; MAX_PACKED]) -> &[u8] {
    let packed = (u128::from(words[1]) << 64 | u128::from(words[0])).to_le_bytes();
    let len = usize::from(packed[15]);
    let (groups, singles) = pieces(len);
    for (at, four) in groups.into_iter().zip(packed.chunks(4)) {
        key[at..at + 4].copy_from_slice(four);
    }
    for (at, byte) in singles.into_iter().zip(&packed[12..]) {
        key[at] = *byte;
    }
    &key[..len]
}
