//! A job's command line: which of Hadoop's programs it runs, and with what arguments.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use sha2::{Digest, Sha256};

use super::stock::{self, Hadoop};
use super::{Site, bridge, streaming};
use crate::api::examples;
use crate::conf::{self, Conf, GenericOptions};
use crate::job::Job;
use crate::planner::java::{Level, Verdict};
use crate::{fs, planner};

/// Stands for a jar's output directory, where `explain` and `compare` put one of their own.
const OUT: &str = "{out}";

const STREAMING_MAIN: &str = "org.apache.hadoop.streaming.HadoopStreaming";
const EXAMPLES_MAIN: &str = "org.apache.hadoop.examples.ExampleDriver";

/// The SHA-256 of Apache's hadoop-mapreduce-examples-3.4.2.jar. People rebuild that jar with their
/// own WordCount in it, so neither its name nor its manifest shows that it is stock.
const STOCK_EXAMPLES: &str = "54d4dd9ef7f5c7ee02aa432a5432be79d6cc918711ae32ef8f3b41e4424a5e55";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Streaming,
    Examples,
    /// A jar that only a JVM can run.
    OtherJar,
}

#[derive(Clone, Debug)]
pub struct JobCommand {
    pub program: Program,
    /// The jar, if the user named one.
    pub jar: Option<String>,
    pub args: Vec<String>,
}

impl JobCommand {
    /// From the words that follow `explain`, `compare` or `rerun`.
    pub fn parse(mut words: Vec<String>) -> Result<JobCommand> {
        if words.first().is_some_and(|word| ["hadoop", "mapred", "stampede"].contains(&&**word)) {
            words.remove(0);
        }
        let verb = if words.is_empty() { String::new() } else { words.remove(0) };
        JobCommand::new(&verb, words)
    }

    pub fn new(verb: &str, mut args: Vec<String>) -> Result<JobCommand> {
        let (program, jar) = match verb {
            "streaming" => (Program::Streaming, None),
            "examples" => (Program::Examples, None),
            "jar" if args.is_empty() => bail!("usage: stampede jar JAR [ARGUMENT]..."),
            "jar" => (identify(Path::new(&args[0])), Some(args.remove(0))),
            _ => bail!("a job's command line starts with streaming, jar or examples"),
        };
        Ok(JobCommand { program, jar, args })
    }

    /// The command line as stampede takes it, without the program's name.
    pub fn words(&self) -> Vec<String> {
        let verb = match (&self.jar, self.program) {
            (Some(_), _) => "jar",
            (None, Program::Examples) => "examples",
            (None, _) => "streaming",
        };
        [verb.to_owned()].into_iter().chain(self.jar.clone()).chain(self.args.clone()).collect()
    }

    /// The same job, writing to `output` instead.
    pub fn with_output(&self, output: &str) -> Result<JobCommand> {
        let is_native = self.args.first().is_some_and(|name| examples::NAMES.contains(&&**name));
        let position = match self.program {
            Program::Streaming => streaming::output_position(&self.args)?,
            _ if self.args.iter().any(|word| word.contains(OUT)) => {
                let args = self.args.iter().map(|word| word.replace(OUT, output)).collect();
                return Ok(JobCommand { args, ..self.clone() });
            }
            Program::Examples if is_native => self.example_output_position()?,
            // Many drivers start by deleting their output, so a wrong guess could destroy it.
            Program::Examples | Program::OtherJar => {
                bail!("write {OUT} in place of the jar's output, where a scratch directory will go")
            }
        };
        let mut command = self.clone();
        command.args[position.context("the job names no output directory")?] = output.to_owned();
        Ok(command)
    }

    fn example_output_position(&self) -> Result<Option<usize>> {
        let Some((name, args)) = self.args.split_first() else { return Ok(None) };
        let own = GenericOptions::parse(args)?.rest.len();
        let index = if name == "grep" { 1 } else { own.saturating_sub(1) };
        Ok((index < own).then(|| self.args.len() - own + index))
    }

    /// The job that this command would run first. Nothing is run.
    pub fn plan(&self, site: &Site) -> Result<Job, planner::Error> {
        match self.program {
            Program::Streaming => streaming::plan(site, &self.args),
            Program::Examples => self.plan_example(site),
            Program::OtherJar => Err(planner::Error::Unsupported(self.foreign_jar())),
        }
    }

    /// The level of the job that this command would run first, for which a Java driver may have
    /// to run that far.
    pub fn judge(&self, site: &Site) -> Result<Verdict> {
        match self.plan(site) {
            Ok(job) => Ok(Verdict { level: Level::Native, reason: String::new(), job: Some(job) }),
            Err(planner::Error::Unsupported(reason)) => {
                if Hadoop::find().is_ok() && stock::can_bridge(self, &self.generic_conf(site)) {
                    return bridge::plan(site, self);
                }
                Ok(Verdict { level: Level::Stock, reason, job: None })
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The settings after the generic options, which follow a main class or an example's name.
    pub fn generic_conf(&self, site: &Site) -> Conf {
        let mut starts = (0..2).filter_map(|start| self.args.get(start..));
        let parsed = starts.find_map(|args| {
            site.with_options(args).ok().filter(|(_, rest)| rest.len() < args.len())
        });
        parsed.map_or_else(|| site.conf.clone(), |(conf, _)| conf)
    }

    /// Like [`plan`](Self::plan), for a job that is certain to leave its own output alone.
    pub fn plan_into(&self, site: &Site, output: &fs::Path) -> Result<Job> {
        let job = self.with_output(&output.to_string())?.plan(site)?;
        // The first of grep's two jobs writes to a temporary directory.
        if job.plan.output.dir != *output && self.args[0] != "grep" {
            bail!("the output directory must be the example's last argument");
        }
        Ok(job)
    }

    fn plan_example(&self, site: &Site) -> Result<Job, planner::Error> {
        let unnamed = || planner::Error::Usage("no example is named".to_owned());
        let (name, args) = self.args.split_first().ok_or_else(unnamed)?;
        let (conf, args) = site.with_options(args)?;
        Level::Native.check(&conf)?;
        let mut planned = None;
        let result = examples::run(name, args, conf, &mut |job| {
            planned = Some(job);
            Err(anyhow!("only planned"))
        });
        planned.ok_or_else(|| match result {
            Err(examples::Error::NotNative(why)) => planner::Error::Unsupported(why),
            Err(error) => planner::Error::Invalid(error.to_string()),
            Ok(_) => planner::Error::Usage(format!("these arguments of {name} describe no job")),
        })
    }

    pub fn foreign_jar(&self) -> String {
        let jar = self.jar.as_deref().unwrap_or_default();
        format!("{jar} is neither the Streaming jar nor the stock examples jar of Hadoop 3.4.2")
    }

    /// A line for a shell that runs `stampede <before> <this job>`, with passwords left out.
    pub fn shell_line(&self, site: &Site, before: &[String]) -> String {
        let words = site.options.iter().chain(before).cloned().chain(self.words());
        let quoted = words.map(|word| {
            let word = conf::hide_secrets(&word);
            shlex::try_quote(&word).map_or_else(|_| word.clone(), String::from)
        });
        ["stampede".to_owned()].into_iter().chain(quoted).collect::<Vec<_>>().join(" ")
    }
}

fn identify(jar: &Path) -> Program {
    let name = jar.file_name().unwrap_or_default().to_string_lossy();
    match main_class(jar).as_deref() {
        Some(STREAMING_MAIN) => Program::Streaming,
        Some(EXAMPLES_MAIN) if sha256(jar).is_ok_and(|sum| sum == STOCK_EXAMPLES) => {
            Program::Examples
        }
        // Scripts name the jar even on machines that have no Hadoop, and we need none of its code.
        None if !jar.exists() && name.starts_with("hadoop-streaming") && name.ends_with(".jar") => {
            Program::Streaming
        }
        _ => Program::OtherJar,
    }
}

fn main_class(jar: &Path) -> Option<String> {
    let manifest = read_jar_entry(jar, "META-INF/MANIFEST.MF")?;
    manifest.lines().find_map(|line| Some(line.strip_prefix("Main-Class:")?.trim().to_owned()))
}

/// The start of a text file in a jar.
pub fn read_jar_entry(jar: &Path, name: &str) -> Option<String> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(File::open(jar).ok()?)).ok()?;
    let mut bytes = Vec::new();
    archive.by_name(name).ok()?.take(1 << 20).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn sha256(path: &Path) -> io::Result<String> {
    Ok(hex::encode(Sha256::digest(std::fs::read(path)?)))
}
