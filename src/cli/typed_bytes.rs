//! Streaming's `dumptb` and `loadtb`, which carry records between files and pipes as typed bytes.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail};

use super::{Site, log};
use crate::conf::{self, Conf};
use crate::format::sequence::{Compression, DEFAULT_BLOCK_BYTES, Header, Writer};
use crate::format::{Codec, RecordTypes, WritableType, typed_bytes};
use crate::fs::{self, CreateOptions, FileStatus, FileSystems, FileWriter, Path};
use crate::input::{self, RecordReader};
use crate::job::{Failure, FileRange, InputFormat, Split, SplitSource};
use crate::planner::Error;

/// Hadoop's tools return -1 here.
const NO_SUCH_WORK: u8 = 255;

fn target(site: &Site, args: &[String]) -> Result<(Conf, FileSystems, Path), Error> {
    let (conf, args) = site.with_options(args)?;
    let file_systems = FileSystems::new(&conf, &conf::user_name());
    let path =
        file_systems.qualify(args.first().ok_or(Error::Usage("a path is required".into()))?)?;
    file_systems.get(&path)?;
    Ok((conf, file_systems, path))
}

/// A reader of all of a file.
pub fn open_whole(
    file: &FileStatus,
    format: InputFormat,
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Box<dyn RecordReader>, Failure> {
    let range = FileRange { path: file.path.clone(), start: 0, len: file.len };
    input::open(&format, &Split::anywhere(SplitSource::Files(vec![range])), conf, file_systems)
}

pub fn dump(site: &Site, args: &[String]) -> Result<u8> {
    let (conf, file_systems, pattern) = target(site, args)?;
    let file_system = file_systems.get(&pattern)?;
    let matches = fs::glob(&*file_system, &pattern)?;
    if matches.is_empty() {
        log::print(&format!("{pattern} matches no file"));
        return Ok(NO_SUCH_WORK);
    }
    // Every file is opened once beforehand, so that Hadoop can take over while nothing is printed.
    let mut files = Vec::new();
    for found in matches {
        files.extend(file_system.list(&found.path)?.into_iter().filter(|file| file.len > 0));
    }
    let open = |file| open_whole(file, InputFormat::Auto, &conf, &file_systems);
    for file in &files {
        crate::planner::check_types(&open(file).map_err(Error::of_task)?.types())?;
    }
    let (mut out, mut buffer) = (io::stdout().lock(), Vec::new());
    for file in &files {
        let mut reader = open(file)?;
        let types = reader.types();
        while let Some(batch) = reader.next_batch()? {
            buffer.clear();
            for (key, value) in batch.iter() {
                typed_bytes::write_writable(&types.key, key, &mut buffer)?;
                typed_bytes::write_writable(&types.value, value, &mut buffer)?;
            }
            out.write_all(&buffer)?;
        }
    }
    out.flush()?;
    Ok(0)
}

pub fn load(site: &Site, args: &[String]) -> Result<u8> {
    let (conf, file_systems, path) = target(site, args)?;
    let file_system = file_systems.get(&path)?;
    if file_system.exists(&path)? {
        log::print(&format!("{path} exists already"));
        return Ok(NO_SUCH_WORK);
    }
    let compression = match &*conf.get_or("io.seqfile.compression.type", "RECORD") {
        "NONE" => Compression::None,
        "RECORD" => Compression::Record(Codec::Zlib),
        "BLOCK" => Compression::Block(Codec::Zlib),
        other => bail!("io.seqfile.compression.type is {other}, not NONE, RECORD or BLOCK"),
    };
    let types = RecordTypes::new(WritableType::TypedBytes, WritableType::TypedBytes);
    let file = file_system.create(&path, &CreateOptions::default())?;
    let copied = copy_records(io::stdin().lock(), file, &Header::new(types, compression));
    if copied.is_err() {
        // A shorter file would pass for a whole one.
        file_system.delete(&path, false)?;
    }
    copied.map(|()| 0)
}

fn copy_records(mut input: impl Read, file: Box<dyn FileWriter>, header: &Header) -> Result<()> {
    let mut writer = Writer::new(file, header, DEFAULT_BLOCK_BYTES)?;
    let (mut buffer, mut offset) = (Vec::new(), 0);
    loop {
        // Doubling keeps the rescanning of one huge record linear.
        let wanted = buffer.len().max(1 << 18) as u64;
        if input.by_ref().take(wanted).read_to_end(&mut buffer)? == 0 {
            break;
        }
        let mut rest = &buffer[..];
        while let Some((key, value)) =
            first_record(rest).with_context(|| format!("standard input, at byte {offset}"))?
        {
            writer.append(key, value)?;
            rest = &rest[key.len() + value.len()..];
            offset += key.len() + value.len();
        }
        buffer.drain(..buffer.len() - rest.len());
    }
    if !buffer.is_empty() {
        bail!("standard input ends inside the record that starts at byte {offset}");
    }
    Ok(writer.finish()?.close()?)
}

fn first_record(bytes: &[u8]) -> io::Result<Option<(&[u8], &[u8])>> {
    let Some(key_len) = typed_bytes::value_len(bytes)? else { return Ok(None) };
    let (key, rest) = bytes.split_at(key_len);
    Ok(typed_bytes::value_len(rest)?.map(|value_len| (key, &rest[..value_len])))
}
