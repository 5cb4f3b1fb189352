//! Records to a directory of files: the key is the name and the value the content.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Encoder, Output, Part};
use crate::format::{Batch, RecordTypes};
use crate::fs::{self, CreateOptions, FileSystem, Path};
use crate::seq::field::{self, quote};

#[derive(Clone)]
pub struct Files {
    pub file_system: Arc<dyn FileSystem>,
    pub dir: Path,
}

impl Output for Files {
    fn unit_bytes(&self) -> usize {
        1
    }

    fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(self.clone()))
    }
}

impl Encoder for Files {
    fn push(&mut self, types: &RecordTypes, batch: Batch<'_>, _: &mut Part) -> Result<()> {
        let mut buffers = [Vec::new(), Vec::new()];
        for (key, value) in batch.iter() {
            let mut fields = [key, value];
            for ((field, class), text) in
                fields.iter_mut().zip([&types.key, &types.value]).zip(&mut buffers)
            {
                if !field::is_string(class) && !field::is_opaque(class) {
                    text.clear();
                    class.write_text(field, text)?;
                    *field = text;
                }
            }
            let [key, content] = fields;
            let name = relative_name(key).with_context(|| {
                format!("the key {} is no name for a file in the output", quote(key))
            })?;
            match self.file_system.write(&self.dir.join(name), content, &CreateOptions::default()) {
                Ok(()) => {}
                Err(error)
                    if matches!(
                        error.kind(),
                        fs::ErrorKind::AlreadyExists | fs::ErrorKind::NotADirectory
                    ) =>
                {
                    bail!("the key {} names the same file or directory as another", quote(key));
                }
                Err(error) => bail!("the file for the key {}: {}", quote(key), error.cause()),
            }
        }
        Ok(())
    }
}

/// The key as a path that cannot leave the directory. A leading `/` is dropped, as `tar` drops it.
fn relative_name(key: &[u8]) -> Option<&str> {
    let name = str::from_utf8(key).ok()?.trim_start_matches('/');
    let last = name.rsplit('/').next()?;
    // Hadoop takes such a file for another's checksums, and replaces or removes it with that one.
    let is_checksums = last.starts_with('.') && last.ends_with(".crc");
    let is_unfit = matches!(last, "" | ".") || name.contains('\0') || is_checksums;
    (!is_unfit && name.split('/').all(|component| component != "..")).then_some(name)
}
