//! Times stampede beside its peers on seeded data, and checks that their outputs agree.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../compat-tests/harness/cluster.rs"]
mod cluster;
mod data;
mod digest;
mod duckdb;
mod floor;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../compat-tests/harness/install.rs"]
mod install;
mod jobs;
mod measure;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../compat-tests/harness/run.rs"]
mod run;
mod rust_jobs;
mod shapes;
mod spark;
mod trial;
mod tuning;

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use clap::{Parser, ValueEnum};

use cluster::Cluster;
use digest::Digest;
use jobs::{Engine, Job, Output, Place};
use trial::{Stage, Trial, cores};

/// Times stampede beside its peers, and prints a Markdown table of the medians.
#[derive(Parser)]
struct Options {
    /// The jobs to run [default: all]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(jobs::all().iter().map(|job| job.name)))]
    jobs: Vec<String>,
    /// The engines to run them on [default: all]
    #[arg(long, value_delimiter = ',')]
    engines: Vec<Engine>,
    /// Where to run them
    #[arg(long, value_delimiter = ',', default_value = "local,yarn")]
    places: Vec<Place>,
    /// A factor for the size of every input but those of 1 KB
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many times each engine runs each job
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// How many times the peers do, if that differs
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    peer_runs: Option<u32>,
    /// The binary to time
    #[arg(long, default_value = env!("CARGO_BIN_EXE_stampede"))]
    stampede: PathBuf,
    /// Keep the generated inputs in this directory, and use those that are there
    #[arg(long)]
    data: Option<PathBuf>,
    /// Generate the inputs and stop
    #[arg(long, requires = "data")]
    generate: bool,
    /// `cargo bench` passes this; `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    match env::var(trial::ROLE) {
        Ok(role) if role == name(&Engine::Floor) => floor::main()?,
        // On YARN a Rust job ships its binary, which is this one.
        role if role.is_ok() || env::var_os("CONTAINER_ID").is_some() => {
            return Ok(rust_jobs::main());
        }
        _ => run_all()?,
    }
    Ok(ExitCode::SUCCESS)
}

fn run_all() -> Result<()> {
    let options = Options::parse();
    ensure!(options.bench, "run this with `cargo bench`");
    let temporary = tempfile::tempdir()?;
    let data = std::path::absolute(options.data.as_deref().unwrap_or(temporary.path()))?;
    std::fs::create_dir_all(&data)?;
    let mut jobs = jobs::all();
    jobs.retain(|job| options.jobs.is_empty() || options.jobs.iter().any(|name| name == job.name));
    if options.generate {
        return jobs.iter().try_for_each(|job| options.input(&data, job).map(drop));
    }

    measure::adopt_orphans()?;
    let stampede = options.stampede.canonicalize()?;
    println!("{} cores. A ratio is the engine's figure over stampede's.\n", cores());
    println!(
        "| Job | Input | Where | Engine | Runs | Wall s | Range | Ratio | CPU s | Scripts' CPU s | Ratio without scripts | Peak MiB |"
    );
    println!("|---|--:|---|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut failed = 0;
    for &place in &options.places {
        let mut cluster = None;
        for job in jobs.iter().filter(|job| job.places.contains(&place)) {
            let input = options.input(&data, job)?;
            let cluster =
                (place == Place::Yarn).then(|| &*cluster.get_or_insert_with(start_cluster));
            if let Err(error) = options.contest(
                &Stage { job, input, bytes: options.size(job), cluster, stampede: &stampede },
                place,
            ) {
                eprintln!("{} failed: {error:#}", job.name);
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of the jobs failed");
    Ok(())
}

/// A cluster with room for a task on every core, and for an ApplicationMaster.
fn start_cluster() -> Cluster {
    let memory =
        format!("yarn.nodemanager.resource.memory-mb={}", 2048 * (cores() + 1).div_ceil(3));
    Cluster::hold("benchmark", 24000, &["-D", &memory])
}

impl Options {
    fn size(&self, job: &Job) -> u64 {
        if job.is_tiny() { job.bytes } else { (job.bytes as f64 * self.scale) as u64 }
    }

    fn input(&self, data: &Path, job: &Job) -> Result<PathBuf> {
        data::generate(data, job.shape, self.size(job))
    }

    /// Runs a job on each engine in turn, round after round, and prints its rows.
    fn contest(&self, stage: &Stage, place: Place) -> Result<()> {
        let job = stage.job;
        let mut entries: Vec<_> = (job.commands.iter())
            .filter(|(engine, ..)| engine.runs_at(place))
            .filter(|(engine, ..)| self.engines.is_empty() || self.engines.contains(engine))
            .map(|command| (command, Vec::<Trial>::new()))
            .collect();
        stage.upload();
        let mut agreement = Agreement::default();
        if job.permutes_input {
            agreement.contents = Some(Digest::of(&stage.input, stage.records())?.contents);
        }
        let peer_runs = self.peer_runs.unwrap_or(self.runs);
        for round in 0..self.runs.max(peer_runs) {
            for ((engine, output, command), trials) in &mut entries {
                let runs = if engine.is_ours() || *engine == Engine::Floor {
                    self.runs
                } else {
                    peer_runs
                };
                if round < runs {
                    let trial = stage.run(*engine, *output, command)?;
                    eprintln!("{} on {}: {:.3} s", job.name, name(engine), trial.cost.wall);
                    agreement.check(*engine, *output, &trial.digest)?;
                    trials.push(trial);
                }
            }
        }

        let rows: Vec<_> =
            entries.iter().map(|((engine, ..), trials)| (*engine, Row::of(trials))).collect();
        let ours = rows.iter().find(|(engine, _)| *engine == Engine::Stampede).map(|(_, row)| row);
        let size = indicatif::DecimalBytes(stage.bytes);
        for (engine, row) in &rows {
            println!(
                "| {} | {size} | {} | {} | {} |",
                job.name,
                name(&place),
                name(engine),
                row.cells(ours)
            );
        }
        if let (Some(ours), Some(limit)) = (ours, job.memory_limit) {
            ensure!(ours.memory <= limit, "stampede took more than {} MiB", limit >> 20);
        }
        Ok(())
    }
}

fn name(value: &impl ValueEnum) -> String {
    value.to_possible_value().expect("none is skipped").get_name().to_owned()
}

/// What a job's outputs have been so far, and what the next must therefore be.
#[derive(Default)]
struct Agreement {
    contents: Option<(u64, u64)>,
    parts: Option<Vec<u64>>,
}

impl Agreement {
    fn check(&mut self, engine: Engine, output: Output, digest: &Digest) -> Result<()> {
        if output == Output::Meaningless {
            return Ok(());
        }
        let engine = name(&engine);
        let (found, expected) = (digest.contents, *self.contents.get_or_insert(digest.contents));
        ensure!(found == expected, "{engine} wrote other records: {} for {}", found.0, expected.0);
        ensure!(found.0 > 0 || matches!(output, Output::Mentions(_)), "{engine} wrote nothing");
        match output {
            Output::Parts | Output::Printed => {
                let expected = self.parts.get_or_insert_with(|| digest.parts.clone());
                ensure!(
                    digest.parts == *expected,
                    "{engine} wrote other files, or in another order"
                );
            }
            Output::Sorted | Output::SortedTable => {
                ensure!(digest.sorted, "{engine} did not sort its output")
            }
            Output::Parquet | Output::Mentions(_) | Output::Unordered | Output::Meaningless => {}
        }
        Ok(())
    }
}

/// One engine's runs of a job: median times, and the highest peak.
struct Row {
    walls: Vec<f64>,
    cpu: f64,
    script_cpu: Option<f64>,
    memory: u64,
}

impl Row {
    fn of(trials: &[Trial]) -> Row {
        let sorted = |figure: fn(&Trial) -> Option<f64>| {
            let mut figures: Vec<f64> = trials.iter().filter_map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures
        };
        let scripts = sorted(|trial| trial.script_cpu);
        Row {
            walls: sorted(|trial| Some(trial.cost.wall)),
            cpu: median(&sorted(|trial| Some(trial.cost.cpu))),
            script_cpu: (!scripts.is_empty()).then(|| median(&scripts)),
            memory: trials.iter().map(|trial| trial.cost.memory).max().unwrap_or(0),
        }
    }

    fn cells(&self, ours: Option<&Row>) -> String {
        let ratio = |figure: fn(&Row) -> f64| {
            let ratio =
                ours.map(|ours| figure(self) / figure(ours)).filter(|ratio| ratio.is_finite());
            ratio.map_or(String::new(), |ratio| format!("{ratio:.1}"))
        };
        let wall = median(&self.walls);
        let digits = if wall < 1.0 { 3 } else { 2 };
        [
            self.walls.len().to_string(),
            format!("{wall:.digits$}"),
            format!("{:.digits$}-{:.digits$}", self.walls[0], self.walls[self.walls.len() - 1]),
            ratio(|row| median(&row.walls)),
            format!("{:.2}", self.cpu),
            self.script_cpu.map_or(String::new(), |cpu| format!("{cpu:.2}")),
            ratio(|row| row.cpu - row.script_cpu.unwrap_or(0.0)),
            (self.memory >> 20).to_string(),
        ]
        .join(" | ")
    }
}

fn median(sorted: &[f64]) -> f64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}
