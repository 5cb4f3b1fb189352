//! Jobs written in Rust: implement [`Mapper`] and [`Reducer`], add them to a [`registry`] and
//! describe the job with a [`JobBuilder`].

mod builder;
pub mod examples;

pub use builder::JobBuilder;

pub use crate::task::{Emitter, Mapper, Reducer, Registry, TaskContext, Values};

/// Every built-in operator: Streaming's, the library's and the examples'.
pub fn registry() -> Registry {
    let mut registry = crate::operator::registry();
    examples::register(&mut registry);
    registry
}
