//! What needs a whole cluster to itself: placement, and the death of daemons.

use std::collections::HashMap;

use super::daemons::node_manager;
use super::held_job::{HeldJob, NO_SPECULATION};
use crate::harness::{Case, Cluster};

const BLOCKS: usize = 120;
const BLOCK_BYTES: usize = 16 << 10;

/// One test, since a cluster takes half a minute to start.
#[test]
fn placement_and_the_death_of_daemons() {
    let state = tempfile::tempdir().unwrap();
    let store =
        format!("yarn.resourcemanager.fs.state-store.uri=file://{}", state.path().display());
    let settings = [
        "yarn.resourcemanager.recovery.enabled=true",
        &store,
        // Has the NodeManagers check physical and virtual memory themselves.
        "yarn.nodemanager.resource.memory.enforced=false",
        "yarn.nodemanager.resource-monitor.interval-ms=500",
    ];
    let cluster = Cluster::private(23000, &settings.map(|setting| ["-D", setting]).concat());
    // On a slow machine a split would rightly stop waiting for its host. A long test has the default.
    maps_run_where_their_blocks_are(&cluster, "-D stampede.locality.wait.ms=20000");
    tasks_that_overfill_a_worker_together_finish_alone(&cluster);
    a_job_rides_out_restarts_of_the_masters(&cluster);
    a_dead_nodes_map_output_is_rebuilt(&cluster);
    one_container_is_enough(&cluster);
    an_application_master_that_dies_with_its_node_is_replaced(&cluster);
    reducers_write_around_a_dead_data_node(&cluster);
}

pub fn maps_run_where_their_blocks_are(cluster: &Cluster, options: &str) {
    let report = "#!/bin/sh\ncat > /dev/null\necho \"$mapreduce_map_input_start $NM_HOST\"\n";
    let text = "fifteen letters\n".repeat(BLOCKS * BLOCK_BYTES / 16);
    let case = Case::on(cluster).script("report.sh", report);
    let case = case.input_with(
        &format!("-D dfs.blocksize={BLOCK_BYTES} -D dfs.replication=1"),
        "in",
        text,
    );
    let holders = block_hosts(&case);
    assert_eq!(holders.len(), BLOCKS);

    let data_local = |options: &str, output: &str| {
        let run = case.stampede(format!(
            "streaming {options} -files report.sh -input {{data}}/in -output {{data}}/{output} \
             -mapper report.sh"
        ));
        let run = run.ok();
        let lines = String::from_utf8(case.read(&format!("{output}/part-00000"))).unwrap();
        assert_eq!(lines.lines().count(), BLOCKS);
        let local = lines.lines().filter(|line| {
            let (start, host) = line.trim().split_once(' ').unwrap();
            holders[start.parse::<usize>().unwrap() / BLOCK_BYTES] == host
        });
        (local.count(), run)
    };
    let (control, _) = data_local("-D stampede.locality.enabled=false", "control");
    let (local, run) = data_local(&format!("{NO_SPECULATION} {options}"), "placed");
    println!("of {BLOCKS} maps, {local} were data-local, and {control} in the control run");
    assert!(local * 10 >= BLOCKS * 9, "{local} of {BLOCKS}: {run}");
    assert_eq!(run.counter("Data-local map tasks"), local as i64);
    assert!(control * 3 < BLOCKS * 2, "{control} of {BLOCKS} with no regard to locations");
}

/// The host of each block of `in`. The DataNodes share an address, and differ in their ports.
fn block_hosts(case: &Case) -> Vec<String> {
    let report = case.tool("hdfs", "dfsadmin -report").ok().text();
    let field = |name: &'static str| report.lines().filter_map(move |line| line.strip_prefix(name));
    let addresses = field("Name: ").map(|name| name.split(' ').next().unwrap());
    let hosts: HashMap<_, _> = addresses.zip(field("Hostname: ")).collect();
    let fsck = case.tool("hdfs", "fsck {data}/in -files -blocks -locations").ok().text();
    let holders = fsck.split("DatanodeInfoWithStorage[").skip(1);
    holders.map(|rest| hosts[rest.split(',').next().unwrap()].to_owned()).collect()
}

fn a_job_rides_out_restarts_of_the_masters(cluster: &Cluster) {
    let mut job = HeldJob::start(Case::on(cluster), &["map"], "");
    job.await_attempt("m_000000_0");
    for daemon in ["resourcemanager", "namenode"] {
        cluster.kill(daemon);
    }
    job.open("map");
    for daemon in ["resourcemanager", "namenode"] {
        cluster.restart(daemon);
    }
    job.succeeds();
}

fn a_dead_nodes_map_output_is_rebuilt(cluster: &Cluster) {
    // Workers of this size do not fit on the ApplicationMaster's node.
    let options = "-D mapreduce.job.reduce.slowstart.completedmaps=1 \
        -D mapreduce.map.speculative=false -D mapreduce.map.memory.mb=2048";
    let mut job = HeldJob::start(Case::on(cluster), &["map-2"], options);
    let host = job.await_attempt("m_000000_0").host;
    job.await_in_journal("_m_000000_0");
    cluster.kill(&node_manager(&host));
    job.open("map-2");
    job.succeeds();
    assert!(job.signed_in("m_000000_1").is_some());
}

fn an_application_master_that_dies_with_its_node_is_replaced(cluster: &Cluster) {
    let mut job = HeldJob::start(Case::on(cluster), &["map"], "-D stampede.worker.timeout.ms=5000");
    job.await_attempt("m_000000_0");
    job.await_client();
    cluster.kill(&node_manager(&job.master_host()));
    job.open("map");
    assert!(job.succeeds().stderr.contains("YARN is asked for another"));
}

fn tasks_that_overfill_a_worker_together_finish_alone(cluster: &Cluster) {
    let hog = "#!/usr/bin/env python3\nimport os, sys, time\nballast = b'x' * (300 << 20)\n\
        time.sleep(60 if os.environ['mapreduce_task_attempt_id'].endswith('_0') else 0)\n\
        sys.stdout.write(sys.stdin.read())\n";
    let case = Case::on(cluster).input("in/1", "one\n").input("in/2", "two\n").script("hog", hog);
    let run = case.stampede(
        "streaming -D mapreduce.job.maps=1 -D stampede.worker.slots=2 -D mapreduce.map.memory.mb=256 \
         -D mapreduce.map.maxattempts=1 -files hog -input {data}/in -output {data}/out \
         -mapper hog -reducer NONE",
    );
    assert_eq!(run.ok().counter("Killed map tasks"), 2);
    assert_eq!(case.read("out/part-*"), b"one\t\ntwo\t\n");
}

/// Two nodes are left, and the ApplicationMaster leaves too little of one.
fn one_container_is_enough(cluster: &Cluster) {
    let case = Case::on(cluster).input("in", "b\na\n".repeat(100));
    let run = case.stampede(
        "streaming -D mapreduce.job.maps=8 -D mapreduce.map.memory.mb=2048 -input {data}/in \
         -output {data}/out -mapper 'sh -c \"cat > /dev/null; echo $CONTAINER_ID\"' -reducer uniq \
         -numReduceTasks 3",
    );
    assert_eq!(run.ok().counter("Reduce output records"), 1);
}

fn reducers_write_around_a_dead_data_node(cluster: &Cluster) {
    let options = format!("{NO_SPECULATION} -D dfs.replication=3");
    let mut job = HeldJob::start(Case::on(cluster), &["reduce"], &options);
    job.await_attempt("r_000000_0");
    job.await_attempt("r_000001_0");
    cluster.kill("datanode1");
    job.open("reduce");
    assert_eq!(job.succeeds().counter("Launched reduce tasks"), 2);
}
