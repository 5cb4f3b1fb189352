//! The protocols other than text.

use super::{FRUIT, compare, job, numbered_lines, with_input};
use crate::harness::Case;

const SEQUENCE_OUTPUT: &str = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";

/// One pair of each type of value: bytes, numbers, strings and containers.
const EVERY_TYPE: &str = "0000000002ab01 01ff  0201 03fffffffe  040000000100000000 053f8ccccd  \
    06416312d000000000 0700000002c3a9  080000000203000000050201 0907000000016109ffff  \
    0a000000020700000001620201070000000161013f 6400000001ff  0300000001 0700000000";

/// A case whose mapper `cat data` writes these bytes.
fn emitting(hex_digits: &str) -> Case<'static> {
    with_input("").file("data", hex::decode(hex_digits.replace(' ', "")).unwrap())
}

same_output! {
    key_only_output_has_no_trailing_tab: FRUIT, "-D stream.reduce.output=keyonlytext -mapper cat -reducer cat";
    key_only_map_output_is_whole_lines: FRUIT, "-D stream.map.output=KeyOnlyText -mapper cat -reducer cat";
    key_only_input_of_text_files_is_offsets: FRUIT, "-io keyonlytext -mapper cat -reducer cat";
    an_unknown_protocol_is_text: FRUIT, "-io morse -mapper cat -reducer cat";
    raw_input_is_serialised: FRUIT, "-D stream.map.input=rawbytes -mapper 'od -An -tx1' -numReduceTasks 0";
    raw_bytes_end_to_end: numbered_lines(30_000), "-io rawbytes -mapper cat -reducer cat -numReduceTasks 2";
    raw_bytes_reach_a_text_reducer_as_they_are: "pear\nfig\n",
        "-D stream.map.input=rawbytes -D stream.map.output=rawbytes -mapper cat -reducer 'od -c'";
    typed_input: FRUIT, "-D stream.map.input=typedbytes -mapper 'od -An -tx1' -numReduceTasks 0";
    typed_input_replaces_bad_utf8:
        b"a\xff\xed\xa0\x80\n", "-D stream.map.input=typedbytes -mapper 'od -An -tx1' -numReduceTasks 0";
    a_null_is_a_typed_writable: FRUIT,
        "-D stream.map.output=keyonlytext -D stream.reduce.input=typedbytes -mapper cat -reducer 'od -c'";
    typed_bytes_end_to_end:
        numbered_lines(30_000), "-io typedbytes -mapper cat -combiner cat -reducer cat -numReduceTasks 2";
    typed_bytes_into_a_sequence_file: FRUIT, format!("-io typedbytes -mapper cat -reducer cat {SEQUENCE_OUTPUT}");
    raw_bytes_into_a_sequence_file: FRUIT, format!("-io rawbytes -mapper cat -numReduceTasks 0 {SEQUENCE_OUTPUT}");
}

#[test]
fn typed_values_are_shown_as_java_shows_them() {
    compare(&emitting(EVERY_TYPE), "-io typedbytes -mapper 'cat data' -numReduceTasks 0");
}

#[test]
fn typed_keys_sort_and_hash_as_raw_bytes() {
    compare(
        &emitting(EVERY_TYPE),
        "-io typedbytes -mapper 'cat data' -reducer cat -numReduceTasks 2",
    );
}

#[test]
fn a_sequence_file_of_one_job_feeds_the_next() {
    let case = Case::local().file("text", FRUIT);
    case.hadoop(format!("streaming -input text -output in {SEQUENCE_OUTPUT}")).ok();
    for protocol in ["text", "rawbytes", "typedbytes"] {
        let input = format!("-D stream.map.input={protocol} -inputformat SequenceFileInputFormat");
        compare(&case, format!("{input} -mapper 'od -c' -numReduceTasks 0"));
    }
}

#[test]
fn a_typed_key_without_a_value_fails() {
    super::compare_failure(
        &emitting("0201"),
        "-io typedbytes -mapper 'cat data'",
        "unfinished record",
    );
}

#[test]
fn an_unknown_type_code_fails() {
    super::compare_failure(
        &emitting("2001"),
        "-io typedbytes -mapper 'cat data'",
        "32 is not a typed",
    );
}

#[test]
fn unlike_in_hadoop_damaged_output_is_never_cut_short_in_silence() {
    for (protocol, bytes) in [
        ("typedbytes", "0201 0201 ff 0200 0200"),
        ("rawbytes", "00000000 00000000 0000"),
        ("rawbytes", "00000000 00000000 ffffffff 00000000"),
    ] {
        let options = format!("-io {protocol} -mapper 'cat data'");
        emitting(bytes).stampede(job(options)).fails(1, "cannot read its output after 1 records");
    }
}
