//! What a process knows of the job's finished maps, for all its reducers to follow.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::MapOutput;

/// A later entry for a map replaces the earlier ones. Clones are the same log.
#[derive(Clone, Default)]
pub struct CompletionLog {
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    entries: Vec<(u32, Completion)>,
    wakes: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Completion {
    Output(Arc<MapOutput>),
    /// The map failed, and the job tolerates that.
    NoOutput,
    /// The output given before is lost, and the map will run again.
    Retracted,
}

/// A reader's place in the log.
#[derive(Default)]
pub(super) struct Cursor {
    entries: usize,
    wakes: u64,
}

impl CompletionLog {
    /// `None` is a failed map that the job tolerates.
    pub fn push(&self, map_index: u32, output: Option<MapOutput>) {
        let completion = output.map_or(Completion::NoOutput, |it| Completion::Output(Arc::new(it)));
        self.change(|state| state.entries.push((map_index, completion)));
    }

    /// Makes reducers that have not yet fetched this map wait for its next output.
    pub fn retract(&self, map_index: u32) {
        self.change(|state| state.entries.push((map_index, Completion::Retracted)));
    }

    /// Makes every waiting reducer look at whether it has been killed.
    pub fn wake(&self) {
        self.change(|state| state.wakes += 1);
    }

    /// The entries after `cursor`, waiting up to `patience` for there to be any.
    pub(super) fn read(&self, cursor: &mut Cursor, patience: Duration) -> Vec<(u32, Completion)> {
        let unchanged = |state: &mut State| {
            state.entries.len() == cursor.entries && state.wakes == cursor.wakes
        };
        let waited = self.shared.1.wait_timeout_while(self.state(), patience, unchanged);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let news = state.entries[cursor.entries..].to_vec();
        *cursor = Cursor { entries: state.entries.len(), wakes: state.wakes };
        news
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.shared.1.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
