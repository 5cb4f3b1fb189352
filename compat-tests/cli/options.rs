//! Streaming's command line on both engines: what each option does, and what each mistake returns.

use super::{CAT, property, small_job, xml};
use crate::harness::Case;

/// One test for each command line, which must succeed alike on both engines.
macro_rules! same_output {
    ($($name:ident: $line:expr,)*) => {$(
        #[test]
        fn $name() {
            case().compare(format!("streaming {}", $line));
        }
    )*};
}

/// One test for each command line, which must fail with this code on both, and name its cause here.
macro_rules! same_failure {
    ($($name:ident: $line:expr => $code:literal $cause:literal,)*) => {$(
        #[test]
        fn $name() {
            let run = case().compare_failure(format!("streaming {}", $line)).stampede.run;
            assert!(run.stderr.ends_with("\nStreaming Command Failed!\n"), "{run}");
            run.fails($code, $cause);
        }
    )*};
}

fn case() -> Case<'static> {
    small_job()
        .input("more/c,d", "d\t4\n")
        .script("lib/upper.sh", "#!/bin/sh\ntr a-z A-Z\n")
        .script("word.count.R", "#!/bin/sh\nwc -w\n")
        .script("lib/Count.R", "#!/bin/sh\nwc -l\n")
        .script("settings.sh", "#!/bin/sh\ncat >/dev/null; env | grep -E \"^($1)\" | sort\n")
        .file("lib/a b.txt", "spaced\n")
        .file("lib/table.txt", "table\n")
        .file("other/table.txt", "other\n")
        .file("extra.xml", xml(&(property("t.a", "file") + &property("t.b", "file"))))
}

const ONE: &str = "-input in/a -output out";

same_output! {
    no_mapper_and_no_reducer: ONE,
    inputs_as_words_lists_and_repeats: "-input in/a in/b -input 'more/{c?d,x},in/[b]' -output out -mapper cat -reducer uniq",
    two_dashes: "--D mapreduce.job.reduces=2 --input in --output out --mapper cat",
    the_tools_own_name: format!("StreamJob -D mapred.reduce.tasks=2 {CAT}"),
    a_repeated_option_keeps_its_first_value: format!("{CAT} -mapper false -output other"),
    a_value_loses_its_double_quotes: format!("{ONE} -mapper '\"cut -f 2\"'"),
    a_command_keeps_plus_and_percent: format!("{ONE} -mapper 'sed s/a/+%41é${{x}}/'"),
    reducer_count_beats_a_setting: format!("-D mapreduce.job.reduces=3 {CAT} -numReduceTasks 2"),
    reducer_none_beats_the_count: format!("{ONE} -mapper cat -reducer NONE -numReduceTasks 2"),
    no_reducers_skip_the_reducer: format!("{ONE} -mapper cat -reducer false -combiner false -numReduceTasks 0"),
    aggregate_replaces_the_combiner: format!("{ONE} -mapper 'sed s/^/LongValueSum:/' -combiner false -reducer AGGREGATE"),
    format_settings_are_overwritten: format!("-D mapred.input.format.class=x.Y -D mapred.output.format.class=x.Y {CAT}"),
    a_short_input_format: format!("{ONE} -inputformat KeyValueTextInputFormat -mapper cat"),
    a_short_class_of_streamings_package: format!("{ONE} -inputformat AutoInputFormat -mapper cat"),
    an_input_reader_is_ignored_beside_text_input: format!("{CAT} -inputformat TextInputFormat -inputreader StreamXmlRecordReader,begin=a,end=b"),
    an_input_reader_replaces_key_value_input: format!("{ONE} -mapper cat -inputformat KeyValueTextInputFormat -inputreader StreamXmlRecordReader,begin=b,end=1"),
    lazy_output: format!("{CAT} -numReduceTasks 7 -lazyOutput"),
    an_empty_setting_means_its_default: format!("-D mapreduce.output.textoutputformat.separator= {CAT}"),
    options_that_change_nothing: format!("{CAT} -debug -verbose -mapdebug x -reducedebug y"),
    deprecated_forms_of_generic_options: format!(
        "-D t.a=D -D t.c=D {ONE} -mapper 'settings.sh t_' -jobconf t.c=x=y -jobconf t.d=1 -dfs file:/// \
         -additionalconfspec extra.xml"
    ),
    settings_that_scripts_read: format!(
        "-D mapred.job.name=x {ONE} -cmdenv A=1 -cmdenv B=2 -mapper 'settings.sh \
         A=|B=|mapreduce_job_(name|maps|reduces|user_name|working_dir)=|mapreduce_map_output_(key|value)_class|\
         mapred_(input_format|mapper)_class|stream_map_streamprocessor|mapreduce_input_fileinputformat_inputdir|\
         mapreduce_output_fileoutputformat_outputdir'"
    ),
    file_cuts_the_programs_path: format!("{ONE} -file lib/table.txt ./lib/upper.sh -mapper lib/upper.sh -reducer 'cat - table.txt'"),
    files_take_links: format!("-files other/table.txt#x,lib/table.txt,lib#dir {ONE} -mapper 'cat - x table.txt dir/table.txt'"),
    only_the_first_files_option_counts: format!("-files lib/table.txt -files gone {ONE} -mapper 'cat - table.txt'"),
    cache_files_are_used_in_place: format!("{ONE} -cacheFile lib/table.txt#a {{dir}}/other/table.txt#b -mapper 'cat - a b'"),
    a_script_named_like_a_class: format!("-files lib/Count.R#line.count.R {ONE} -mapper line.count.R -reducer word.count.R"),
    two_classes: format!("{ONE} -mapper org.apache.hadoop.mapred.lib.IdentityMapper -reducer org.apache.hadoop.mapred.lib.IdentityReducer"),
}

same_failure! {
    missing_input: "-input gone -output out -mapper cat" => 5 "Input path does not exist",
    a_glob_without_a_match: "-input 'in/x*' -output out -mapper cat" => 5 "matches 0 files",
    existing_output: "-input in -output more -mapper cat" => 5 "already exists",
    a_late_setting_among_the_inputs: "-input in -D a=b -output out" => 5 "generic options come first",
    a_late_setting: format!("{CAT} -D a=b") => 1 "-D is a generic option",
    no_input: "-output out" => 1 "-input is required",
    no_output: "-input in" => 1 "-output is required",
    an_option_without_its_value: format!("{ONE} -mapper -reducer cat") => 1 "-mapper needs a value",
    a_stray_word: format!("{ONE} -mapper python m.py") => 1 "needs quotes",
    a_misspelled_option: format!("{ONE} -numreducetasks 1") => 1 "did you mean -numReduceTasks?",
    a_streaming_option_with_an_equals_sign: format!("{ONE} -mapper=cat") => 1 "unknown option -mapper",
    a_reducer_count_that_is_no_number: format!("{CAT} -numReduceTasks two") => 1 "two is not a count",
    a_short_partitioner: format!("{CAT} -partitioner KeyFieldBasedPartitioner") => 1 "class not found",
    an_unknown_class: format!("{CAT} -outputformat com.example.Format") => 1 "com.example.Format",
    a_missing_file: format!("{CAT} -file gone.py") => 1 "gone.py: No such file",
    a_missing_cache_file: format!("{CAT} -cacheFile gone#x") => 2 "gone: No such file",
    a_cache_file_without_a_link: format!("{CAT} -cacheFile lib/table.txt") => 1 "needs a #link",
    a_class_of_the_other_api: format!("-D mapreduce.job.map.class=x.Y {CAT}") => 5 "other API",
    a_failing_script: format!("{ONE} -mapper false") => 1 "Job not successful!",
}

/// Hadoop dies of an uncaught exception here, so only the code is compared.
#[test]
fn mistakes_that_hadoop_answers_with_a_stack_trace() {
    for (line, cause) in [
        (format!("-files gone.py {CAT}"), "gone.py: No such file"),
        (format!("{CAT} -jobconf novalue"), "needs the form key=value"),
        (format!("-D mapreduce.job.reduces=many {CAT}"), "mapreduce.job.reduces is \"many\""),
        (format!("-D a=${{b}} -D b=${{a}} {CAT}"), "a cannot be expanded"),
        (format!("-conf lib/table.txt {CAT}"), "table.txt: not well-formed XML"),
        (
            format!("{CAT} -inputformat org.apache.hadoop.mapreduce.lib.input.TextInputFormat"),
            "other API",
        ),
    ] {
        case().compare_failure(format!("streaming {line}")).stampede.run.fails(1, cause);
    }
}

/// Hadoop overwrites the caller's file with the shipped one; we leave it alone.
#[test]
fn file_beats_a_stale_copy_in_the_callers_directory_and_files_does_not() {
    let case = case().file("table.txt", "stale\n");
    case.compare(format!("streaming -files lib/table.txt {ONE} -mapper 'cat table.txt'"));
    let job = format!("streaming {ONE} -file lib/table.txt -mapper 'cat table.txt'");
    let ours = case.outcome("stampede", || case.stampede(&job).ok());
    assert_eq!(case.read("table.txt"), b"stale\n");
    assert_eq!(ours.files, case.outcome("hadoop", || case.hadoop(&job).ok()).files);
}

/// Hadoop rejects both spellings.
#[test]
fn a_shipped_file_may_have_a_space_in_its_name() {
    for options in [format!("-files lib/a%20b.txt {ONE}"), format!("{ONE} -file 'lib/a b.txt'")] {
        let case = case();
        case.stampede(format!("streaming {options} -mapper \"cat 'a b.txt'\"")).ok();
        assert_eq!(case.read("out/part-00000"), b"spaced\t\n");
    }
}

#[test]
fn a_link_stays_inside_the_tasks_directory() {
    for link in ["../x", "/tmp/x", "a/../../x", "."] {
        let run = case().stampede(format!("streaming -files lib/table.txt#{link} {CAT}"));
        run.fails(1, "must be a name inside the task's directory");
    }
}

/// Inserts odd words at random into a sound command line.
fn garbled_lines_agree(seeds: std::ops::Range<u64>) {
    #[rustfmt::skip]
    const WORDS: [&str; 24] = [
        "--", "-", "", "\"\"", "in/b", "cat", "NONE", "2", "+2", "-1", "-D", "-Dx=y", "--Dx=y", "x=y",
        "-input", "--output", "-mapper", "--reducer=cat", "-numReduceTasks", "-cmdenv", "-jobconf",
        "-lazyOutput", "-help", "-jt=local",
    ];
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut words = vec!["-D", "a=b", "-input", "in/a", "-output", "out", "-reducer", "NONE"];
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..=words.len());
            let inserted = (0..random.usize(1..3)).map(|_| WORDS[random.usize(..WORDS.len())]);
            words.splice(at..at, inserted.collect::<Vec<_>>());
        }
        // The output may have any name now, so each engine gets a directory of its own.
        let (line, ours, theirs) =
            ([&["jar", "{streaming.jar}"], &words[..]].concat(), small_job(), small_job());
        let ours = ours.outcome("stampede", || ours.stampede(&line[..]));
        let theirs = theirs.outcome("hadoop", || theirs.hadoop(&line[..]));
        assert_eq!(ours.run.code, theirs.run.code, "{}\n{}", ours.run, theirs.run);
        assert!(ours.run.code != 0 || ours.files == theirs.files, "{}", ours.run);
    }
}

#[test]
fn garbled_command_lines_fare_as_on_hadoop() {
    garbled_lines_agree(0..100);
}

#[test]
#[ignore = "long: a thousand more command lines take a minute"]
fn many_garbled_command_lines_fare_as_on_hadoop() {
    garbled_lines_agree(100..1100);
}
