//! Where records come from and go: directories, globs, pipes, files, HDFS and jobs.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use stampede::format::Codec;
use stampede::format::sequence::Compression;

use super::{Data, JAVA, duckdb, listing, read_with_hadoop};
use crate::harness::{Case, Cluster, RunExt, wait_until};

fn one(key: &str) -> Vec<u8> {
    Data::text(&[(key, "v")]).file(Compression::Record(Codec::Gzip))
}

#[test]
fn directories_globs_and_pipes_are_read_in_order() {
    let case = (Case::local().stdin(one("piped")))
        .file("in/_SUCCESS", "")
        .file("in/_logs/x", "not ours")
        .file("in/b[1].txt", one("b"))
        .file("in/a", one("a"))
        .file("in/map/data", one("map"))
        .file("in/map/index", one("index"));
    for (paths, keys) in [
        ("in", "a b map"),
        ("in/*", "a b map"),
        ("in/{b*,a} - in/b[1].txt", "a b piped b"),
        ("in/_SUCCESS in/map/index /dev/stdin", "index piped"),
    ] {
        let expected: String = keys.split(' ').map(|key| format!("{key}\tv\n")).collect();
        assert_eq!(case.stampede(format!("seq cat {paths}")).ok().text(), expected);
    }
    case.stampede("seq cat in/z*").fails(1, "in/z* matches no files");
    case.stampede("seq cat in/z").fails(1, "in/z: No such file");
    let pipeline = "\"$0\" seq convert in - --to jsonl | \"$0\" seq convert - - --from jsonl | \"$0\" seq count /dev/stdin";
    let run = case.command("sh", ["-c", pipeline, env!("CARGO_BIN_EXE_stampede")]).run();
    assert_eq!(run.ok().text(), "3\n");
}

#[test]
fn merging_keeps_the_compression_and_refuses_mixed_classes_and_existing_outputs() {
    let other = Data::numbered(1, 5).file(Compression::None);
    let case = Case::local().file("in/a", one("a")).file("in/b", one("b")).file("c", &other);
    case.stampede("seq convert in all.seq").ok();
    let read = read_with_hadoop(&case, "all.seq");
    assert_eq!(read.text(), Data::text(&[("a", "v"), ("b", "v")]).hex());
    assert!(read.stderr.contains("RECORD org.apache.hadoop.io.compress.GzipCodec"));
    case.stampede("seq convert in c x.seq").fails(1, "c holds org.apache.hadoop.io.LongWritable");
    case.stampede("seq convert in/a c").fails(1, "c already exists");
    case.stampede("seq recover in/a c").fails(1, "c already exists");
    case.stampede("seq convert in/a a.xlsx").fails(1, "the suffix .xlsx names no format");
    assert_eq!(case.read("c"), other);
    assert_eq!(listing(&case, "."), ["all.seq", "c", "in"]);
}

#[test]
fn empty_parts_have_no_say_and_no_file_is_dropped_in_silence() {
    let case = (Case::local().file("in/a.jsonl", "").file("in/c.jsonl", "\n"))
        .file("in/b.jsonl", r#"{"key":1,"value":true}"#);
    assert_eq!(
        case.stampede("seq convert in - --to jsonl").ok().text(),
        "{\"key\":1,\"value\":true}\n"
    );
    case.stampede("seq convert in in/b.jsonl - --from files").fails(1, "as another file does");
    std::os::unix::fs::symlink("absent", case.path("in/d")).unwrap();
    case.stampede("seq verify in").fails(1, "in/d is a link to nothing");
}

#[test]
fn a_closed_pipe_ends_cat_quietly() {
    let case = Case::local().file("in", Data::numbered(5000, 1000).file(Compression::None));
    let script = "set -o pipefail; \"$0\" seq cat in | head -c 2";
    let run = case.command("bash", ["-c", script, env!("CARGO_BIN_EXE_stampede")]).run().ok();
    assert_eq!((run.text().as_str(), run.stderr.as_str()), ("0\t", ""));
}

#[test]
fn an_interrupted_conversion_leaves_nothing() {
    let case = Case::local();
    let mut command = case.stampede_command("seq convert - out.parquet");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&one("a")).unwrap();
    wait_until("the hidden output", || listing(&case, ".").pop());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let status = wait_until("the exit", || child.try_wait().unwrap());
    assert_eq!((status.code(), listing(&case, ".")), (Some(130), vec![]));
}

#[test]
fn a_directory_of_files_packs_and_unpacks() {
    let files: [(&str, &[u8]); 3] = [(".hidden", b""), ("a b.csv", b"\xff\0"), ("sub/_c", b"c")];
    let case =
        files.iter().fold(Case::local(), |case, it| case.file(&format!("in/{}", it.0), it.1));
    case.stampede("seq convert in packed.seq --from files").ok();
    let text = case.hadoop("fs -text {dir}/packed.seq").ok().text();
    assert_eq!(text, ".hidden\t\na b.csv\tff 00\nsub/_c\t63\n");
    case.stampede("seq convert packed.seq out --to files").ok();
    for (name, content) in files {
        assert_eq!(case.read(&format!("out/{name}")), content);
    }
}

#[test]
fn keys_cannot_leave_the_directory_or_overwrite_each_other() {
    for (keys, message) in [
        (["a", "b/../../escaped"], "is no name for a file"),
        (["a", ""], "is no name for a file"),
        ([".a.crc", "a"], "is no name for a file"),
        (["a", "/./a"], "names the same file"),
        (["a", "a/b"], "names the same file"),
    ] {
        let file = Data::text(&keys.map(|key| (key, "v"))).file(Compression::None);
        let case = Case::local().file("in.seq", file);
        case.stampede("seq convert in.seq out --to files").fails(1, message);
        assert_eq!(listing(&case, "."), ["in.seq"]);
    }
}

#[test]
fn a_directory_converts_as_a_job_with_parts_in_order() {
    let mut data = Data::numbered(4000, 500);
    let big = data.file(Compression::Block(Codec::Snappy));
    let small = Data::numbered(1, 5);
    let case = Case::local().file("in/a", &big).file("in/b", small.file(Compression::None));
    data.records.extend(small.records);

    let split = format!("-D mapreduce.input.fileinputformat.split.maxsize={}", big.len() * 2 / 5);
    let run = case.stampede(format!("seq convert in parts --to parquet {split}")).ok();
    assert_eq!(run.counter("Map output records"), 4001);
    let parts = [0, 1, 2].map(|index| format!("part-m-0000{index}.parquet"));
    assert_eq!(listing(&case, "parts"), [&["_SUCCESS".to_owned()], &parts[..]].concat());
    assert_eq!(duckdb(&case, "SELECT count(*) FROM 'parts/*.parquet'"), "(4001,)\n");
    case.stampede("seq convert parts back").ok();
    assert!(Data::read(&case, &["back/part-m-00000.seq"]) == data);

    let case = case.file("in/c", &big[..big.len() - 1]);
    case.stampede(format!("seq convert in failed --to csv {split}")).fails(1, "in/c: at byte");
    assert!(!case.exists("failed"));
}

#[test]
fn reads_and_writes_hdfs_and_converts_on_yarn() {
    let data = Data::numbered(6000, 1000);
    let file = data.file(Compression::Block(Codec::Lz4));
    let case = Case::on_yarn().input_with("-D dfs.blocksize=1048576", "in/a", &file);
    let root = format!("{}{}", Cluster::shared().hdfs_uri(), case.data());
    let expected = case.hadoop("fs -text {data}/in/a").ok().stdout;
    assert!(case.stampede(format!("seq cat {root}/in/*")).ok().stdout == expected);

    case.stampede(format!("seq convert in/a {root}/a.parquet")).ok();
    case.stampede("seq convert hdfs://{data}/a.parquet hdfs://{data}/a.seq").ok();
    assert!(read_with_hadoop(&case, "a.seq").text() == data.hex());

    let run = case.stampede(format!("seq convert {root}/in {root}/out --codec gzip")).ok();
    assert!(run.stderr.contains("Submitted application"), "{}", run.stderr);
    let parts =
        (0..file.len().div_ceil(1 << 20)).map(|it| format!("{{data}}/out/part-m-{it:05}.seq"));
    let read = case.java(JAVA, format!("read {}", parts.collect::<Vec<_>>().join(" ")));
    assert!(read.ok().text() == data.hex());
}
