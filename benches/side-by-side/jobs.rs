//! The jobs, and how each engine runs them.
//!
//! A command is split as a shell would split it, and then these are filled in:
//! `{in}` and `{out}`, the directories; `{hadoop}`, the engine's own command; `{settings}`, its `-D`
//! options; `{timed}`, a prefix that records a script's CPU time; `{mrjob}`, a Python that has
//! it; `{cores}`; `{checkout}`; Hadoop's two jars, and two of the tests' own. DuckDB's command is a query, and Spark's the
//! arguments of scripts/SparkToParquet.java.

use clap::ValueEnum;

use crate::data::Shape;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Engine {
    Stampede,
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
            Engine::Stampede | Engine::Hadoop => true,
            Engine::HadoopUber => place == Place::Yarn,
            Engine::Duckdb | Engine::GnuSort | Engine::Spark => place == Place::Local,
        }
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
    /// Standard output that holds this text.
    Mentions(&'static str),
}

pub struct Job {
    pub name: &'static str,
    pub shape: Shape,
    pub bytes: u64,
    pub places: &'static [Place],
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
    fn new(name: &'static str, shape: Shape, bytes: u64, places: &'static [Place]) -> Job {
        let commands = Vec::new();
        Job {
            name,
            shape,
            bytes,
            places,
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

    fn on(mut self, engines: &[Engine], output: Output, command: &str) -> Job {
        self.commands.extend(engines.iter().map(|&engine| (engine, output, command.to_owned())));
        self
    }
}

pub fn all() -> Vec<Job> {
    use Engine::*;
    use Output::*;
    const MB: u64 = 1_000_000;
    const BOTH: &[Engine] = &[Stampede, Hadoop];
    const ANYWHERE: &[Place] = &[Place::Local, Place::Yarn];
    const LOCAL: &[Place] = &[Place::Local];

    let examples =
        |name: &str| format!("{{hadoop}} jar {{examples.jar}} {name} {{settings}} {{in}} {{out}}");
    let streaming = |options: &str| {
        format!(
            "{{hadoop}} jar {{streaming.jar}} {{settings}} {options} -input {{in}} -output {{out}}"
        )
    };
    let cat = streaming("-mapper cat -reducer cat");
    let scripts = "{checkout}/compat-tests/jobs/scripts";
    let mapper = format!("{{timed}} python3 {scripts}/word_mapper.py");
    let python_wordcount =
        format!("-mapper '{mapper}' -reducer '{{timed}} python3 {scripts}/sum_reducer.py'");
    let duckdb = |query: &str| format!("\"COPY ({query}) TO '{{out}}/part' {TSV}\"");
    let read = |columns: &str| {
        format!(
            "read_csv('{{in}}/*', columns={{{columns}}}, delim='\t', quote='', header=false, auto_detect=false)"
        )
    };
    let words =
        format!("SELECT unnest(string_split(line, ' ')) AS word FROM {}", read("line: 'TEXT'"));

    let mut jobs = vec![
        Job { sort_mb: 700, ..Job::new("wordcount", Shape::Words, 1000 * MB, ANYWHERE) }
            .on(BOTH, Parts, &examples("wordcount"))
            .on(
                &[Duckdb],
                Sorted,
                &duckdb(&format!(
                    "SELECT word, count(*) FROM ({words}) GROUP BY word ORDER BY word"
                )),
            ),
        Job { permutes_input: true, ..Job::new("terasort", Shape::Tera, 2000 * MB, ANYWHERE) }.on(
            BOTH,
            Sorted,
            &examples("terasort"),
        ),
        Job { permutes_input: true, ..Job::new("cat", Shape::Lines, 2000 * MB, ANYWHERE) }
            .on(BOTH, Parts, &cat)
            .on(
                &[Duckdb],
                Sorted,
                &duckdb(&format!("FROM {} ORDER BY key", read("key: 'TEXT', value: 'TEXT'"))),
            )
            .on(
                &[GnuSort],
                Sorted,
                "env LC_ALL=C sort -S 50% --parallel {cores} -o {out}/part {in}/part-00000",
            ),
        Job { sort_mb: 10, permutes_input: true, ..Job::new("tiny", Shape::Lines, 1000, ANYWHERE) }
            .on(BOTH, Parts, &cat)
            .on(&[HadoopUber], Sorted, &cat),
        Job {
            sort_mb: 10,
            permutes_input: true,
            ..Job::new("small-files", Shape::SmallFiles, 4 * MB, &[Place::Yarn])
        }
        .on(BOTH, Parts, &streaming("-mapper cat -reducer cat -numReduceTasks 10")),
        Job {
            permutes_input: true,
            memory_limit: Some(256 << 20),
            ..Job::new("bounded-sort", Shape::Tera, 5000 * MB, LOCAL)
        }
        .on(&[Stampede], Sorted, &examples("terasort -D stampede.memory.mb=256")),
        Job { sort_mb: 700, ..Job::new("python-wordcount", Shape::Words, 100 * MB, LOCAL) }.on(
            BOTH,
            Parts,
            &streaming(&python_wordcount),
        ),
        Job { sort_mb: 700, ..Job::new("python-unbuffered", Shape::Words, 100 * MB, LOCAL) }.on(
            BOTH,
            Parts,
            &streaming(&format!("-cmdenv PYTHONUNBUFFERED=1 {python_wordcount}")),
        ),
        Job { permutes_input: true, ..Job::new("secondary-sort", Shape::Events, 250 * MB, LOCAL) }
            .on(BOTH, Parts, &streaming(SECONDARY_SORT)),
        Job { sort_mb: 700, ..Job::new("aggregate", Shape::Words, 100 * MB, LOCAL) }.on(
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
        let command = format!(
            "{{hadoop}} jar {program} -D stampede.java.level=native-sort -D stampede.fallback=false \
             {{settings}} {{in}} {{out}}"
        );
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
    let info = Job::new("seq-info", Shape::SmallRecords, 1000 * MB, LOCAL);
    jobs.push(info.on(&[Stampede], Mentions("io.Text"), "{hadoop} seq info {in}/part-00000"));
    jobs
}

/// DuckDB's options for writing Hadoop's text format.
pub const TSV: &str = "(FORMAT csv, DELIMITER '\t', QUOTE '', HEADER false)";

const SECONDARY_SORT: &str = "-D stream.num.map.output.key.fields=2 \
    -D mapreduce.partition.keypartitioner.options=-k1,1 \
    -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' \
    -D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
    -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
    -mapper '{timed} cat' -reducer '{timed} cat'";

const MRJOB_OPTIONS: &str = "-r hadoop --no-conf --hadoop-bin {hadoop} \
    --hadoop-streaming-jar {streaming.jar} --python-bin {mrjob} --no-bootstrap-mrjob \
    hdfs://{in} --output-dir hdfs://{out}";
