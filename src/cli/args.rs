//! The commands and their help. Hadoop's own options pass through as plain words, since they
//! follow the rules of Hadoop's parsers.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

/// Runs Hadoop MapReduce jobs natively, on local files or inside YARN and HDFS.
#[derive(Parser)]
#[command(name = "stampede", version, arg_required_else_help = true, after_help = OVERVIEW)]
#[command(args_override_self = true)]
pub struct Cli {
    /// The directory of Hadoop's site files [default: HADOOP_CONF_DIR, or the installation's]
    #[arg(long, value_name = "DIR")]
    pub config: Option<PathBuf>,
    /// ERROR, WARN, INFO or DEBUG [default: HADOOP_ROOT_LOGGER's, or INFO]
    #[arg(long, value_name = "LEVEL")]
    pub loglevel: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a Hadoop Streaming job
    #[command(override_help = STREAMING)]
    Streaming(Words),
    /// Run a jar as `hadoop jar` does, with its jobs on stampede
    #[command(after_help = JAR)]
    Jar(Words),
    /// Run one of Hadoop's examples, such as wordcount or terasort
    #[command(after_help = EXAMPLES)]
    Examples(Words),
    /// Show a job's level, operators and splits, without running it
    #[command(after_help = EXPLAIN)]
    Explain(Words),
    /// Run a job on stampede and on Hadoop, and compare outputs, counters and times
    #[command(after_help = COMPARE)]
    Compare(Words),
    /// Run one task of a job on this machine, into a scratch directory
    #[command(after_help = RERUN)]
    Rerun {
        /// The task, such as m_000003, or its full task or attempt id
        task: String,
        #[command(flatten)]
        job: Words,
    },
    /// Work with files as `hadoop fs` does
    #[command(after_help = FS)]
    Fs(Words),
    /// Read, check, convert and repair SequenceFiles
    #[command(after_long_help = "Example:\n  stampede seq cat 'out/part-*'")]
    Seq(super::seq::Command),
    /// Print a text file or a SequenceFile as typed bytes
    #[command(after_help = "Example:\n  stampede dumptb out/part-00000 > records.tb")]
    Dumptb(Words),
    /// Write typed bytes from standard input to a new SequenceFile
    #[command(after_help = "Example:\n  stampede loadtb records.seq < records.tb")]
    Loadtb(Words),
    /// Print the path of the jar that lets `hadoop jar` and `yarn jar` submit jobs to stampede
    #[command(after_help = CLASSPATH)]
    Classpath,
    /// Run one job for the Java driver that has made this directory
    #[command(hide = true)]
    ServeDriver { dir: PathBuf },
    /// Print Hadoop's version as `hadoop version` does
    #[command(after_help = "Example:\n  stampede version")]
    Version,
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  stampede completions bash > stampede.bash")]
    Completions { shell: clap_complete::Shell },
    #[command(external_subcommand)]
    Other(Vec<OsString>),
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct Words {
    /// Print help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

impl Words {
    /// Bytes that are not UTF-8 become U+FFFD, as they do in Java.
    pub fn to_strings(&self) -> Vec<String> {
        self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect()
    }
}

/// This process's first argument, if it is an option that only the stock `hadoop` has.
pub fn first_if_only_hadoops() -> Option<&'static str> {
    let first = std::env::args_os().nth(1)?;
    let options = ["--buildpaths", "--daemon", "--debug", "--hostnames", "--hosts", "--workers"];
    options.into_iter().find(|option| first == *option)
}

const OVERVIEW: &str = "\
Any other command is passed to the stock hadoop command.

Example:
  stampede streaming -files m.py,r.py -input in -output out -mapper m.py -reducer r.py";

pub const STREAMING: &str = "\
Run a Hadoop Streaming job

Usage: stampede streaming [GENERIC OPTIONS] -input PATH... -output DIR [OPTIONS]

Generic options, which must come first:
  -D KEY=VALUE          Set one setting
  -conf FILE            Read settings from an XML file
  -fs URI               The default file system
  -jt local|HOST:PORT   Run locally, or use this ResourceManager
  -files A,B#LINK       Put these files in each task's directory
  -archives A.tgz#LINK  Unpack these archives there
  -libjars A.jar,B.jar  Ship these jars

Options:
  -input PATH...        Files, directories or globs; repeatable
  -output DIR           Must not exist
  -mapper COMMAND       A command, which no shell interprets, or a class
  -combiner COMMAND
  -reducer COMMAND      Also NONE, or aggregate
  -numReduceTasks N     0 skips the sort [default: 1]
  -cmdenv NAME=VALUE    Set a variable for the commands; repeatable
  -inputformat CLASS    [default: TextInputFormat]
  -outputformat CLASS   [default: org.apache.hadoop.mapred.TextOutputFormat]
  -partitioner CLASS
  -inputreader SPEC     StreamXmlRecordReader,begin=<a>,end=</a>
  -io PROTOCOL          text, keyonlytext, rawbytes or typedbytes
  -lazyOutput           Leave no empty part files
  -background           Return once YARN has the job
  -verbose              Print the job's settings
  -help

Deprecated, and still honoured:
  -file FILE...  -cacheFile URI#LINK  -cacheArchive URI#LINK  -jobconf KEY=VALUE  -dfs URI
  -additionalconfspec FILE

Example:
  stampede streaming -files m.py,r.py -input in -output out -mapper m.py -reducer r.py
";

const JAR: &str = "\
The Streaming jar and most of the examples jar need no Java. Any other jar's driver runs under the
stock hadoop command, and each job that it submits says how much of it stampede does.

Example:
  stampede jar app.jar com.example.Main in out";

const CLASSPATH: &str = "\
With this jar on HADOOP_CLASSPATH, -D mapreduce.framework.name=stampede sends a job here.

Example:
  stampede classpath";

const EXAMPLES: &str = "\
With no arguments, lists the examples. Generic options such as -D follow the example's name.

Example:
  stampede examples wordcount -D mapreduce.job.reduces=4 in out";

const EXPLAIN: &str = "\
Exits with 0 if the job runs on stampede, and with 1 if it does not or cannot start.
A jar's driver is run up to its first job. Write {out} for its output: a scratch directory goes there.

Example:
  stampede explain streaming -input in -output out -mapper cat -reducer 'uniq -c'";

const COMPARE: &str = "\
The job's code runs twice. Both runs write to scratch directories, never to the job's output.
Among a jar's arguments, write {out} for its output.
Exits with 0 if they agree, 1 if they differ, and 2 if they could not be compared.

Example:
  stampede compare streaming -input in -output out -mapper cat -reducer 'uniq -c'";

const RERUN: &str = "\
A failed job prints this command for its failed task. A reduce needs all the maps to run first.

Example:
  stampede rerun m_000003 streaming -files m.py -input in -output out -mapper m.py";

const FS: &str = "\
Commands and flags that are not built in are passed to the stock hadoop command.

Example:
  stampede fs -cat 'out/part-*'";
