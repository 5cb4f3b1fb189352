//! Watches a submitted job: through its ApplicationMaster, which pushes news, and through the
//! ResourceManager, which has the last word if that cannot be reached.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::journal::wind_up;
use super::server::{Hello, KillJob, ToClient, silence_limit};
use super::submit::{Submitted, submit};
use super::sweep::sweep;
use super::{cluster_failure, job_id};
use crate::conf::Conf;
use crate::fs::FileSystems;
use crate::job::{Failure, Job, JobId};
use crate::output::FileCommitter;
use crate::rpc::block_on;
use crate::runtime::chronicle::Chronicle;
use crate::runtime::client_log::ClientLog;
use crate::runtime::{Cancel, Outcome, Report, RunOptions, history, page};
use crate::yarn::{
    ApplicationReport, ApplicationState, FinalStatus, Patience, ResourceManager, is_forgotten,
};

const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_secs(1);
/// How long a job may sit in its queue before we say why.
const QUIET_WAIT: Duration = Duration::from_secs(5);
/// How long the ApplicationMaster gets to end the job itself, and then the ResourceManager.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

pub(in crate::runtime) fn run(
    job: Job,
    file_systems: &FileSystems,
    options: RunOptions,
) -> Result<Report, Failure> {
    let started = Instant::now();
    let conf = &job.plan.conf;
    let committer = FileCommitter::new(job.plan.output.dir.clone(), 0, conf, file_systems)?;
    let manager = ResourceManager::new(conf, file_systems.user(), Patience::Submitting);
    let manager = manager.map_err(cluster_failure)?;
    let is_our_commit = !job.plan.java.as_ref().is_some_and(|java| java.own_committer);
    let vigil = Vigil::new(conf)?;
    let chronicle = Chronicle::new(JobId::default(), &job);
    let submitted = submit(job, options.id, !options.background, &manager, file_systems)?;
    let id = job_id(submitted.id);
    chronicle.story().id = id;
    let url = block_on(await_acceptance(&manager, &submitted))?
        .inspect_err(|_| submitted.staging.remove())?;
    info!(target: "impl.YarnClientImpl", "Submitted application {}", submitted.id);
    info!(target: "mapreduce.Job", "The url to track the job: {url}");
    if options.background && !options.cancel.is_cancelled() {
        return Ok(Report::bare(id, Outcome::Submitted));
    }

    let (staging, application, asked) = (submitted.staging.clone(), submitted.id, manager.clone());
    // Not waited for: what this job has no time for, the next will do.
    std::thread::spawn(move || {
        if let Err(failure) = sweep(&staging, application, &asked, vigil.limit) {
            tracing::debug!("earlier jobs' staging directories were not looked at: {failure}");
        }
    });
    let mut log = ClientLog::start(id, options.observer).with_listener(options.listener, &url);
    let (cancel, (master, connected, heard)) = (options.cancel, Default::default());
    let watcher = Watcher { manager, submitted, cancel, master, connected, heard, vigil };
    let mut report = match block_on(watcher.watch(&mut log)) {
        End::Reported(report) => report,
        End::Unreported(Outcome::Succeeded) => {
            warn!("the job's ApplicationMaster could not be reached, so its counters are unknown");
            let mut report = Report::bare(id, Outcome::Succeeded);
            page::conclude(&chronicle, &mut report);
            report
        }
        End::Unreported(outcome) => {
            let staging = &watcher.submitted.staging;
            let mut report = wind_up(staging, id, &committer, is_our_commit, outcome);
            page::conclude(&chronicle, &mut report);
            if let Err(failure) = history::write_if_missing(&chronicle.story(), file_systems) {
                warn!("the job's history could not be written: {failure}");
            }
            report
        }
        End::Unknown(failure) => Report::bare(id, Outcome::Failed(failure)),
    };
    report.elapsed = started.elapsed();
    log.finish(&report);
    Ok(report)
}

/// Returns the tracking URL, or the refusal of a bad queue or token, which shows only now. The
/// outer error means that the application's fate is unknown.
async fn await_acceptance(
    manager: &ResourceManager,
    job: &Submitted,
) -> Result<Result<String, Failure>, Failure> {
    let started = Instant::now();
    loop {
        let report = manager.report(job.id).await.map_err(|error| may_still_run(job, &error))?;
        match report.state {
            ApplicationState::New => sleep((started.elapsed() / 2).min(LONGEST_POLL)).await,
            ApplicationState::Failed => return Ok(Err(refusal(&report))),
            _ => return Ok(Ok(report.tracking_url)),
        }
    }
}

fn may_still_run(job: &Submitted, cause: &dyn std::fmt::Display) -> Failure {
    Failure::node(format!("{cause}; {} may still run, until `yarn application -kill`", job.id))
}

enum End {
    Reported(Report),
    /// The application has ended, but its ApplicationMaster did not tell us and may not have
    /// cleaned up.
    Unreported(Outcome),
    /// The application may still be running.
    Unknown(Failure),
}

struct Watcher {
    manager: ResourceManager,
    submitted: Submitted,
    cancel: Cancel,
    /// Where the current ApplicationMaster listens.
    master: watch::Sender<Option<(String, u16)>>,
    connected: watch::Sender<bool>,
    /// How many messages the current ApplicationMaster has sent us.
    heard: AtomicU64,
    vigil: Vigil,
}

/// Tells when an ApplicationMaster has died with its node, which YARN takes ten minutes to notice.
///
/// It may be we who are cut off. So the job's progress must have stopped too, and the last attempt
/// is left to YARN: a mistake then costs only a restart.
#[derive(Clone)]
struct Vigil {
    limit: Duration,
    max_attempts: u32,
    /// The attempt, its messages and its progress, as last seen.
    signs: (u32, u64, f32),
    /// Counted in polls and not by the clock, which also runs while this process is suspended.
    quiet: Duration,
}

impl Vigil {
    fn new(conf: &Conf) -> Result<Vigil, Failure> {
        let usual: u32 = conf.get_int("yarn.resourcemanager.am.max-attempts", 2)?;
        let most = conf.get_int("yarn.resourcemanager.am.global.max-attempts", usual)?;
        let max_attempts = most.min(conf.get_int("mapreduce.am.max-attempts", 2)?);
        let limit = silence_limit(conf)?;
        Ok(Vigil { limit, max_attempts, signs: Default::default(), quiet: Duration::ZERO })
    }

    /// Takes in a poll, and says whether the attempt is to be failed.
    fn gives_up(&mut self, report: &ApplicationReport, heard: u64) -> bool {
        let signs = (report.attempt, heard, report.progress);
        let unchanged = std::mem::replace(&mut self.signs, signs) == signs;
        let silent = unchanged && heard > 0 && report.state == ApplicationState::Running;
        self.quiet = if silent { self.quiet + LONGEST_POLL } else { Duration::ZERO };
        let overdue = self.quiet > self.limit && report.attempt < self.max_attempts;
        if overdue {
            self.quiet = Duration::ZERO;
        }
        overdue
    }
}

impl Watcher {
    async fn watch(&self, log: &mut ClientLog) -> End {
        tokio::select! {
            biased;
            report = self.follow_masters(log) => End::Reported(report),
            end = self.poll_manager() => end,
            failure = self.kill_when_cancelled() => End::Unknown(failure),
        }
    }

    /// Ends only with the job's report.
    async fn follow_masters(&self, log: &mut ClientLog) -> Report {
        let mut masters = self.master.subscribe();
        let mut failures_seen = 0;
        loop {
            let master = masters.borrow_and_update().clone();
            let follow = async {
                let Some((host, port)) = &master else { return std::future::pending().await };
                loop {
                    match self.follow(host, *port, &mut failures_seen, log).await {
                        Ok(report) => return report,
                        Err(error) => tracing::debug!("no news from {host}:{port}: {error}"),
                    }
                    self.connected.send_replace(false);
                    sleep(LONGEST_POLL).await;
                }
            };
            tokio::select! {
                report = follow => return report,
                _ = masters.changed() => failures_seen = 0,
            }
            self.heard.store(0, Relaxed);
            self.connected.send_replace(false);
        }
    }

    async fn follow(
        &self,
        host: &str,
        port: u16,
        failures_seen: &mut usize,
        log: &mut ClientLog,
    ) -> io::Result<Report> {
        let (mut outgoing, mut incoming) = self.submitted.ticket.key.connect(host, port).await?;
        outgoing.send(&Hello::Client { failures_seen: *failures_seen }).await?;
        self.connected.send_replace(true);
        log.running(self.submitted.uber);
        let mut kill_sent = false;
        // A connection can die unnoticed while a new one would get through.
        let patience = (self.vigil.limit / 2).max(LONGEST_POLL * 2);
        loop {
            self.heard.fetch_add(1, Relaxed);
            tokio::select! {
                message = timeout(patience, incoming.receive()) => match message?? {
                    ToClient::Pulse => {}
                    ToClient::Notice(notice) => {
                        *failures_seen += usize::from(notice.is_failure());
                        log.notice(notice);
                    }
                    ToClient::Finished(report) => return Ok(std::sync::Arc::unwrap_or_clone(report)),
                },
                () = self.cancel.cancelled(), if !kill_sent => {
                    outgoing.send(&KillJob).await?;
                    kill_sent = true;
                }
            }
        }
    }

    /// Asks often while an ApplicationMaster is awaited, and seldom while one is talking to us.
    async fn poll_manager(&self) -> End {
        let mut connected = self.connected.subscribe();
        let mut since = Instant::now();
        let (mut explained, mut vigil) = (false, self.vigil.clone());
        loop {
            let report = match self.manager.report(self.submitted.id).await {
                Ok(report) => report,
                Err(error) if is_forgotten(&error) => {
                    let cause =
                        format!("{error}; the ResourceManager has restarted without recovery");
                    return self.ended(Outcome::Failed(Failure::node(cause))).await;
                }
                Err(error) => return End::Unknown(may_still_run(&self.submitted, &error)),
            };
            if report.state.is_final() {
                return self.ended(outcome(&report)).await;
            }
            if vigil.gives_up(&report, self.heard.load(Relaxed)) {
                warn!("the ApplicationMaster has stopped answering, so YARN is asked for another");
                if let Err(error) =
                    self.manager.fail_attempt(self.submitted.id, report.attempt).await
                {
                    warn!("{error}");
                }
            }
            let master = master_address(&report);
            if master.is_none() && since.elapsed() > QUIET_WAIT && !explained {
                info!(target: "mapreduce.Job", "Waiting for YARN: {}", one_line(&report.diagnostics));
                explained = true;
            }
            let pause = match master {
                Some(_) => LONGEST_POLL,
                None => (since.elapsed() / 16).clamp(SHORTEST_POLL, LONGEST_POLL),
            };
            self.master.send_if_modified(|known| std::mem::replace(known, master) != *known);
            let dropped = async {
                let _ = connected.wait_for(|&up| up).await;
                let _ = connected.wait_for(|&up| !up).await;
            };
            tokio::select! {
                () = sleep(pause) => {}
                () = dropped => since = Instant::now(),
            }
        }
    }

    /// Containers outlive their application by a moment, in which they may still write.
    async fn ended(&self, outcome: Outcome) -> End {
        let _ = timeout(KILL_PATIENCE, self.connected.subscribe().wait_for(|up| !up)).await;
        End::Unreported(outcome)
    }

    /// Ends only if the job cannot be killed. If it can, we learn of that as of any other end.
    async fn kill_when_cancelled(&self) -> Failure {
        self.cancel.cancelled().await;
        let id = self.submitted.id;
        if *self.connected.borrow() {
            sleep(KILL_PATIENCE).await;
        }
        let kill = async {
            self.manager.kill(id, "Killed from the client that submitted it").await?;
            std::future::pending::<crate::yarn::Result<Infallible>>().await
        };
        let cause = match timeout(KILL_PATIENCE * 2, kill).await {
            Ok(Err(error)) => error.to_string(),
            Err(_) => "the ResourceManager does not answer".to_owned(),
        };
        may_still_run(&self.submitted, &cause)
    }
}

/// The host that it registers is `N/A`, so we take the real one from its URL.
fn master_address(report: &ApplicationReport) -> Option<(String, u16)> {
    let port = report.port.filter(|_| report.state == ApplicationState::Running)?;
    let (_, rest) = report.original_tracking_url.split_once("://")?;
    let (host, _) = rest.split('/').next()?.rsplit_once(':')?;
    Some((host.to_owned(), port))
}

fn outcome(report: &ApplicationReport) -> Outcome {
    match report.final_status {
        FinalStatus::Succeeded => Outcome::Succeeded,
        FinalStatus::Killed => Outcome::Killed,
        FinalStatus::Failed | FinalStatus::Undefined => Outcome::Failed(refusal(report)),
    }
}

/// YARN's diagnostics, of which the first line is the cause.
fn refusal(report: &ApplicationReport) -> Failure {
    let mut lines = report.diagnostics.lines().map(str::trim).filter(|line| !line.is_empty());
    let cause = lines.next().unwrap_or("YARN gives no reason");
    Failure::node(cause).with_details(lines.filter(|l| !l.starts_with("at ")).map(str::to_owned))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
