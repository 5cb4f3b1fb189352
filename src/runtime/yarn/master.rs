//! The ApplicationMaster: one life of it, from registering to unregistering.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process, thread};

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use super::allocator::{SharedPool, heartbeat};
use super::channel::encode;
use super::container::{Container, committer_dirs, launch_context};
use super::journal::{Journal, wind_up};
use super::pool::{Pool, Shape};
use super::publisher::{Publisher, Tracking};
use super::server::{Audience, Briefing, Server, Share, listen, silence_limit};
use super::staging::{StagedJob, Staging};
use super::submit::master_size;
use super::ticket::Ticket;
use super::{cluster_failure, job_id, worker};
use crate::job::Failure;
use crate::output::Committer;
use crate::rpc::block_on;
use crate::runtime::client_log::Notice;
use crate::runtime::coordinator::{Achievement, Coordinator, Fleet, Input, abort_output};
use crate::runtime::executor::{MapNews, Order};
use crate::runtime::{Outcome, Report, java, lock};
use crate::schedule::{Event, Loss, Policy, Scheduler, Topology, WorkerId};
use crate::task::Registry;
use crate::yarn::{self, ApplicationState, FinalStatus, Patience, Resource, ResourceManager};

/// An ApplicationMaster that is cut off may have been replaced, so it commits the job only this
/// soon after a good heartbeat.
const COMMIT_WINDOW: Duration = Duration::from_secs(10);
/// How long a finished job waits for a client that has not yet called, and for one that has.
const LATE_CLIENT: Duration = Duration::from_secs(3);
const SLOW_CLIENT: Duration = Duration::from_secs(30);
/// How long an application may still be reported as running once its ApplicationMaster is killed.
const KILL_LAG: Duration = Duration::from_millis(500);
/// Somewhat less than a new JVM takes to load Hadoop.
const JVM_START: Duration = Duration::from_secs(1);
/// Hadoop's spacing of attempt numbers between ApplicationMasters.
const ATTEMPTS_PER_LIFE: u32 = 1000;

struct Master {
    container: Container,
    staged: StagedJob,
    journal: Journal,
    committer: Arc<dyn Committer>,
    server: Arc<Server>,
    publisher: Publisher,
    /// When the last heartbeat that was answered began.
    answered: watch::Sender<Instant>,
    /// Held by whichever thread is committing the job or winding it up.
    committing: Mutex<()>,
}

pub(super) fn serve(mut container: Container, registry: &Registry) -> Result<(), Failure> {
    let conf = container.ticket.cluster_conf.clone();
    let listener =
        block_on(listen(&container.host, &conf, "yarn.app.mapreduce.am.job.client.port-range"))?;
    let port = listener.local_addr().map_err(Failure::node)?.port();
    container.ticket.master = Some((container.host.clone(), port));
    let (post, inbox) = crossbeam_channel::unbounded();

    let tracking = Tracking::open(&container)?;
    // With any other host, `mapred job` would wait for a protocol that we do not speak.
    let register =
        yarn::Scheduler::register(&conf, &container.credentials, "N/A", Some(port), &tracking.url);
    let (registered, master) = thread::scope(|scope| {
        let master = scope.spawn(|| Master::load(container.clone(), post));
        (block_on(register), master.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (mut manager, registration) = registered.map_err(cluster_failure)?;
    let master = master?;
    info!("{} runs in queue {}", container.id.attempt, registration.queue);
    master.publisher.serve(tracking, &registration.queue);

    let (finished, outcome) = futures::channel::oneshot::channel();
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            let report = master.run(inbox, registration.maximum, registry);
            master.publisher.conclude(report, |report| drop(finished.send(report)));
        });
        block_on(master.attend(listener, &mut manager, outcome))
            .unwrap_or_else(|why| master.quit(&why))
    });
    // Others may read the diagnostics, and the chronicle's copy has no secrets in it.
    let public = master.publisher.chronicle.story().end.clone().map(|(_, outcome)| outcome);
    let (status, diagnostics) = match public.unwrap_or(outcome) {
        Outcome::Succeeded | Outcome::Submitted => (FinalStatus::Succeeded, String::new()),
        Outcome::Failed(failure) => (FinalStatus::Failed, failure.message),
        Outcome::Killed => (FinalStatus::Killed, "The job was killed".to_owned()),
    };
    info!("the job has ended as {status:?} {diagnostics}");
    let url = master.publisher.final_url();
    block_on(manager.finish(status, &diagnostics, Some(&url))).map_err(cluster_failure)?;
    master.journal.staging.remove();
    Ok(())
}

impl Master {
    fn load(
        container: Container,
        post: crossbeam_channel::Sender<Input>,
    ) -> Result<Master, Failure> {
        let (ticket, app_attempt) = (&container.ticket, container.id.attempt.attempt);
        let file_systems = ticket.file_systems(&ticket.cluster_conf);
        let staging = Staging::at(ticket.staging.clone(), &file_systems)?;
        let staged = staging.read_job()?;
        let plan = &staged.job.plan;
        let briefing = Briefing { plan: plan.clone(), maps: staged.job.splits.len() as u32 };
        let server = Server {
            acceptor: ticket.key.acceptor().map_err(Failure::node)?,
            pool: Arc::new(SharedPool::new(Pool::new(post.clone()))),
            post,
            briefing: encode(&briefing),
            worker_timeout: silence_limit(&plan.conf)?,
            map_news: Default::default(),
            bulletin: Default::default(),
            audience: Default::default(),
        };
        let life = (job_id(container.id.attempt.application), app_attempt);
        Ok(Master {
            committer: java::committer(plan, life, &file_systems, || committer_dirs(plan))?,
            journal: Journal { staging, app_attempt },
            server: Arc::new(server),
            publisher: Publisher::new(&container, &staged)?,
            answered: watch::Sender::new(Instant::now()),
            committing: Mutex::default(),
            staged,
            container,
        })
    }

    /// Serves the port and the ResourceManager until the job has ended and its client knows.
    /// Fails with the reason why this ApplicationMaster may not go on.
    async fn attend(
        &self,
        listener: TcpListener,
        manager: &mut yarn::Scheduler,
        report: futures::channel::oneshot::Receiver<Report>,
    ) -> Result<Outcome, String> {
        let Container { id, credentials, ticket, .. } = &self.container;
        let worker =
            launch_context(id.attempt.application, &self.staged, ticket, credentials.clone());
        tokio::spawn(self.server.clone().serve(listener));
        let delivered = async {
            let report = report.await.map_err(|_| "the coordinator panicked")?;
            let outcome = report.outcome.clone();
            self.deliver(report).await;
            Ok(outcome)
        };
        let terminated = async {
            match signal(SignalKind::terminate()) {
                Ok(mut signals) => drop(signals.recv().await),
                Err(_) => std::future::pending().await,
            }
        };
        let superseded = async {
            let (pool, chronicle) = (&self.server.pool, &self.publisher.chronicle);
            let error = heartbeat(manager, pool, Arc::new(worker), &self.answered, chronicle).await;
            if yarn::is_superseded(&error) || error.exception().is_none() {
                return error.to_string();
            }
            // The ResourceManager still knows us but refuses our asks, as it would a successor's.
            let _ = self.server.post.send(Input::Event(Event::Abort(cluster_failure(error))));
            loop {
                // The job now only winds down, which must not wait for a heartbeat.
                self.answered.send_replace(Instant::now());
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            outcome = delivered => outcome,
            reason = superseded => Err(reason),
            () = terminated => Err("the NodeManager stopped it".to_owned()),
        }
    }

    async fn deliver(&self, report: Report) {
        self.server.bulletin.send_modify(|bulletin| bulletin.report = Some(Arc::new(report)));
        let mut audience = self.server.audience.subscribe();
        if self.staged.watched {
            let _ = timeout(LATE_CLIENT, audience.wait_for(|&now| now != Audience::Awaited)).await;
            let left = audience.wait_for(|now| !matches!(now, Audience::Listening(_)));
            let _ = timeout(SLOW_CLIENT, left).await;
        }
    }

    /// Ends the process. Output and staging are left to a successor, unless none will come.
    fn quit(&self, reason: &str) -> ! {
        warn!("this ApplicationMaster ends: {reason}");
        self.server.pool.lock().close();
        let Ticket { cluster_conf, user, .. } = &self.container.ticket;
        let (application, attempt) =
            (self.container.id.attempt.application, self.journal.app_attempt);
        let state = async {
            let manager = ResourceManager::new(cluster_conf, user, Patience::Submitting)?;
            // While the ResourceManager is storing a kill, it still says that the job runs.
            let asked = Instant::now();
            loop {
                let report = manager.report(application).await?;
                let is_stale =
                    report.state == ApplicationState::Running && report.attempt == attempt;
                if !is_stale || asked.elapsed() > KILL_LAG {
                    return Ok::<_, yarn::Error>(report.state);
                }
                tokio::time::sleep(KILL_LAG / 50).await;
            }
        };
        let outcome = match block_on(state) {
            Ok(ApplicationState::Killed) => Outcome::Killed,
            Ok(ApplicationState::Failed) => Outcome::Failed(Failure::node(reason)),
            Err(error) if yarn::is_forgotten(&error) => Outcome::Failed(cluster_failure(error)),
            _ => process::exit(1),
        };
        // A killed job has a quarter of a second left, too little to wait for its commit.
        let _alone = (outcome != Outcome::Killed).then(|| lock(&self.committing));
        let report =
            wind_up(&self.journal.staging, job_id(application), &*self.committer, true, outcome);
        self.publisher.conclude(report, drop);
        process::exit(1)
    }

    /// Runs the job to its end, commit included.
    fn run(
        &self,
        inbox: crossbeam_channel::Receiver<Input>,
        largest: Resource,
        registry: &Registry,
    ) -> Report {
        let id = job_id(self.container.id.attempt.application);
        let ended = self.journal.ending(id);
        if let Ok(Some(report)) = ended {
            self.publisher.recall(self.journal.achievements());
            return report;
        }
        let attempt = || {
            ended?;
            if let Some(report) = self.journal.resume_commit(id, &*self.committer)? {
                self.publisher.recall(self.journal.achievements());
                return Ok(report);
            }
            let mut report = self.run_tasks(inbox, largest, registry)?;
            self.server.pool.change(Pool::close);
            let mut answered = self.answered.subscribe();
            let _ = block_on(answered.wait_for(|beat| beat.elapsed() < COMMIT_WINDOW));
            if report.outcome == Outcome::Succeeded {
                let _alone = lock(&self.committing);
                let begun = self.journal.begin_commit(&report.counters);
                report.outcome = begun.and_then(|()| self.committer.commit_job()).into();
            }
            Ok(report)
        };
        let report = attempt().unwrap_or_else(|failure| Report::bare(id, Outcome::Failed(failure)));
        if report.outcome != Outcome::Succeeded {
            self.await_mandate();
            if self.journal.discard().is_ok() {
                abort_output(&*self.committer);
            }
        }
        if let Err(error) = self.journal.end(&report.outcome) {
            warn!("the job's end could not be recorded: {error}");
        }
        report
    }

    /// Returns once the ResourceManager has answered a new heartbeat. A failure may be the work of
    /// a successor, whose journal and output we must then leave alone; in that case we quit.
    fn await_mandate(&self) {
        let (asked, mut answered) = (Instant::now(), self.answered.subscribe());
        // This brings the heartbeat forward.
        self.server.pool.change(|pool| pool.eventful = asked);
        let _ = block_on(answered.wait_for(|&beat| beat >= asked));
    }

    fn run_tasks(
        &self,
        inbox: crossbeam_channel::Receiver<Input>,
        largest: Resource,
        registry: &Registry,
    ) -> Result<Report, Failure> {
        let StagedJob { job, nodes, uber, .. } = &self.staged;
        let mut policy = Policy::from_conf(&job.plan.conf)?;
        policy.first_attempt = (self.journal.app_attempt - 1) * ATTEMPTS_PER_LIFE;
        if job.plan.java.as_ref().is_some_and(|java| java.reuse) {
            policy.warmth_wait = JVM_START;
        }
        if *uber {
            let locality_wait = Duration::ZERO;
            policy = Policy { failures_per_host: None, idle_limit: None, locality_wait, ..policy };
            self.start_own_worker(registry)?;
        } else {
            self.server.pool.lock().ask_for(Shape::choose(job, nodes.len(), largest)?);
        }
        let known = if job.plan.conf.get_bool("stampede.locality.enabled", true) {
            &nodes[..]
        } else {
            &[]
        };
        let topology = Topology::new(known.iter().map(|(host, rack)| (&**host, &**rack)));
        let mut coordinator = Coordinator::new(&self.publisher.chronicle, job, policy, topology)?;
        let (achievements, recorder) = self.journal.start_recording();
        let mut fleet = Cluster { server: &self.server, achievements };
        if self.journal.app_attempt == 1 {
            // Containers are on their way while the output is set up.
            fleet.resize(&coordinator.scheduler);
        }
        self.committer.setup_job()?;
        self.recover(&mut coordinator, &mut fleet)?;
        let report =
            coordinator.run(&mut fleet, &*self.committer, (self.server.post.clone(), inbox));
        recorder.stop();
        Ok(report)
    }

    /// Takes over the tasks that earlier ApplicationMasters got done.
    fn recover(&self, coordinator: &mut Coordinator, fleet: &mut Cluster) -> Result<(), Failure> {
        self.journal.void_earlier_commits()?;
        let mut seen = HashSet::new();
        for achievement in self.journal.achievements()? {
            let task = achievement.attempt.task;
            if seen.insert(task)
                && (!achievement.product.needs_commit || self.committer.recover_task(task)?)
            {
                info!("{} is kept from an earlier ApplicationMaster", achievement.attempt);
                coordinator.restore(achievement, fleet);
            }
        }
        Ok(())
    }

    /// For an uber job. It connects to our port as any other worker would.
    fn start_own_worker(&self, registry: &Registry) -> Result<(), Failure> {
        let (container, registry) = (self.container.clone(), registry.clone());
        let (id, pool) = (WorkerId(container.id.id), self.server.pool.clone());
        let memory_mb = master_size(&self.staged.job.plan.conf)?.memory_mb;
        pool.lock().expect(id, None, &container.host, Share { memory_mb, slots: 1 });
        thread::spawn(move || {
            if let Err(failure) = worker::serve(container, &registry) {
                pool.change(|pool| pool.lose(id, Loss::Died, &format!("failed: {failure}")));
            }
        });
        Ok(())
    }
}

/// The coordinator's view of the cluster.
struct Cluster<'a> {
    server: &'a Server,
    achievements: crossbeam_channel::Sender<Achievement>,
}

impl Fleet for Cluster<'_> {
    fn order(&mut self, worker: WorkerId, order: Order) {
        self.server.pool.lock().order(worker, order);
    }

    fn announce(&mut self, news: MapNews) {
        self.server.map_news.send_modify(|log| log.push(news));
    }

    fn release(&mut self, worker: WorkerId) {
        self.server.pool.change(|pool| pool.release(worker));
    }

    fn resize(&mut self, scheduler: &Scheduler) {
        self.server.pool.change(|pool| pool.follow(scheduler));
    }

    fn remember(&mut self, achievement: Achievement) {
        let _ = self.achievements.send(achievement);
    }

    fn notify(&mut self, notice: Notice) {
        match notice {
            Notice::Progress(progress) => {
                let (maps, reduces) = (progress.maps, progress.reduces);
                let both = (maps.fraction + reduces.fraction) / 2.0;
                self.server.pool.lock().set_progress(if reduces.total > 0 {
                    both
                } else {
                    maps.fraction
                });
                let bulletin = &self.server.bulletin;
                bulletin.send_if_modified(|old| old.progress.replace(progress) != Some(progress));
            }
            Notice::AttemptFailed(attempt, ref failure) => {
                warn!("{attempt} has failed: {failure}");
                self.server.bulletin.send_modify(|bulletin| bulletin.failures.push(notice));
            }
        }
    }
}
