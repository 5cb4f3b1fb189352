//! The ApplicationMaster's heartbeat, which gets containers for the pool and starts them.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::sleep;

use super::pool::Pool;
use crate::runtime::chronicle::Chronicle;
use crate::runtime::lock;
use crate::schedule::{Event, Loss, WorkerId};
use crate::yarn::{self, LaunchContext};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const STARTS_AT_ONCE: usize = 64;

pub(super) struct SharedPool {
    pool: Mutex<Pool>,
    eventful: Notify,
}

impl SharedPool {
    pub fn new(pool: Pool) -> SharedPool {
        SharedPool { pool: Mutex::new(pool), eventful: Notify::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Pool> {
        lock(&self.pool)
    }

    /// Changes the pool, and brings the next heartbeat forward if it now has something to say.
    pub fn change(&self, change: impl FnOnce(&mut Pool)) {
        let mut pool = self.lock();
        let before = pool.eventful;
        change(&mut pool);
        if pool.eventful != before {
            self.eventful.notify_one();
        }
    }

    /// The ResourceManager never pushes, so we ask often at first and then ever more seldom.
    async fn pause(&self) {
        let pause = {
            let pool = self.lock();
            if pool.expects_news() { pool.eventful.elapsed() / 10 } else { LONGEST_PAUSE }
        };
        sleep(SHORTEST_PAUSE).await;
        let rest = pause.min(LONGEST_PAUSE).saturating_sub(SHORTEST_PAUSE);
        if !rest.is_zero() {
            let _ = tokio::time::timeout(rest, self.eventful.notified()).await;
        }
    }
}

/// Beats until the ResourceManager refuses. `answered` gets the start of each good heartbeat.
pub(super) async fn heartbeat(
    manager: &mut yarn::Scheduler,
    pool: &Arc<SharedPool>,
    worker: Arc<LaunchContext>,
    answered: &watch::Sender<Instant>,
    chronicle: &Chronicle,
) -> yarn::Error {
    let starts = Arc::new(Semaphore::new(STARTS_AT_ONCE));
    let node_managers = manager.node_managers();
    loop {
        let (update, sent) = (pool.lock().update(), Instant::now());
        let mut answer = std::pin::pin!(manager.allocate(update));
        let answer = loop {
            match tokio::time::timeout(LONGEST_PAUSE, &mut answer).await {
                Ok(answer) => break answer,
                Err(_) => pool.lock().tell(Event::WorkersDelayed),
            }
        };
        let allocation = match answer {
            Ok(allocation) => allocation,
            Err(error) => return error,
        };
        answered.send_replace(sent);
        let granted = pool.lock().absorb(allocation);
        for container in granted {
            chronicle.granted(&container);
            let (pool, worker, starts) = (pool.clone(), worker.clone(), starts.clone());
            let node_managers = node_managers.clone();
            tokio::spawn(async move {
                let _turn = starts.acquire().await;
                tracing::info!("starting {} on {}", container.id, container.node);
                if let Err(error) = node_managers.start(&container, &worker).await {
                    let what = format!("could not be started: {error}");
                    pool.change(|pool| pool.lose(WorkerId(container.id.id), Loss::Died, &what));
                }
            });
        }
        pool.pause().await;
    }
}
