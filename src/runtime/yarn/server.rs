//! The ApplicationMaster's port, to which its workers and its client connect.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::allocator::SharedPool;
use super::channel::{Acceptor, Incoming, Outgoing};
use crate::conf::Conf;
use crate::job::{Failure, Plan, TaskKind};
use crate::runtime::Report;
use crate::runtime::client_log::Notice;
use crate::runtime::coordinator::Input;
use crate::runtime::executor::{MapNews, Order};
use crate::schedule::{Event, Progress, WorkerId};

/// The most entries of the log of maps in one message.
const NEWS_BATCH: usize = 1024;
/// A client hears from us at least this often.
const PULSE: Duration = Duration::from_millis(500);

/// The first message on a connection.
///
/// A worker is sent its [`Briefing`] and its [`Share`], and answers with its number of slots; then
/// orders go one way and updates the other. A client is sent [`ToClient`], and may send [`KillJob`].
#[derive(Serialize, Deserialize)]
pub(super) enum Hello {
    /// With the number of its container.
    Worker(u64),
    Client {
        failures_seen: usize,
    },
}

/// What every worker is told of the job.
#[derive(Serialize, Deserialize)]
pub(super) struct Briefing {
    pub plan: Plan,
    pub maps: u32,
}

/// What one worker has been granted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Share {
    pub memory_mb: u64,
    pub slots: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToClient {
    Notice(Notice),
    Finished(Arc<Report>),
    Pulse,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KillJob;

/// All that a client is to be told, whenever it connects.
#[derive(Default)]
pub(super) struct Bulletin {
    pub failures: Vec<Notice>,
    pub progress: Option<Progress>,
    pub report: Option<Arc<Report>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Audience {
    #[default]
    Awaited,
    /// Since when, which tells a client's new connection from one that it has left.
    Listening(Instant),
    Gone,
}

pub(super) struct Server {
    pub acceptor: Acceptor,
    pub pool: Arc<SharedPool>,
    pub post: crossbeam_channel::Sender<Input>,
    /// An encoded [`Briefing`].
    pub briefing: Bytes,
    /// How long a worker may be silent.
    pub worker_timeout: Duration,
    /// One log for all workers, each of which reads at its own pace.
    pub map_news: watch::Sender<Vec<MapNews>>,
    pub bulletin: watch::Sender<Bulletin>,
    pub audience: watch::Sender<Audience>,
}

/// How long a worker or an ApplicationMaster may be silent before it is given up.
pub(super) fn silence_limit(conf: &Conf) -> Result<Duration, Failure> {
    Ok(Duration::from_millis(conf.get_int("stampede.worker.timeout.ms", 60_000)?))
}

/// Listens on a port that the setting `key` says the cluster's firewall leaves open, or on any.
pub(super) async fn listen(host: &str, conf: &Conf, key: &str) -> Result<TcpListener, Failure> {
    let ranges = conf.get_trimmed(key).unwrap_or_else(|| "0".to_owned());
    let mut last_error = io::ErrorKind::AddrNotAvailable.into();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (Ok(first), Ok(last)) = (first.trim().parse::<u16>(), last.trim().parse()) else {
            return Err(Failure::bad_job(format!("{key} is {ranges}, not like 50000-50050")));
        };
        for port in first..=last {
            match TcpListener::bind((host, port)).await {
                Ok(listener) => return Ok(listener),
                Err(error) => last_error = error,
            }
        }
    }
    Err(Failure::node(format!("cannot listen on {host}, port {ranges}: {last_error}")))
}

impl Server {
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => {
                    let server = self.clone();
                    tokio::spawn(async move {
                        if let Err(error) = server.serve_connection(socket).await {
                            tracing::debug!("the connection from {peer} ended: {error}");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }

    async fn serve_connection(&self, socket: TcpStream) -> io::Result<()> {
        let (outgoing, mut incoming) = self.acceptor.accept(socket).await?;
        match incoming.receive().await? {
            Hello::Worker(number) => {
                let worker = WorkerId(number);
                let result = self.serve_worker(worker, outgoing, incoming).await;
                let silent = result.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::TimedOut);
                self.pool.change(|pool| pool.disconnected(worker, silent));
                result
            }
            Hello::Client { failures_seen } => {
                tracing::info!("the client has called");
                let listening = Audience::Listening(Instant::now());
                self.audience.send_replace(listening);
                let Err(error) = tokio::select! {
                    result = self.tell_client(outgoing, failures_seen) => result,
                    result = self.hear_client(incoming) => result,
                };
                self.audience.send_modify(|audience| {
                    if *audience == listening {
                        *audience = Audience::Gone;
                    }
                });
                Err(error)
            }
        }
    }

    async fn serve_worker(
        &self,
        worker: WorkerId,
        mut outgoing: Outgoing,
        mut incoming: Incoming,
    ) -> io::Result<()> {
        let Some(share) = self.pool.lock().share_of(worker) else { return Ok(()) };
        outgoing.send_encoded(self.briefing.clone()).await?;
        outgoing.send(&share).await?;
        let slots = timeout(self.worker_timeout, incoming.receive()).await??;
        let (sender, orders) = mpsc::unbounded_channel();
        self.pool.change(|pool| pool.joined(worker, slots, sender));
        let hear = async {
            loop {
                let update = timeout(self.worker_timeout, incoming.receive()).await??;
                let _ = self.post.send(Input::Update(update));
            }
        };
        tokio::select! {
            result = self.tell_worker(outgoing, orders) => result,
            result = hear => result,
        }
    }

    /// Ends when the worker is released. It follows the log of maps from its first reducer on.
    async fn tell_worker(
        &self,
        mut outgoing: Outgoing,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) -> io::Result<()> {
        let mut log = self.map_news.subscribe();
        let (mut following, mut sent) = (false, 0);
        loop {
            let order = tokio::select! {
                order = orders.recv() => match order {
                    None => return Ok(()),
                    some => some,
                },
                _ = log.changed(), if following => None,
            };
            if let Some(Order::Run { attempt, .. }) = &order {
                following |= attempt.task.kind == TaskKind::Reduce;
            }
            // The news goes first, so that a new reducer never sees output known to be lost.
            while following && sent < log.borrow_and_update().len() {
                let news: Vec<_> = log.borrow()[sent..].iter().take(NEWS_BATCH).cloned().collect();
                sent += news.len();
                outgoing.send(&Order::Learn(news)).await?;
            }
            if let Some(order) = order {
                outgoing.send(&order).await?;
            }
        }
    }

    async fn tell_client(&self, mut outgoing: Outgoing, mut seen: usize) -> io::Result<Infallible> {
        let mut bulletins = self.bulletin.subscribe();
        loop {
            let messages: Vec<_> = {
                let bulletin = bulletins.borrow_and_update();
                let failures = bulletin.failures.iter().skip(seen).cloned();
                seen = bulletin.failures.len();
                let notices = failures.chain(bulletin.progress.map(Notice::Progress));
                let report = bulletin.report.clone().map(ToClient::Finished);
                notices.map(ToClient::Notice).chain(report).collect()
            };
            for message in messages {
                outgoing.send(&message).await?;
            }
            while timeout(PULSE, bulletins.changed()).await.is_err() {
                outgoing.send(&ToClient::Pulse).await?;
            }
        }
    }

    async fn hear_client(&self, mut incoming: Incoming) -> io::Result<Infallible> {
        loop {
            let KillJob = incoming.receive().await?;
            tracing::info!("the client has killed the job");
            let _ = self.post.send(Input::Event(Event::Abort(Failure::killed())));
        }
    }
}
