//! Many file system calls at once, since each mostly waits for a round trip.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Enough to hide a NameNode's latency, too few to crowd out its other clients.
const MAX_THREADS: usize = 16;

/// Calls `call` on every item, several at a time, and returns the results in order. After a
/// failure no more calls start, and that of the earliest item is returned.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    items: &[T],
    call: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut results = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            let result = call(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed));
            results.push((index, result));
        }
    };
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..items.len().min(MAX_THREADS)).map(|_| scope.spawn(work)).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
