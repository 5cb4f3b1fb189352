//! Local sorts of awkward keys, records and files, through each of stampede's interfaces.

use stampede::format::Codec;

use crate::data::{Keys, Shape};
use crate::duckdb;
use crate::jobs::Engine::*;
use crate::jobs::Output::*;
use crate::jobs::{BOTH, Job, LOCAL, MB, NO_TWINS, gnu_sort, streaming};

const CAT: &str = "-mapper cat -reducer cat";
/// With no script, so that the engine is free to use every core.
const IDENTITY: &str = "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text \
    -inputformat org.apache.hadoop.mapred.KeyValueTextInputFormat \
    -mapper org.apache.hadoop.mapred.lib.IdentityMapper \
    -reducer org.apache.hadoop.mapred.lib.IdentityReducer";
const NUMERIC: &str = "-D mapreduce.partition.keycomparator.options=-k1,1n \
    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
const GZIP_OUTPUT: &[&str] = &[
    "mapreduce.output.fileoutputformat.compress=true",
    "mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec",
];

pub fn all() -> Vec<Job> {
    let job = |name, shape, megabytes| Job::new(name, shape, megabytes * MB, LOCAL);
    let plain =
        |name, shape, megabytes| Job { permutes_input: true, ..job(name, shape, megabytes) };
    let keyed = |name, keys| plain(name, Shape::Keyed(keys), 500);
    let piped = |job| sort(job, CAT, "--scripts 2");
    let unpacked = |name, codec, megabytes, reader| {
        let job = piped(job(name, Shape::Packed(codec), megabytes));
        job.on(&[GnuSort], Sorted, &gnu_sort(reader, ""))
    };
    let gzip_output = |name, reducers| {
        let job = Job { reducers, settings: GZIP_OUTPUT, ..plain(name, Shape::Prose, 250) };
        let query = duckdb::sort_pairs("key").replace("/part", "/part.gz");
        sort(job, IDENTITY, "--gzip").on(&[Duckdb], Sorted, &query)
    };
    let sorts = [
        keyed("urls", Keys::Urls),
        keyed("timestamps", Keys::Timestamps),
        keyed("sorted", Keys::Sorted),
        keyed("reversed", Keys::Reversed),
        keyed("all-equal", Keys::Equal),
        plain("all-distinct", Shape::Lines, 500),
        keyed("hot-key", Keys::Hot),
        keyed("non-ascii", Keys::Foreign),
        Job { sort_mb: 700, ..plain("records-10b", Shape::ShortLines, 150) },
        plain("records-1mb", Shape::HugeLines, 500),
    ];
    let mut jobs: Vec<Job> = sorts.into_iter().map(|job| piped(job).on_sorters()).collect();
    jobs.extend([
        keyed("numeric", Keys::Numbers)
            .on(BOTH, Parts, &streaming(&format!("{NUMERIC} {CAT}")))
            .on(&[RustApi], Unordered, "{settings} sort-numbers {in} {out}")
            .on(&[Floor], Meaningless, "--scripts 2 {in} {out}")
            .on(&[Duckdb], Unordered, &duckdb::sort_pairs("key::DOUBLE"))
            .on(&[GnuSort], Unordered, &gnu_sort("cat", "-k1,1n")),
        unpacked("gzip-input", Codec::Gzip, 500, "gzip -dc").on(
            &[Duckdb],
            Sorted,
            &duckdb::sort_pairs("key"),
        ),
        unpacked("bzip2-input", Codec::Bzip2, 100, "bzip2 -dc"),
        job("block-input", Shape::Blocks, 500)
            .on(BOTH, Parts, &streaming(&format!("-inputformat SequenceFileInputFormat {CAT}")))
            .on(&[RustApi], Parts, "{settings} sort-records {in} {out}")
            .on(&[StampedeJar, HadoopJar], Parts, &jar("SequenceFile"))
            .on(&[Floor], Meaningless, "--scripts 2 --sequence {in} {out}"),
        sort(Job { sort_mb: 1, ..plain("tiny-files", Shape::TinyFiles, 50) }, IDENTITY, "")
            .on_sorters(),
        gzip_output("gzip-output", 2),
        gzip_output("one-reducer-gzip", 1),
        sort(Job { reducers: 1, ..plain("one-reducer", Shape::Lines, 500) }, IDENTITY, "")
            .on_sorters(),
        sort(Job { reducers: 2000, ..plain("many-reducers", Shape::Lines, 500) }, IDENTITY, ""),
        piped(Job {
            settings: &["stampede.memory.mb=100"],
            ..plain("tight-memory", Shape::Lines, 2000)
        }),
    ]);
    jobs
}

/// Sorts lines as a Streaming job, a Rust program and a Java jar.
fn sort(job: Job, options: &str, floor: &str) -> Job {
    job.on(BOTH, Parts, &streaming(options))
        .on(&[RustApi], Parts, "{settings} sort {in} {out}")
        .on(&[StampedeJar, HadoopJar], Parts, &jar("KeyValueText"))
        .on(&[Floor], Meaningless, &format!("{floor} {{in}} {{out}}"))
}

fn jar(format: &str) -> String {
    format!(
        "{{hadoop}} jar {{examples.jar}} sort {NO_TWINS} {{settings}} -r {{reducers}} \
         -inFormat org.apache.hadoop.mapreduce.lib.input.{format}InputFormat \
         -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat \
         -outKey org.apache.hadoop.io.Text -outValue org.apache.hadoop.io.Text {{in}} {{out}}"
    )
}
