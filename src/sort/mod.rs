//! Key orders, the sort buffer, spills and the merge.

mod key_field;
mod order;

pub use key_field::KeyFields;
pub use order::KeyOrder;
