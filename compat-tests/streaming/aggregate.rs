//! `-reducer aggregate`.

use super::{compare, with_input};

const AGGREGATE: &str = "-mapper cat -reducer aggregate";

/// Lines of `function:id` with each value.
fn lines(function: &str, values: &[&str]) -> String {
    values.iter().map(|value| format!("{function}:id\t{value}\n")).collect()
}

same_output! {
    long_sum: lines("LongValueSum", &["1", "+2", "-10", "007"]), AGGREGATE;
    long_sum_wraps: lines("LongValueSum", &["9223372036854775807", "2"]), AGGREGATE;
    one_value_many_times:
        ["LongValueSum", "LongValueMin", "DoubleValueSum", "ValueHistogram"].map(|it| lines(it, &["7"; 999])).concat(),
        AGGREGATE;
    long_max_and_min: lines("LongValueMax", &["-7", "-3"]) + &lines("LongValueMin", &["7", "3"]), AGGREGATE;
    double_sum: lines("DoubleValueSum", &[" 1.5 ", "2e7", "0.25f", "0x1p-2", "-1D"]), AGGREGATE;
    double_sum_of_oddities:
        "DoubleValueSum:a\tNaN\nDoubleValueSum:b\t-Infinity\nDoubleValueSum:c\t-0\nDoubleValueSum:d\t1e-4\n",
        AGGREGATE;
    strings_compare_as_utf16:
        lines("StringValueMax", &["😀", "\u{ff5e}", ""]) + &lines("StringValueMin", &["\u{ff5e}", "😀"]),
        AGGREGATE;
    distinct_values: lines("UniqValueCount", &["a", "b", "a", "", "a\t1"]), AGGREGATE;
    distinct_values_can_be_capped: lines("UniqValueCount", &["a", "b", "c", "d", "e"]),
        format!("-D aggregate.max.num.unique.values=2 {AGGREGATE}");
    histogram: lines("ValueHistogram", &["a", "b\t5", "a", "c\td\t3", "e\t-1", "f", "f"]), AGGREGATE;
    each_spelling_is_a_group_and_ids_may_hold_colons:
        "longvaluesum:a\t1\nLongValueSum:a\t2\nLongValueSum:b:c\t3\nLongValueMax:z\t4\nLongValueSum:\t5\n",
        "-mapper cat -reducer AGGREGATE -numReduceTasks 2";
    bad_utf8_is_replaced:
        b"UniqValueCount:\xff\t\xfe\nUniqValueCount:\xff\t\xfd\nStringValueMax:s\ta\xc3\n", AGGREGATE;
    the_users_combiner_is_replaced: lines("LongValueSum", &["1", "2"]), format!("-combiner false {AGGREGATE}");
}

same_failure! {
    a_key_without_a_function: "word\t1\n", AGGREGATE => "\"word\" is not Function:id";
    an_unknown_function: "Average:a\t1\n", AGGREGATE => "\"Average:a\" is not Function:id";
    a_number_with_a_space: "LongValueSum:a\t 1\n", AGGREGATE => "the value \" 1\" of the key";
    a_malformed_double: "DoubleValueSum:a\tinf\n", AGGREGATE => "is not a number";
}

#[test]
fn every_function_combines_across_maps() {
    let functions = "LongValueSum LongValueMax LongValueMin DoubleValueSum StringValueMax \
        StringValueMin UniqValueCount ValueHistogram";
    let line = |(index, function)| format!("{function}:{}\t{}\n", index % 5, index * index % 89);
    let input: String = (0..20_000).zip(functions.split(' ').cycle()).map(line).collect();
    compare(
        &with_input(input),
        format!("-D fs.local.block.size=100000 {AGGREGATE} -numReduceTasks 2"),
    );
}
