//! Bytes to records and back, over `std::io`.
//!
//! With `default-features = false` this module is the whole crate, and needs only the codecs.
//! Keys and values are *payloads*: see [`WritableType`].
//!
//! ```
//! use stampede::format::sequence::{Compression, DEFAULT_BLOCK_BYTES, Header, Reader, Writer};
//! use stampede::format::{Codec, RecordTypes, WritableType};
//!
//! let types = RecordTypes::new(WritableType::Text, WritableType::Long);
//! let header = Header::new(types, Compression::Block(Codec::Zlib));
//! let mut writer = Writer::new(Vec::new(), &header, DEFAULT_BLOCK_BYTES)?;
//! writer.append(b"answer", &42i64.to_be_bytes())?;
//! let file = writer.finish()?;
//!
//! let (mut reader, mut records) = (Reader::new(&file[..])?, Vec::new());
//! while let Some(batch) = reader.next_batch()? {
//!     for (key, value) in batch.iter() {
//!         records.push((key.to_vec(), WritableType::Long.integer(value)));
//!     }
//! }
//! assert_eq!(records, [(b"answer".to_vec(), Some(42))]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod codec;
pub mod java;
pub mod map_file;
pub mod map_writable;
mod record;
#[doc(hidden)]
pub mod scan;
pub mod sequence;
#[doc(hidden)]
pub mod spare;
pub mod typed_bytes;
pub mod vint;
mod writable;

pub use codec::{Bzip2Blocks, Codec, Compressor, Decoder, Decompressor, Encoder};
pub use record::{Batch, BatchBuffer, MAX_FIELD_BYTES, Span};
pub use writable::{RecordTypes, WritableType};

/// The error for bytes that break their format.
pub fn invalid_data(message: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, message.into())
}
