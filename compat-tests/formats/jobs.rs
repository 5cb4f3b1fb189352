//! The same job on both engines, for each format and codec.

use stampede::format::Codec;

use super::{compress, lines};
use crate::harness::{Case, RunExt};

const OUT: &str = "mapreduce.output.fileoutputformat";
const CAT: &str = "-output out -mapper cat";

const AS_SEQUENCE_FILE: &str = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";

/// The codecs that Hadoop has without its native library.
const JAVA_CODECS: [Codec; 5] = [Codec::Zlib, Codec::Gzip, Codec::Bzip2, Codec::Snappy, Codec::Lz4];

fn compressed_with(codec: Codec) -> String {
    format!("-D {OUT}.compress=true -D {OUT}.compress.codec={}", codec.class_name())
}

/// Keeps Hadoop's output of the last comparison, to be the input of the next.
fn keep_hadoops_output(case: &Case, name: &str) {
    std::fs::rename(case.path("out.hadoop"), case.path(name)).unwrap();
}

#[test]
fn each_engine_reads_the_others_compressed_text() {
    // Several chunks of Snappy and LZ4, one of them a line that barely compresses.
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..300_000).map(|_| rng.alphanumeric()).collect();
    let case = Case::local().input("in", lines(20_000) + &noise);
    for codec in JAVA_CODECS {
        let both = case.compare(format!(
            "streaming {} -input in {CAT} -numReduceTasks 0",
            compressed_with(codec)
        ));
        assert!(both.stampede.files.contains_key(&format!("part-00000{}", codec.suffix())));
        keep_hadoops_output(&case, &format!("by-hadoop-{codec}"));
    }
    case.compare(format!("streaming -input by-hadoop-* {CAT} -numReduceTasks 0"));
}

#[test]
fn each_engine_reads_the_others_sequence_files() {
    let case = Case::local().input("in", lines(300) + "no value\n");
    for (kind, codec) in [("NONE", Codec::Zlib), ("RECORD", Codec::Gzip), ("BLOCK", Codec::Lz4)] {
        case.compare(format!(
            "streaming {} -D {OUT}.compress.type={kind} -D io.seqfile.compress.blocksize=999 \
             -input in {CAT} -reducer cat {AS_SEQUENCE_FILE}",
            compressed_with(codec)
        ));
        keep_hadoops_output(&case, &format!("by-hadoop-{kind}"));
    }
    for (format, input) in [
        ("mapred.SequenceFileInputFormat", ""),
        ("mapred.SequenceFileAsTextInputFormat", ""),
        ("mapred.SequenceFileAsBinaryInputFormat", ""),
        ("streaming.AutoInputFormat", "-input in"),
    ] {
        case.compare(format!(
            "streaming -input by-hadoop-* {input} {CAT} -numReduceTasks 0 -inputformat org.apache.hadoop.{format}"
        ));
    }
}

#[test]
fn a_sequence_file_takes_only_the_declared_classes() {
    // Without a reducer's command, Streaming leaves the key's class at LongWritable.
    let case = Case::local().input("in", "a\n").input("empty", "");
    let run =
        case.compare_failure(format!("streaming -input in {CAT} {AS_SEQUENCE_FILE}")).stampede.run;
    let advice = "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text";
    assert!(run.to_string().contains(advice), "{run}");
    case.compare(format!("streaming {advice} -input in {CAT} {AS_SEQUENCE_FILE}"));
    case.compare(format!("streaming -input empty {CAT} {AS_SEQUENCE_FILE}"));
}

#[test]
fn binary_output_stores_serialised_records_under_the_named_classes() {
    // Raw bytes: an IntWritable and a Text, each after its length.
    let mapper = r"#!/bin/sh
cat >/dev/null; printf '\0\0\0\4\0\0\0\7\0\0\0\3\2hi'";
    let case = Case::local().input("in", "x\n").script("m.sh", mapper);
    let job = |options: &str| {
        let classes = "-D mapreduce.output.seqbinaryoutputformat.key.class=org.apache.hadoop.io.IntWritable \
                       -D mapreduce.output.seqbinaryoutputformat.value.class=org.apache.hadoop.io.Text";
        format!(
            "streaming {classes} {options} -D stream.map.output=rawbytes -D stream.reduce.output=rawbytes \
             -input in -output out -mapper ./m.sh -numReduceTasks 0 \
             -outputformat org.apache.hadoop.mapred.SequenceFileAsBinaryOutputFormat"
        )
    };
    assert_eq!(case.compare(job("")).stampede.text(), "7\thi\n");
    for run in [
        case.hadoop(job(&compressed_with(Codec::Zlib))),
        case.stampede(job(&compressed_with(Codec::Zlib))),
    ] {
        assert!(
            run.code != 0 && run.to_string().contains("doesn't support Record Compression"),
            "{run}"
        );
    }
}

#[test]
fn hadoop_finds_keys_through_the_index_of_our_map_file() {
    let case = Case::local().input("in", lines(1000));
    let format = "-outputformat org.apache.hadoop.mapred.MapFileOutputFormat";
    case.compare(format!(
        "streaming -D io.map.index.interval=50 -input in {CAT} -reducer cat {format}"
    ));
    let lookup = "{dir}/out.stampede/part-00000 15838 0 absent 99997x 7919";
    let found = case.java("compat-tests/formats/MapFileLookup.java", lookup).ok().text();
    assert_eq!(found, "8\n0\nnull\nnull\n1\n");
    case.compare_failure(format!("streaming -input in {CAT} -numReduceTasks 0 {format}"));
}

#[test]
fn each_text_format_feeds_a_job() {
    let case =
        Case::local().input("in/a", lines(20)).input("in/b.gz", compress(Codec::Gzip, "z,1;y,2"));
    let old = "-inputformat org.apache.hadoop.mapred";
    for (settings, options) in [
        ("-D textinputformat.record.delimiter=;", "-input in".to_owned()),
        (
            "-D mapreduce.input.keyvaluelinerecordreader.key.value.separator=,",
            format!("-input in {old}.KeyValueTextInputFormat"),
        ),
        (
            "-D mapreduce.input.lineinputformat.linespermap=8",
            format!("-input in/a {old}.lib.NLineInputFormat"),
        ),
        ("", format!("-input in/* {old}.lib.CombineTextInputFormat")),
        (
            "-D fixedlengthinputformat.record.length=7",
            format!("-input in/b.gz {old}.FixedLengthInputFormat"),
        ),
        ("", "-input in/a -inputreader StreamXmlRecordReader,begin=15,end=7".to_owned()),
    ] {
        let both = case.compare(format!("streaming {settings} {options} {CAT} -numReduceTasks 0"));
        assert!(!both.stampede.text().is_empty(), "{options}");
    }
}

#[test]
fn lazy_output_leaves_no_empty_parts() {
    let case = Case::local().input("in", "a\tb\n");
    let separator = "-D mapreduce.output.textoutputformat.separator=::";
    let both = case
        .compare(format!("streaming {separator} -input in {CAT} -numReduceTasks 3 -lazyOutput"));
    assert_eq!((both.stampede.files.len(), &*both.stampede.text()), (2, "a::b\n"));
}

#[test]
fn null_output_leaves_only_the_marker() {
    let format = "-outputformat org.apache.hadoop.mapred.lib.NullOutputFormat";
    let both =
        Case::local().input("in", "a\n").compare(format!("streaming -input in {CAT} {format}"));
    assert!(both.stampede.files.keys().eq(["_SUCCESS"]));
}

#[test]
fn a_cut_gzip_file_fails_the_job_by_name() {
    let file = compress(Codec::Gzip, lines(1000));
    let case = Case::local().input("in.gz", &file[..file.len() - 1]);
    let run = case.compare_failure(format!("streaming -input in.gz {CAT}")).stampede.run;
    assert!(run.to_string().contains("in.gz: gzip data is cut short"), "{run}");
}

/// Hadoop has no zstd without its native library.
#[test]
fn zstd_is_that_of_the_zstd_command() {
    let text = lines(30_000);
    let case = Case::local().input("in", &text);
    case.command("zstd", "-q --long=27 in").run().ok();
    case.stampede(format!(
        "streaming {} -input in.zst {CAT} -numReduceTasks 0",
        compressed_with(Codec::Zstd)
    ))
    .ok();
    assert!(case.command("zstd", "-dc out/part-00000.zst").run().ok().text() == text);
}

#[test]
fn a_gzip_file_large_enough_for_a_thread_is_read_whole_or_not_at_all() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    (0..5000).for_each(|n| {
        std::io::Write::write_all(&mut gzip, format!("{n:01000}\n").as_bytes()).unwrap()
    });
    let gzip = gzip.finish().unwrap();
    let case = Case::local().input("whole.gz", &gzip).input("cut.gz", &gzip[..gzip.len() - 2000]);
    case.compare("streaming -input whole.gz -output out -mapper cat -reducer NONE");
    case.stampede("streaming -input cut.gz -output out -mapper cat").fails(1, "cut.gz: ");
}
