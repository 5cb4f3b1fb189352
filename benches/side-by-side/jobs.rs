//! The jobs, and how each engine runs them.
//!
//! A command is split as a shell would split it, and then these are filled in: `{in}` and `{out}`,
//! the directories, `{local}`, the input on this machine, and `{table}`, its rows in Parquet; `{hadoop}`, the engine's own command;
//! `{settings}`, its `-D` options; `{timed}`, a prefix that records a process's CPU time; `{mrjob}`,
//! a Python that has it; `{cores}`; `{reducers}`; `{checkout}`; Hadoop's two jars, and two of the
//! tests' own. DuckDB's command is a query. Spark's, the Rust API's and the floor's are the arguments
//! of scripts/SparkToParquet.java, rust_jobs.rs and floor.rs.

use clap::ValueEnum;

use crate::data::Shape;
use crate::duckdb::{self, read};
use crate::shapes;

pub const MB: u64 = 1_000_000;
/// A script gets a whole split, so with fewer splits than cores the scripts alone leave some idle.
const TWO_SPLITS: u64 = 265 * MB;
/// Makes a jar's own classes run, and on stampede.
pub const NO_TWINS: &str = "-D stampede.java.level=native-sort -D stampede.fallback=false";
pub const BOTH: &[Engine] = &[Engine::Stampede, Engine::Hadoop];
pub const LOCAL: &[Place] = &[Place::Local];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Engine {
    Stampede,
    /// The same job as a Rust program.
    RustApi,
    /// The same job as Java classes with no native twin, on stampede and on Hadoop.
    StampedeJar,
    HadoopJar,
    /// No engine, but the least work that any must do.
    Floor,
    Hadoop,
    /// Hadoop with the whole job inside its ApplicationMaster.
    HadoopUber,
    Duckdb,
    GnuSort,
    Spark,
}

impl Engine {
    pub fn runs_at(self, place: Place) -> bool {
        match self {
            Engine::Stampede | Engine::RustApi | Engine::Floor | Engine::Hadoop => true,
            Engine::HadoopUber => place == Place::Yarn,
            _ => place == Place::Local,
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Engine::Stampede | Engine::RustApi | Engine::StampedeJar)
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Place {
    Local,
    Yarn,
}

/// Where a command leaves its records, and in what order.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    /// Files in `{out}`, the same on each engine.
    Parts,
    /// Files in `{out}` that ascend as a whole.
    Sorted,
    /// Standard output, the same on each engine.
    Printed,
    /// Parquet files in or under `{out}`, in any order.
    Parquet,
    /// `{out}/part.parquet`, whose keys and values are TeraGen's rows in order.
    SortedTable,
    /// Standard output that holds this text.
    Mentions(&'static str),
    /// Files in `{out}`, in any order.
    Unordered,
    /// Nothing that could be checked.
    Meaningless,
}

pub struct Job {
    pub name: &'static str,
    pub shape: Shape,
    pub bytes: u64,
    pub places: &'static [Place],
    pub reducers: u32,
    /// For every engine that takes settings.
    pub settings: &'static [&'static str],
    /// The sort buffer in which stock Hadoop holds a whole map's output, so that it spills once.
    pub sort_mb: u32,
    /// Whether the output must hold exactly the input's records.
    pub permutes_input: bool,
    /// The resident bytes that stampede must stay within.
    pub memory_limit: Option<u64>,
    /// stampede comes first.
    pub commands: Vec<(Engine, Output, String)>,
}

impl Job {
    pub fn new(name: &'static str, shape: Shape, bytes: u64, places: &'static [Place]) -> Job {
        let commands = Vec::new();
        Job {
            name,
            shape,
            bytes,
            places,
            reducers: 2,
            settings: &[],
            sort_mb: 256,
            permutes_input: false,
            memory_limit: None,
            commands,
        }
    }

    /// Whether the job measures the cost of starting, rather than that of its data.
    pub fn is_tiny(&self) -> bool {
        self.bytes <= 1000 || matches!(self.shape, Shape::SmallFiles)
    }

    pub fn on(mut self, engines: &[Engine], output: Output, command: &str) -> Job {
        self.commands.extend(engines.iter().map(|&engine| (engine, output, command.to_owned())));
        self
    }

    /// Adds the tools that sort lines by their bytes.
    pub fn on_sorters(self) -> Job {
        let job = self.on(&[Engine::Duckdb], Output::Sorted, &duckdb::sort_pairs("key"));
        job.on(&[Engine::GnuSort], Output::Sorted, &gnu_sort("cat", ""))
    }
}

pub fn streaming(options: &str) -> String {
    format!("{{hadoop}} jar {{streaming.jar}} {{settings}} {options} -input {{in}} -output {{out}}")
}

/// GNU sort, on the files as `reader` prints them. It reads plain files itself.
pub fn gnu_sort(reader: &str, options: &str) -> String {
    let sort = format!("LC_ALL=C sort -S 50% --parallel {{cores}} {options} -o {{out}}/part");
    match reader {
        "cat" => format!("sh -c 'cd {{in}}; {sort} *'"),
        _ => format!("sh -c 'cd {{in}}; {reader} * | {sort}'"),
    }
}

pub fn all() -> Vec<Job> {
    use Engine::*;
    use Output::*;
    const ANYWHERE: &[Place] = &[Place::Local, Place::Yarn];

    let examples =
        |name: &str| format!("{{hadoop}} jar {{examples.jar}} {name} {{settings}} {{in}} {{out}}");
    let cat = streaming("-mapper cat -reducer cat");
    let scripts = "{checkout}/compat-tests/jobs/scripts";
    let mapper = format!("{{timed}} python3 {scripts}/word_mapper.py");
    let python_wordcount =
        format!("-mapper '{mapper}' -reducer '{{timed}} python3 {scripts}/sum_reducer.py'");
    let events = read("who: 'TEXT', time: 'BIGINT', value: 'TEXT'");
    let words =
        format!("SELECT unnest(string_split(line, ' ')) AS word FROM {}", read("line: 'TEXT'"));

    let bounded = |name, bytes| {
        let job = Job::new(name, Shape::Tera, bytes, LOCAL);
        let job = Job { permutes_input: true, memory_limit: Some(256 << 20), ..job };
        job.on(&[Stampede], Sorted, &examples("terasort -D stampede.memory.mb=256"))
    };

    let mut jobs = vec![
        Job { sort_mb: 700, ..Job::new("wordcount", Shape::Words, 1000 * MB, ANYWHERE) }
            .on(BOTH, Parts, &examples("wordcount"))
            .on(&[RustApi], Parts, "{settings} wordcount {in} {out}")
            .on(&[Floor], Meaningless, "--combined {in} {out}")
            .on(
                &[Duckdb],
                Sorted,
                &duckdb::copy(&format!(
                    "SELECT word, count(*) FROM ({words}) GROUP BY word ORDER BY word"
                )),
            ),
        Job { permutes_input: true, ..Job::new("terasort", Shape::Tera, 2000 * MB, ANYWHERE) }
            .on(BOTH, Sorted, &examples("terasort"))
            .on(&[Duckdb], SortedTable, duckdb::SORT_TABLE)
            .on(&[Floor], Meaningless, "--rows {in} {out}"),
        Job { permutes_input: true, ..Job::new("cat", Shape::Lines, 2000 * MB, ANYWHERE) }
            .on(BOTH, Parts, &cat)
            .on(&[Floor], Meaningless, "--scripts 2 {in} {out}")
            .on_sorters(),
        Job { sort_mb: 10, permutes_input: true, ..Job::new("tiny", Shape::Lines, 1000, ANYWHERE) }
            .on(BOTH, Parts, &cat)
            .on(&[HadoopUber], Sorted, &cat),
        Job {
            sort_mb: 10,
            permutes_input: true,
            ..Job::new("small-files", Shape::SmallFiles, 4 * MB, &[Place::Yarn])
        }
        .on(BOTH, Parts, &streaming("-mapper cat -reducer cat -numReduceTasks 10")),
        bounded("bounded-sort-small", 500 * MB),
        bounded("bounded-sort", 5000 * MB),
        Job { sort_mb: 700, ..Job::new("python-wordcount", Shape::Words, TWO_SPLITS, ANYWHERE) }
            .on(BOTH, Parts, &streaming(&python_wordcount)),
        Job { sort_mb: 700, ..Job::new("python-unbuffered", Shape::Words, TWO_SPLITS, LOCAL) }.on(
            BOTH,
            Parts,
            &streaming(&format!("-cmdenv PYTHONUNBUFFERED=1 {python_wordcount}")),
        ),
        Job { permutes_input: true, ..Job::new("secondary-sort", Shape::Events, 250 * MB, LOCAL) }
            .on(BOTH, Parts, &streaming(SECONDARY_SORT))
            .on(&[RustApi], Unordered, "{settings} sort-events {in} {out}")
            .on(&[Floor], Meaningless, "--scripts 2 {in} {out}")
            .on(
                &[Duckdb],
                Unordered,
                &duckdb::copy(&format!("FROM {events} ORDER BY who, time DESC")),
            )
            .on(&[GnuSort], Unordered, &gnu_sort("cat", "-k1,1 -k2,2nr")),
        Job { sort_mb: 700, ..Job::new("aggregate", Shape::Words, TWO_SPLITS, LOCAL) }.on(
            BOTH,
            Parts,
            &streaming(&format!("-mapper '{mapper} LongValueSum:' -reducer aggregate")),
        ),
        Job::new("mrjob", Shape::Words, 1000, &[Place::Yarn]).on(
            BOTH,
            Parts,
            &format!("{{mrjob}} {scripts}/mrjob_frequencies.py {MRJOB_OPTIONS}"),
        ),
    ];
    let java = |name, shape, bytes, sort_mb, output, program: &str| {
        let command = format!("{{hadoop}} jar {program} {NO_TWINS} {{settings}} {{in}} {{out}}");
        Job { sort_mb, ..Job::new(name, shape, bytes, &[Place::Yarn]) }.on(BOTH, output, &command)
    };
    let (wordcount, visits) = ("{examples.jar} wordcount", "{Visits.jar} Visits");
    let declared = format!("{visits} -D 'stampede.java.key=text, long desc'");
    jobs.extend([
        java("java-tiny", Shape::Words, 1000, 10, Parts, wordcount),
        java("java-chain", Shape::Words, 1000, 10, Parts, "{Chain.jar} Chain"),
        java("java-small-files", Shape::SmallFiles, 4 * MB, 10, Parts, wordcount),
        java("java-wordcount", Shape::Words, 1000 * MB, 700, Parts, wordcount),
        java("java-terasort", Shape::Tera, 2000 * MB, 256, Sorted, "{examples.jar} terasort"),
        java("java-secondary-sort", Shape::Events, 1000 * MB, 256, Parts, &declared),
        java("java-computing", Shape::Words, 4 * MB, 10, Parts, COMPUTING),
        java("java-jvm-sort", Shape::Events, 1000 * MB, 256, Parts, visits),
    ]);
    for (cat, convert, shape) in [
        ("seq-cat-small", "seq-parquet-small", Shape::SmallRecords),
        ("seq-cat-large", "seq-parquet-large", Shape::LargeRecords),
    ] {
        jobs.extend([
            Job::new(cat, shape, 1000 * MB, LOCAL)
                .on(&[Stampede], Printed, "{hadoop} seq cat {in}")
                .on(&[Hadoop], Printed, "{hadoop} fs -D io.file.buffer.size=131072 -text {in}/*"),
            Job::new(convert, shape, 1000 * MB, LOCAL)
                .on(&[Stampede], Parquet, "{hadoop} seq convert {in} {out}/all.parquet")
                .on(&[Spark], Parquet, "{in} {out}/spark"),
        ]);
    }
    let hdfs = |name| Job {
        permutes_input: true,
        ..Job::new(name, Shape::Lines, 2000 * MB, &[Place::Yarn])
    };
    let shell = "{timed} {hadoop} fs -D io.file.buffer.size=131072";
    jobs.push(hdfs("hdfs-read").on(BOTH, Printed, &format!("{shell} -cat {{in}}/*")));
    jobs.push(hdfs("hdfs-write").on(BOTH, Parts, &format!("{shell} -put {{local}} {{out}}")));
    jobs.extend(shapes::all());
    let info = Job::new("seq-info", Shape::SmallRecords, 1000 * MB, LOCAL);
    jobs.push(info.on(&[Stampede], Mentions("io.Text"), "{hadoop} seq info {in}/part-00000"));
    jobs
}

/// Two maps whose time all goes to the job's own code.
const COMPUTING: &str = "{Chain.jar} Chain -D chain.length=1 -D chain.rounds=500000 \
    -D mapreduce.input.fileinputformat.split.maxsize=2000000";

const SECONDARY_SORT: &str = "-D stream.num.map.output.key.fields=2 \
    -D mapreduce.partition.keypartitioner.options=-k1,1 \
    -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' \
    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
    -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
    -mapper '{timed} cat' -reducer '{timed} cat'";

const MRJOB_OPTIONS: &str = "-r hadoop --no-conf --hadoop-bin {hadoop} \
    --hadoop-streaming-jar {streaming.jar} --python-bin {mrjob} --no-bootstrap-mrjob \
    hdfs://{in} --output-dir hdfs://{out}";
