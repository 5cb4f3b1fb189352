//! Runs a job on threads of this process.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;
use std::{env, fs, thread};

use crossbeam_channel::Sender;
use futures::future::select;
use tempfile::TempDir;

use super::chronicle::Chronicle;
use super::client_log::{ClientLog, Notice};
use super::coordinator::{Coordinator, Fleet, Input, abort_output};
use super::executor::{Executor, MapNews, Order};
use super::work_dirs::WorkDirs;
use super::{Cancel, Outcome, Report, RunOptions, java, page, side_files};
use crate::conf::{Conf, Origin};
use crate::format::spare;
use crate::fs::FileSystems;
use crate::job::{Failure, FailureKind, Job, JobId, Plan, at};
use crate::operator::starts_children;
use crate::schedule::{Event, Policy, Topology, WorkerId};
use crate::shuffle::Shuffle;
use crate::task::{JobContext, MemoryPlan, Registry};

/// What Hadoop gives as a local job's, though it serves nothing there.
const NO_URL: &str = "http://localhost:8080/";

pub(super) fn run(
    mut job: Job,
    registry: &Registry,
    file_systems: &FileSystems,
    options: RunOptions,
) -> Result<Report, Failure> {
    let started = Instant::now();
    let (plan, conf) = (&job.plan, &job.plan.conf);
    let id = JobId { local: true, stamp: fastrand::u64(1..1 << 31), number: 1 };
    let id = options.id.unwrap_or(id);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let policy = policy(conf, cores as u32)?;
    let maps = job.splits.len() as u32;
    let busiest = (maps.min(policy.maps.running_limit))
        .max(plan.reducers().min(policy.reduces.running_limit));
    let memory = MemoryPlan::new(plan, memory_budget(conf)?, busiest.max(1) as usize, cores)?;
    spare::allow(memory.threads);

    let scratch = scratch_dirs(conf)?;
    let caller = env::current_dir().map_err(at(Path::new(".")))?;
    let dirs = (scratch[0].path(), caller.clone());
    let work_dirs = Arc::new(work_dirs(&mut job.plan, file_systems, dirs, memory.slots)?);
    let plan = &job.plan;
    // A JVM's attempt may run again uncharged.
    let one_attempt = policy.reduces.max_attempts == 1 && plan.java.is_none();
    let chronicle = Chronicle::new(id, &job);
    let mut coordinator = Coordinator::new(&chronicle, &job, policy, Topology::default())?;
    if let Some((kind, index)) = options.only {
        coordinator.scheduler.run_only(id.task(kind, index))?;
    }
    let committer = java::committer(plan, (id, 0), file_systems, || Ok((caller, env::temp_dir())))?;
    let context = JobContext {
        plan: Arc::new(plan.clone()),
        maps,
        registry: registry.clone(),
        file_systems: file_systems.clone(),
        committer: committer.clone(),
        shuffle: Shuffle::local(
            scratch.iter().map(|dir| dir.path().to_owned()).collect(),
            memory.run_cache,
        )
        .reducers_run_once(one_attempt && !work_dirs.may_discard()),
        task_memory: memory.task_memory,
        slots: memory.slots,
        spare_buffers: Default::default(),
    };
    committer.setup_job().inspect_err(|_| abort_output(&*committer))?;

    let mut log = ClientLog::start(id, options.observer).with_listener(options.listener, NO_URL);
    log.running(false);
    let (post, inbox) = crossbeam_channel::unbounded();
    let updates = post.clone();
    let executor = Executor::start(context, work_dirs.clone(), move |update| {
        let _ = updates.send(Input::Update(update));
    });
    let mut fleet = ThisProcess { executor, log, post: post.clone() };
    let (host, slots) = ("localhost".to_owned(), memory.slots as u32);
    fleet.post(Event::WorkerJoined { worker: WorkerId(0), host, slots });
    let mut report = with_cancel(&options.cancel, post.clone(), || {
        coordinator.run(&mut fleet, &*committer, (post, inbox))
    });
    if report.outcome == Outcome::Succeeded {
        report.outcome = committer.commit_job().into();
    }
    if report.outcome != Outcome::Succeeded {
        abort_output(&*committer);
    }
    work_dirs.close();
    report.elapsed = started.elapsed();
    page::conclude(&chronicle, &mut report);
    fleet.log.finish(&report);
    Ok(report)
}

/// The one worker of a local job.
struct ThisProcess {
    executor: Executor,
    log: ClientLog,
    post: Sender<Input>,
}

impl ThisProcess {
    fn post(&self, event: Event) {
        let _ = self.post.send(Input::Event(event));
    }
}

impl Fleet for ThisProcess {
    fn order(&mut self, _: WorkerId, order: Order) {
        self.executor.obey(order);
    }

    fn announce(&mut self, news: MapNews) {
        self.executor.obey(Order::Learn(vec![news]));
    }

    fn release(&mut self, _: WorkerId) {
        let cause = "an attempt hangs and does not stop when it is killed";
        self.post(Event::Abort(Failure::new(FailureKind::TimedOut, cause)));
    }

    fn notify(&mut self, notice: Notice) {
        self.log.notice(notice);
    }
}

/// Runs `work`, and meanwhile passes a cancellation on to the coordinator.
fn with_cancel<T>(cancel: &Cancel, post: Sender<Input>, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, ended) = futures::channel::oneshot::channel::<()>();
        scope.spawn(move || {
            futures::executor::block_on(select(Box::pin(cancel.cancelled()), ended));
            let _ = post.send(Input::Event(Event::Abort(Failure::killed())));
        });
        work()
    })
}

/// As in Hadoop's local mode, a task has one attempt and no timeout, unless the job asks.
fn policy(conf: &Conf, cores: u32) -> Result<Policy, Failure> {
    let mut policy = Policy::from_conf(conf)?;
    for (phase, name) in [(&mut policy.maps, "map"), (&mut policy.reduces, "reduce")] {
        let key = format!("mapreduce.local.{name}.tasks.maximum");
        let limit = if is_chosen(conf, &key) { conf.get_int(&key, cores)? } else { cores };
        if limit == 0 {
            return Err(Failure::bad_job(format!("{key} must be at least 1")));
        }
        phase.running_limit = phase.running_limit.min(limit);
        phase.speculate = false;
        if !is_chosen(conf, &format!("mapreduce.{name}.maxattempts")) {
            phase.max_attempts = 1;
        }
    }
    let task_timeout = policy.task_timeout.filter(|_| is_chosen(conf, "mapreduce.task.timeout"));
    // With nothing to fetch, a reducer that started early would only keep a core from the maps.
    Ok(Policy {
        slow_start: 1.0,
        failures_per_host: None,
        idle_limit: None,
        task_timeout,
        ..policy
    })
}

fn is_chosen(conf: &Conf, key: &str) -> bool {
    conf.origin(key).is_some_and(|origin| origin != Origin::Default)
}

/// `stampede.memory.mb`, or else half of what this process may use.
fn memory_budget(conf: &Conf) -> Result<usize, Failure> {
    let half = (usable_memory() >> 21).try_into().unwrap_or(u32::MAX);
    Ok((conf.get_int::<u32>("stampede.memory.mb", half)? as usize) << 20)
}

/// The machine's memory, or the lowest limit of the cgroups that we are in.
fn usable_memory() -> u64 {
    let machine = rustix::system::sysinfo();
    let mut least = machine.totalram as u64 * u64::from(machine.mem_unit);
    for line in fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("", "memory.max", group),
            [_, "memory", group] => ("/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in Path::new(group).ancestors() {
            let text =
                fs::read_to_string(format!("/sys/fs/cgroup{mount}{}/{file}", group.display()));
            least = least.min(text.ok().and_then(|text| text.trim().parse().ok()).unwrap_or(least));
        }
    }
    least
}

/// Private directories for spills, on each disk that Hadoop would use. Slots go in the first.
fn scratch_dirs(conf: &Conf) -> Result<Vec<TempDir>, Failure> {
    let key = ["mapreduce.cluster.local.dir", "hadoop.tmp.dir"];
    let chosen = key.iter().find(|key| is_chosen(conf, key)).map(|key| conf.get_list(key));
    let parents = chosen.iter().flatten().map(|dir| dir.strip_prefix("file:").unwrap_or(dir));
    let create = |parent: PathBuf| {
        fs::create_dir_all(&parent).map_err(at(&parent))?;
        let mut builder = tempfile::Builder::new();
        builder.prefix("stampede-").permissions(PermissionsExt::from_mode(0o700));
        builder.tempdir_in(&parent).map_err(at(&parent))
    };
    let mut dirs: Vec<_> = parents.map(PathBuf::from).map(create).collect();
    if dirs.is_empty() {
        dirs.push(create(env::temp_dir()));
    } else if dirs.iter().any(Result::is_ok) {
        // As in Hadoop, a bad disk among several is passed over.
        dirs.retain(Result::is_ok);
    }
    dirs.into_iter().collect()
}

fn work_dirs(
    plan: &mut Plan,
    file_systems: &FileSystems,
    (scratch, caller): (&Path, PathBuf),
    slots: usize,
) -> Result<WorkDirs, Failure> {
    if plan.java.is_some() {
        return java::local_work_dirs(plan, file_systems, (scratch, caller), slots);
    }
    let files = scratch.join("files");
    if !starts_children(plan) {
        // Threads have no directory of their own, so nothing of the caller's can hide a side file.
        side_files::fetch_all(plan, file_systems, None, &files)?;
        return Ok(WorkDirs::Shared { work: files, tmp: scratch.to_owned() });
    }
    side_files::fetch_all(plan, file_systems, Some(&caller), &files)?;
    WorkDirs::mirroring(scratch, &files, caller, plan.output.dir.as_local(), slots)
}
