//! Output formats, and the committer that makes their files appear together.

mod behind;
mod committer;
mod flat;
mod sequence;
mod settings;
#[cfg(test)]
mod tests;
mod writer;

pub use behind::WriteBehind;
pub use committer::{Committer, FileCommitter, SUCCESS_FILE, Setback};
pub use settings::{FIELD_CLASSES, SETTINGS, check, check_absent};
pub use writer::{RecordWriter, create};
