//! Decompressing on a thread of its own, so that a file which cannot be split still gets two cores.

use std::io::{self, Cursor, Read};
use std::thread;

use crossbeam_channel::Receiver;

use super::window::READ_BYTES;

/// Enough to ride out a pause of either thread, such as the hand-over of a sort buffer.
const CHUNKS_AHEAD: usize = 8;

pub(super) struct ReadAhead {
    /// An empty chunk is the end. The thread stops there, at an error, or when this is dropped.
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl ReadAhead {
    pub(super) fn start(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = crossbeam_channel::bounded(CHUNKS_AHEAD);
        thread::Builder::new().name("read ahead".into()).spawn(move || {
            loop {
                let mut chunk = Vec::with_capacity(READ_BYTES);
                let read = source.by_ref().take(READ_BYTES as u64).read_to_end(&mut chunk);
                let is_last = !matches!(read, Ok(1..));
                if sender.send(read.map(|_| chunk)).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Self { chunks, chunk: Cursor::default(), has_ended: false })
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 && !self.has_ended {
            let chunk = self.chunks.recv().map_err(|_| io::Error::other("its decoder crashed"))?;
            self.chunk = Cursor::new(chunk?);
            self.has_ended = self.chunk.get_ref().is_empty();
        }
        self.chunk.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Failing(fn() -> io::Error);

    impl Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(self.0())
        }
    }

    #[test]
    fn only_the_real_end_reads_as_the_end() {
        let bytes: Vec<u8> = (0..20 * READ_BYTES + 7).map(|n| (n % 251) as u8).collect();
        let read = |source: Box<dyn Read + Send>| {
            let mut all = Vec::new();
            ReadAhead::start(source)?.read_to_end(&mut all).map(|_| all)
        };
        let start = || Cursor::new(bytes.clone());
        assert!(read(Box::new(start())).unwrap() == bytes);
        let cut = start().chain(Failing(|| io::Error::other("cut")));
        assert_eq!(read(Box::new(cut)).unwrap_err().to_string(), "cut");
        assert!(read(Box::new(start().chain(Failing(|| panic!())))).is_err());
    }
}
