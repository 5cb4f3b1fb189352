//! The least that a job must do, with no framework and no merge: read and decode its input, pass it
//! through its scripts' pipes, sort it, and write its shuffle bytes and its output, once each.
//!
//! It runs on one thread. The benchmark divides its CPU time, with the DataNodes', by the cores.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use stampede::conf::{self, Conf};
use stampede::format::{Codec, Decoder, Encoder, sequence};
use stampede::fs::{CreateOptions, FileSystems};

/// What is sorted at once.
const RUN_BYTES: usize = 32 << 20;
const READ_BYTES: u64 = 1 << 20;

#[derive(Parser)]
struct Options {
    /// How many scripts each record passes through
    #[arg(long, default_value_t = 0)]
    scripts: u32,
    /// A combiner leaves next to nothing to sort and write
    #[arg(long)]
    combined: bool,
    /// The records are TeraGen's rows, not lines
    #[arg(long)]
    rows: bool,
    /// The input is SequenceFiles
    #[arg(long)]
    sequence: bool,
    /// The output is compressed
    #[arg(long)]
    gzip: bool,
    input: String,
    output: String,
}

struct Floor<'a> {
    options: &'a Options,
    /// What has been read and not yet sorted.
    pending: Vec<u8>,
    entries: Vec<u128>,
    sorted: Vec<u8>,
    shuffle: File,
}

/// Prints the seconds that no second core could have shortened.
pub fn main() -> Result<()> {
    let options = Options::parse();
    let conf = Conf::load(conf::find_site_dir(None)?.as_deref())?;
    let file_systems = FileSystems::new(&conf, &conf::user_name());
    let (input, output) = (&options.input, &options.output);
    let (input, output) = (file_systems.qualify(input)?, file_systems.qualify(output)?);
    let fs = file_systems.get(&input)?;
    let mut part = fs.create(&output.join("part"), &CreateOptions::default())?;
    let mut encoder = None;
    let out: &mut dyn Write = match options.gzip {
        true => encoder.insert(Encoder::new(Codec::Gzip, &mut part)?),
        false => &mut part,
    };
    let (pending, entries, sorted) = Default::default();
    let shuffle = tempfile::tempfile()?;
    let mut floor = Floor { options: &options, pending, entries, sorted, shuffle };
    let mut serial = 0.0;
    for file in fs.list(&input)? {
        let (mut bytes, codec) = (fs.open(&file.path)?, Codec::from_file_name(file.path.name()));
        if options.sequence {
            let mut records = sequence::Reader::new(bytes)?;
            while let Some(batch) = records.next_batch()? {
                for (key, value) in batch.iter() {
                    [key, b"\t", value, b"\n"].iter().for_each(|it| floor.pending.extend(*it));
                }
                floor.pass_on(RUN_BYTES, out)?;
            }
            continue;
        }
        let mut bytes: Box<dyn Read> = match codec {
            Some(codec) => Box::new(Decoder::new(codec, BufReader::with_capacity(1 << 17, bytes))),
            None => Box::new(&mut bytes),
        };
        let mut started = Instant::now();
        while bytes.by_ref().take(READ_BYTES).read_to_end(&mut floor.pending)? > 0 {
            if codec == Some(Codec::Gzip) {
                serial += started.elapsed().as_secs_f64();
            }
            floor.pass_on(RUN_BYTES, out)?;
            started = Instant::now();
        }
    }
    floor.pass_on(1, out)?;
    encoder.map(Encoder::finish).transpose()?;
    part.close()?;
    print!("{serial}");
    Ok(())
}

impl Floor<'_> {
    /// Takes the whole records of `pending` to the output, if it has `least` bytes.
    fn pass_on(&mut self, least: usize, out: &mut dyn Write) -> Result<()> {
        if self.options.combined {
            self.pending.clear();
        }
        if self.pending.len() < least {
            return Ok(());
        }
        for _ in 0..self.options.scripts {
            pipe(&self.pending)?;
        }
        let len = self.sort();
        self.pending.drain(..len);
        self.shuffle.write_all(&self.sorted)?;
        Ok(out.write_all(&self.sorted)?)
    }

    /// Sorts by the first eight bytes, as one integer, and returns the length of the records.
    fn sort(&mut self) -> usize {
        let (records, entries, mut start) = (&self.pending, &mut self.entries, 0);
        let add = |end: usize| {
            let prefix = records[start..].first_chunk().map_or(0, |&it| u64::from_be_bytes(it));
            entries.push(u128::from(prefix) << 64 | (start as u128) << 32 | end as u128);
            start = end;
        };
        match self.options.rows {
            true => (100..=records.len()).step_by(100).for_each(add),
            false => memchr::memchr_iter(b'\n', records).map(|at| at + 1).for_each(add),
        }
        entries.sort_unstable();
        self.sorted.clear();
        for entry in entries.drain(..) {
            self.sorted.extend(&records[(entry >> 32) as u32 as usize..entry as u32 as usize]);
        }
        start
    }
}

fn pipe(bytes: &[u8]) -> Result<()> {
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut stdin, mut stdout) = cat.stdin.take().zip(cat.stdout.take()).context("no pipes")?;
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(bytes));
        let (mut buffer, mut len) = (vec![0; 64 << 10], 0);
        while let read @ 1.. = stdout.read(&mut buffer)? {
            len += read;
        }
        ensure!(cat.wait()?.success() && len == bytes.len(), "cat failed");
        Ok(())
    })
}
