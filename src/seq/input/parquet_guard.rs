//! What stands between the Parquet library and a damaged file, in which it trusts too much.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Seek};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

use crate::fs::FileReader;

/// The library's decoders assert what a damaged page can make false. Inside `read` that is an
/// error in the file, and prints nothing.
pub(super) fn guarded<T>(read: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    outcome.unwrap_or_else(|_| anyhow::bail!("the file is damaged"))
}

/// Refuses a dictionary that claims more values than it has bits. The library would allocate them.
pub(super) struct CheckedPages(pub SerializedPageReader<File>);

impl PageReader for CheckedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.0.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, .. })
                if num_values as usize > 8 * buf.len() =>
            {
                Err(ParquetError::General(format!(
                    "a dictionary cannot hold its {num_values} values"
                )))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for CheckedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A file on any of our file systems, for the library to read. Clones share one position.
#[derive(Clone)]
pub(super) struct File {
    input: Arc<Mutex<BufReader<Box<dyn FileReader>>>>,
    len: u64,
}

impl File {
    pub fn new(input: Box<dyn FileReader>) -> Self {
        Self { len: input.file_len(), input: Arc::new(Mutex::new(BufReader::new(input))) }
    }

    fn input(&self) -> MutexGuard<'_, BufReader<Box<dyn FileReader>>> {
        self.input.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input().read(buffer)
    }
}

impl Length for File {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for File {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut input = self.input();
        let distance = start.min(self.len) as i64 - input.stream_position()? as i64;
        input.seek_relative(distance)?;
        Ok(self.clone())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.len.saturating_sub(start) {
            let message = format!("at byte {start}: {length} bytes run past the end of the file");
            return Err(ParquetError::EOF(message));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
