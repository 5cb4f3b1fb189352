//! Bytes to records and back, over `std::io`.

mod codec;
pub mod java;
pub mod map_file;
pub mod map_writable;
mod record;
pub(crate) mod scan;
pub mod sequence;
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
