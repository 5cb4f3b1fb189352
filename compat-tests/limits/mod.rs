//! Jobs at the engine's extremes. Their answers are computed here, since Hadoop would take minutes.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::time::Duration;

use crate::harness::{Case, Order};

const MIB: u64 = 1 << 20;

/// Runs a job that must succeed, and returns the engine's peak resident size and its log.
fn peak_memory(case: &Case, args: &str) -> (u64, String) {
    let log = File::create(case.path("log")).unwrap();
    let mut job = case.stampede_command(args).stdout(Stdio::null()).stderr(log).spawn().unwrap();
    let mut peak = 0;
    while job.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", job.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = kib.map_or(peak, |kib| kib.trim().parse::<u64>().unwrap() << 10);
        std::thread::sleep(Duration::from_millis(2));
    }
    let log = fs::read_to_string(case.path("log")).unwrap();
    assert!(job.wait().unwrap().success() && peak > 0, "{log}");
    (peak, log)
}

fn sorts_within(budget_mib: u64, lines: u64, line_bytes: usize) {
    let case = Case::local();
    let line = |key: u64| format!("{key:012}\t{}\n", "x".repeat(line_bytes - 14));
    let mut input = BufWriter::new(File::create(case.path("in")).unwrap());
    // A prime stride visits every key once, out of order.
    (0..lines).for_each(|n| input.write_all(line(n * 1_000_003 % lines).as_bytes()).unwrap());
    input.flush().unwrap();

    let job = "-input in -output out -mapper cat -reducer cat";
    let (peak, log) =
        peak_memory(&case, &format!("streaming -D stampede.memory.mb={budget_mib} {job}"));
    assert!(peak <= budget_mib * MIB, "{} MiB were resident", peak / MIB);
    assert!(!log.contains("Spilled Records=0"), "{log}");
    let output = BufReader::new(File::open(case.path("out/part-00000")).unwrap());
    assert!(output.lines().map(|read| read.unwrap() + "\n").eq((0..lines).map(line)));
}

#[test]
fn data_many_times_the_budget_is_sorted_within_it() {
    sorts_within(64, 500_000, 1000);
}

#[test]
#[ignore = "long: 5 GB"]
fn five_gigabytes_are_sorted_within_256_megabytes() {
    sorts_within(256, 50_000_000, 100);
}

#[test]
#[ignore = "long: 100 million records"]
fn one_key_with_a_hundred_million_values_streams_through_the_reducer() {
    let case = Case::local()
        .input("in", "\n")
        .script("m.sh", "#!/bin/sh\nyes 'k\t1' | head -n 100000000\n");
    let sum = "-files m.sh -input in -output out -mapper m.sh -reducer 'uniq -c'";
    let (peak, log) = peak_memory(&case, &format!("streaming -D stampede.memory.mb=128 {sum}"));
    assert_eq!(case.read("out/part-00000"), b"100000000 k\t1\n");
    assert!(log.contains("Reduce input groups=1\n") && peak <= 128 * MIB, "{peak}: {log}");
}

fn passes_a_hundred_megabyte_record(case: Case) {
    let record = [b"m\t", &vec![b'v'; 100 * MIB as usize][..], b"\n"].concat();
    let case = case.input("in", [b"z\t1\n", &record[..], b"a\t2\n"].concat());
    let job = "-input {data}/in -output {data}/out -mapper cat -reducer cat";
    case.stampede(format!("streaming -D stampede.memory.mb=64 {job}")).ok();
    assert!(case.read("out/part-00000") == [b"a\t2\n", &record[..], b"z\t1\n"].concat());
}

#[test]
fn a_record_larger_than_the_budget_passes_whole() {
    passes_a_hundred_megabyte_record(Case::local());
}

#[test]
#[ignore = "long: a 100 MB record through HDFS and the ShuffleHandler"]
fn a_hundred_megabyte_record_passes_whole_on_yarn() {
    passes_a_hundred_megabyte_record(Case::on_yarn());
}

/// Each map gives one segment of 4 KB, more in all than one pass can merge under this budget.
fn merges_five_thousand_segments(case: Case) {
    let line = |map: u32| format!("{}\t{map:04000}\n", map % 7);
    let case = case.input("in", (0..5000).map(line).collect::<String>());
    let run = case.stampede(format!(
        "streaming -D stampede.memory.mb=48 -D mapreduce.input.lineinputformat.linespermap=1 \
         -D mapreduce.job.output.key.class={LONG} -input {{data}}/in -output {{data}}/out \
         -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat",
        LONG = "org.apache.hadoop.io.LongWritable",
    ));
    let run = run.ok();
    assert_eq!(run.counter("Shuffled Maps "), 5000);
    let expected: String = (0..5000).map(|map| format!("{}\t{}", map * 4003, line(map))).collect();
    assert!(case.read("out/part-00000") == expected.as_bytes());
}

#[test]
fn a_reducer_merges_five_thousand_segments() {
    merges_five_thousand_segments(Case::local());
}

#[test]
#[ignore = "long: 5,000 maps on the cluster"]
fn a_reducer_merges_five_thousand_segments_on_yarn() {
    merges_five_thousand_segments(Case::on_yarn());
}

/// A job on more files than get a task each. Its keys are the offsets in each file.
fn tiny_files() -> (Case<'static>, String) {
    let file = |case: Case<'static>, n| case.input(&format!("in/{n:04}"), format!("{n}\nlast {n}"));
    let job = "-D mapreduce.task.io.sort.mb=1 -D mapreduce.job.output.key.class=\
        org.apache.hadoop.io.LongWritable -input in -output out -numReduceTasks 2";
    ((0..1100).fold(Case::local(), file), job.to_owned())
}

#[test]
fn tiny_files_share_a_task_and_keep_their_order() {
    let (case, job) = tiny_files();
    let run =
        |options| case.outcome("ours", || case.stampede(format!("streaming {options} {job}")));
    let (packed, apart) = (run(""), run("-D mapreduce.map.failures.maxpercent=1"));
    let maps = [&packed, &apart].map(|outcome| outcome.run.counter("Launched map tasks"));
    assert_eq!(maps, [2, 1100]);
    assert!(packed.files == apart.files && packed.text().lines().count() == 2200);
}

#[test]
#[ignore = "long: 1,100 of Hadoop's maps"]
fn tiny_files_that_share_a_task_give_hadoops_answer() {
    let (case, job) = tiny_files();
    case.order(Order::KeyFields(1)).compare(format!("streaming {job}"));
}

#[test]
fn values_arrive_in_map_order_then_emit_order_whatever_the_slots_and_spills() {
    let lines: Vec<String> = (0..30_000).map(|n| format!("{}\t{n:0200}\n", n * 7 % 10)).collect();
    let case = Case::local()
        .input("in/a", lines[..20_000].concat())
        .input("in/b", lines[20_000..].concat());
    let mut expected = lines;
    expected.sort_by_key(|line| line.as_bytes()[0]);
    let settings = [
        "-D mapreduce.local.map.tasks.maximum=1",
        "-D stampede.memory.mb=32 -D mapreduce.map.output.compress=true",
        "-D mapreduce.task.io.sort.mb=1 -D mapreduce.local.map.tasks.maximum=4 -combiner cat",
    ];
    for (n, settings) in settings.iter().enumerate() {
        case.stampede(format!(
            "streaming {settings} -input in -output {n} -mapper cat -reducer cat"
        ))
        .ok();
        assert!(
            case.read(&format!("{n}/part-00000")) == expected.concat().as_bytes(),
            "{settings}"
        );
    }
}

#[test]
fn a_combiner_gets_the_same_shares_of_counted_records_on_every_run() {
    let mut rng = fastrand::Rng::with_seed(1);
    let lines: String = (0..500_000).map(|_| format!("{}\t1\n", rng.u32(..15_000))).collect();
    let shares = "#!/bin/sh\nuniq -c | awk '{ print $2 \"\\t\" $1 }'\n";
    let case = Case::local().input("in", lines).script("shares.sh", shares);
    let [first, second] = [1000, 32].map(|memory| {
        let settings = format!("-D mapreduce.task.io.sort.mb=3 -D stampede.memory.mb={memory}");
        let job = format!("-files shares.sh -input in -output {memory} -mapper cat -combiner shares.sh -reducer cat");
        let run = case.stampede(format!("streaming {settings} {job}")).ok();
        assert_eq!(run.counter("Combine input records"), 500_000);
        assert!(run.counter("Combine output records") > 30_000, "it must spill more than twice");
        case.read(&format!("{memory}/part-00000"))
    });
    assert!(first == second);
}

#[test]
fn a_part_deleted_under_its_task_fails_the_job() {
    let mapper = "#!/bin/sh\ncat\nrm -r \"${mapreduce_task_output_dir#file:}\" && touch \"$1\"\n";
    let case = Case::local().input("in", "a\n").script("m.sh", mapper);
    let job = "-files m.sh -input in -output out -mapper 'm.sh {dir}/fired' -reducer NONE";
    case.stampede(format!("streaming {job}")).fails(1, "_temporary");
    assert!(case.exists("fired") && !case.exists("out/_SUCCESS"));
}
