//! Reading on past damage.
//!
//! After a fault, the search for the next frame goes byte by byte. A sync is always believed. A
//! block must decode. Records carry no mark of their own, so a run of them must decode and fit end
//! to end, which chance hardly allows.

use std::io::{self, Read};
use std::ops::Range;

use super::frame::{ESCAPE, Frame, Framing, RECORD_PREFIX_LEN, SYNC_LEN};
use super::window::{STEP_BYTES, Window};
use super::{Compression, Decoder, Fault, Header};
use crate::format::{Batch, RecordTypes, WritableType};

/// How far ahead the search looks for the end of a run.
const HORIZON_BYTES: usize = 32 << 20;
/// How many records in a row convince, where their classes vouch for their lengths.
const CONVINCING_RUN: usize = 3;

/// Bytes that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub range: Range<u64>,
    /// What was wrong at the start of the range.
    pub problem: String,
}

pub enum Salvaged<'a> {
    /// The records of one frame, and where it lies.
    Records(Batch<'a>, Range<u64>),
    Lost(Loss),
}

/// Reads every frame that is intact, and reports the ranges between them.
pub struct Salvager<R> {
    window: Window<R>,
    decoder: Decoder,
    /// Whether a record's content confirms where it ends.
    is_end_checked: bool,
    /// Whether a record's content confirms where it begins.
    is_start_checked: bool,
    /// Whether a record may have no bytes. Otherwise a stretch of zeros would read as records.
    may_be_empty: bool,
    /// No sync begins after the window's start and before this position.
    searched_to: u64,
    /// Whether a sync or the end of the file lies at `searched_to`.
    is_anchored: bool,
}

impl<R: Read> Salvager<R> {
    /// `input` stands at the header's end.
    pub fn new(header: &Header, input: R) -> Self {
        use WritableType::{Bytes, Null, Text, Utf8};
        let RecordTypes { key, value } = &header.types;
        let is_end_checked = header.compression != Compression::None || value.is_standard();
        Self {
            window: Window::new(input, Framing::of(header), header.end),
            decoder: Decoder::new(header),
            is_end_checked,
            is_start_checked: is_end_checked || matches!(key, Text | Bytes | Utf8),
            may_be_empty: (key, value) == (&Null, &Null),
            searched_to: 0,
            is_anchored: false,
        }
    }

    /// The next frame's records or the next loss. Fails only if the input cannot be read.
    pub fn advance(&mut self) -> io::Result<Option<Salvaged<'_>>> {
        let start = self.window.offset();
        match self.decode_next() {
            Ok(None) => Ok(None),
            Ok(Some(len)) => {
                let batch = self.decoder.batch(self.window.take(len));
                Ok(Some(Salvaged::Records(batch, start..start + len as u64)))
            }
            Err(error) => {
                let Some(fault) = Fault::within(&error) else { return Err(error) };
                let end = if self.mend_sync()? { start + SYNC_LEN as u64 } else { self.search()? };
                Ok(Some(Salvaged::Lost(Loss { range: start..end, problem: fault.problem.clone() })))
            }
        }
    }

    fn decode_next(&mut self) -> io::Result<Option<usize>> {
        if self.window.bytes().len() < 2 * SYNC_LEN {
            self.window.fill(STEP_BYTES)?;
        }
        let Some(frame) = self.window.frame(0)? else { return Ok(None) };
        let (offset, len) = (self.window.offset(), frame.len());
        if !self.is_end_checked && self.swallows_a_frame(&frame)? {
            return Err(Fault::new(offset, "a record's length runs over the next record").into());
        }
        self.check(0..len).map_err(|problem| Fault::new(offset, problem))?;
        Ok(Some(len))
    }

    /// Decodes the one frame at `frame` in the window.
    fn check(&mut self, frame: Range<usize>) -> Result<(), String> {
        if frame.len() == RECORD_PREFIX_LEN && !self.may_be_empty {
            return Err("there are zeros where a record should be".to_owned());
        }
        self.decoder.decode(&self.window.bytes()[frame]).map(drop)
    }

    /// Whether no frame follows the first and a believable one begins inside it, which shows that
    /// the damage is to its own length.
    fn swallows_a_frame(&mut self, frame: &Frame) -> io::Result<bool> {
        match self.window.frame(frame.len()) {
            Err(error) if Fault::within(&error).is_some() => {
                let horizon = self.horizon()?;
                let mut inside = RECORD_PREFIX_LEN..frame.len();
                Ok(horizon < frame.len() && self.is_anchored
                    || inside.any(|at| at < horizon && self.begins_run(at, horizon)))
            }
            result => result.map(|_| false),
        }
    }

    /// Moves to the next believable frame or the end of the file, and returns that position.
    fn search(&mut self) -> io::Result<u64> {
        loop {
            let horizon = self.horizon()?;
            self.window.consume(1);
            if horizon == 1 || self.window.framing.has_blocks && self.mend_sync()? {
                break;
            }
            if !self.window.framing.has_blocks && self.begins_run(0, horizon - 1) {
                if self.is_start_checked {
                    break;
                }
                // Nothing vouches for the first record, which may be chance bytes that happen to
                // end where a true one begins. True ones may lie inside it.
                let first = self.window.frame(0)?.map_or(0, |frame| frame.len());
                match (1..first).find(|&at| self.begins_run(at, horizon - 1)) {
                    Some(inside) => self.window.consume(inside - 1),
                    None => {
                        self.window.consume(first);
                        break;
                    }
                }
            }
        }
        Ok(self.window.offset())
    }

    /// Reads up to the first sync after the window's first byte, the end of the file, or the limit
    /// of the search, and returns the distance.
    fn horizon(&mut self) -> io::Result<usize> {
        let offset = self.window.offset();
        if self.searched_to <= offset {
            (self.searched_to, self.is_anchored) = (offset + 1, false);
        }
        let mut distance = (self.searched_to - offset) as usize;
        while !self.is_anchored && distance < HORIZON_BYTES {
            let has_more = self.window.fill(distance + STEP_BYTES + SYNC_LEN)?;
            let unsearched = &self.window.bytes()[distance..];
            let sync = self.window.framing.find_sync(unsearched);
            self.is_anchored = sync.is_some() || !has_more;
            distance += sync.unwrap_or(unsearched.len() - if has_more { SYNC_LEN } else { 0 });
        }
        self.searched_to = offset + distance as u64;
        Ok(distance)
    }

    /// Whether a believable run of records begins `at` bytes into the window.
    fn begins_run(&mut self, mut at: usize, horizon: usize) -> bool {
        // Where nothing but their lengths vouches for the records, it takes many more.
        let convincing = if self.is_start_checked { CONVINCING_RUN } else { 8 * CONVINCING_RUN };
        for _ in 0..convincing {
            let Ok(frame) = self.window.framing.parse(&self.window.bytes()[at..horizon]) else {
                return false;
            };
            let is_zeros = frame.len() == RECORD_PREFIX_LEN && !self.may_be_empty;
            if is_zeros || self.check(at..at + frame.len()).is_err() {
                return false;
            }
            at += frame.len();
            if at == horizon {
                return self.is_anchored;
            }
        }
        true
    }

    /// Repairs in memory a sync at the window's start that has kept its escape or its marker, if
    /// what it leads decodes. So a file is saved whose header has the damaged marker.
    fn mend_sync(&mut self) -> io::Result<bool> {
        let (Some(sync), Some(&found)) =
            (self.window.framing.sync, self.window.bytes().first_chunk::<SYNC_LEN>())
        else {
            return Ok(false);
        };
        if found == sync || !(found.starts_with(&ESCAPE) || found.ends_with(&sync[ESCAPE.len()..]))
        {
            return Ok(false);
        }
        let horizon = self.horizon()?;
        self.window.bytes_mut()[..SYNC_LEN].copy_from_slice(&sync);
        let at = if self.window.framing.has_blocks { 0 } else { SYNC_LEN };
        let led = self.window.bytes().get(at..horizon).unwrap_or_default();
        let is_mended = (self.window.framing.parse(led))
            .is_ok_and(|frame| self.check(at..at + frame.len()).is_ok());
        if !is_mended {
            self.window.bytes_mut()[..SYNC_LEN].copy_from_slice(&found);
        }
        Ok(is_mended)
    }
}
