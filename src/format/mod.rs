//! Bytes to records and back, over `std::io`.

mod record;

pub use record::{Batch, BatchBuffer, MAX_FIELD_BYTES, Span};
