//! SequenceFiles: a [`Header`], then frames.
//!
//! ```text
//! sync    -1 (int32), the header's 16-byte marker
//! record  key + value length (int32), key length (int32), key, value
//! block   a sync, record count (vint), then four compressed buffers, each after its length (vint):
//!         key lengths, keys, value lengths, values
//! ```
//!
//! A BLOCK file holds only blocks. Any other holds records with a sync here and there, and a RECORD
//! file compresses each value on its own.
//!
//! [`Reader`] and [`Writer`] do everything on one thread. To use several, cut the file with
//! [`Chunks`], which is quick, and give each thread a [`Decoder`] or an [`Encoder`].

mod decode;
mod frame;
mod header;
mod read;
mod salvage;
#[cfg(test)]
mod tests;
mod window;
mod write;

use std::io;

pub use decode::Decoder;
pub use header::{Compression, Header, other_format};
pub use read::{Chunk, Chunks, Reader};
pub use salvage::{Loss, Salvaged, Salvager};
pub use write::{DEFAULT_BLOCK_BYTES, Encoder, Writer};

/// Bytes that break the format. It travels inside an [`io::Error`] of kind `InvalidData`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {offset}: {problem}")]
pub struct Fault {
    /// Where the record, block or header field at fault begins.
    pub offset: u64,
    pub problem: String,
}

impl Fault {
    #[cold]
    fn new(offset: u64, problem: impl ToString) -> Self {
        Self { offset, problem: problem.to_string() }
    }

    /// The fault inside `error`, unless the bytes could not be read at all.
    pub fn within(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        Self::new(io::ErrorKind::InvalidData, fault)
    }
}
