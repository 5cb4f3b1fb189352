//! A task's part file.

use std::io::{self, Write};

use super::flat::{FlatWriter, Style};
use super::sequence::{self, MapFileWriter};
use super::settings::{self, FIELD_CLASSES, FINAL_SYNC, SEPARATOR, SequenceOptions};
use crate::conf::Conf;
use crate::format::sequence::Header;
use crate::format::{Batch, RecordTypes};
use crate::fs::{self, CreateOptions, FileSystems, FileWriter, Path};
use crate::job::{Api, Failure, Output, OutputFormat, TaskId};

/// Writes the records of one task. Only [`close`](Self::close) makes its files whole.
pub trait RecordWriter: Send {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure>;

    /// Returns the number of bytes written, as they are stored.
    fn close(self: Box<Self>) -> Result<u64, Failure>;
}

/// Starts the part of `task` in `dir`, which is its attempt's directory.
pub fn create(
    output: &Output,
    types: &RecordTypes,
    dir: &Path,
    task: TaskId,
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Box<dyn RecordWriter>, Failure> {
    let part = Part {
        format: output.format,
        api: output.api,
        types: types.clone(),
        path: dir.join(settings::part_name(output.api, task, conf)),
        conf: conf.clone(),
        file_systems: file_systems.clone(),
    };
    if output.lazy { Ok(Box::new(Lazy { part, writer: None })) } else { part.create() }
}

/// All that it takes to create a part.
struct Part {
    format: OutputFormat,
    api: Api,
    types: RecordTypes,
    path: Path,
    conf: Conf,
    file_systems: FileSystems,
}

impl Part {
    fn create(&self) -> Result<Box<dyn RecordWriter>, Failure> {
        let Self { format, types, path, conf, file_systems, .. } = self;

        Ok(match format {
            OutputFormat::Text => {
                let codec = settings::codec(conf)?;
                let style = Style::text(types, conf.get_or(SEPARATOR, "\t").as_bytes())?;
                let suffix = codec.map_or("", |codec| codec.suffix());
                let path = path.with_path(&format!("{}{suffix}", path.path()));
                Box::new(FlatWriter::new(PartFile::create(path, file_systems)?, style, codec)?)
            }
            OutputFormat::Tera => {
                let mut file = PartFile::create(path.clone(), file_systems)?;
                // On Hadoop's local file system, `hsync` does not reach the disk either.
                file.must_sync = conf.get_bool(FINAL_SYNC, true) && !path.is_local();
                Box::new(FlatWriter::new(file, Style::Raw, None)?)
            }
            OutputFormat::SequenceFile
            | OutputFormat::SequenceFileAsBinary
            | OutputFormat::MapFile => self.create_sequence()?,
            OutputFormat::Null => Box::new(Discard),
        })
    }

    fn create_sequence(&self) -> Result<Box<dyn RecordWriter>, Failure> {
        let Self { format, api, types, path, conf, file_systems } = self;
        let SequenceOptions { compression, block_bytes, index_interval } =
            SequenceOptions::new(*format, conf)?;
        let declared = settings::declared_types(*api, types, conf);
        let mismatch = settings::mismatch(*format, types, &declared);
        let types = match format {
            OutputFormat::SequenceFileAsBinary => settings::binary_header_types(&declared, conf),
            _ => declared,
        };
        let listed = |name: &str| Some((name.into(), conf.get(name)?.as_bytes().to_vec()));
        let metadata = FIELD_CLASSES.into_iter().filter_map(listed).collect();
        let header = Header { metadata, ..Header::new(types, compression) };
        let writer: Box<dyn RecordWriter> = if *format == OutputFormat::MapFile {
            Box::new(MapFileWriter::create(
                path,
                &header,
                block_bytes,
                index_interval,
                file_systems,
            )?)
        } else {
            sequence::create(PartFile::create(path.clone(), file_systems)?, header, block_bytes)?
        };
        Ok(match mismatch {
            Some(failure) => Box::new(OnlyEmpty { writer, failure }),
            None => writer,
        })
    }
}

/// Fails at the first record. As in Hadoop, a task that has none still leaves a valid part.
struct OnlyEmpty {
    writer: Box<dyn RecordWriter>,
    failure: Failure,
}

impl RecordWriter for OnlyEmpty {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        if batch.is_empty() { Ok(()) } else { Err(self.failure.clone()) }
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        self.writer.close()
    }
}

/// Creates its part with the first record.
struct Lazy {
    part: Part,
    writer: Option<Box<dyn RecordWriter>>,
}

impl RecordWriter for Lazy {
    fn write(&mut self, batch: Batch<'_>) -> Result<(), Failure> {
        match &mut self.writer {
            Some(writer) => writer.write(batch),
            None if batch.is_empty() => Ok(()),
            None => self.writer.insert(self.part.create()?).write(batch),
        }
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        self.writer.map_or(Ok(0), |writer| writer.close())
    }
}

struct Discard;

impl RecordWriter for Discard {
    fn write(&mut self, _: Batch<'_>) -> Result<(), Failure> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<u64, Failure> {
        Ok(0)
    }
}

/// A new file that counts the bytes written to it.
pub(super) struct PartFile {
    pub path: Path,
    file: Box<dyn FileWriter>,
    len: u64,
    /// Whether the bytes must be on disk before the file is closed.
    must_sync: bool,
}

impl PartFile {
    pub(super) fn create(path: Path, file_systems: &FileSystems) -> Result<Self, Failure> {
        let file = file_systems.get(&path)?.create(&path, &CreateOptions::default())?;
        Ok(Self { path, file, len: 0, must_sync: false })
    }

    /// Returns the file's length.
    pub(super) fn close(mut self) -> Result<u64, Failure> {
        if self.must_sync {
            self.file.sync()?;
        }
        self.file.close()?;
        Ok(self.len)
    }
}

impl Write for PartFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&len| self.len += len as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Tells a fault of the file system from a record that the format cannot take.
pub(super) fn write_failure(path: &Path, error: io::Error) -> Failure {
    match fs::Error::inside(&error) {
        Some(error) => error.clone().into(),
        None => Failure::user(format!("{path}: {error}")),
    }
}
