//! The variables that a child sees.

use super::{FRUIT, compare, job, with_input};

same_output! {
    settings_become_variables_and_keep_their_case: "", "-D my.Odd-keyé=v -mapper 'printenv my_Odd_key_'";
    values_are_expanded: "",
        "-D a=1 -D 'b=${a}/${mapreduce.task.partition}/${env.LC_ALL}' -mapper 'printenv b'";
    hadoops_defaults_are_variables_too: "",
        "-mapper 'printenv fs_defaultFS mapreduce_task_timeout mapreduce_job_reduces mapreduce_job_maps'";
    a_deprecated_key_is_exported_only_by_its_new_name:
        "", r#"-D mapred.job.name=x -mapper "sh -c 'env | grep _job_name=x'""#;
    values_can_be_cut_short: "", "-D stream.jobconf.truncate.limit=3 -D a=abcdef -mapper 'printenv a'";
    cmdenv_beats_a_setting: "", "-D A=setting -cmdenv A=x=y -cmdenv B= -mapper 'printenv A B'";
    one_cmdenv_may_hold_two_pairs: "", "-cmdenv 'A=1 B=2' -mapper 'printenv A B'";
    the_root_logger_is_emptied: "", "-mapper 'printenv HADOOP_ROOT_LOGGER'";
    cmdenv_cannot_move_tmpdir: "", r#"-cmdenv TMPDIR=/nowhere -mapper "sh -c 'test -d $TMPDIR && echo ok'""#;
    a_mapper_knows_its_split: FRUIT,
        "-D fs.local.block.size=20 -numReduceTasks 0 -mapper 'printenv mapreduce_map_input_file \
         mapreduce_map_input_start mapreduce_map_input_length map_input_file map_input_start \
         map_input_length mapreduce_task_partition mapreduce_task_ismap mapred_task_is_map'";
    a_reducer_knows_its_partition: FRUIT,
        "-mapper cat -numReduceTasks 2 \
         -reducer 'printenv mapreduce_task_partition mapred_task_partition mapreduce_task_ismap'";
}

#[test]
fn ids_have_hadoops_shape_under_both_names() {
    let script = "#!/bin/sh\nprintenv mapreduce_job_id mapred_job_id mapreduce_task_id mapred_tip_id \
        mapreduce_task_attempt_id mapred_task_id mapreduce_task_output_dir mapred_work_output_dir \
        | sed 's/local[0-9]*_[0-9]*/JOB/'\n";
    let both = compare(&with_input("").script("ids", script), "-mapper ids -numReduceTasks 0");
    assert_eq!(both.stampede.text().lines().count(), 8);
}

#[test]
fn side_files_in_the_tasks_output_directory_are_committed() {
    let script = "#!/bin/sh\ndir=${mapreduce_task_output_dir#file:}\nmkdir -p $dir\n\
        tee $dir/side-$mapreduce_task_ismap\n";
    let both = compare(&with_input(FRUIT).script("keep", script), "-mapper keep -reducer keep");
    assert!(both.stampede.files.contains_key("side-false"));
}

#[test]
fn a_setting_too_large_for_the_environment_is_named() {
    let xml = format!(
        "<configuration><property><name>big</name><value>{}</value></property></configuration>",
        "x".repeat(3 << 20)
    );
    let case = with_input(FRUIT).file("big.xml", xml);
    super::compare_failure(&case, "-conf big.xml -mapper cat", "big has 3145728 bytes");
}

#[test]
fn unlike_in_hadoop_a_cmdenv_value_keeps_its_spaces() {
    let case = with_input("");
    case.stampede(job("-cmdenv 'A=x y' -mapper 'printenv A'")).ok();
    assert_eq!(case.read("out/part-00000"), b"x y\t\n");
}
