//! One attempt at one task, and the traits that it runs.
//!
//! ```text
//! map:     split ─► MapOperator ─► Emitter ─► Collector ─► runs ─► Shuffle::publish
//! reduce:  Shuffle::fetch ─► Merger ─► ReduceInput ─► ReduceOperator ─► Emitter ─► part file
//! ```
//! An attempt leaves its files in its own directory. Committing them is up to its driver.

mod attempt;
mod buffers;
mod collector;
mod context;
mod emitter;
pub mod hosted;
mod memory;
mod merge;
mod operator;
mod partition;
mod reduce_input;
mod registry;
mod reporter;
mod spill;

pub use attempt::{Finished, run_map, run_reduce};
pub use buffers::SpareBuffers;
pub use context::{JobContext, TaskContext};
pub use emitter::Emitter;
pub use memory::MemoryPlan;
pub use operator::{MapOperator, Mapper, ReduceOperator, Reducer};
pub use partition::KeyPartitioner;
pub use reduce_input::{ReduceInput, Values};
pub use registry::Registry;
pub use reporter::{AttemptReport, HotKey, KillHook, Reporter, Times};
