//! Jobs written in Rust, over typed keys and values. The crate's root exports what users need.
//!
//! ```text
//! Maps ─► Job ─► Run or Test ─► plan          Source ─► mapper::run ─► Out ─► the engine's
//!          └───► operators in a registry                 reducer::run ─► Out ─► Emitter
//! ```
//! The loop over records is compiled for each mapper and reducer. All else works on bytes.

mod blame;
mod datum;
mod driver;
pub mod examples;
mod job;
mod mapper;
mod operators;
mod out;
mod reducer;
mod shape;
mod source;
mod task;
mod testing;
#[cfg(test)]
mod tests;

pub use anyhow::{Error, Result};
pub use datum::{Datum, Text};
pub use driver::{Driver, Finished, Run};
pub(crate) use driver::{Usage, registry_of};
pub use job::{Job, Maps};
pub use mapper::Mapper;
pub use out::Out;
pub use reducer::{Reducer, Sum, Values};
pub use source::{Files, InputFormat, Records, Source, Split};
pub use task::{Settings, Task};
pub use testing::{Test, Tested};

use crate::task::Registry;

/// Every built-in operator: Streaming's, the library's and the examples'.
pub fn registry() -> Registry {
    let mut registry = crate::operator::registry();
    examples::register(&mut registry);
    registry
}
