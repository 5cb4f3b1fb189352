//! A job whose scripts wait at a gate, so that a test can act in the middle of it.

use std::fs::{self, File};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Case, Run, wait_until};

/// `gate.sh DIR PHASE` copies its input. While `DIR/hold-PHASE` or `DIR/hold-PHASE-INDEX` exists,
/// it waits first. Each attempt signs in with its worker's process id and host.
const GATE: &str = r#"#!/bin/sh
echo "$PPID $NM_HOST" > "$1/new-$mapreduce_task_attempt_id"
mv "$1/new-$mapreduce_task_attempt_id" "$1/$mapreduce_task_attempt_id"
echo "reporter:counter:Gate,$2,1" >&2
while [ -e "$1/hold-$2" ] || [ -e "$1/hold-$2-$mapreduce_task_partition" ]; do sleep 0.05; done
exec cat
"#;

const FILES: usize = 3;

/// Three maps and two reducers. Its containers are small, so that it fits beside other tests' jobs.
const JOB: &str = "-D mapreduce.job.maps=1 -D yarn.app.mapreduce.am.resource.mb=256 \
    -D mapreduce.map.memory.mb=256 -D mapreduce.reduce.memory.mb=256 \
    -files gate.sh -input {data}/in -output {data}/out -numReduceTasks 2 \
    -mapper 'gate.sh {dir} map' -reducer 'gate.sh {dir} reduce'";

pub struct HeldJob<'c> {
    pub case: Case<'c>,
    client: Child,
    /// The numbers that the ids of the application, the job and its containers share.
    numbers: String,
}

pub struct Worker {
    pub pid: i32,
    pub host: String,
}

impl<'c> HeldJob<'c> {
    /// `holds` are gates such as `map` or `reduce-1`; `options` are generic ones.
    pub fn start(case: Case<'c>, holds: &[&str], options: &str) -> Self {
        Self::start_with(case, holds, &format!("streaming {options} {JOB}"))
    }

    pub fn start_in_background(case: Case<'c>, holds: &[&str]) -> Self {
        let mut job = Self::start_with(case, holds, &format!("streaming {JOB} -background"));
        job.end().ok();
        job
    }

    fn start_with(mut case: Case<'c>, holds: &[&str], args: &str) -> Self {
        for file in 0..FILES {
            case = case.input(&format!("in/{file}"), lines_of(file).concat());
        }
        for hold in holds {
            case = case.file(&format!("hold-{hold}"), "");
        }
        let case = case.script("gate.sh", GATE);
        let log = File::create(case.path("client.log")).unwrap();
        let client = case.stampede_command(args).stderr(log).spawn().unwrap();
        let mut job = HeldJob { case, client, numbers: String::new() };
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
        let (pid, host) = text.trim().split_once(' ').unwrap();
        Some(Worker { pid: pid.parse().unwrap(), host: host.to_owned() })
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
        assert_eq!(lines, (0..FILES).flat_map(lines_of).collect::<Vec<_>>());
    }

    #[track_caller]
    pub fn assert_no_output(&self) {
        self.await_tidiness();
        assert_eq!(self.case.hadoop("fs -ls -C {data}/out").ok().text(), "");
    }

    #[track_caller]
    fn await_tidiness(&self) {
        wait_until("the job's processes have ended", || self.processes().is_empty().then_some(()));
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

fn lines_of(file: usize) -> Vec<String> {
    (0..100).map(|line| format!("{file}-{line:03}\tvalue\n")).collect()
}

pub fn signal(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}
