//! Wall time, CPU time and peak memory of a command and of everything that works for it.
//!
//! The benchmark starts the cluster itself and adopts orphans, so daemons and containers are all
//! its descendants, and their CPU time is the growth of that tree's total.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::install::isolate;
use crate::run::wait_until;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(200);

pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    /// The greatest sum of resident bytes, over the processes that began with the command.
    pub memory: u64,
}

pub fn adopt_orphans() -> Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

/// Runs `words` in `dir`, with its output in the files `stdout` and `stderr` there.
pub fn measure(words: &[String], env: &[(&str, String)], dir: &Path) -> Result<Cost> {
    // GNU time gives the exact peak of the largest process, which sampling can miss.
    let mut command = Command::new("time");
    isolate(&mut command).args(["-f", "%M", "-o", "peak"]).args(words).envs(env.iter().cloned());
    command.current_dir(dir).stdin(Stdio::null());
    command.stdout(File::create(dir.join("stdout"))?).stderr(File::create(dir.join("stderr"))?);

    let before = Tree::now();
    let (running, ended) = mpsc::channel::<()>();
    let (status, wall, sampled) = std::thread::scope(|scope| {
        let before = &before;
        let sampler = scope.spawn(move || {
            let mut peak = 0;
            while ended.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(Tree::now().resident_since(before));
            }
            peak
        });
        let start = Instant::now();
        let status = command.status();
        let wall = start.elapsed();
        drop(running);
        (status, wall, sampler.join().expect("sampling does not panic"))
    });
    let succeeded = status.context("cannot run GNU time")?.success();
    ensure!(
        succeeded,
        "`{}` failed:\n{}",
        words.join(" "),
        fs::read_to_string(dir.join("stderr"))?
    );

    let after = wait_until("the job's containers have ended", || {
        Some(Tree::now()).filter(|tree| tree.resident_since(&before) == 0)
    });
    let largest: u64 = fs::read_to_string(dir.join("peak"))?.trim().parse()?;
    Ok(Cost {
        wall: wall.as_secs_f64(),
        cpu: (after.ticks() - before.ticks()) as f64
            / rustix::param::clock_ticks_per_second() as f64,
        memory: sampled.max(largest * 1024),
    })
}

#[derive(Clone, Copy)]
struct Process {
    parent: u64,
    own_ticks: u64,
    /// Those of the children that it has waited for.
    children_ticks: u64,
    virtual_bytes: u64,
    resident_pages: u64,
}

impl Process {
    fn read(pid: u64) -> Option<Process> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        // Numbered as in proc(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Process {
            parent: field(4)?,
            own_ticks: field(14)? + field(15)?,
            children_ticks: field(16)? + field(17)?,
            virtual_bytes: field(23)?,
            resident_pages: field(24)?,
        })
    }
}

/// This process and its descendants, by id. Adopted ones are never reaped, so they keep their times.
struct Tree(HashMap<u64, Process>);

impl Tree {
    fn now() -> Tree {
        let entries = fs::read_dir("/proc").expect("the benchmark needs Linux").flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let all: HashMap<_, _> = pids.filter_map(|pid| Some((pid, Process::read(pid)?))).collect();
        let me = u64::from(std::process::id());
        let is_ours = |pid: u64| {
            std::iter::successors(Some(pid), |pid| Some(all.get(pid)?.parent)).any(|pid| pid == me)
        };
        let mut ours: HashMap<_, _> =
            all.iter().filter(|(pid, _)| is_ours(**pid)).map(|(pid, it)| (*pid, *it)).collect();
        ours.entry(me).and_modify(|me| me.own_ticks = 0);
        Tree(ours)
    }

    fn ticks(&self) -> i64 {
        self.0.values().map(|process| (process.own_ticks + process.children_ticks) as i64).sum()
    }

    fn resident_since(&self, before: &Tree) -> u64 {
        // Between fork and exec a child shows its parent's memory.
        let is_fork = |child: &Process| {
            self.0.get(&child.parent).is_some_and(|it| it.virtual_bytes == child.virtual_bytes)
        };
        let new = self.0.iter().filter(|(pid, it)| !before.0.contains_key(pid) && !is_fork(it));
        new.map(|(_, it)| it.resident_pages).sum::<u64>() * rustix::param::page_size() as u64
    }
}
