//! How a child is started, how it may end, and what it can say on stderr.

use super::{FRUIT, compare, compare_failure, job, numbered_lines, with_input};
use crate::harness::Case;

const UPPER: &str = "#!/bin/sh\ntr a-z A-Z\n";

fn with_script(text: &str) -> Case<'static> {
    with_input(FRUIT).script("s", format!("#!/bin/sh\n{text}\n"))
}

same_output! {
    no_shell_runs_the_command: "", "-mapper 'echo $HOME * | wc > x \\n'";
    every_quote_ends_a_word: "", r#"-mapper "printf [%s] a'b c'd '' \"it's\" 'unclosed  one""#;
    a_tab_does_not_end_a_word: "", "-mapper 'printf [%s] a\tb'";
    wrapping_double_quotes_are_dropped: "", r#"-mapper '"echo hi"'"#;
    a_command_survives_its_url_encoding: "", "-mapper 'echo a+b %41 é & ${user.name}'";
    an_absolute_program: FRUIT, "-mapper /bin/cat";
    the_path_of_cmdenv_does_not_find_the_program: FRUIT, "-cmdenv PATH=/nowhere -mapper cat";
    a_mapper_runs_on_an_empty_split: "", "-mapper 'wc -l'";
    an_idle_reducers_output_is_dropped: "a\n", "-mapper cat -reducer 'wc -l' -numReduceTasks 3";
    an_idle_reducers_counters_are_dropped: "a\n",
        r#"-mapper cat -numReduceTasks 3 -reducer "sh -c 'echo reporter:counter:g,c,1 >&2; cat'""#;
    a_non_zero_exit_can_be_allowed:
        FRUIT, r#"-D stream.non.zero.exit.is.failure=false -mapper "sh -c 'cat; exit 3'""#;
    a_little_input_may_stay_unread: numbered_lines(10_000), "-mapper 'head -1'";
    a_reducer_may_leave_a_little_unread: numbered_lines(10_000), "-mapper cat -reducer 'head -3'";
    a_mapper_may_be_allowed_to_quit_early: numbered_lines(100_000),
        r#"-D stream.minRecWrittenToEnableSkip_=1 -mapper "sh -c 'head -1; sleep 1.5'""#;
    output_from_a_descendant_is_awaited: "", r#"-mapper "sh -c '(sleep 2; echo late) & sleep 1.5'""#;
    a_flood_on_stderr_blocks_nothing:
        numbered_lines(30_000), r#"-mapper "sh -c 'yes reporter:status:x | head -50000 >&2; cat'""#;
}

same_failure! {
    a_failing_mapper: FRUIT, r#"-mapper "sh -c 'echo it broke >&2; exit 3'""# => "code 3: it broke";
    grep_without_a_match: FRUIT, "-mapper 'grep kiwi'" => "subprocess failed with code 1";
    a_failing_reducer: FRUIT, "-mapper cat -reducer false" => "reducer `false`";
    a_failing_combiner: FRUIT, "-mapper cat -combiner false" => "combiner `false`";
    an_idle_reducers_exit_code_counts: "", "-mapper cat -reducer false" => "code 1";
    a_signal_is_named: FRUIT, r#"-mapper "sh -c 'kill -TERM $$'""# => "code 143: killed by SIGTERM";
    a_memory_kill_is_named: FRUIT, r#"-mapper "sh -c 'kill -KILL $$'""# => "ran out of memory";
    much_unread_input: numbered_lines(100_000), "-mapper 'head -1'" => "without reading all";
    much_unread_input_whatever_the_exit_code_means: numbered_lines(100_000),
        "-D stream.non.zero.exit.is.failure=false -mapper cat -reducer 'head -1'" => "without reading all";
    an_unknown_program: FRUIT, "-mapper no-such-program" => "nor on its PATH";
    an_unshipped_script: FRUIT, "-mapper ./map.py" => "./map.py was not shipped";
    an_interpreters_unshipped_script: FRUIT, "-mapper 'sh map.sh'" => "map.sh was not shipped";
    a_missing_interpreter_in_the_command: FRUIT, "-mapper '/opt/none/python9 m.py'" => "does not exist on this host";
    an_argument_is_not_blamed_for_another_failure:
        FRUIT, r#"-mapper "sh -c 'echo data: No such file >&2; exit 1' a |""# => "code 1: data: No such file";
    a_pipe_without_a_shell: FRUIT, "-mapper 'cat | sort'" => "no shell runs the command";
}

/// Hadoop fails too, but by ending the JVM that the tests share.
#[test]
fn too_many_counters_fail_the_job() {
    let case = with_script("seq -f reporter:counter:g,c%g,1 200 >&2");
    case.stampede(job("-mapper s")).fails(1, "max=120");
}

#[test]
fn the_working_directory_is_searched_before_the_path() {
    let both = compare(&with_input(FRUIT).script("cat", UPPER), "-mapper cat");
    assert!(both.stampede.text().contains("PEAR"));
}

#[test]
fn a_script_needs_neither_a_mode_nor_an_interpreter_line() {
    // Hadoop runs first, and changes the mode.
    let case = with_input(FRUIT).file("first", "tr a-z A-Z\n");
    case.stampede("streaming -input in -output alone -mapper first").ok();
    assert_eq!(
        compare(&case, "-mapper ./first").hadoop.text().as_bytes(),
        case.read("alone/part-00000")
    );
}

#[test]
fn a_script_given_with_file_is_called_by_its_base_name() {
    compare(&with_input(FRUIT).file("bin/up", UPPER), "-file bin/up -mapper bin/up");
}

#[test]
fn shipped_files_and_directories_appear_under_their_links() {
    let case = with_input("").file("x/a", "one\n").file("y/dir/f", "two\n");
    compare(&case, "-files x/a#first,y/dir -mapper 'cat first dir/f'");
}

#[test]
fn archives_are_unpacked_under_their_links() {
    let case = with_input(FRUIT).script("src/bin/up", UPPER);
    assert!(case.command("tar", "czf src/env.tgz -C src bin").status().unwrap().success());
    compare(&case, "-archives src/env.tgz#env -mapper env/bin/up");
}

#[test]
fn a_crlf_interpreter_line_is_named() {
    for line in ["#!/bin/sh", "#!/usr/bin/env sh"] {
        let case = with_input(FRUIT).script("s", format!("{line}\r\ncat\r\n"));
        compare_failure(&case, "-mapper s", "s has Windows (CRLF) line endings");
    }
}

#[test]
fn a_byte_order_mark_before_the_interpreter_line_is_named() {
    let case = with_input(FRUIT).script("s", "\u{feff}#!/usr/bin/perl\nwhile (<>) { print }\n");
    compare_failure(&case, "-mapper s", "s starts with a byte order mark");
}

#[test]
fn a_missing_interpreter_is_named() {
    for line in ["#!/opt/none/python9", "#!/usr/bin/env python9"] {
        let case = with_input(FRUIT).script("s", format!("{line}\n"));
        compare_failure(&case, "-mapper s", "python9, named by the #! line of s, is not installed");
    }
}

#[test]
fn a_failure_shows_the_last_of_stderr_and_the_records_given() {
    let case = with_script("cat; seq -f line%g 100 >&2; printf 'ValueError: pear' >&2; exit 1");
    let log = case.stampede(job("-mapper s")).fails(1, "code 1: ValueError: pear").stderr;
    assert!(log.contains("records 1 to 5") && log.contains("    line99\n"), "{log}");
    assert!(!log.contains("    line50\n"), "{log}");
}

#[test]
fn counter_lines_are_parsed_as_strictly_as_in_hadoop() {
    let long = "n".repeat(70);
    let lines = format!(
        "g,c,1\ng,c,+2\ng,c, 5\n g , c ,7 \ng,c,100,,\ng,c\ng,c,x\ng,a,b,1\ng,down,-4\ng,{long},1\n{long}{long},c,1"
    );
    let case = with_script("sed s/^/reporter:counter:/ lines >&2; cat").file("lines", lines);
    assert_eq!(compare(&case, "-mapper s -reducer s").stampede.run.counter("down"), -8);
}

#[test]
fn reporter_lines_are_consumed_and_others_are_logged() {
    let case =
        with_script(r"printf 'one\rreporter:status:hidden\r\nreporter:counter:g,c,1\ntwo' >&2");
    let log = compare(&case, "-mapper s").stampede.run.stderr;
    assert!(log.contains("one\n") && log.contains("two\n") && !log.contains("reporter:"), "{log}");
}

#[test]
fn the_reporter_prefix_can_be_changed() {
    let case = with_script("echo rep/counter:g,new,2 >&2; echo reporter:counter:g,old,1 >&2");
    let both = compare(&case, "-D stream.stderr.reporter.prefix=rep/ -mapper s");
    assert_eq!(both.stampede.run.counter("new"), 2);
}

#[test]
fn the_wait_for_a_descendants_output_can_be_bounded() {
    let case = with_script("cat; sleep 600 &");
    let run = case.stampede(job("-D stream.joindelay.milli=100 -mapper s")).ok();
    assert_eq!(run.counter("Map output records"), 5);
}

#[test]
fn a_failure_does_not_repeat_a_password_in_the_command() {
    let run = with_input(FRUIT)
        .stampede(job("-mapper 'false password=hunter2'"))
        .fails(1, "mapper `false");
    assert!(!run.stderr.contains("hunter2"), "{run}");
}

#[test]
fn a_script_that_flushes_every_record_and_counter_loses_none() {
    let mapper =
        "#!/bin/sh\nwhile read -r n; do echo $n; echo reporter:counter:Lines,Seen,1 >&2; done\n";
    let lines: String = (0..5000).map(|n| format!("{n}\n")).collect();
    let case = with_input(&lines).script("m.sh", mapper);
    let both = case.compare(job("-mapper {dir}/m.sh -reducer NONE"));
    assert_eq!(both.stampede.run.counter("Seen"), 5000);
}
