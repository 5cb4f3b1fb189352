//! The text protocol, and combiners.

use super::{FRUIT, PROSE, compare, numbered_lines, with_input};
use crate::harness::Order;

/// Makes a separator visible, by turning each line into one word.
const SHOW: &str = r#"'tr "\t" _'"#;

same_output! {
    cat_sorts_and_ends_bare_keys_with_a_tab: FRUIT, "-mapper cat -reducer cat";
    a_map_only_job_keeps_the_order: FRUIT, "-mapper cat -numReduceTasks 0";
    reducer_none_beats_the_count: FRUIT, "-mapper cat -reducer NONE -numReduceTasks 3";
    without_a_reducer_records_are_only_sorted: FRUIT, "-mapper cat";
    three_reducers_share_keys_by_hash: numbered_lines(500), "-mapper cat -reducer cat -numReduceTasks 3";
    high_bytes_hash_as_signed_and_sort_as_unsigned:
        b"\xc3\xa9\n\xff\nz\n\x80a\n\x00\n\x7f\n\xf0\x9f\x98\x80\n\xef\xbf\xbd\n",
        "-mapper cat -reducer cat -numReduceTasks 2";
    more_than_the_pipes_hold: numbered_lines(100_000), "-mapper cat -reducer cat -numReduceTasks 2";
    a_line_longer_than_the_pipes:
        format!("b\t{}\n{}\tv\nc\n", "x".repeat(3 << 20), "k".repeat(1 << 20)), "-mapper cat -reducer cat";
    output_before_any_input_is_read:
        numbered_lines(50_000), r#"-mapper "sh -c 'seq 100000; cat'" -numReduceTasks 0"#;
    a_bare_key_and_a_trailing_tab_are_one_record: "a\na\t\n\n\t\n", "-mapper cat -reducer 'uniq -c'";
    input_line_endings_become_line_feeds: "a\r\nb\rc\n\r\nd", "-mapper 'od -c' -numReduceTasks 0";
    output_lines_end_at_any_terminator: "", r#"-mapper 'printf a\r\nb\rc\n\r\rd' -numReduceTasks 0"#;
    a_byte_order_mark_in_output_is_data: "", r#"-mapper 'printf \357\273\277a\n' -numReduceTasks 0"#;
    the_record_delimiter_does_not_apply_to_output:
        "a,b\nc,d", "-D textinputformat.record.delimiter=, -mapper cat -reducer cat";
    reducers_get_a_separator_even_before_an_empty_value: FRUIT, format!("-mapper cat -reducer {SHOW}");
    reducers_get_one_line_for_each_value:
        "k\t1\nj\t2\nk\t3\nk\t1\n", "-mapper cat -reducer cat", Order::KeyFields(1);

    two_key_fields: "b\t1\tx\na\t2\ty\na\t1\tz\tw\nc\n",
        "-D stream.num.map.output.key.fields=2 -D mapreduce.output.textoutputformat.separator=: -mapper cat";
    fewer_than_one_key_field_means_one: FRUIT,
        "-D stream.num.map.output.key.fields=0 -D mapreduce.output.textoutputformat.separator=: -mapper cat";
    the_mappers_separator_is_not_the_reducers: "b.1.x\na.2.y\nc\n",
        format!("-D stream.map.output.field.separator=. -mapper cat -reducer {SHOW}");
    a_separator_of_several_bytes: "b::1:::x\na:2::y\nc::::::\nd::\n",
        "-D stream.map.output.field.separator=:: -D stream.num.map.output.key.fields=2 -mapper cat";
    a_separator_outside_ascii: "b§1\na¨2§3\n", "-D stream.map.output.field.separator=§ -mapper cat";
    a_space_as_the_separator: PROSE, "-D 'stream.map.output.field.separator= ' -mapper 'sed /^the.d/d'";
    an_empty_separator_means_a_tab: FRUIT,
        "-D stream.map.output.field.separator= -D mapreduce.output.textoutputformat.separator=: -mapper cat";
    a_backslash_in_a_separator_is_literal:
        "a\\tb\tc\n", r"-D 'stream.map.output.field.separator=\t' -mapper cat";
    the_reducers_input_separator: FRUIT, "-D stream.reduce.input.field.separator=, -mapper cat -reducer cat";
    the_reducers_output_separator: "a,b,c,d\ne,f\n",
        "-D stream.reduce.output.field.separator=, -D stream.num.reduce.output.key.fields=2 \
         -mapper cat -reducer cat";

    other_formats_send_the_key: FRUIT,
        "-D stream.map.input.field.separator== -inputformat KeyValueTextInputFormat -mapper cat";
    n_line_input_sends_offsets: FRUIT,
        "-D mapreduce.input.lineinputformat.linespermap=2 -mapper cat \
         -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat";
    combined_input_sends_offsets:
        FRUIT, "-inputformat org.apache.hadoop.mapred.lib.CombineTextInputFormat -mapper cat";
    auto_input_sends_offsets: FRUIT, "-inputformat AutoInputFormat -mapper cat";
    ignore_key_off_sends_offsets: FRUIT, "-D stream.map.input.ignoreKey=false -mapper cat";
    ignore_key_on_drops_the_key: FRUIT,
        "-D stream.map.input.ignoreKey=true -inputformat KeyValueTextInputFormat -mapper cat";
    bytes_are_sent_raw: b"ab\ncd\xffef",
        "-D fixedlengthinputformat.record.length=4 -mapper cat -numReduceTasks 0 \
         -inputformat org.apache.hadoop.mapred.FixedLengthInputFormat";
    xml_records_keep_their_line_feeds: "<r><p>a\nb</p> <p>c</p><p>unfinished",
        "-inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>' -mapper 'od -c' -numReduceTasks 0";
    lazy_output_leaves_no_empty_parts: "a\n", "-mapper cat -reducer cat -numReduceTasks 3 -lazyOutput";

    a_combiner_runs_on_sorted_records: "b\na\nb\n", "-mapper cat -combiner uniq -reducer 'uniq -c'";
    a_combiner_runs_once_for_each_partition_with_records:
        "a\na\na\n", r#"-mapper cat -combiner "sed 1d" -reducer 'wc -l' -numReduceTasks 3"#;
    a_combiner_uses_the_reducers_separators: FRUIT,
        "-D stream.reduce.input.field.separator=, -mapper cat -combiner cat";
    a_combiners_output_is_split_anew: "a\t1\tx\nb\t2\ty\n",
        "-D stream.num.map.output.key.fields=2 -D mapreduce.output.textoutputformat.separator=: \
         -mapper cat -combiner cat";
    a_combiners_output_is_not_sorted_again: FRUIT, "-mapper cat -combiner tac -reducer cat";
    a_combiners_output_is_not_partitioned_again:
        numbered_lines(50), "-mapper cat -combiner 'sed s/^/x/' -numReduceTasks 3";
    a_map_only_job_has_no_combiner: FRUIT, "-mapper cat -combiner false -numReduceTasks 0";
}

#[test]
fn a_summing_combiner_survives_many_spills() {
    let sum = "#!/bin/sh\nawk -F'\t' '$1 \"\" != k { if (NR > 1) print k \"\\t\" s; k = $1 \"\"; s = 0 }\n\
               { s += $2 } END { if (NR) print k \"\\t\" s }'\n";
    let lines: String =
        (0..300_000).map(|line| format!("k{}\t{}\n", line % 1013, line % 7)).collect();
    compare(
        &with_input(lines).script("sum", sum),
        "-D mapreduce.task.io.sort.mb=1 -mapper cat -combiner sum -reducer sum -numReduceTasks 2",
    );
}

#[test]
fn each_split_has_a_mapper_of_its_own() {
    let both = compare(
        &with_input(numbered_lines(1000)),
        "-D fs.local.block.size=5000 -mapper 'wc -l' -reducer cat",
    );
    assert_eq!(both.stampede.text().lines().count(), 3);
}

#[test]
fn keys_with_one_value_are_shuffled_once_each_and_reduced_in_full() {
    let lines: String = (1..60_000).map(|n| format!("key {}\t1\n", 60_000 / n % 97)).collect();
    let case = super::with_input(lines + "key 1\t1\nkey 1\t1");
    let both = super::compare(&case, "-mapper cat -reducer 'uniq -c' -numReduceTasks 2");
    assert!(both.stampede.run.counter("Reduce shuffle bytes") < 2000);
}

#[test]
fn long_lines_end_and_split_where_short_ones_do() {
    let line = |(n, end): (usize, _)| {
        format!("{n}{}\t{}{end}", "k".repeat(n * 37), "v\t".repeat(n % 3 * 700))
    };
    let lines: String =
        (0..200).zip(["\n", "\r\n", "\r", "\n"].into_iter().cycle()).map(line).collect();
    let options = "-D fs.local.block.size=300000 -mapper cat -reducer cat -numReduceTasks 2";
    super::compare(&super::with_input(lines), options);
}
