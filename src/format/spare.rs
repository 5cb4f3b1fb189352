//! Slow codecs' work, spread over the cores that no task is using.
//!
//! Cores belong to the process, so their count does too. Until [`allow`] is called none is spare,
//! and all work is done by the thread that asks for it.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

/// About the most that one helper holds, which is for a block of bzip2.
pub const HELPER_BYTES: usize = 12 << 20;

static ALLOWED: AtomicUsize = AtomicUsize::new(0);
static TAKEN: AtomicUsize = AtomicUsize::new(0);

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
        Ok(())
    }

    /// Whether a caller who needs the next result had better push more work first than wait for it.
    pub fn wants_more(&self) -> bool {
        !self.is_full() && (!self.is_ready() || TAKEN.load(Relaxed) < allowed())
    }

    /// The next result, if it is there or too many others wait behind it.
    pub fn pop_due(&mut self) -> Option<T> {
        if self.is_ready() || self.is_full() { self.pop() } else { None }
    }

    /// Waits for the next result.
    pub fn pop(&mut self) -> Option<T> {
        Some(match self.0.pop_front()? {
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
        self.0.len() > 2 * allowed()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn results_keep_their_order_though_the_first_comes_last() {
        allow(64);
        let (mut work, (second_is_done, gate)) = (InOrder::default(), mpsc::channel());
        work.push(move || gate.recv().map(|()| 1).unwrap()).unwrap();
        assert!(work.wants_more() && work.pop_due().is_none());
        work.push(move || second_is_done.send(()).map(|()| 2).unwrap()).unwrap();
        assert_eq!([work.pop(), work.pop(), work.pop()], [Some(1), Some(2), None]);
    }
}
