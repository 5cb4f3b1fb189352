//! A cross-section of the local cases, on YARN with input and output in HDFS.

use super::{
    FRUIT, KEY_FIELD_COMPARATOR, KEY_FIELD_PARTITIONER, PROSE, compare, compare_failure,
    numbered_lines,
};
use crate::harness::Case;

const LIB: &str = "org.apache.hadoop.mapred.lib";
const ONE_ATTEMPT: &str = "-D mapreduce.map.maxattempts=1";

/// Without this, Hadoop cuts even the smallest file in two and starts a JVM for each half.
const ONE_MAP: &str = "-D mapreduce.job.maps=1";

fn with_input(input: impl AsRef<[u8]>) -> Case<'static> {
    Case::on_yarn().input("in/a", input)
}

#[test]
fn shipped_scripts_with_a_combiner_and_counters() {
    let map = "#!/bin/sh\necho reporter:counter:words,maps,1 >&2\ntr -s ' \t' '\\n'\n";
    let case = with_input(PROSE).file("bin/map", map).file("bin/reduce", "uniq -c\n");
    let both =
        compare(&case, "-files bin/map,bin/reduce -mapper map -combiner cat -reducer ./reduce");
    assert_eq!(both.stampede.run.counter("maps"), 2);
}

#[test]
fn the_deprecated_options() {
    let case = with_input(FRUIT).input("words", "pear\nfig\n").file("bin/pick", "grep -f list\n");
    compare(
        &case,
        "-file bin/pick -mapper bin/pick -cacheFile {data}/words#list \
         -jobconf mapred.reduce.tasks=0 -jobconf mapred.map.tasks=1",
    );
}

#[test]
fn an_archive_with_its_own_interpreter() {
    let case = with_input(FRUIT).script("env/bin/run", "#!/bin/sh\nexec tr a-z $TO\n");
    assert!(case.command("tar", "czf env.tar.gz -C env bin").status().unwrap().success());
    compare(
        &case,
        format!(
            "{ONE_MAP} -archives env.tar.gz#py -cmdenv TO=A-Z -mapper py/bin/run -reducer NONE"
        ),
    );
}

#[test]
fn the_tasks_environment() {
    let script = "printenv a_b ADMIN LIST ONE map_input_file mapreduce_map_input_start mapreduce_map_input_length \
        mapreduce_job_maps mapred_task_id mapreduce_task_output_dir mapreduce_framework_name \
        | sed 's/_[0-9]*_[0-9]*_m/_JOB_m/'\ntest -w $TMPDIR && test -n \"$NM_HOST$CONTAINER_ID\"\n";
    compare(
        &with_input(FRUIT).file("show", script),
        "-D a.b=c -D mapreduce.admin.user.env=ADMIN=a,LIST=x -D mapreduce.map.env.ONE=1,2 \
         -D 'mapred.child.env=LIST=$ADMIN/y$UNSET,ONE=0' -files show -mapper show -reducer NONE",
    );
}

#[test]
#[ignore = "long suite"]
fn a_secondary_sort() {
    compare(
        &with_input(numbered_lines(2000)),
        format!(
            "{ONE_MAP} {KEY_FIELD_COMPARATOR} -D stream.num.map.output.key.fields=2 \
             -D 'mapreduce.partition.keycomparator.options=-k2,2nr -k1,1' \
             -D mapreduce.partition.keypartitioner.options=-k2,2 {KEY_FIELD_PARTITIONER} \
             -mapper cat -reducer cat -numReduceTasks 2"
        ),
    );
}

#[test]
fn a_total_order_from_a_file_in_hdfs() {
    let case = with_input(FRUIT).input("keys", "pear\n");
    case.stampede(format!(
        "streaming {ONE_MAP} -D stream.map.output=keyonlytext -input {{data}}/keys -output {{data}}/points \
         -mapper cat -reducer NONE -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat"
    ))
    .ok();
    compare(
        &case,
        format!(
            "{ONE_MAP} -D mapreduce.totalorderpartitioner.path={{data}}/points/part-00000 \
             -partitioner {LIB}.TotalOrderPartitioner -mapper cat -numReduceTasks 2"
        ),
    );
}

#[test]
#[ignore = "long suite"]
fn aggregate() {
    let input = "LongValueSum:a\t1\nValueHistogram:h\tx\nUniqValueCount:u\tx\n".repeat(9);
    compare(&with_input(input), "-mapper cat -reducer aggregate");
}

#[test]
#[ignore = "long suite"]
fn typed_bytes_into_a_sequence_file() {
    let output = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";
    compare(
        &with_input(FRUIT),
        format!("{ONE_MAP} -io typedbytes -mapper cat -reducer cat {output}"),
    );
}

#[test]
#[ignore = "long suite"]
fn field_selection() {
    compare(
        &with_input(FRUIT),
        format!(
            "{ONE_MAP} -D mapreduce.fieldsel.map.output.key.value.fields.spec=1:0 \
             -mapper {LIB}.FieldSelectionMapReduce -reducer NONE"
        ),
    );
}

#[test]
fn separators_and_compression() {
    compare(
        &with_input(FRUIT.replace('\t', ",")),
        format!(
            "{ONE_MAP} -D stream.map.output.field.separator=, -D mapred.textoutputformat.separator=: \
             -D mapred.compress.map.output=true -D mapred.output.compress=true \
             -D mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec -mapper cat"
        ),
    );
}

#[test]
fn idle_reducers_and_lazy_output() {
    compare(
        &with_input("a\n"),
        format!("{ONE_MAP} -mapper cat -reducer 'wc -l' -numReduceTasks 2 -lazyOutput"),
    );
}

#[test]
#[ignore = "long suite"]
fn xml_records() {
    compare(
        &with_input("<r><p>a\nb</p> <p>c</p><p>d</p></r>"),
        "-inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>' -mapper cat -reducer NONE",
    );
}

#[test]
fn a_failed_attempt_leaves_neither_records_nor_counters() {
    let script = "echo reporter:counter:g,runs,1 >&2\ncat\ncase $mapreduce_task_attempt_id in *_0) exit 1; esac\n";
    let case = with_input(FRUIT).file("flaky", script);
    let run =
        compare(&case, format!("{ONE_MAP} -files flaky -mapper flaky -reducer NONE")).stampede.run;
    assert_eq!((run.counter("Failed map tasks"), run.counter("runs")), (1, 1));
}

#[test]
fn a_scripts_error_reaches_the_client() {
    let mapper = r#"-mapper "sh -c 'echo KeyError: pear >&2; exit 1'""#;
    compare_failure(
        &with_input(FRUIT),
        format!("{ONE_MAP} {ONE_ATTEMPT} {mapper}"),
        "KeyError: pear",
    );
}

#[test]
fn a_script_that_only_the_client_has() {
    let case = with_input(FRUIT).script("map.sh", "#!/bin/sh\ncat\n");
    compare_failure(
        &case,
        format!("{ONE_MAP} {ONE_ATTEMPT} -mapper map.sh"),
        "map.sh was not shipped",
    );
}

#[test]
fn the_examples_size_themselves_by_the_number_of_nodes() {
    let case = Case::on_yarn();
    let sizes = "-D mapreduce.map.speculative=false -D mapreduce.randomwriter.mapsperhost=1 \
         -D mapreduce.randomwriter.bytespermap=50000";
    let written = case.stampede(format!("examples randomwriter {sizes} {{data}}/in")).ok();
    let sorted = case
        .stampede("examples sort -D mapreduce.reduce.speculative=false {data}/in {data}/out")
        .ok();
    assert_eq!(written.counter("Launched map tasks"), 3);
    assert_eq!(sorted.counter("Launched reduce tasks"), 5);
}
