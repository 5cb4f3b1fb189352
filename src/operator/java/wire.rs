//! Messages to and from the bridge: a tag, a length of four bytes, and that many bytes.
//!
//! Numbers are big-endian. A string is its length and its UTF-8, and a map its number of entries
//! and their strings. Counters fill the rest of a message, each as two strings and a long.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use crate::job::{Counters, Failure};

const HEADER_BYTES: usize = 5;

/// The same as in Tag.java.
pub mod tag {
    /// To a JVM: a map of parameters. From a driver: maps of facts, of settings and of defaults.
    pub const JOB: u8 = b'J';
    /// From a JVM: whether the whole job must end, and a stack trace. To a driver: a message.
    pub const FAILED: u8 = b'X';
    /// From a JVM: a fraction and a status. To a driver: the fractions of maps and of reduces.
    pub const PROGRESS: u8 = b'S';
    /// From a task: whether its JVM can be reused, and counters. From a committer: nothing. To a
    /// driver: the job's state, the cause of a failure, whether counters are known, and those.
    pub const DONE: u8 = b'D';

    /// An attempt's id, its directory for spills, and the offset of its split.
    pub const TASK: u8 = b'T';
    /// From a JVM: records, each after its partition and its two lengths. To a JVM: the fraction
    /// read so far, then records, each after its two lengths.
    pub const RECORDS: u8 = b'R';
    /// There are no more records.
    pub const END: u8 = b'E';
    /// A JVM waits for records.
    pub const PULL: u8 = b'P';
    /// From a JVM: it has a combiner. To a JVM: it is to run that.
    pub const COMBINE: u8 = b'C';
    pub const WANTS_TO_COMMIT: u8 = b'W';
    /// Ends a JVM's wait. Where it merges, with a file and the offset and length of each segment.
    pub const GO_ON: u8 = b'G';

    pub const SET_UP_JOB: u8 = b's';
    pub const COMMIT_JOB: u8 = b'c';
    /// With the number of the ApplicationMaster that began it.
    pub const RESUME_COMMIT: u8 = b'r';
    /// With the job's state.
    pub const ABORT_JOB: u8 = b'a';
    /// With an attempt's id. It has no answer.
    pub const ABORT_TASK: u8 = b't';

    /// The job's level, and why it is no higher.
    pub const LEVEL: u8 = b'L';
    /// With the job's URL.
    pub const STARTED: u8 = b'B';
    /// An attempt's id, status, cause of failure, first and last millisecond, and counters.
    pub const ATTEMPT: u8 = b'A';
    pub const KILL: u8 = b'K';
}

/// A message being written.
pub struct Outgoing(Vec<u8>);

impl Outgoing {
    pub fn new(tag: u8) -> Outgoing {
        Outgoing(vec![tag, 0, 0, 0, 0])
    }

    /// Empties it, and keeps its buffer.
    pub fn restart(&mut self, tag: u8) -> &mut Self {
        self.0.truncate(HEADER_BYTES);
        self.0[0] = tag;
        self
    }

    #[inline]
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }

    #[inline]
    pub fn int(&mut self, value: u32) -> &mut Self {
        self.0.extend_from_slice(&value.to_be_bytes());
        self
    }

    pub fn long(&mut self, value: u64) -> &mut Self {
        self.0.extend_from_slice(&value.to_be_bytes());
        self
    }

    pub fn float(&mut self, value: f32) -> &mut Self {
        self.int(value.to_bits())
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.int(text.len() as u32).0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn map(&mut self, entries: &[(String, String)]) -> &mut Self {
        self.int(entries.len() as u32);
        entries.iter().fold(self, |message, (key, value)| message.string(key).string(value))
    }

    pub fn counters(&mut self, counters: &Counters) -> &mut Self {
        for group in counters.groups() {
            for (name, value) in &group.counters {
                self.string(&group.name).string(name).long(*value as u64);
            }
        }
        self
    }

    pub fn send(&mut self, mut to: impl Write) -> io::Result<()> {
        let len = i32::try_from(self.0.len() - HEADER_BYTES).map_err(io::Error::other)?;
        self.0[1..HEADER_BYTES].copy_from_slice(&len.to_be_bytes());
        to.write_all(&self.0)
    }
}

/// Reads a message into `body`, and returns its tag.
pub fn receive(mut from: impl Read, body: &mut Vec<u8>) -> io::Result<u8> {
    let mut header = [0; HEADER_BYTES];
    from.read_exact(&mut header)?;
    let [tag, len @ ..] = header;
    let len = usize::try_from(i32::from_be_bytes(len)).map_err(io::Error::other)?;
    body.resize(len, 0);
    from.read_exact(body)?;
    Ok(tag)
}

/// The part of a message that has yet to be read.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    fn take(&mut self, len: usize) -> Result<&'a [u8], Failure> {
        self.0.split_off(..len).ok_or_else(garbled)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Failure> {
        Ok(self.take(N)?.try_into().expect("that many bytes were taken"))
    }

    #[inline]
    pub fn int(&mut self) -> Result<u32, Failure> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn float(&mut self) -> Result<f32, Failure> {
        self.int().map(f32::from_bits)
    }

    pub fn string(&mut self) -> Result<String, Failure> {
        let len = self.int()?;
        Ok(String::from_utf8_lossy(self.take(len as usize)?).into_owned())
    }

    pub fn map(&mut self) -> Result<BTreeMap<String, String>, Failure> {
        (0..self.int()?).map(|_| Ok((self.string()?, self.string()?))).collect()
    }

    pub fn counters(&mut self) -> Result<Counters, Failure> {
        let mut counters = Counters::default();
        while !self.0.is_empty() {
            let (group, name) = (self.string()?, self.string()?);
            counters.add_named(&group, &name, i64::from_be_bytes(self.array()?));
        }
        Ok(counters)
    }

    /// The next partition, key and value, which are still serialised.
    #[inline(always)]
    pub fn record(&mut self) -> Result<Option<Record<'a>>, Failure> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (partition, key, value) = (self.int()?, self.int()?, self.int()?);
        Ok(Some((partition, self.take(key as usize)?, self.take(value as usize)?)))
    }
}

pub type Record<'a> = (u32, &'a [u8], &'a [u8]);

#[cold]
pub fn garbled() -> Failure {
    Failure::user("the JVM's messages are garbled; does the job's code use file descriptor 0?")
}
