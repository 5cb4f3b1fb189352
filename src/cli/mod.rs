//! Command lines, progress and messages.

mod args;
mod bridge;
mod command;
mod compare;
mod driver;
mod explain;
mod failure;
mod fs_shell;
mod log;
pub(crate) mod program;
mod progress;
mod rerun;
mod seq;
mod stock;
mod streaming;
mod submit;
mod summary;
mod typed_bytes;
mod version;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use command::JobCommand;

use crate::conf::{self, Conf, GenericOptions};
use crate::task::Registry;
use crate::{api, runtime};

/// Runs this process's command line.
pub fn main() -> ExitCode {
    if let Some(code) = runtime::container_main(&registry()) {
        return code;
    }
    if let Some(option) = args::first_if_only_hadoops() {
        log::print(&format!(
            "stampede: {}",
            stock::pass_on(&format!("{option} is Hadoop's option"))
        ));
        return ExitCode::FAILURE;
    }
    let cli = Cli::parse();
    log::install(cli.loglevel.as_deref(), matches!(cli.command, Command::ServeDriver { .. }));
    match run(&cli) {
        Ok(code) => code,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            log::print(&format!("stampede: {error:#}"));
            ExitCode::from(if matches!(cli.command, Command::Compare(_)) { 2 } else { 1 })
        }
    }
}

fn run(cli: &Cli) -> Result<ExitCode> {
    let site = || -> Result<Site> {
        let dir = conf::find_site_dir(cli.config.as_deref())?;
        let mut options = Vec::new();
        if let Some(dir) = &cli.config {
            options.extend(["--config".to_owned(), dir.display().to_string()]);
        }
        Ok(Site { conf: Conf::load(dir.as_deref())?, options })
    };
    let job = |verb: &str, words: &args::Words| {
        submit::run(&site()?, &JobCommand::new(verb, words.to_strings())?)
    };
    let quoted_job = |words: &args::Words| JobCommand::parse(words.to_strings());
    let tool = |name: &str, words: &args::Words| {
        let args = [name.to_owned()].into_iter().chain(words.to_strings()).collect();
        submit::run(&site()?, &JobCommand::new("streaming", args)?)
    };
    let code = match &cli.command {
        Command::Streaming(words) => job("streaming", words),
        Command::Jar(words) => job("jar", words),
        Command::Examples(words) => job("examples", words),
        Command::Explain(words) => explain::run(&site()?, &quoted_job(words)?),
        Command::Compare(words) => compare::run(&site()?, &quoted_job(words)?),
        Command::Rerun { task, job } => rerun::run(&site()?, task, &quoted_job(job)?),
        Command::Dumptb(words) => tool("dumptb", words),
        Command::Loadtb(words) => tool("loadtb", words),
        Command::Fs(words) => fs(&site()?, &words.to_strings()),
        Command::Seq(command) => return seq::run(command, &site()?.conf),
        Command::Classpath => {
            writeln!(io::stdout(), "{}", bridge::install()?.display())?;
            Ok(0)
        }
        Command::ServeDriver { dir } => driver::serve(&site()?, dir),
        Command::Other(words) if ["distcp", "archive"].iter().any(|tool| words[0] == *tool) => {
            Err(stock::pass_on_with_bridge(&format!("{} is a Java program", words[0].display())))
        }
        Command::Version => version::run(),
        Command::Completions { shell } => completions(*shell),
        Command::Other(words) => {
            Err(stock::pass_on(&format!("stampede has no command {}", words[0].display())))
        }
    };
    code.map(ExitCode::from)
}

/// Every operator that one of our commands may put in a plan.
fn registry() -> Registry {
    let mut registry = api::registry();
    crate::seq::job::register(&mut registry);
    registry
}

/// The configuration that a command starts from.
struct Site {
    conf: Conf,
    /// The options that lead another command to the same configuration.
    options: Vec<String>,
}

impl Site {
    /// The settings after the generic options at the start of `args`, and the words that remain.
    fn with_options<'a>(&self, args: &'a [String]) -> Result<(Conf, &'a [String]), conf::Error> {
        let options = GenericOptions::parse(args)?;
        let mut conf = self.conf.clone();
        options.apply(&mut conf)?;
        Ok((conf, options.rest))
    }
}

fn fs(site: &Site, args: &[String]) -> Result<u8> {
    let (conf, args) = site.with_options(args)?;
    fs_shell::run(&conf, args)
        .ok_or_else(|| stock::pass_on("this fs command, flag or file system is not built in"))
}

fn completions(shell: clap_complete::Shell) -> Result<u8> {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stampede", &mut script);
    io::stdout().write_all(&script)?;
    Ok(0)
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
