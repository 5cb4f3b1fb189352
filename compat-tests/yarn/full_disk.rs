//! A node's disk has no room for map output, or for a reducer's merge.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::held_job::{HeldJob, NO_SPECULATION};
use super::settings::on_a_bad_host;
use crate::harness::Case;

/// A small file system with no block free. It is mounted in a namespace of its own, which takes no
/// privilege, and ends with the process that holds it.
struct FullDisk {
    holder: Child,
    /// A command for the gate's hook, which puts that node's map output here.
    take_output: String,
    _mount_point: tempfile::TempDir,
}

impl FullDisk {
    fn mount() -> FullDisk {
        let dir = tempfile::tempdir().unwrap();
        let script = "mount -t tmpfs -o size=4k full $0 && echo > $0/ballast && echo ready && cat";
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(dir.path());
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answer = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(answer.is_some(), "this test needs user namespaces");
        let path = format!("/proc/{}/root{}", holder.id(), dir.path().display());
        FullDisk {
            holder,
            take_output: format!("ln -sfn {path} $LOCAL_DIRS/output"),
            _mount_point: dir,
        }
    }
}

impl Drop for FullDisk {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.holder.wait();
    }
}

#[test]
#[ignore = "long: needs user namespaces"]
fn the_job_leaves_a_node_whose_disk_is_full() {
    let disk = FullDisk::mount();
    let run = on_a_bad_host(Case::on_yarn(), &disk.take_output, "");
    assert!(run.stderr.contains("No space left on device"), "{run}");
}

#[test]
#[ignore = "long: needs user namespaces"]
fn reducers_leave_a_node_whose_disk_is_full() {
    let disk = FullDisk::mount();
    // Links lead the maps' runs to a disk with room.
    let hook = format!(
        "[ $2 = reduce ] || {{ {}; for run in $(seq 0 30); do mkdir $1/$$-$run
         ln -s $1/$$-$run $LOCAL_DIRS/output/${{mapreduce_task_attempt_id}}_$run; done; }}",
        disk.take_output
    );
    // One worker runs every task, in so little memory that reducers must merge on disk.
    let options = format!(
        "{NO_SPECULATION} -D mapreduce.map.memory.mb=64 -D mapreduce.reduce.memory.mb=64 \
         -D mapreduce.job.running.map.limit=1 -D mapreduce.job.reduce.slowstart.completedmaps=1"
    );
    let case = Case::on_yarn().file("hook", hook);
    let run = HeldJob::start_padded(case, &[], &options, 400_000).succeeds();
    assert!(run.stderr.contains("No space left on device"), "{run}");
    assert_eq!(run.counter("Launched map tasks"), 3, "{run}");
}

#[test]
#[ignore = "long: needs user namespaces"]
fn with_every_disk_full_the_job_fails_with_that_cause() {
    let disk = FullDisk::mount();
    let mut job = HeldJob::start(Case::on_yarn().file("hook", &disk.take_output), &[], "");
    let run = job.end().fails(1, "failed 4 times");
    assert!(run.stderr.contains("No space left on device"), "{run}");
    job.assert_no_output();
}
