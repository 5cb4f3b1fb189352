//! Daemons die, freeze and fail over in each phase of a job.

use rustix::process::Signal;

use super::held_job::{HeldJob, NO_SPECULATION, PHASES, signal};
use crate::harness::{Case, Cluster, wait_until};

/// A silent worker or ApplicationMaster is given up long before YARN would do so.
const IMPATIENT: &str = "-D stampede.worker.timeout.ms=8000 -D mapreduce.am.max-attempts=4";

pub fn node_manager(host: &str) -> String {
    format!("nodemanager{}", host.rsplit('.').next().unwrap().parse::<u8>().unwrap() - 1)
}

fn start(cluster: &Cluster) -> HeldJob<'_> {
    HeldJob::start(Case::on(cluster), &PHASES, &format!("{NO_SPECULATION} {IMPATIENT}"))
}

/// A job whose scripts stop partway through 20 MB, with their files in HDFS open.
fn start_bulky(cluster: &Cluster) -> HeldJob<'_> {
    let case = Case::on(cluster).file("hook", "head -c 6000000\n");
    HeldJob::start_padded(case, &PHASES, NO_SPECULATION, 200_000)
}

#[test]
#[ignore = "long: the production cluster"]
fn a_node_dies_with_a_worker_and_map_output() {
    let cluster = Cluster::production();
    let mut job = start(&cluster);
    let map = job.await_running("map");
    job.await_client();
    cluster.kill(&node_manager(&map.host));
    job.await_successor(&map);
    cluster.restart(&node_manager(&map.host));
    job.open("map");

    // The reducer has fetched already, so only its next attempt misses the output.
    let (reducer, map) = (job.await_running("reduce"), job.latest("m_000000").unwrap());
    job.await_client();
    cluster.kill(&node_manager(&map.host));
    if reducer.host != map.host {
        signal(reducer.script, Signal::KILL);
    }
    job.await_successor(&map);
    job.open("reduce");
    job.succeeds();
    cluster.restart(&node_manager(&map.host));
}

#[test]
#[ignore = "long: the production cluster"]
fn a_node_dies_with_the_application_master() {
    let cluster = Cluster::production();
    let mut job = start(&cluster);
    for phase in PHASES {
        let attempt = job.await_running(phase);
        job.await_client();
        let node = node_manager(&job.master_host());
        cluster.kill(&node);
        job.await_successor(&attempt);
        cluster.restart(&node);
        job.open(phase);
    }
    assert_eq!(job.succeeds().stderr.matches("YARN is asked for another").count(), 2);
}

#[test]
#[ignore = "long: the production cluster"]
fn a_frozen_node_wakes_after_its_tasks_have_run_elsewhere() {
    let cluster = Cluster::production();
    let options =
        format!("{NO_SPECULATION} {IMPATIENT} -D mapreduce.reduce.shuffle.read.timeout=5000");
    let mut job = HeldJob::start(Case::on(&cluster), &PHASES, &options);
    for phase in PHASES {
        let attempt = job.await_running(phase);
        // A NodeManager that ran would kill the worker once it is given up.
        let frozen = [attempt.pid, cluster.pid(&node_manager(&attempt.host)).unwrap()];
        frozen.iter().for_each(|&pid| signal(pid, Signal::STOP));
        job.await_successor(&attempt);
        job.open(phase);
        frozen.iter().for_each(|&pid| signal(pid, Signal::CONT));
    }
    assert!(job.succeeds().stderr.contains("stopped answering"));
}

#[test]
#[ignore = "long: the production cluster"]
fn a_replaced_application_master_wakes_and_harms_nothing() {
    let cluster = Cluster::production();
    let options =
        format!("{NO_SPECULATION} {IMPATIENT} -D mapreduce.reduce.shuffle.read.timeout=5000");
    let mut job = HeldJob::start(Case::on(&cluster), &PHASES, &options);
    for phase in PHASES {
        let attempt = job.await_running(phase);
        job.await_client();
        let (master, node) =
            (job.master(), cluster.pid(&node_manager(&job.master_host())).unwrap());
        let log = std::fs::read_link(format!("/proc/{master}/fd/2")).unwrap();
        // A NodeManager that ran would kill the master once it is replaced.
        [node, master].into_iter().for_each(|pid| signal(pid, Signal::STOP));
        job.await_successor(&attempt);
        signal(master, Signal::CONT);
        job.wait_until("the old master has left", |job| {
            job.processes().iter().all(|(pid, _)| *pid != master).then_some(())
        });
        assert!(std::fs::read_to_string(log).unwrap().contains("this ApplicationMaster ends"));
        signal(node, Signal::CONT);
        job.open(phase);
    }
    job.succeeds();
}

#[test]
#[ignore = "long: the production cluster"]
fn the_next_job_removes_the_staging_of_one_that_died_unwatched() {
    let cluster = Cluster::production();
    let mut dead = HeldJob::start(Case::on(&cluster), &["map"], "-D mapreduce.am.max-attempts=1");
    dead.await_running("map");
    dead.signal_client(Signal::KILL);
    signal(dead.master(), Signal::KILL);
    let is_staged = |job: &HeldJob| job.case.hadoop(["fs", "-ls", &job.staging()]).code == 0;
    wait_until("YARN has failed the job", || {
        let status = dead.case.tool("yarn", ["application", "-status", &dead.application()]);
        status.text().contains("Final-State : FAILED").then_some(())
    });
    let mut running = HeldJob::start(Case::on(&cluster), &PHASES, "");
    running.await_running("map");
    assert!(is_staged(&dead), "its client might still need it");

    // The grace is as long as this timeout.
    std::thread::sleep(std::time::Duration::from_secs(8));
    let mut next = start(&cluster);
    next.wait_until("the dead job's staging is gone", |_| (!is_staged(&dead)).then_some(()));
    for job in [&running, &next] {
        PHASES.iter().for_each(|phase| job.open(phase));
    }
    running.succeeds();
    next.succeeds();
}

#[test]
#[ignore = "long: the production cluster"]
fn a_data_node_dies_under_readers_and_writers() {
    let cluster = Cluster::production();
    let case = Case::on(&cluster).file("hook", "head -c 6000000\n");
    let options = format!("{NO_SPECULATION} -D dfs.replication=3");
    let mut job = HeldJob::start_padded(case, &PHASES, &options, 200_000);
    (0..3).for_each(|map| drop(job.await_attempt(&format!("m_00000{map}_0"))));
    cluster.kill("datanode1");
    // The reducers then begin their files while the NameNode still offers the dead node.
    job.open("map");
    (0..2).for_each(|reduce| drop(job.await_attempt(&format!("r_00000{reduce}_0"))));
    cluster.restart("datanode1");
    cluster.kill("datanode2");
    job.open("reduce");
    let run = job.succeeds();
    assert!(job.container_logs().contains("going on without it"));
    assert!(!run.stderr.contains("Failed map tasks"), "{run}");
    cluster.restart("datanode2");
}

#[test]
#[ignore = "long: the production cluster"]
fn both_masters_fail_over() {
    let cluster = Cluster::production();
    let mut job = start_bulky(&cluster);
    for (phase, (from, to)) in PHASES.into_iter().zip([("", "2"), ("2", "")]) {
        job.await_running(phase);
        let masters = ["namenode", "resourcemanager"];
        masters.iter().for_each(|master| cluster.kill(&format!("{master}{from}")));
        job.open(phase);
        masters.iter().for_each(|master| cluster.activate(&format!("{master}{to}")));
        masters.iter().for_each(|master| cluster.restart(&format!("{master}{from}")));
    }
    let run = job.succeeds();
    assert_eq!((run.counter("Launched map tasks"), run.counter("Launched reduce tasks")), (3, 2));
}

/// A restart in the map phase is among the quick tests.
#[test]
#[ignore = "long: the production cluster"]
fn both_masters_restart_while_reducers_write() {
    let cluster = Cluster::production();
    let mut job = start_bulky(&cluster);
    job.open("map");
    job.await_running("reduce");
    let masters = ["namenode", "resourcemanager"];
    masters.iter().for_each(|master| cluster.kill(master));
    job.open("reduce");
    for master in masters {
        cluster.restart(master);
        cluster.activate(master);
    }
    assert_eq!(job.succeeds().counter("Launched reduce tasks"), 2);
}

#[test]
#[ignore = "long: the production cluster"]
fn a_job_that_a_restarted_resource_manager_has_forgotten_fails_and_leaves_nothing() {
    let cluster = Cluster::production();
    let mut job = start(&cluster);
    job.await_running("map");
    cluster.kill("resourcemanager");
    std::fs::remove_dir_all(cluster.dir().join("tmp/resourcemanager")).unwrap();
    cluster.restart("resourcemanager");
    cluster.activate("resourcemanager");
    job.end().fails(1, "has restarted without recovery");
    job.assert_no_output();
}
