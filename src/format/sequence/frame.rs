//! Where one sync, record or block ends, told from its lengths alone.

use std::ops::Range;

use super::{Compression, Header};
use crate::format::{MAX_FIELD_BYTES, vint};

pub(super) const ESCAPE: [u8; 4] = [0xff; 4];
pub(super) const SYNC_LEN: usize = 20;
/// The two lengths before a record's key.
pub(super) const RECORD_PREFIX_LEN: usize = 8;

/// Positions count from the frame's first byte.
pub(super) enum Frame {
    Sync,
    Record { key_end: usize, end: usize },
    Block { records: usize, buffers: [Range<usize>; 4] },
}

impl Frame {
    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Sync => SYNC_LEN,
            Self::Record { end, .. } => *end,
            Self::Block { buffers, .. } => buffers[3].end,
        }
    }

    #[inline]
    pub(super) fn records(&self) -> usize {
        match self {
            Self::Sync => 0,
            Self::Record { .. } => 1,
            Self::Block { records, .. } => *records,
        }
    }
}

/// Why some bytes do not begin with a whole frame.
pub(super) enum NoFrame {
    /// The frame takes at least this many bytes.
    Needs(usize),
    Damaged(&'static str),
}

/// What a file's header says of its frames.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub(super) has_blocks: bool,
    /// The escape and the marker.
    pub(super) sync: Option<[u8; SYNC_LEN]>,
}

impl Framing {
    pub(super) fn of(header: &Header) -> Self {
        let sync = header.marker.map(|marker| {
            let mut sync = [0xff; SYNC_LEN];
            sync[ESCAPE.len()..].copy_from_slice(&marker);
            sync
        });
        Self { has_blocks: matches!(header.compression, Compression::Block(_)), sync }
    }

    /// The frame at the start of `bytes`.
    #[inline]
    pub(super) fn parse(&self, bytes: &[u8]) -> Result<Frame, NoFrame> {
        if self.has_blocks {
            return self.parse_block(bytes);
        }
        let prefix: &[u8; RECORD_PREFIX_LEN] =
            bytes.first_chunk().ok_or(NoFrame::Needs(RECORD_PREFIX_LEN))?;
        let lengths = u64::from_be_bytes(*prefix);
        let (len, key_len) = ((lengths >> 32) as usize, lengths as u32 as usize);
        if len > MAX_FIELD_BYTES {
            if !prefix.starts_with(&ESCAPE) {
                return Err(NoFrame::Damaged("a record's length is negative"));
            }
            return self.check_sync(bytes).map(|()| Frame::Sync);
        }
        if key_len > len {
            return Err(NoFrame::Damaged("a key is longer than its record"));
        }
        let end = RECORD_PREFIX_LEN + len;
        if end > bytes.len() {
            return Err(NoFrame::Needs(end));
        }
        Ok(Frame::Record { key_end: RECORD_PREFIX_LEN + key_len, end })
    }

    /// Where the first sync in `bytes` begins.
    pub(super) fn find_sync(&self, bytes: &[u8]) -> Option<usize> {
        memchr::memmem::find(bytes, self.sync.as_ref()?)
    }

    fn check_sync(&self, bytes: &[u8]) -> Result<(), NoFrame> {
        let found = bytes.first_chunk().ok_or(NoFrame::Needs(SYNC_LEN))?;
        if Some(found) != self.sync.as_ref() {
            return Err(NoFrame::Damaged("a sync marker differs from the header's"));
        }
        Ok(())
    }

    fn parse_block(&self, bytes: &[u8]) -> Result<Frame, NoFrame> {
        self.check_sync(bytes)?;
        let number_at = |at: usize| {
            let rest = bytes.get(at..).unwrap_or_default();
            let (number, len) = vint::decode(rest).ok_or(NoFrame::Needs(at + rest.len() + 1))?;
            if number as u64 > MAX_FIELD_BYTES as u64 {
                return Err(NoFrame::Damaged("a length in a block is out of range"));
            }
            Ok((number as usize, at + len))
        };
        let (records, mut end) = number_at(SYNC_LEN)?;
        let mut buffers = [const { 0..0 }; 4];
        for buffer in &mut buffers {
            let (len, start) = number_at(end)?;
            end = start + len;
            *buffer = start..end;
        }
        if end > bytes.len() {
            return Err(NoFrame::Needs(end));
        }
        Ok(Frame::Block { records, buffers })
    }
}
