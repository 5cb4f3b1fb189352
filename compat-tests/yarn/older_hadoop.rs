//! The cluster tests once more, on daemons whose ShuffleHandler and scheduler differ.

use std::process::Command;

use crate::harness::VERSION_VARIABLE;

#[test]
#[ignore = "long: the quick tests of YARN and HDFS, on clusters of their own"]
fn the_cluster_tests_pass_on_hadoop_3_3_6() {
    let quick = ["yarn::", "hdfs::", "--skip", "yarn::local::"].as_slice();
    for filter in [quick, &["streaming::yarn::", "--ignored"]] {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        assert!(tests.args(filter).env(VERSION_VARIABLE, "3.3.6").status().unwrap().success());
    }
}
