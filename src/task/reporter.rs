//! The line between a running attempt and its driver: progress one way, a kill the other.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::job::{Counter, Counters, Failure};

/// Shared by an attempt's threads and its driver. Used per batch, never per record.
#[derive(Default)]
pub struct Reporter {
    ticks: AtomicU64,
    progress_bits: AtomicU32,
    killed: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    report: AttemptReport,
    kill_hooks: HashMap<u64, Box<dyn FnOnce() + Send>>,
    next_hook: u64,
}

/// What an attempt has to say of itself, at any time and however it ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttemptReport {
    pub counters: Counters,
    pub status: String,
    pub times: Times,
    /// A reducer's largest groups, largest first.
    pub hot_keys: Vec<HotKey>,
}

/// Where an attempt's time went. The parts overlap, since they run on different threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    /// CPU time of the user's scripts.
    pub scripts: Duration,
    /// Sorting, combining and spilling.
    pub sort: Duration,
    /// Fetching map output, not counting waits for maps.
    pub shuffle: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HotKey {
    /// The start of the key, as text.
    pub key: String,
    pub records: u64,
}

impl Reporter {
    /// Shows that the attempt is alive, and stops it if it has been killed.
    pub fn tick(&self) -> Result<(), Failure> {
        self.ticks.fetch_add(1, Relaxed);
        if self.is_killed() { Err(Failure::killed()) } else { Ok(()) }
    }

    /// Grows for as long as the attempt makes progress.
    pub fn ticks(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    pub fn set_progress(&self, fraction: f32) {
        self.progress_bits.store(fraction.to_bits(), Relaxed);
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f32 {
        f32::from_bits(self.progress_bits.load(Relaxed))
    }

    pub fn count(&self, counter: Counter, amount: u64) {
        self.update(|report| report.counters.add(counter, amount));
    }

    /// Changes the report under its lock.
    pub fn update<T>(&self, change: impl FnOnce(&mut AttemptReport) -> T) -> T {
        change(&mut self.state().report)
    }

    pub fn report(&self) -> AttemptReport {
        self.state().report.clone()
    }

    /// Makes the attempt fail at its next tick, and wakes whatever it may be waiting for.
    pub fn kill(&self) {
        let mut state = self.state();
        self.killed.store(true, Relaxed);
        // Under the lock, so that no hook runs once its guard has been dropped.
        state.kill_hooks.drain().for_each(|(_, hook)| hook());
    }

    pub fn is_killed(&self) -> bool {
        self.killed.load(Relaxed)
    }

    /// Runs `hook` if the attempt is killed, or already has been, before the guard is dropped.
    /// The hook must not use this reporter.
    #[must_use]
    pub fn on_kill(&self, hook: impl FnOnce() + Send + 'static) -> KillHook<'_> {
        let mut state = self.state();
        let id = state.next_hook;
        state.next_hook += 1;
        if self.is_killed() {
            hook();
        } else {
            state.kill_hooks.insert(id, Box::new(hook));
        }
        KillHook { reporter: self, id }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        // An operator's panic fails its attempt, which must still be able to report.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// See [`Reporter::on_kill`].
pub struct KillHook<'a> {
    reporter: &'a Reporter,
    id: u64,
}

impl Drop for KillHook<'_> {
    fn drop(&mut self) {
        self.reporter.state().kill_hooks.remove(&self.id);
    }
}
