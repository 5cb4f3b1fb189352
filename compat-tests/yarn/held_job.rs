//! A job whose scripts wait at a gate, so that a test can act in the middle of it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Case, Run, wait_until};

/// `gate.sh DIR PHASE` copies its input. While `DIR/hold-PHASE` or `DIR/hold-PHASE-INDEX` exists,
/// it waits first. Each attempt signs in with its worker's process id, its host and its own id.
/// Before all that it sources `DIR/hook`, if the case has one.
const GATE: &str = r#"#!/bin/sh
copy='exec cat'
if [ -e "$1/hook" ]; then . "$1/hook"; fi
echo "$PPID $NM_HOST $$" > "$1/new-$mapreduce_task_attempt_id"
mv "$1/new-$mapreduce_task_attempt_id" "$1/$mapreduce_task_attempt_id"
echo "reporter:counter:Gate,$2,1" >&2
while [ -e "$1/hold-$2" ] || [ -e "$1/hold-$2-$mapreduce_task_partition" ]; do sleep 0.05; done
$copy
"#;

const FILES: usize = 3;

pub const PHASES: [&str; 2] = ["map", "reduce"];
pub const NO_SPECULATION: &str =
    "-D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false";

/// Its containers are small, so that it fits beside other tests' jobs.
const SIZES: &str = "-D mapreduce.job.maps=1 -D yarn.app.mapreduce.am.resource.mb=256 \
    -D mapreduce.map.memory.mb=256 -D mapreduce.reduce.memory.mb=256";
/// Three maps and two reducers.
const JOB: &str = "-files gate.sh -input {data}/in -output {data}/out -numReduceTasks 2 \
    -mapper 'gate.sh {dir} map' -reducer 'gate.sh {dir} reduce'";

pub struct HeldJob<'c> {
    pub case: Case<'c>,
    client: Child,
    /// The numbers that the ids of the application, the job and its containers share.
    numbers: String,
    /// The bytes that lengthen each line.
    padding: usize,
}

/// The worker of an attempt.
pub struct Worker {
    pub pid: i32,
    pub host: String,
    pub script: i32,
    /// The attempt's task, such as `m_000000`, and its number.
    attempt: (String, u32),
}

impl<'c> HeldJob<'c> {
    /// `holds` are gates such as `map` or `reduce-1`; `options` are generic ones.
    pub fn start(case: Case<'c>, holds: &[&str], options: &str) -> Self {
        Self::start_padded(case, holds, options, 0)
    }

    pub fn start_padded(case: Case<'c>, holds: &[&str], options: &str, padding: usize) -> Self {
        Self::start_with(case, holds, &format!("streaming {SIZES} {options} {JOB}"), padding)
    }

    pub fn start_in_background(case: Case<'c>, holds: &[&str]) -> Self {
        let mut job =
            Self::start_with(case, holds, &format!("streaming {SIZES} {JOB} -background"), 0);
        job.end().ok();
        job
    }

    fn start_with(mut case: Case<'c>, holds: &[&str], args: &str, padding: usize) -> Self {
        for file in 0..FILES {
            case = case.input(&format!("in/{file}"), lines_of(file, padding).concat());
        }
        for hold in holds {
            case = case.file(&format!("hold-{hold}"), "");
        }
        let case = case.script("gate.sh", GATE);
        let log = File::create(case.path("client.log")).unwrap();
        let client = case.stampede_command(args).stderr(log).spawn().unwrap();
        let mut job = HeldJob { case, client, numbers: String::new(), padding };
        job.numbers = job.wait_until("it is submitted", |job| {
            let log = job.log();
            let (_, rest) = log.split_once("Submitted application application_")?;
            Some(rest.split_once('\n')?.0.to_owned())
        });
        job
    }

    /// Fails at once if the client does.
    #[track_caller]
    pub fn wait_until<T>(&mut self, what: &str, probe: impl Fn(&Self) -> Option<T>) -> T {
        wait_until(what, || {
            let failed = self.client.try_wait().unwrap().is_some_and(|status| !status.success());
            probe(self).or_else(|| failed.then(|| panic!("failed before {what}: {}", self.log())))
        })
    }

    pub fn application(&self) -> String {
        format!("application_{}", self.numbers)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.case.path("client.log")).unwrap()
    }

    /// The worker of an attempt such as `m_000000_0`, if its script has started.
    pub fn signed_in(&self, attempt: &str) -> Option<Worker> {
        let path = self.case.path(&format!("attempt_{}_{attempt}", self.numbers));
        let text = fs::read_to_string(path).ok()?;
        let words: Vec<_> = text.split_whitespace().collect();
        let (task, number) = attempt.rsplit_once('_').unwrap();
        Some(Worker {
            pid: words[0].parse().unwrap(),
            host: words[1].to_owned(),
            script: words[2].parse().unwrap(),
            attempt: (task.to_owned(), number.parse().unwrap()),
        })
    }

    /// The last attempt of a task such as `m_000000` whose script has started.
    pub fn latest(&self, task: &str) -> Option<Worker> {
        let prefix = format!("attempt_{}_{task}_", self.numbers);
        let number = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok()
        };
        let last = fs::read_dir(self.case.path("")).unwrap().flatten().filter_map(number).max()?;
        self.signed_in(&format!("{task}_{last}"))
    }

    /// Waits until the first task of a phase runs.
    #[track_caller]
    pub fn await_running(&mut self, phase: &str) -> Worker {
        let task = format!("{}_000000", &phase[..1]);
        self.wait_until(&format!("{task} runs"), |job| job.latest(&task))
    }

    /// Waits for a later attempt of the same task.
    #[track_caller]
    pub fn await_successor(&mut self, Worker { attempt, .. }: &Worker) -> Worker {
        self.wait_until(&format!("{attempt:?} runs again"), |job| {
            job.latest(&attempt.0).filter(|later| later.attempt > *attempt)
        })
    }

    #[track_caller]
    pub fn await_attempt(&mut self, attempt: &str) -> Worker {
        self.wait_until(&format!("{attempt} runs"), |job| job.signed_in(attempt))
    }

    /// Waits for a finished task whose output's name or counters hold `text`.
    #[track_caller]
    pub fn await_in_journal(&mut self, text: &str) {
        self.wait_until(&format!("the journal has {text}"), |job| {
            let journal = job.case.hadoop(["fs", "-cat", &format!("{}/journal/*", job.staging())]);
            journal.text().contains(text).then_some(())
        });
    }

    pub fn open(&self, gate: &str) {
        fs::remove_file(self.case.path(&format!("hold-{gate}"))).unwrap();
    }

    pub fn signal_client(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.client), signal).unwrap();
    }

    /// The id and the command line of each process in this job's containers.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let ours = |variable: &str| {
            variable.starts_with("CONTAINER_ID=")
                && variable.contains(&format!("_{}_", self.numbers))
        };
        let process = |entry: fs::DirEntry| {
            let read = |name| fs::read_to_string(entry.path().join(name)).ok();
            read("environ").filter(|environment| environment.split('\0').any(ours))?;
            Some((entry.file_name().to_str()?.parse().ok()?, read("cmdline")?.replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
    }

    pub fn master(&self) -> i32 {
        let is_master = |(_, command): &(i32, String)| command.contains("application-master");
        self.processes().into_iter().find(is_master).expect("no ApplicationMaster runs").0
    }

    pub fn master_host(&self) -> String {
        let environment = fs::read_to_string(format!("/proc/{}/environ", self.master())).unwrap();
        environment.split('\0').find_map(|it| it.strip_prefix("NM_HOST=")).unwrap().to_owned()
    }

    /// The client gives up only an ApplicationMaster that it has once reached.
    #[track_caller]
    pub fn await_client(&mut self) {
        self.wait_until("the client has called", |job| {
            let log = fs::read_to_string(format!("/proc/{}/fd/2", job.master())).unwrap();
            log.contains("the client has called").then_some(())
        });
    }

    pub fn workers(&self) -> usize {
        let is_worker = |(_, command): &(i32, String)| command.contains("--yarn-worker");
        self.processes().into_iter().filter(is_worker).count()
    }

    /// The entries of this job's directory under `parent`, on each node that is up.
    fn on_nodes(&self, parent: &str) -> Vec<PathBuf> {
        let cluster = self.case.cluster();
        let up = (1..=3).filter(|node| cluster.pid(&format!("nodemanager{node}")).is_some());
        let dir = |node| cluster.dir().join(format!("node{node}/{parent}/{}", self.application()));
        up.flat_map(|node| fs::read_dir(dir(node)))
            .flatten()
            .flatten()
            .map(|it| it.path())
            .collect()
    }

    /// The directories of its containers, and those of its map output.
    pub fn local_files(&self) -> Vec<PathBuf> {
        let user = stampede::conf::user_name();
        let mut entries = self.on_nodes(&format!("local/usercache/{user}/appcache"));
        // The rest is the NodeManager's, which may make it again for a container that came late.
        entries.retain(|path| path.ends_with("output") || path.join("files").exists());
        entries
    }

    /// What its containers have logged. Where logs are aggregated, they go when the job ends.
    pub fn container_logs(&self) -> String {
        self.on_nodes("logs")
            .iter()
            .flat_map(|dir| fs::read_to_string(dir.join("stderr")))
            .collect()
    }

    pub fn staging(&self) -> String {
        format!("/tmp/hadoop-yarn/staging/*/.staging/job_{}", self.numbers)
    }

    pub fn end(&mut self) -> Run {
        let status = wait_until("the client ends", || self.client.try_wait().unwrap());
        let code = status.code().unwrap_or(-1);
        Run { command: self.application(), code, stdout: Vec::new(), stderr: self.log() }
    }

    /// Asserts that the job succeeds with the output and counters of a run with no fault.
    #[track_caller]
    pub fn succeeds(&mut self) -> Run {
        let run = self.end().ok();
        self.assert_output();
        assert_eq!((run.counter("map"), run.counter("reduce")), (FILES as i64, 2), "{run}");
        assert_eq!(run.counter("Reduce output records"), FILES as i64 * 100);
        run
    }

    #[track_caller]
    pub fn assert_output(&self) {
        self.await_tidiness();
        let listing = self.case.hadoop("fs -ls -C {data}/out").ok().text();
        let names: Vec<_> = listing.lines().map(|path| path.rsplit('/').next().unwrap()).collect();
        assert_eq!(names, ["_SUCCESS", "part-00000", "part-00001"]);
        let output = String::from_utf8(self.case.read("out/part-*")).unwrap();
        let mut lines: Vec<_> = output.split_inclusive('\n').collect();
        lines.sort();
        let expected = (0..FILES).flat_map(|file| lines_of(file, self.padding));
        assert!(expected.eq(lines), "the output is wrong: {}", self.log());
    }

    #[track_caller]
    pub fn assert_no_output(&self) {
        self.await_tidiness();
        assert_eq!(self.case.hadoop("fs -ls -C {data}/out").ok().text(), "");
    }

    #[track_caller]
    fn await_tidiness(&self) {
        wait_until("the nodes have removed the job's files, and its processes have ended", || {
            (self.local_files().is_empty() && self.processes().is_empty()).then_some(())
        });
        let staging = self.case.hadoop(["fs", "-ls", &self.staging()]);
        staging.fails(1, "No such file or directory");
    }
}

/// A test that fails must not leave its job holding the cluster.
impl Drop for HeldJob<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.case.tool("yarn", ["application", "-kill", &self.application()]);
        }
    }
}

fn lines_of(file: usize, padding: usize) -> Vec<String> {
    (0..100).map(|line| format!("{file}-{line:03}\tvalue{}\n", "x".repeat(padding))).collect()
}

pub fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}
