//! One engine's run of one job: its tuning, its command and its output.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use memmap2::{Advice, MmapMut};

use crate::cluster::Cluster;
use crate::data::{Shape, files};
use crate::digest::{Digest, Records};
use crate::install::{self, checkout, hadoop_command, hadoop_home, python};
use crate::jobs::{Engine, Job, Output};
use crate::measure::{Cost, measure};
use crate::run::RunExt;
use crate::{duckdb, spark, tuning};

const HDFS_INPUT: &str = "/bench/in";
const HDFS_OUTPUT: &str = "/bench/out";

/// Makes this binary one of the engines, in place of the benchmark.
pub const ROLE: &str = "SIDE_BY_SIDE_ROLE";

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A job with its input in place.
pub struct Stage<'a> {
    pub job: &'a Job,
    pub input: PathBuf,
    pub bytes: u64,
    pub cluster: Option<&'a Cluster>,
    pub stampede: &'a Path,
}

pub struct Trial {
    pub cost: Cost,
    /// The CPU time of the job's scripts, if they were timed.
    pub script_cpu: Option<f64>,
    pub digest: Digest,
}

impl Stage<'_> {
    /// Puts the input into HDFS, in place of the last job's.
    pub fn upload(&self) {
        if self.cluster.is_some() {
            self.fs(&["-rm", "-r", "-f", "/bench"]);
            self.fs(&["-mkdir", "/bench"]);
            self.fs(&["-put", &self.input.to_string_lossy(), HDFS_INPUT]);
        }
    }

    pub fn records(&self) -> Records {
        if matches!(self.job.shape, Shape::Tera) { Records::Rows } else { Records::Lines }
    }

    pub fn run(&self, engine: Engine, output: Output, command: &str) -> Result<Trial> {
        let scratch = tempfile::tempdir_in(self.input.parent().context("an input has a parent")?)?;
        let (dir, out) = (scratch.path(), scratch.path().join("out"));
        // MapReduce insists on making its own output directory.
        if !command.contains("{settings}") && self.cluster.is_none() {
            fs::create_dir(&out)?;
        }
        let words = self.words(engine, command, dir)?;
        // Empty is off, whatever the caller has set.
        let mut env = vec![("TMPDIR", dir.display().to_string()), ("PYTHONUNBUFFERED", "".into())];
        if command.contains("stampede.java.") {
            env.push(("HADOOP_HOME", hadoop_home().display().to_string()));
        }
        if let Engine::RustApi | Engine::Floor = engine {
            env.push((ROLE, crate::name(&engine)));
        }
        match self.cluster {
            Some(cluster) => {
                env.push(("HADOOP_CONF_DIR", cluster.conf_dir().display().to_string()))
            }
            None if matches!(engine, Engine::Hadoop | Engine::HadoopJar) => {
                env.push(("HADOOP_OPTS", tuning::local_jvm_options()))
            }
            None if engine == Engine::Spark => env.extend(spark::environment()),
            None => {}
        }
        // A warm cache, and no earlier run's writes still on their way to disk.
        for file in files(&self.input)?.iter().filter(|_| self.cluster.is_none()) {
            warm_cache(file)?;
        }
        rustix::fs::sync();
        warm_memory(self.bytes)?;
        let mut cost = measure(&words, &env, dir)?;

        if self.cluster.is_some() && output != Output::Printed {
            if output != Output::Meaningless {
                self.fs(&["-get", HDFS_OUTPUT, &out.to_string_lossy()]);
            }
            self.fs(&["-rm", "-r", HDFS_OUTPUT]);
        }
        if engine == Engine::Floor {
            let serial: f64 = fs::read_to_string(dir.join("stdout"))?.parse()?;
            cost.wall = serial.max(cost.cpu / cores() as f64);
        }
        let digest = Digest::of(&as_records(output, dir)?, self.records())?;
        let script_cpu = fs::read_to_string(dir.join("script-times"))
            .ok()
            .map(|times| times.split([',', '\n']).flat_map(str::parse::<f64>).sum());
        Ok(Trial { cost, script_cpu, digest })
    }

    fn fs(&self, args: &[&str]) {
        let conf = self.cluster.map(|cluster| ("HADOOP_CONF_DIR", cluster.conf_dir()));
        hadoop_command("hadoop").envs(conf).arg("fs").args(args).run().ok();
    }

    fn words(&self, engine: Engine, command: &str, dir: &Path) -> Result<Vec<String>> {
        let text = |path: &Path| path.display().to_string();
        let stock = hadoop_home().join("bin/hadoop");
        let (input, output) = match self.cluster {
            Some(_) => (HDFS_INPUT.into(), HDFS_OUTPUT.into()),
            None => (text(&self.input), text(&dir.join("out"))),
        };
        let mut values = vec![
            ("{in}", input),
            ("{out}", output),
            ("{local}", text(&self.input)),
            ("{reducers}", self.job.reducers.to_string()),
            ("{hadoop}", text(if engine.is_ours() { self.stampede } else { &stock })),
            ("{cores}", cores().to_string()),
            ("{checkout}", text(&checkout(""))),
            ("{streaming.jar}", text(&install::streaming_jar())),
            ("{examples.jar}", text(&install::examples_jar())),
        ];
        if command.contains("{mrjob}") {
            values.push(("{mrjob}", text(&python(install::MRJOB))));
        }
        if command.contains("{table}") {
            let table = duckdb::table_of(&self.input)?;
            warm_cache(&table)?;
            values.push(("{table}", text(&table)));
        }
        for (name, program) in [("{Visits.jar}", "Visits"), ("{Chain.jar}", "Chain")] {
            if command.contains(name) {
                values.push((
                    name,
                    text(&install::jar(&format!("compat-tests/java/jobs/{program}.java"))),
                ));
            }
        }
        let mut words = match engine {
            Engine::Duckdb => duckdb::command(),
            Engine::Spark => spark::command(),
            Engine::RustApi | Engine::Floor => vec![text(&std::env::current_exe()?)],
            _ => Vec::new(),
        };
        let timed = format!("time -a -f %U,%S -o {}/script-times", dir.display());
        for word in
            shlex::split(&command.replace("{timed}", &timed)).context("an unclosed quote")?
        {
            if word == "{settings}" {
                words.extend(
                    tuning::settings(self.job, self.cluster.is_some(), engine, dir)
                        .into_iter()
                        .flat_map(|it| ["-D".into(), it]),
                );
            } else {
                words.push(
                    values.iter().fold(word, |word, (name, value)| word.replace(name, value)),
                );
            }
        }
        Ok(words)
    }
}

fn warm_cache(file: &Path) -> Result<()> {
    Ok(std::io::copy(&mut fs::File::open(file)?, &mut std::io::sink()).map(drop)?)
}

/// Touches and frees the memory that a job of this size will take. Some virtual machines hand free
/// pages back to their host, and whichever engine touched them next would pay seconds a gigabyte.
fn warm_memory(input_bytes: u64) -> Result<()> {
    let machine = rustix::system::sysinfo();
    let free = machine.freeram as u64 * u64::from(machine.mem_unit);
    let pages = MmapMut::map_anon((6 * input_bytes).clamp(1, free / 4 * 3) as usize)?;
    pages.advise(Advice::HugePage)?;
    Ok(pages.advise(Advice::PopulateWrite)?)
}

/// The directory whose files hold the output of the run in `dir` as plain records.
fn as_records(output: Output, dir: &Path) -> Result<PathBuf> {
    let plain = dir.join("plain");
    fs::create_dir(&plain)?;
    match output {
        Output::Parts | Output::Sorted | Output::Unordered => return Ok(dir.join("out")),
        Output::Meaningless => {}
        Output::SortedTable => duckdb::write_rows(dir, &plain.join("part"))?,
        Output::Printed => fs::rename(dir.join("stdout"), plain.join("part"))?,
        Output::Mentions(text) => {
            let printed = fs::read_to_string(dir.join("stdout"))?;
            ensure!(printed.contains(text), "no {text} in the output:\n{printed}");
        }
        Output::Parquet => {
            duckdb::run(
                &format!("COPY (FROM 'out/**/*.parquet') TO 'plain/part' {}", duckdb::TSV),
                dir,
            );
        }
    }
    Ok(plain)
}
