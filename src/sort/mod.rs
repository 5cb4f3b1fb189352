//! Sorting more records than fit in memory. Knows nothing of jobs.
//!
//! ```text
//! records ─► FoldTable ─► SortBuffer ─► Run ─► Segment ─┐
//!            (optional)                 Run ─► Segment ─┴─► Merger ─► records
//! ```

mod ahead;
mod block;
mod buffer;
mod declared;
mod entry;
mod fold;
mod frame;
mod key_field;
mod memory;
mod merge;
mod order;
mod run;
mod store;
#[cfg(test)]
mod tests;
mod tuple;

use std::io;
use std::path::PathBuf;

pub use buffer::{SortBuffer, SortedBuffer};
pub use declared::DeclaredKey;
pub use fold::{Drained, Fold, FoldTable};
pub use key_field::*;
pub use memory::{Budget, Reservation};
pub use merge::{Merger, narrow};
pub use order::KeyOrder;
pub use run::{Extent, Run, RunWriter, Segment};
pub use store::{Store, StoreWriter, create_shared_with_group};
pub use tuple::TupleField;

/// The partition number shares an entry with the key, and must leave it some room.
pub const MAX_PARTITIONS: u32 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot get {bytes} bytes of memory: {source}; lower stampede.memory.mb")]
    Memory { bytes: usize, source: io::Error },
    #[error("cannot write intermediate data to {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error("cannot read the block at byte {offset} of {}: {cause}", path.display())]
    Read { path: PathBuf, offset: u64, origin: Option<u64>, cause: String },
    #[error("cannot start a thread to merge map output: {0}")]
    Thread(io::Error),
    #[error("a record of {bytes} bytes is past the limit of 4 GiB")]
    RecordTooLarge { bytes: usize },
}
