//! The harness is the judge, so it is tested too.

use super::{Case, Compared, Order, compare};

#[test]
fn each_command_of_the_shared_jvm_has_its_own_directory_streams_and_exit_code() {
    for word in ["one", "two"] {
        let case = Case::local().file("in", "x\n").file("side", word);
        let job = "streaming -input in -output out -mapper 'cat - side' -numReduceTasks 0";
        let outcome = case.outcome("hadoop", || case.hadoop(job).ok());
        assert_eq!(outcome.text(), format!("x\t\n{word}\t\n"));
        assert_eq!(outcome.run.counter("Map output records"), 2);
        case.hadoop("streaming -input missing -output out").fails(5, "Input path does not exist");
        case.hadoop("examples wordcount in counts").ok();
        assert_eq!(case.hadoop("fs -cat counts/part-*").ok().text(), "x\t1\n");
    }
}

#[test]
fn a_thread_that_outlives_its_command_prints_nowhere() {
    let (case, linger) = (Case::local(), "compat-tests/harness/Linger.java");
    case.java(linger, "leave").ok();
    let later = case.java(linger, "wake").ok();
    assert_eq!((later.text().as_str(), later.stderr.as_str()), ("woke it\n", ""));
}

#[test]
fn differences_are_found() {
    let case = Case::local().file("in", "a\t1\nb\t2\n");
    let outcome = |options: &str| {
        case.outcome("hadoop", || case.hadoop(format!("streaming -input in -output out {options}")))
    };
    for (options, difference) in [
        ("-mapper false", "exit code"),
        ("-mapper cat -numReduceTasks 2", "file names"),
        ("-mapper 'tr 2 3'", "part-00000, line 2"),
        ("-mapper 'sed p' -reducer uniq", "counters"),
    ] {
        let both = Compared { hadoop: outcome("-mapper cat"), stampede: outcome(options) };
        let found = compare::check(&both, &Order::KeyFields(1), &[]).unwrap_err();
        assert!(found.starts_with(difference), "{found}");
    }
}

#[test]
fn the_cluster_has_three_nodes_on_two_racks() {
    let case = Case::on_yarn().input("in/a b", "x\n");
    assert_eq!(case.read("in/a b"), b"x\n");
    let topology = case.tool("hdfs", "dfsadmin -printTopology").ok().text();
    assert_eq!(topology.matches("Rack: /rack").count(), 2, "{topology}");
    let nodes = case.tool("yarn", "node -list").ok().text();
    assert!(nodes.contains("Total Nodes:3"), "{nodes}");
}
