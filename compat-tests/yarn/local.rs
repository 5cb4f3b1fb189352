//! Local tasks run at once, yet scripts must find what they would in the caller's directory.

use std::fs;

use crate::harness::{Case, RunExt};

const TWO_AT_ONCE: &str = "-D mapreduce.local.map.tasks.maximum=2";

fn two_inputs() -> Case<'static> {
    Case::local().input("in/1", "one\n").input("in/2", "two\n")
}

#[test]
fn scripts_read_unshipped_files_and_leave_theirs_in_the_callers_directory() {
    let script = "#!/bin/sh\ncat near deep/down ../above -\nmkdir -p made\n\
        echo $mapreduce_task_partition > made/$mapreduce_task_partition\necho up > ../left\n";
    let case = two_inputs().file("above", "above\n").script("work/m.sh", script);
    let case = case.file("work/near", "near\n").file("work/deep/down", "down\n");
    let job = "streaming -input ../in -output ../out -mapper m.sh";
    case.stampede_command(job).current_dir(case.path("work")).run().ok();
    let expected = "above\t\nabove\t\ndown\t\ndown\t\nnear\t\nnear\t\none\t\ntwo\t\n";
    assert_eq!(case.read("out/part-00000"), expected.as_bytes());
    let left = ["work/made/0", "work/made/1", "left"].map(|name| case.read(name)).concat();
    assert_eq!(left, b"0\n1\nup\n");
}

#[test]
fn a_temporary_file_of_a_fixed_name_is_safe_wherever_it_is_and_whoever_left_it() {
    for (name, cleanup) in
        [("x", ""), ("x", "rm x"), ("sub/x", ""), ("sub/x", "rm sub/x"), ("../x", "rm ../x")]
    {
        let script = format!(
            "#!/bin/sh
mkdir -p sub
cat > {name}
sleep 0.1
cat {name}
{cleanup}
:"
        );
        let case = two_inputs().script("work/m.sh", script);
        for out in ["first", "second"] {
            let job = format!("streaming {TWO_AT_ONCE} -input ../in -output ../{out} -mapper m.sh");
            case.stampede_command(job).current_dir(case.path("work")).run().ok();
            assert_eq!(
                case.read(&format!("{out}/part-00000")),
                b"one	
two	
",
                "{name}"
            );
            assert_eq!(case.exists(&format!("work/{name}")), cleanup.is_empty());
        }
    }
}

#[test]
fn scripts_that_remove_their_temporary_file_run_at_once() {
    let script = "#!/bin/sh
cat > x
touch $1/$mapreduce_task_partition
\
        until [ -e $1/0 ] && [ -e $1/1 ]; do sleep 0.01; done
cat x
rm x
";
    let case = two_inputs().script("m.sh", script);
    case.stampede(format!("streaming {TWO_AT_ONCE} -input in -output out -mapper 'm.sh {{dir}}'"))
        .ok();
    assert_eq!(
        case.read("out/part-00000"),
        b"one	
two	
"
    );
}

#[test]
fn edits_of_the_callers_files_happen_once_for_each_task() {
    let script = "#!/bin/sh
cat >> new.log
sed -i.bak s/a/aa/ data
";
    let case = two_inputs()
        .file(
            "data", "a
",
        )
        .script("lib/m.sh", script);
    case.stampede(format!(
        "streaming {TWO_AT_ONCE} -files lib/m.sh -input in -output out -mapper m.sh"
    ))
    .ok();
    assert_eq!(
        [case.read("data"), case.read("data.bak")].concat(),
        b"aaa
aa
"
    );
    assert_eq!(
        case.read("new.log").len(),
        "one
two
"
        .len()
    );
    assert!(!case.path("m.sh").is_symlink());
}

#[test]
fn a_log_that_scripts_append_to_gets_each_line_once() {
    let case = two_inputs().file("calls.log", "begun\n");
    let job = "-input in -output out -mapper 'tee -a calls.log'";
    case.stampede(format!("streaming {TWO_AT_ONCE} {job}")).ok();
    let log = String::from_utf8(case.read("calls.log")).unwrap();
    assert!(log == "begun\none\ntwo\n" || log == "begun\ntwo\none\n", "{log}");
}

#[test]
fn a_job_leaves_no_scratch_files_whether_it_succeeds_or_fails() {
    let case = two_inputs().file("tmp/.keep", "").file("elsewhere/side", "");
    for (mapper, code) in [("cat", 0), ("sh -c \"touch litter; exit 9\"", 1)] {
        let job = format!("streaming -files elsewhere/side -input in -output out{code}");
        let mut command = case.stampede_command(format!("{job} -mapper '{mapper}'"));
        assert_eq!(command.env("TMPDIR", case.path("tmp")).run().code, code);
        assert_eq!(fs::read_dir(case.path("tmp")).unwrap().count(), 1);
    }
    assert!(
        !case.path("side").is_symlink() && case.exists("litter") && !case.exists("out1/_temporary")
    );
}

#[test]
fn tolerated_failures_leave_the_other_maps_output() {
    let case = two_inputs();
    let job = "-input in -output out -mapper 'grep one'";
    let run =
        case.stampede(format!("streaming -D mapreduce.map.failures.maxpercent=50 {job}")).ok();
    assert_eq!(run.counter("Failed map tasks"), 1);
    assert_eq!(case.read("out/part-00000"), b"one\t\n");
}
