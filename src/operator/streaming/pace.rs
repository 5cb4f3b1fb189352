//! Leaving a slow pipe alone for a moment.
//!
//! Most scripts read and write a few kilobytes at a time, and some flush every line. To wake for
//! each costs both sides more than the bytes do. So after short transfers in a row, the pipe rests
//! for as long as the script takes to move one chunk, which is half of what the pipe holds.

use std::time::{Duration, Instant};

use super::inbox::CHUNK_BYTES;

const SHORT_BYTES: usize = CHUNK_BYTES / 4;
const MAX_REST: Duration = Duration::from_millis(2);
/// The kernel's timers are too coarse for less.
const MIN_REST: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Pace {
    /// When the last transfer was, if it was short.
    last_short: Option<Instant>,
    rests_until: Option<Instant>,
}

impl Pace {
    /// Notes that the pipe gave or took just so many bytes, and more than none.
    pub fn moved(&mut self, bytes: usize, now: Instant) {
        let last = std::mem::replace(&mut self.last_short, (bytes < SHORT_BYTES).then_some(now));
        if let Some(last) = last.filter(|_| bytes < SHORT_BYTES) {
            let rest = MAX_REST.min((now - last) * (CHUNK_BYTES / bytes) as u32);
            self.rests_until = (rest >= MIN_REST).then_some(now + rest);
        }
    }

    /// How much longer the pipe is best left alone, if at all.
    pub fn rest(&self, now: Instant) -> Option<Duration> {
        self.rests_until?.checked_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipe_rests_while_a_chunk_gathers_unless_the_script_is_quick() {
        let rest_after = |bytes, micros_apart| {
            let (mut pace, start) = (Pace::default(), Instant::now());
            let then = start + Duration::from_micros(micros_apart);
            pace.moved(bytes, start);
            assert_eq!(pace.rest(start), None);
            pace.moved(bytes, then);
            assert_eq!(pace.rest(then + 2 * MAX_REST), None);
            pace.rest(then)
        };
        assert_eq!(rest_after(CHUNK_BYTES / 16, 50), Some(Duration::from_micros(800)));
        assert_eq!(rest_after(10, 50), Some(MAX_REST));
        assert_eq!(rest_after(CHUNK_BYTES / 16, 4), None);
        assert_eq!(rest_after(CHUNK_BYTES, 5000), None);
    }
}
