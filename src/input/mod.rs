//! Input formats: from a job's paths to splits, and from a split to batches of records.

mod ahead;
mod combine;
mod file;
mod fixed;
mod generated;
mod lines;
mod listing;
mod reader;
mod sequence;
mod settings;
mod splits;
#[cfg(test)]
mod tests;
mod window;
mod xml;

pub use reader::{RecordReader, open, record_types};
pub use settings::SETTINGS;
pub use splits::plan_splits;

/// The most records in a batch, which keeps its spans in the cache.
const BATCH_RECORDS: usize = 2048;

/// How much of `whole` is `part`, at most 1.
fn fraction(part: u64, whole: u64) -> f32 {
    (part as f32 / whole.max(1) as f32).min(1.0)
}
