//! A job among other users' jobs, on a cluster that enforces its rules.

use std::fs::{self, File};
use std::process::Child;

use rustix::process::Signal;
use stampede::conf::Conf;
use stampede::fs::in_parallel;
use stampede::rpc::block_on;
use stampede::yarn::{Patience, ResourceManager};

use super::held_job::{HeldJob, NO_SPECULATION, PHASES, signal};
use super::own_cluster::maps_run_where_their_blocks_are;
use crate::harness::{Case, Cluster, Run, RunExt, wait_until};
use crate::hdfs::Store;

/// One such worker fills a node, beside a small ApplicationMaster.
const LARGE: &str = "-D mapreduce.map.memory.mb=1792 -D mapreduce.reduce.memory.mb=1792";
const SMALL_MASTER: &str = "-D yarn.app.mapreduce.am.resource.mb=256";
const URGENT: &str = "-D mapreduce.job.queuename=urgent -D yarn.app.mapreduce.am.resource.mb=1536";
const ADMIN: &str = "org.apache.hadoop.yarn.client.cli.RMAdminCLI";

/// Runs a job of one task that needs most of a node.
fn run_large_task(cluster: &Cluster, user: &str, options: &str) {
    let case = Case::on(cluster).input("in", "a\n");
    let mut job = case.stampede_command(format!(
        "streaming -D mapreduce.map.memory.mb=1536 -D mapreduce.job.maps=1 {options} \
         -input {{data}}/in -output {{data}}/out -mapper cat -reducer NONE"
    ));
    job.env("HADOOP_USER_NAME", user).run().ok();
}

/// Alice's job of many short maps, which keeps every node busy until it is told to hurry.
struct Hog<'c> {
    case: Case<'c>,
    client: Child,
}

impl<'c> Hog<'c> {
    const MAPS: usize = 600;

    fn start(cluster: &'c Cluster, options: &str) -> Self {
        let script = "#!/bin/sh\ntouch $1/on-$NM_HOST\n[ -e $1/hurry ] || sleep 1\ncut -f 2\n";
        let case = Case::on(cluster).input("in", "a\n".repeat(Self::MAPS)).script("slow", script);
        let mut command = case.stampede_command(format!(
            "streaming {LARGE} {SMALL_MASTER} {NO_SPECULATION} {options} -files slow \
             -input {{data}}/in -output {{data}}/out -mapper 'slow {{dir}}' -reducer cat \
             -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat"
        ));
        let log = File::create(case.path("client.log")).unwrap();
        let client = command.env("HADOOP_USER_NAME", "alice").stderr(log).spawn().unwrap();
        for node in 2..=4 {
            let sign = case.path(&format!("on-127.0.0.{node}"));
            wait_until("it runs on every node", || sign.exists().then_some(()));
        }
        Hog { case, client }
    }

    /// Asserts that it still had maps to run, and that it lost none of its work.
    fn finish(mut self) {
        let log = || fs::read_to_string(self.case.path("client.log")).unwrap();
        assert!(!log().contains("map 90%"), "{}", log());
        File::create(self.case.path("hurry")).unwrap();
        let code = self.client.wait().unwrap().code().unwrap();
        let run = Run { command: "hog".into(), code, stdout: Vec::new(), stderr: log() }.ok();
        assert_eq!(run.counter("Launched map tasks"), Self::MAPS as i64);
        assert_eq!(run.counter("Reduce output records"), Self::MAPS as i64);
    }
}

#[test]
#[ignore = "long: the production cluster"]
fn preempted_tasks_run_again_uncharged() {
    let cluster = Cluster::production();
    let once = "-D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1";
    let options = format!("{NO_SPECULATION} {LARGE} {once}");
    let mut job = HeldJob::start(Case::on(&cluster), &PHASES, &options);
    for (phase, last) in PHASES.into_iter().zip(["m_000002", "r_000001"]) {
        job.await_running(phase);
        job.wait_until("all its tasks run", |job| job.latest(last));
        run_large_task(&cluster, "bob", URGENT);
        job.open(phase);
    }
    assert!(job.container_logs().contains("was preempted"));
    let run = job.succeeds();
    assert!(run.counter("Killed map tasks") > 0 && run.counter("Killed reduce tasks") > 0);
}

#[test]
#[ignore = "long: the production cluster"]
fn workers_that_yarn_wants_back_leave_before_they_are_killed() {
    let cluster = Cluster::production();
    let hog = Hog::start(&cluster, "-D stampede.worker.turn.ms=0");
    run_large_task(&cluster, "bob", URGENT);
    hog.finish();
}

#[test]
#[ignore = "long: the production cluster"]
fn two_users_share_a_queue() {
    let cluster = Cluster::production();
    let hog = Hog::start(&cluster, "");
    run_large_task(&cluster, "bob", SMALL_MASTER);
    hog.finish();
}

#[test]
#[ignore = "long: the production cluster"]
fn idle_workers_are_released() {
    let cluster = Cluster::production();
    let options = format!("{NO_SPECULATION} {LARGE}");
    let mut job = HeldJob::start(Case::on(&cluster), &["map", "reduce-0"], &options);
    job.wait_until("it has three workers", |job| (job.workers() == 3).then_some(()));
    job.open("map");
    job.await_attempt("r_000000_0");
    job.wait_until("it has one", |job| (job.workers() == 1).then_some(()));
    job.open("reduce-0");
    assert_eq!(job.succeeds().counter("Launched reduce tasks"), 2);
}

#[test]
#[ignore = "long: the production cluster"]
fn a_queue_with_room_for_one_worker_is_enough_even_when_map_output_is_lost() {
    let cluster = Cluster::production();
    let options = "-D mapreduce.job.queuename=narrow -D stampede.worker.slots=3 \
        -D mapreduce.job.reduce.slowstart.completedmaps=0";
    let mut job = HeldJob::start(Case::on(&cluster), &["reduce"], options);
    let reducer = job.await_running("reduce");
    assert_eq!(job.workers(), 1);
    job.local_files().iter().filter(|dir| dir.ends_with("output")).for_each(|dir| {
        fs::remove_dir_all(dir).unwrap();
    });
    signal(reducer.script, Signal::KILL);
    job.await_attempt("m_000000_1");
    job.open("reduce");
    job.succeeds();
}

#[test]
#[ignore = "long: the production cluster"]
fn queue_priority_label_and_access_lists_hold() {
    let cluster = Cluster::production();
    let case = Case::on(&cluster);
    case.tool("yarn", [ADMIN, "-addToClusterNodeLabels", "fast"]).ok();
    case.tool("yarn", [ADMIN, "-replaceLabelsOnNode", "127.0.0.4=fast"]).ok();
    let options = "-D mapreduce.job.queuename=urgent -D mapreduce.job.priority=HIGH \
        -D mapreduce.job.node-label-expression=fast \
        -D mapreduce.job.acl-view-job=bob -D mapreduce.job.acl-modify-job=carol";
    let mut job = HeldJob::start(Case::on(&cluster), &["map"], options);
    for map in 0..3 {
        assert_eq!(job.await_attempt(&format!("m_00000{map}_0")).host, "127.0.0.4");
    }
    assert_eq!(job.master_host(), "127.0.0.4");
    let status = case.tool("yarn", ["application", "-status", &job.application()]).ok().text();
    assert!(status.contains("urgent") && status.contains("Priority : 4"), "{status}");

    let conf = Conf::load(Some(&cluster.conf_dir())).unwrap();
    let id = job.application().parse().unwrap();
    let manager = |user| ResourceManager::new(&conf, user, Patience::Submitting).unwrap();
    let sees = |user| block_on(manager(user).report(id)).unwrap().port.is_some();
    assert!(sees("bob") && !sees("dave"));
    let refusal = block_on(manager("bob").kill(id, "")).unwrap_err();
    assert!(refusal.to_string().contains("cannot perform operation MODIFY_APP"), "{refusal}");
    block_on(manager("carol").kill(id, "")).unwrap();
    job.end().fails(1, "KILLED");
    job.assert_no_output();
    case.tool("yarn", [ADMIN, "-removeFromClusterNodeLabels", "fast"]).ok();
}

#[test]
#[ignore = "long: the production cluster"]
fn small_containers_pass_the_memory_checks_with_more_data_than_they_hold() {
    let cluster = Cluster::production();
    // Each script lingers with the engine's buffers full, until the NodeManager has looked twice.
    let case = Case::on(&cluster).file("hook", "cat; sleep 3\n");
    let run = HeldJob::start_padded(case, &[], NO_SPECULATION, 1_000_000).succeeds();
    assert_eq!((run.counter("Launched map tasks"), run.counter("Launched reduce tasks")), (3, 2));
}

#[test]
#[ignore = "long: the production cluster"]
fn a_task_that_passes_the_limit_on_address_space_is_told_so() {
    let cluster = Cluster::production();
    let hook = "python3 -c 'import mmap, time; held = mmap.mmap(-1, 4 << 30); time.sleep(60)'\n";
    let case = Case::on(&cluster).file("hook", hook);
    let mut job = HeldJob::start(case, &[], "-D mapreduce.map.maxattempts=1");
    assert!(job.end().fails(1, "passed its memory limit").stderr.contains("'VIRTUAL' memory"));
    job.assert_no_output();
}

#[test]
#[ignore = "long: the production cluster"]
fn maps_are_local_though_containers_come_only_with_heartbeats() {
    maps_run_where_their_blocks_are(&Cluster::production(), "");
}

/// The NodeManager holds the ApplicationMaster to its 256 MB.
#[test]
#[ignore = "long: 10,000 files on the production cluster"]
fn ten_thousand_maps_feed_two_hundred_reducers() {
    let cluster = Cluster::production();
    let hdfs = Store::on(&cluster, &[("dfs.replication", "1")]);
    let write = |file: &u32| {
        let text = format!("all mod{:03} only{file:05}\n", file % 500);
        hdfs.fs.write(&hdfs.dir.join(format!("in/{file}")), text.as_bytes(), &Default::default())
    };
    in_parallel(&Vec::from_iter(0..10_000), write).unwrap();
    let started = std::time::Instant::now();
    // With a tolerance for failures, each file keeps a task of its own.
    let options = format!(
        "{SMALL_MASTER} -D mapreduce.am.max-attempts=1 -D mapreduce.job.reduces=200 \
         -D mapreduce.map.failures.maxpercent=1"
    );
    let run = hdfs.case.stampede(format!("examples wordcount {options} {{data}}/in {{data}}/out"));
    assert!(run.ok().counter("Launched map tasks") >= 10_000);
    println!("the job took {:?}", started.elapsed());
    let output = String::from_utf8(hdfs.case.read("out/part-*")).unwrap();
    let mut lines: Vec<_> = output.lines().collect();
    lines.sort();
    let mut expected = vec!["all\t10000".to_owned()];
    expected.extend((0..500).map(|word| format!("mod{word:03}\t20")));
    expected.extend((0..10_000).map(|word| format!("only{word:05}\t1")));
    assert_eq!(lines, expected);
    hdfs.case.stampede("examples wordcount {data}/in {data}/packed").ok();
    assert_eq!(hdfs.case.read("packed/part-*"), (expected.join("\n") + "\n").as_bytes());
}
