//! Slow codecs' work, spread over the cores that no task is using.
//!
//! Cores belong to the process, so their count does too. Until [`allow`] is called none is spare,
//! and all work is done by the thread that asks for it. Threads that merge or write for a task mostly
//! wait for it, so they take no [`Core`].

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

/// About the most that one helper holds, which is for a block of bzip2.
pub const HELPER_BYTES: usize = 12 << 20;

static ALLOWED: AtomicUsize = AtomicUsize::new(0);
static TAKEN: AtomicUsize = AtomicUsize::new(0);
/// The pieces in all queues, since those that are done hold memory too.
static QUEUED: AtomicUsize = AtomicUsize::new(0);

/// Sets how many cores tasks and helpers together may keep busy.
pub fn allow(cores: usize) {
    ALLOWED.store(cores, Relaxed);
}

pub fn allowed() -> usize {
    ALLOWED.load(Relaxed)
}

/// Counts as a busy core until it is dropped.
pub struct Core(());

impl Core {
    /// For a task, which runs whether or not a core is spare.
    pub fn take() -> Core {
        TAKEN.fetch_add(1, Relaxed);
        Core(())
    }

    fn take_spare() -> Option<Core> {
        let one_more = |taken| (taken < allowed()).then_some(taken + 1);
        TAKEN.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Core(()))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1, Relaxed);
    }
}

/// Pieces of work whose results are wanted in order. Each takes milliseconds, so that a thread of
/// its own costs nothing beside it.
pub struct InOrder<T>(VecDeque<Piece<T>>);

enum Piece<T> {
    Done(T),
    Running(JoinHandle<T>),
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        InOrder(VecDeque::new())
    }
}

impl<T> Drop for InOrder<T> {
    fn drop(&mut self) {
        QUEUED.fetch_sub(self.0.len(), Relaxed);
    }
}

impl<T: Send + 'static> InOrder<T> {
    /// Starts `work` on a spare core, or else does it now.
    pub fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) -> io::Result<()> {
        self.0.push_back(match Core::take_spare() {
            Some(core) => {
                Piece::Running(thread::Builder::new().name("codec".into()).spawn(move || {
                    let _busy = core;
                    work()
                })?)
            }
            None => Piece::Done(work()),
        });
        QUEUED.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Whether a caller who needs the next result had better push more work first than wait for it.
    pub fn wants_more(&self) -> bool {
        !self.is_full() && (!self.is_ready() || TAKEN.load(Relaxed) < allowed())
    }

    /// The next result, if it is there or too many are waiting.
    pub fn pop_due(&mut self) -> Option<T> {
        if self.is_ready() || self.is_full() { self.pop() } else { None }
    }

    /// Waits for the next result.
    pub fn pop(&mut self) -> Option<T> {
        let piece = self.0.pop_front()?;
        QUEUED.fetch_sub(1, Relaxed);
        Some(match piece {
            Piece::Done(result) => result,
            Piece::Running(helper) => {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
        })
    }

    fn is_ready(&self) -> bool {
        self.0.front().is_some_and(|piece| match piece {
            Piece::Done(_) => true,
            Piece::Running(helper) => helper.is_finished(),
        })
    }

    fn is_full(&self) -> bool {
        !self.0.is_empty() && QUEUED.load(Relaxed) > 2 * allowed()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn results_keep_their_order_though_the_first_takes_longest() {
        allow(64);
        let mut work = InOrder::default();
        for millis in [30, 10, 0] {
            let piece = move || {
                thread::sleep(Duration::from_millis(millis));
                millis
            };
            work.push(piece).unwrap();
        }
        assert!(std::iter::from_fn(|| work.pop()).eq([30, 10, 0]));
    }
}
