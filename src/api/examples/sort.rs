//! Sorts records by key, with no mapper or reducer of its own.

use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use super::sampling::{partition_by_samples, visit_keys};
use super::{Driver, Error, SEQUENCE_INPUT, SEQUENCE_OUTPUT, usage};
use crate::format::{RecordTypes, WritableType};
use crate::fs::{FileSystems, in_parallel};
use crate::job::{Failure, Job, Split};
use crate::planner;

const USAGE: &str = "sort [-r <reducers>] [-inFormat <class>] [-outFormat <class>] \
    [-outKey <class>] [-outValue <class>] [-totalOrder <fraction> <samples> <max splits>] <in> <out>";

struct Options<'a> {
    reducers: Option<u32>,
    input_format: &'a str,
    output_format: &'a str,
    types: RecordTypes,
    sampler: Option<Sampler>,
    paths: Vec<&'a str>,
}

impl<'a> Options<'a> {
    fn parse(args: &'a [String]) -> Option<Options<'a>> {
        let mut options = Options {
            reducers: None,
            input_format: SEQUENCE_INPUT,
            output_format: SEQUENCE_OUTPUT,
            types: RecordTypes::new(WritableType::Bytes, WritableType::Bytes),
            sampler: None,
            paths: Vec::new(),
        };
        let mut words = args.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-r" => options.reducers = Some(words.next()?.parse().ok()?),
                "-inFormat" => options.input_format = words.next()?,
                "-outFormat" => options.output_format = words.next()?,
                "-outKey" => options.types.key = WritableType::from_class(words.next()?),
                "-outValue" => options.types.value = WritableType::from_class(words.next()?),
                "-totalOrder" => {
                    options.sampler = Some(Sampler {
                        fraction: words.next()?.parse().ok()?,
                        samples: words.next()?.parse().ok()?,
                        max_splits: words.next()?.parse().ok()?,
                    });
                }
                path => options.paths.push(path),
            }
        }
        Some(options)
    }
}

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let Some(options) = Options::parse(args) else { return usage(USAGE) };
    let [input, output] = options.paths[..] else { return usage(USAGE) };
    let reducers = options.reducers.map_or_else(|| default_reducers(driver), Ok)?;
    let mut job = (driver.job("sorter").inputs(planner::split_paths(input)).output(output))
        .input_format(options.input_format)
        .output_format(options.output_format)
        .output_types(&options.types)
        .reducers(reducers)
        .plan(&driver.registry)?;
    if let Some(sampler) = options.sampler.filter(|_| reducers > 1) {
        let samples = sampler.sample(&job, &driver.file_systems())?;
        partition_by_samples(&mut job, samples)?;
    }
    driver.run_planned(job)
}

/// Nine tenths of two for each node. Locally that is none, as in Hadoop, and nothing is sorted.
fn default_reducers(driver: &Driver) -> Result<u32, Error> {
    const PER_HOST: &str = "mapreduce.sort.reducesperhost";
    let nodes = driver.nodes()?;
    if driver.conf.get(PER_HOST).is_some() {
        return Ok(nodes.unwrap_or(1).saturating_mul(driver.conf.get_int(PER_HOST, 0)?));
    }
    let reducers = nodes.map_or(0, |nodes| nodes * 18 / 10);
    if reducers == 0 {
        tracing::warn!(target: "examples.Sort", "With no reducers the records are only copied; add -r 1 to sort them");
    }
    Ok(reducers)
}

/// Picks keys at random from splits picked at random.
struct Sampler {
    fraction: f64,
    samples: usize,
    /// All splits if it is not positive. More are read if these give too few samples.
    max_splits: i64,
}

impl Sampler {
    fn sample(&self, job: &Job, file_systems: &FileSystems) -> Result<Vec<Vec<u8>>, Failure> {
        /// Bounds the picks that are held at once.
        const WAVE: usize = 64;
        // Fixed seeds, so that the same input gives the same parts.
        let mut splits: Vec<_> = (1..).zip(&job.splits).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut splits);
        let due = usize::try_from(self.max_splits).ok().filter(|&most| most > 0);
        let (due, spare) = splits.split_at(splits.len().min(due.unwrap_or(usize::MAX)));
        let waves = due.chunks(WAVE).map(|wave| (wave, true));
        let mut picks = Picks::new();
        for (wave, is_due) in waves.chain(spare.chunks(1).map(|one| (one, false))) {
            if !is_due && picks.len() >= self.samples {
                break;
            }
            let found =
                in_parallel(wave, |&(seed, split)| self.pick(seed, split, job, file_systems))?;
            found.into_iter().flatten().for_each(|pick| self.keep(&mut picks, pick));
        }
        Ok(picks.into_iter().map(|(_, key)| key).collect())
    }

    fn pick(
        &self,
        seed: u64,
        split: &Split,
        job: &Job,
        file_systems: &FileSystems,
    ) -> Result<Picks, Failure> {
        let (mut rng, mut picks) = (fastrand::Rng::with_seed(seed), Picks::new());
        visit_keys(&job.plan, split, file_systems, |key| {
            if rng.f64() <= self.fraction {
                let lot = rng.u64(..);
                if picks.len() < self.samples || picks.peek().is_some_and(|worst| lot < worst.0) {
                    self.keep(&mut picks, (lot, key.to_vec()));
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(picks)
    }

    fn keep(&self, picks: &mut Picks, pick: (u64, Vec<u8>)) {
        picks.push(pick);
        if picks.len() > self.samples {
            picks.pop();
        }
    }
}

/// Keys, each with a random lot. Those with the lowest lots are a fair sample, whoever drew them.
type Picks = BinaryHeap<(u64, Vec<u8>)>;
