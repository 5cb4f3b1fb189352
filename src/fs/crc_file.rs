//! Reads a local file that Hadoop wrote, checking it against the `.crc` file beside it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::checksum::{ChunkSums, Crc};
use super::cursor::{Source, copy_prefix};
use super::{Error, ErrorKind, Path, Result};

/// The magic, then the chunk length.
const HEADER_BYTES: usize = 8;
/// Far above the usual 512; it bounds what a damaged header can make us allocate.
const MAX_CHUNK_BYTES: usize = 16 << 20;
/// How much is read ahead for a caller whose reads are too small to check in place.
const STAGE_BYTES: usize = 32 << 10;

/// Where Hadoop keeps the checksums of `path`.
pub(super) fn checksum_path(path: &Path) -> Path {
    path.join(format!("../.{}.crc", path.name()))
}

/// The chunks of a local file that its `.crc` file shows to be damaged, in order, for a reader
/// that means to go on past them. A chunk that was cut short cannot be judged.
pub fn damaged_chunks(path: &Path) -> Result<Vec<Range<u64>>> {
    let Some(mut crc) = CrcFile::of(path) else { return Ok(Vec::new()) };
    let len_of = |file: &File| file.metadata().map(|it| it.len());
    let file = File::open(path.path()).map_err(|error| Error::from_io(path, error))?;
    let (len, sums_len) = (len_of(&file).and_then(|len| Ok((len, len_of(&crc.file)?))))
        .map_err(|error| Error::from_io(path, error))?;
    let is_cut = sums_len > (HEADER_BYTES + crc.checksums.len_for(len as usize)) as u64;
    let chunk_len = crc.checksums.chunk_len;
    let end = if is_cut { len - len % chunk_len as u64 } else { len };
    let mut buffer = vec![0; STAGE_BYTES.next_multiple_of(chunk_len)];
    let (stage_len, mut damaged) = (buffer.len(), Vec::new());
    let mut is_damaged = |range: &Range<u64>| {
        let data = &mut buffer[..(range.end - range.start) as usize];
        match crc.read_checked(&file, path, range.start, data) {
            Err(error) if error.kind() == ErrorKind::Corrupt => Ok(true),
            checked => checked.map(|()| false),
        }
    };
    let cut = |whole: Range<u64>, step: usize| {
        whole.clone().step_by(step).map(move |start| start..whole.end.min(start + step as u64))
    };
    for stage in cut(0..end, stage_len) {
        if is_damaged(&stage)? {
            for chunk in cut(stage, chunk_len) {
                if is_damaged(&chunk)? {
                    damaged.push(chunk);
                }
            }
        }
    }
    Ok(damaged)
}

pub(super) struct CrcFile {
    file: File,
    checksums: ChunkSums,
    sums: Vec<u8>,
}

impl CrcFile {
    /// `None` if there is none, or if it is not Hadoop's, which Hadoop ignores too.
    pub fn of(path: &Path) -> Option<Self> {
        let mut file = File::open(checksum_path(path).path()).ok()?;
        let mut header = [0; HEADER_BYTES];
        file.read_exact(&mut header).ok()?;
        let chunk_len =
            u32::from_be_bytes(header.strip_prefix(b"crc\0")?.try_into().ok()?) as usize;
        let checksums = ChunkSums { crc: Crc::Ieee, chunk_len };
        (1..=MAX_CHUNK_BYTES).contains(&chunk_len).then_some(Self {
            file,
            checksums,
            sums: Vec::new(),
        })
    }

    /// Fills `data` from `offset` of `file`, a chunk's boundary.
    fn read_checked(
        &mut self,
        file: &File,
        path: &Path,
        offset: u64,
        data: &mut [u8],
    ) -> Result<()> {
        file.read_exact_at(data, offset).map_err(|error| Error::from_io(path, error))?;
        self.sums.resize(self.checksums.len_for(data.len()), 0);
        let sums_offset = HEADER_BYTES + self.checksums.len_for(offset as usize);
        let mismatch = match self.file.read_exact_at(&mut self.sums, sums_offset as u64) {
            Ok(()) => self.checksums.first_mismatch(data, &self.sums),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Some(0),
            Err(error) => return Err(Error::from_io(checksum_path(path), error)),
        };
        mismatch.map_or(Ok(()), |within| {
            let cause = format!(
                "checksum mismatch from byte {}; if the file was edited on purpose, remove {}",
                offset + within as u64,
                checksum_path(path).path()
            );
            Err(Error::new(ErrorKind::Corrupt, path, cause))
        })
    }
}

pub(super) struct CheckedReader {
    file: File,
    path: Path,
    crc: CrcFile,
    len: u64,
    /// Checked bytes from `staged_offset` on.
    staged: Vec<u8>,
    staged_offset: u64,
}

impl CheckedReader {
    pub fn new(file: File, path: Path, crc: CrcFile, len: u64) -> Self {
        Self { file, path, crc, len, staged: Vec::new(), staged_offset: 0 }
    }
}

impl Source for CheckedReader {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&mut self, wanted: Range<u64>, buf: &mut [u8]) -> Result<usize> {
        let (position, chunk_len) = (wanted.start, self.crc.checksums.chunk_len);
        let chunk_start = position - position % chunk_len as u64;
        if !(self.staged_offset..self.staged_offset + self.staged.len() as u64).contains(&position)
        {
            if position == chunk_start && buf.len() >= STAGE_BYTES.max(chunk_len) {
                let len = buf.len() - buf.len() % chunk_len;
                return self
                    .crc
                    .read_checked(&self.file, &self.path, position, &mut buf[..len])
                    .map(|()| len);
            }
            let len = (self.len - chunk_start).min(STAGE_BYTES.next_multiple_of(chunk_len) as u64);
            let mut staged = std::mem::take(&mut self.staged);
            staged.resize(len as usize, 0);
            self.crc.read_checked(&self.file, &self.path, chunk_start, &mut staged)?;
            (self.staged, self.staged_offset) = (staged, chunk_start);
        }
        Ok(copy_prefix(&self.staged[(position - self.staged_offset) as usize..], buf))
    }
}
