//! From sources in any format to one output in any other.

use std::io::{self, Write};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::annotation::Schema;
use super::input::Inputs;
use super::options::{Format, Options};
use super::output::{self, Output};
use super::{Session, Source, Target, pipeline, target};
use crate::format::Codec;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conversion {
    pub to: Format,
    pub options: Options,
    /// How many records to take, if not all.
    pub limit: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Summary {
    pub records: u64,
    /// What the user should know about the output.
    pub notes: Vec<String>,
}

impl Conversion {
    /// Converts `sources`, in order, to one file or one directory of files.
    pub fn run(&self, sources: Vec<Source>, target: &Target, session: &Session) -> Result<Summary> {
        let mut inputs = Inputs::open(sources, &self.options, session)?;
        let schema = self.schema(&inputs);
        if self.records_classes() {
            inputs.require(schema.types.clone());
        }
        let (mut inputs, mut summary) = (Some(inputs), Summary::default());
        let mut write = |output: &dyn Output, out: &mut dyn Write| {
            let inputs = inputs.take().expect("the output is written once");
            summary = self.write(inputs, output, out, session)?;
            Ok(())
        };
        match (self.to, target) {
            (Format::Files, Target::Stdout) => bail!("files need a directory to go into"),
            (Format::Files, Target::Path(path)) => {
                ensure!(self.options.codec.is_none(), "files are written with no --codec");
                let file_system = session.file_systems.get(path)?;
                target::stage(path, session, &mut |dir| {
                    file_system.mkdirs(dir)?;
                    let files =
                        output::Files { file_system: file_system.clone(), dir: dir.clone() };
                    write(&files, &mut io::sink())
                })?;
            }
            _ => {
                let output = self.output(&schema, target.file_name())?;
                target.write_file(session, &mut |out| write(&*output, out))?;
            }
        }
        Ok(summary)
    }

    /// Whether the output states its classes once, so that all sources must share them.
    pub(super) fn records_classes(&self) -> bool {
        matches!(self.to, Format::Seq | Format::Parquet)
            || self.to == Format::Jsonl && !self.options.plain
    }

    /// That of the first source, with the user's metadata.
    pub(super) fn schema(&self, inputs: &Inputs) -> Schema {
        let mut schema = inputs.schema().clone();
        for (name, value) in &self.options.metadata {
            schema.metadata.retain(|(kept, _)| kept != name.as_bytes());
            schema.metadata.push((name.clone().into(), value.clone().into()));
        }
        schema
    }

    /// The output for a file called `name`, whose suffix may choose a codec for text.
    pub(super) fn output(&self, schema: &Schema, name: &str) -> Result<Box<dyn Output>> {
        let options = &self.options;
        ensure!(
            self.to == Format::Seq || options.compression.is_none(),
            "--compression is for SequenceFiles; use --codec"
        );
        Ok(match self.to {
            Format::Seq => Box::new(output::Sequence(output::header(schema, options)?)),
            Format::Parquet => Box::new(output::Parquet::new(schema, options)?),
            Format::Files => bail!("files go into one directory, so name it without a final /"),
            _ => {
                let by_name = Codec::from_file_name(name);
                let codec = options.codec.map_or(by_name, |choice| choice.0);
                ensure!(
                    name.is_empty() || codec == by_name,
                    "Hadoop tells compressed text by its suffix, and that of {name} is not --codec's"
                );
                Box::new(output::Lines::new(self.to, codec, schema, options))
            }
        })
    }

    pub(super) fn write(
        &self,
        inputs: Inputs,
        output: &dyn Output,
        out: &mut dyn Write,
        session: &Session,
    ) -> Result<Summary> {
        let mut joiner = output.joiner()?;
        let (mut records, mut guarded_cells) = (0, 0);
        pipeline::run(inputs, output, self.limit, session, &mut |part| {
            records += part.records;
            guarded_cells += part.guarded_cells;
            joiner.write(part, out)
        })?;
        let mut notes = joiner.finish(out)?;
        if guarded_cells > 0 {
            notes.push(format!(
                "cells that a spreadsheet would run as formulas were given a leading ' \
                 ({guarded_cells} in all); --verbatim leaves them alone"
            ));
        }
        Ok(Summary { records, notes })
    }
}
