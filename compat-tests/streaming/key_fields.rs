//! KeyFieldBasedComparator, KeyFieldBasedPartitioner and TotalOrderPartitioner.

use super::{
    FRUIT, KEY_FIELD_COMPARATOR, KEY_FIELD_PARTITIONER, compare, compare_failure, numbered_lines,
    with_input,
};
use crate::harness::Case;

/// No two rows tie in the second field or in the third.
const TABLE: &str =
    "b\t10\tkiwi\na\t9\tfig\nb\t-3.5\tplum\nc\t0.25\tdate\na\t100\tpear\nc\t-20\tapple\n";
const TOTAL_ORDER: &str = "-partitioner org.apache.hadoop.mapred.lib.TotalOrderPartitioner";

/// Sorts whole lines by `options`.
fn sorted(options: &str) -> String {
    format!(
        "{KEY_FIELD_COMPARATOR} -D stream.num.map.output.key.fields=9 \
         -D 'mapreduce.partition.keycomparator.options={options}' -mapper cat -reducer cat"
    )
}

/// Shares whole lines among five reducers by `options`.
fn shared(options: &str) -> String {
    format!(
        "-D stream.num.map.output.key.fields=9 -D 'mapreduce.partition.keypartitioner.options={options}' \
         {KEY_FIELD_PARTITIONER} -mapper cat -numReduceTasks 5"
    )
}

fn separated_by(separator: &str, options: String) -> String {
    format!("-D mapreduce.map.output.key.field.separator={separator} {options}")
}

same_output! {
    by_one_field: TABLE, sorted("-k3,3");
    by_a_number: TABLE, sorted("-k2,2n");
    by_a_falling_number: TABLE, sorted("-k2,2nr");
    by_a_number_that_runs_to_the_end: TABLE, sorted("-k2n");
    by_two_specs: TABLE, sorted("-k1,1r -k 2n,2");
    by_bytes_of_a_field: TABLE, sorted("-k3.2,3.3");
    by_bytes_that_run_into_the_next_field: TABLE, sorted("-k1.1,1.5");
    by_a_range_that_ends_before_it_starts: "a\tzzzz\nbbb\tzzzz\ncc\tzzzz\n", sorted("-k1.5,1");
    global_flags_skip_specs_with_their_own: TABLE, sorted("-r -k1,1 -k2,2n");
    global_flags_alone_take_the_whole_key: "10\n9\n-1\n2.5\n", sorted("-nr");
    rn_is_no_flag: "10\n9\n-1\n2.5\n", sorted("-rn");
    no_options_mean_byte_order: TABLE, sorted("");
    a_missing_field_sorts_first: "b\tx\nz\na\ty\n", sorted("-k2,2");
    a_missing_field_sorts_last_in_reverse: "b\tx\nz\t\na\ty\n", sorted("-k2,2r");
    an_empty_field_is_not_missing: "b\tx\nz\t\t\na\n", sorted("-k2,2");
    equal_numbers_tie: "1.50\ta\n1.5\tb\n01.5\tc\n-0\td\n0\te\n0.0\tf\n.5\tg\n0.5\th\n2.0\ti\n2\tj\n",
        sorted("-k1,1n -k2,2r");
    numbers_have_any_length: format!("{0}1\n{0}0\n-{0}1\n-{0}0\n{0}\n7\n", "9".repeat(130)), sorted("-n");
    text_in_numbers: "1e3\n+5\n 5\n1\n01\n1a\nfoo\nbar\n0\n2\n", sorted("-n");
    another_field_separator: TABLE.replace('\t', ","), separated_by(",", sorted("-k2,2n"));
    a_long_separator_misplaces_fields: "x::b::1\nyy::a::2\nz::c::3\n", separated_by("::", sorted("-k3,3r"));
    the_new_packages_comparator: TABLE, sorted("-k2,2n").replace("mapred.lib", "mapreduce.lib.partition");
    specs_see_only_the_key: TABLE, sorted("-k1,1 -k2").replace("key.fields=9", "key.fields=2");

    partitions_by_one_field: TABLE, shared("-k1,1");
    partitions_hash_inner_separators: TABLE, shared("-k1,2");
    partitions_run_one_hash_through_all_specs: TABLE, shared("-k1,1 -k3.2,3.3nr -k7,7");
    partitions_without_options_hash_utf16: "é\n😀\nhello\na\n\n日本\n", shared("");
    partitions_see_bad_utf8_replaced: b"\xff\na\xfe\n\xed\xa0\x80\n\xc3\xa9\n\n\xc3z\n", shared("-k1");
    partitions_with_a_long_separator: TABLE.replace('\t', ":::"), separated_by(":::", shared("-k2,2 -k3.1,3.2"));
    the_old_field_count_beats_the_options: TABLE, format!("-D num.key.fields.for.partition=2 {}", shared("-k3"));
    partitions_of_offsets_hash_their_text: TABLE, shared("-k1.1,1.1").replace("-mapper cat", "");
    one_reducer_needs_no_valid_options: TABLE, shared("-kx").replace("Tasks 5", "Tasks 1");
    a_secondary_sort_under_the_old_names: TABLE.replace('\t', "."), format!(
        "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
         -D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=2 \
         -D map.output.key.field.separator=. -D mapred.text.key.partitioner.options=-k1,1 \
         -D 'mapred.text.key.comparator.options=-k1,1 -k2,2nr' -D mapred.reduce.tasks=2 \
         {KEY_FIELD_PARTITIONER} -mapper cat -reducer cat"
    );
    offsets_in_falling_order: FRUIT,
        "-D 'mapreduce.job.output.key.comparator.class=org.apache.hadoop.io.LongWritable$DecreasingComparator'";
}

same_failure! {
    a_bad_sort_spec: TABLE, sorted("-k1,1f") => "-k1,1f is not of the form";
    a_bad_partition_spec: TABLE, shared("-kx") => "-kx is not of the form";
}

/// Has Hadoop write these keys as `points/part-00000`.
fn with_split_points(keys: &str) -> Case<'static> {
    let case = with_input(numbered_lines(300) + "0500000\n\n").file("keys", keys);
    case.hadoop(
        "streaming -D stream.map.output=keyonlytext -input keys -output points -mapper cat \
         -numReduceTasks 0 -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat",
    )
    .ok();
    case
}

fn total_order(reducers: u32) -> String {
    format!(
        "-D mapreduce.totalorderpartitioner.path=points/part-00000 {TOTAL_ORDER} \
         -mapper cat -numReduceTasks {reducers}"
    )
}

#[test]
fn a_key_equal_to_a_split_point_goes_to_the_higher_part() {
    let both = compare(&with_split_points("02\n0500000\n08\n"), total_order(4));
    assert!(both.stampede.files["part-00002"].starts_with(b"0500000\t"));
}

#[test]
fn split_points_can_be_shipped_under_the_default_name() {
    let shipped = "-files points/part-00000#_partition.lst";
    compare(
        &with_split_points("05\n"),
        format!("{shipped} {TOTAL_ORDER} -mapper cat -numReduceTasks 2"),
    );
}

#[test]
fn split_points_must_fit_the_reducers_and_ascend() {
    compare_failure(&with_split_points("02\n05\n"), total_order(2), "need exactly 1 keys");
    compare_failure(&with_split_points("05\n02\n"), total_order(3), "strictly ascending");
    compare_failure(&with_input(FRUIT), total_order(2), "points/part-00000");
}
