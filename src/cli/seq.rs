//! `stampede seq`: the SequenceFile tool's command lines and messages.

use std::io::{self, Write};
use std::num::NonZero;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use indicatif::ProgressBar;
use signal_hook::consts::{SIGINT, SIGTERM};

use super::progress::Display;
use super::{log, submit};
use crate::conf::{self, Conf};
use crate::format::sequence::Loss;
use crate::fs::FileSystems;
use crate::job::Job;
use crate::runtime::Outcome;
use crate::seq::{
    self, Conversion, Format, Info, Observer, Options, Session, Source, Style, Target,
};

const INTERRUPTED: u8 = 128 + SIGINT as u8;

const PATHS: &str = "\
A path is a file, a directory, a glob, a URI such as hdfs:///logs, or - for a pipe. With no scheme
it is local.";

const CONVERT: &str = "\
OUT must not exist. If it ends in /, or if an input is a directory and OUT has no suffix, the
conversion runs as a job that writes a directory of parts: on YARN if every path is in HDFS.

Examples:
  stampede seq convert events.seq events.parquet
  stampede seq convert counts.csv counts.seq --value-class int
  stampede seq convert 'small/*.seq' merged.seq --codec zstd
  stampede seq convert hdfs:///events hdfs:///events-parquet --to parquet";

#[derive(Args)]
#[command(after_help = PATHS)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    /// Set one of Hadoop's settings
    #[arg(short = 'D', value_name = "KEY=VALUE", global = true, help_heading = "Settings")]
    settings: Vec<String>,
    /// How many threads decode and encode [default: one for each core]
    #[arg(long, value_name = "N", global = true, help_heading = "Settings")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(Args)]
struct Paths {
    #[arg(value_name = "PATH", required = true, help = PATHS)]
    paths: Vec<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Show each file's classes, compression, metadata and size
    #[command(after_help = "Example:\n  stampede seq info --json hdfs:///events/part-00000")]
    Info {
        #[command(flatten)]
        paths: Paths,
        /// Print a line of JSON for each file
        #[arg(long)]
        json: bool,
    },
    /// Print the records, by default as `hadoop fs -text` does
    #[command(after_help = "Example:\n  stampede seq cat --to jsonl --limit 10 'out/part-*'")]
    Cat {
        #[command(flatten)]
        paths: Paths,
        /// text, jsonl, csv or tsv
        #[arg(long, value_name = "FORMAT", default_value = "text", hide_possible_values = true)]
        to: Format,
        /// Stop after this many records
        #[arg(long, short = 'n', value_name = "N")]
        limit: Option<u64>,
        #[command(flatten)]
        style: Style,
    },
    /// Print the number of records, without decompressing them
    #[command(after_help = "Example:\n  stampede seq count out")]
    Count(Paths),
    /// Read everything, and name the file and offset of each fault
    #[command(after_help = "Exits with 1 if there is any.\n\nExample:\n  stampede seq verify out")]
    Verify(Paths),
    /// Convert to or from JSON Lines, CSV, TSV, Parquet or files, or merge and recompress
    #[command(after_help = CONVERT)]
    Convert {
        #[arg(value_name = "IN", required = true, help = PATHS)]
        inputs: Vec<String>,
        /// The file or directory to create, or - for a pipe
        #[arg(value_name = "OUT")]
        output: String,
        /// The format of the output [default: by suffix, else seq]
        #[arg(long, value_name = "FORMAT")]
        to: Option<Format>,
        #[command(flatten)]
        options: Box<Options>,
    },
    /// Copy the intact records of a cut or damaged file, and list the bytes lost
    #[command(after_help = "Example:\n  stampede seq recover cut.seq whole.seq")]
    Recover {
        /// The damaged file
        #[arg(value_name = "IN")]
        input: String,
        /// The SequenceFile to create
        #[arg(value_name = "OUT")]
        output: String,
        /// For a damaged header: an intact file that was written the same way
        #[arg(long, value_name = "FILE")]
        header_from: Option<String>,
    },
}

pub fn run(command: &Command, conf: &Conf) -> Result<ExitCode> {
    let mut conf = conf.clone();
    for setting in &command.settings {
        let Some((key, value)) = setting.split_once('=') else { bail!("-D needs KEY=VALUE") };
        conf.set(key, value);
    }
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let tool = Tool {
        file_systems: FileSystems::new(&conf, &conf::user_name()),
        threads: command.threads.map_or_else(cores, usize::from),
        is_interrupted: Arc::default(),
    };
    let outcome = match &command.action {
        Action::Info { paths, json } => tool.info(&paths.paths, *json),
        Action::Cat { paths, to, limit, style } => tool.cat(&paths.paths, *to, *limit, style),
        Action::Count(paths) => tool.count(&paths.paths),
        Action::Verify(paths) => tool.verify(&paths.paths),
        Action::Convert { inputs, output, to, options } => {
            let to = to.map_or_else(|| format_of_output(output), Ok)?;
            let conversion = Conversion { to, options: (**options).clone(), limit: None };
            tool.convert(&conversion, inputs, output, &conf)
        }
        Action::Recover { input, output, header_from } => {
            tool.recover(input, output, header_from.as_ref())
        }
    };
    match outcome {
        Err(_) if tool.is_interrupted.load(Relaxed) => {
            log::print("stampede: interrupted; no output is left");
            Ok(ExitCode::from(INTERRUPTED))
        }
        outcome => outcome,
    }
}

struct Tool {
    file_systems: FileSystems,
    threads: usize,
    is_interrupted: Arc<AtomicBool>,
}

impl Tool {
    fn info(&self, paths: &[String], is_json: bool) -> Result<ExitCode> {
        let session = self.session(None);
        each_source(&self.list(paths)?, &mut |source| {
            let info = Info::read(source, &session)?;
            let text = if is_json {
                serde_json::to_string(&info)?
            } else {
                log::printable(&info.to_string())
            };
            writeln!(io::stdout(), "{text}")?;
            Ok(true)
        })
    }

    fn cat(
        &self,
        paths: &[String],
        to: Format,
        limit: Option<u64>,
        style: &Style,
    ) -> Result<ExitCode> {
        ensure!(to.is_lines(), "cat prints text, jsonl, csv or tsv; use convert for the rest");
        let mut options = Options { style: style.clone(), plain: true, ..Options::default() };
        options.input.from = Some(Format::Seq);
        let conversion = Conversion { to, options, limit };
        let summary = conversion.run(self.list(paths)?, &Target::Stdout, &self.session(None))?;
        summary.notes.iter().for_each(|note| log::print(&format!("stampede: {note}")));
        Ok(ExitCode::SUCCESS)
    }

    fn count(&self, paths: &[String]) -> Result<ExitCode> {
        let sources = self.list(paths)?;
        let (display, session) = self.watch(&sources);
        let records: Result<u64> = sources.iter().map(|it| seq::count(it, &session)).sum();
        drop(display);
        writeln!(io::stdout(), "{}", records?)?;
        Ok(ExitCode::SUCCESS)
    }

    fn verify(&self, paths: &[String]) -> Result<ExitCode> {
        let sources = self.list(paths)?;
        let (_display, session) = self.watch(&sources);
        each_source(&sources, &mut |source| {
            let mut is_intact = true;
            let records = seq::verify(source, &session, &mut |loss| {
                is_intact = false;
                log::print(&describe(source, loss));
                Ok(())
            })?;
            let verdict = if is_intact { "ok" } else { "damaged" };
            let line =
                log::printable(&format!("{}: {verdict}, {records} intact records", source.name));
            // Whoever closed the pipe must still get the right exit code.
            let _ = super::progress::suspend(|| writeln!(io::stdout(), "{line}"));
            Ok(is_intact)
        })
    }

    fn convert(
        &self,
        conversion: &Conversion,
        inputs: &[String],
        output: &str,
        conf: &Conf,
    ) -> Result<ExitCode> {
        let is_packing = conversion.options.input.from == Some(Format::Files);
        let sources = Source::list(inputs, is_packing, &self.file_systems)?;
        let target = Target::new(output, &self.file_systems)?;
        let is_directory = sources.iter().any(Source::is_in_directory) && !is_packing;
        let wants_parts =
            output.ends_with('/') || is_directory && Format::of_name(output).is_none();
        if wants_parts && output != "-" && conversion.to != Format::Files {
            return self.run_job(seq::job::plan(
                conversion,
                sources,
                &target,
                conf,
                &self.session(None),
            )?);
        }
        self.clean_up_on_signal(&target)?;
        let (display, session) = self.watch(&sources);
        let summary = conversion.run(sources, &target, &session)?;
        drop(display);
        summary.notes.iter().for_each(|note| log::print(&format!("stampede: {note}")));
        if output != "-" {
            log::print(&format!("{output}: {} records", summary.records));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn run_job(&self, job: Job) -> Result<ExitCode> {
        submit::announce_cluster(&job.plan.conf);
        let dir = job.plan.output.dir.clone();
        let report = submit::run_shown(&super::registry(), job, false)?;
        if let Outcome::Succeeded = report.outcome {
            return Ok(ExitCode::SUCCESS);
        }
        // A failed job leaves its directory empty, where it would block another try.
        let _ = self.file_systems.get(&dir)?.delete(&dir, false);
        match report.outcome {
            Outcome::Failed(cause) => Err(cause.into()),
            _ => Ok(ExitCode::from(INTERRUPTED)),
        }
    }

    fn recover(&self, input: &String, output: &str, sibling: Option<&String>) -> Result<ExitCode> {
        let one =
            |path: &String| match <[Source; 1]>::try_from(self.list(std::slice::from_ref(path))?) {
                Ok([source]) => Ok(source),
                Err(all) => bail!("{path} is {} files, and recover takes one at a time", all.len()),
            };
        let (source, sibling) = (one(input)?, sibling.map(one).transpose()?);
        let target = Target::new(output, &self.file_systems)?;
        self.clean_up_on_signal(&target)?;
        let (display, session) = self.watch(std::slice::from_ref(&source));
        let mut lost = 0;
        let records = seq::recover(&source, sibling.as_ref(), &target, &session, &mut |loss| {
            lost += loss.range.end - loss.range.start;
            log::print(&describe(&source, loss));
            Ok(())
        })?;
        drop(display);
        log::print(&format!("{output}: {records} records kept, {lost} bytes lost"));
        Ok(ExitCode::SUCCESS)
    }

    fn list(&self, paths: &[String]) -> Result<Vec<Source>> {
        Source::list(paths, false, &self.file_systems)
    }

    fn session(&self, bar: Option<ProgressBar>) -> Session {
        let observer = Arc::new(Watcher { bar, is_interrupted: self.is_interrupted.clone() });
        Session { file_systems: self.file_systems.clone(), observer, threads: self.threads }
    }

    /// A session whose progress shows for as long as the display lives.
    fn watch(&self, sources: &[Source]) -> (Display, Session) {
        let display = Display::of_bytes(sources.iter().map(|source| source.len).sum());
        let session = self.session(display.bar());
        (display, session)
    }

    /// The first signal lets the work remove what it has written; a second ends it at once.
    fn clean_up_on_signal(&self, target: &Target) -> Result<()> {
        if let Target::Path(_) = target {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register_conditional_default(
                    signal,
                    self.is_interrupted.clone(),
                )?;
                signal_hook::flag::register(signal, self.is_interrupted.clone())?;
            }
        }
        Ok(())
    }
}

fn format_of_output(output: &str) -> Result<Format> {
    match (Format::of_name(output), Path::new(output).extension()) {
        (Some(format), _) => Ok(format),
        (None, Some(suffix)) if !output.ends_with('/') => {
            bail!(
                "the suffix .{} names no format that we write; choose one with --to",
                suffix.display()
            )
        }
        _ => Ok(Format::Seq),
    }
}

/// Goes on past a file that fails. `examine` says whether a file is sound.
fn each_source(
    sources: &[Source],
    examine: &mut dyn FnMut(&Source) -> Result<bool>,
) -> Result<ExitCode> {
    let mut are_sound = true;
    for source in sources {
        are_sound &= match examine(source) {
            Ok(is_sound) => is_sound,
            Err(error) if super::is_closed_pipe(&error) => break,
            Err(error) => {
                log::print(&format!("stampede: {error:#}"));
                false
            }
        };
    }
    Ok(if are_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(source: &Source, Loss { range, problem }: &Loss) -> String {
    let (name, start, end) = (&source.name, range.start, range.end);
    format!("{name}: at byte {start}: {problem}; bytes {start}..{end} are lost")
}

struct Watcher {
    bar: Option<ProgressBar>,
    is_interrupted: Arc<AtomicBool>,
}

impl Observer for Watcher {
    fn advance(&self, bytes: u64) {
        if let Some(bar) = &self.bar {
            bar.inc(bytes);
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }
}
