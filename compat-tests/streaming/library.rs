//! Hadoop's own classes as mappers and reducers.

use super::{FRUIT, PROSE, compare, job, with_input};

const LIB: &str = "org.apache.hadoop.mapred.lib";
const COUNTS: &str = "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text \
    -D mapreduce.job.output.value.class=org.apache.hadoop.io.LongWritable";
const ROWS: &str = "a\tb\tc\td\te\nf\tg\nh\t\ti\t\t\n\tj\tk\tl\n";

fn counting(mapper: &str) -> String {
    format!(
        "{COUNTS} -mapper {LIB}.{mapper} -combiner {LIB}.LongSumReducer -reducer {LIB}.LongSumReducer"
    )
}

fn selecting(map: &str, reduce: &str) -> String {
    format!(
        "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text \
         -D mapreduce.fieldsel.map.output.key.value.fields.spec={map} \
         -D mapreduce.fieldsel.reduce.output.key.value.fields.spec={reduce} \
         -mapper {LIB}.FieldSelectionMapReduce -reducer {LIB}.FieldSelectionMapReduce"
    )
}

same_output! {
    no_operators_give_offsets_in_numeric_order: FRUIT.repeat(20), "";
    identity_classes: FRUIT, format!("-mapper {LIB}.IdentityMapper -reducer {LIB}.IdentityReducer -numReduceTasks 2");
    the_identity_feeds_a_command_from_key_value_input: FRUIT, "-inputformat KeyValueTextInputFormat -reducer cat";
    a_protocol_gives_a_class_its_types: FRUIT,
        format!("-D stream.map.output=text -inputformat KeyValueTextInputFormat -mapper {LIB}.InverseMapper");
    the_inverse_of_lines: FRUIT, format!("-mapper {LIB}.InverseMapper -numReduceTasks 0");
    token_counts: PROSE, counting("TokenCountMapper");
    tokens_end_at_five_kinds_of_space: b"a\x0cb\x0bc \xc2\xa0 d\xff \xed\xa0\x80\n", counting("TokenCountMapper");
    token_counts_reach_a_command_as_text: PROSE,
        format!("-D mapreduce.map.output.key.class=org.apache.hadoop.io.Text \
                 -D mapreduce.map.output.value.class=org.apache.hadoop.io.LongWritable \
                 -mapper {LIB}.TokenCountMapper -reducer 'uniq -c'");
    a_regex_group: PROSE,
        format!(r"-D 'mapreduce.mapper.regex=the (\w+)' -D mapreduce.mapper.regexmapper..group=1 {}", counting("RegexMapper"));

    fields_are_selected_on_both_sides: ROWS, selecting("1,0:3,2-", "0-1:3-");
    an_open_range_comes_last_and_never_in_the_key: ROWS, selecting("0,2-:1-,0", "-1:2-,9");
    with_no_key_fields_the_value_becomes_the_key: ROWS, selecting(":1-2", "0:1");
    a_reducers_empty_side_is_left_out: ROWS, selecting("0:1-", ":1-");
    the_default_selects_nothing: ROWS, selecting("", "");
    the_separator_splits_as_a_regex_and_joins_as_text: "a,b;c\nd;e,f,,\n",
        format!("-D 'mapreduce.fieldsel.data.field.separator=[,;]' {}", selecting("1,0:2-", "0:1-"));
    a_key_is_glued_to_its_value: ROWS, format!("{} -inputformat KeyValueTextInputFormat", selecting("0:1-", "0:1-"));
}

same_failure! {
    the_identity_cannot_feed_offsets_to_a_command: FRUIT, "-D stream.map.output=text -reducer cat" => "Type mismatch";
    text_cannot_be_summed: FRUIT, format!("-mapper cat -reducer {LIB}.LongSumReducer") => "the values to sum";
}

#[test]
fn the_regex_subset_matches_as_java_does() {
    let text = "Été ÉTÉ x_1 ٣ 42.5 a-b a]b K \u{212a}\nab\u{85}\nab\u{2028}cd\naaab abab\x0b\\ <é>\n^$ {2} #&~\n";
    let case = with_input(text);
    for pattern in [
        r"\w+|\W\s",
        r"\d+(?:\.\d{1,2})?|[^\D4]",
        r"(?i)[j-l]|Ét|[^a-w\s\x5c]{2,}",
        r"^.+",
        r"[a-z]b$",
        r"(a|ab)(c|b+?)|<.*?>",
        r"[]\-a]+|\\|\^\$|\{2}|[#&~]|\u00e9\S",
    ] {
        let setting =
            shlex::try_quote(&format!("mapreduce.mapper.regex={pattern}")).unwrap().into_owned();
        assert!(
            !compare(&case, format!("-D {setting} {}", counting("RegexMapper")))
                .hadoop
                .text()
                .is_empty()
        );
    }
}

#[test]
fn a_regex_outside_the_subset_is_refused_by_name() {
    let options = format!("-D 'mapreduce.mapper.regex=(?<=a)b' {}", counting("RegexMapper"));
    let run = with_input(PROSE).stampede(job(options));
    assert!(run.code != 0 && run.stderr.contains("a (? other than"), "{run}");
}
