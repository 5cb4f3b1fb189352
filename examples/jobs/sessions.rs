//! Cuts logs (`seconds user page`) into sessions, and lists the longest.
//!
//! It shows two jobs in sequence, settings, and a key that sorts in reverse.

use std::cmp::Reverse;

use stampede::{Files, Job, Out, Reducer, Result, Task, Text, Values};

/// A user and a time.
type Visit<'a> = (&'a str, i64);
/// How many seconds and how many pages.
type Size = (i64, i64);

pub fn cut() -> Job {
    let set_up = |task: &Task| Ok(Sessions { gap: task.settings().get_or("sessions.gap", 1800)? });
    Job::named("cut sessions").map(Files::Lines, parse).secondary_sort().reduce_with(set_up)
}

/// Logs hold all sorts of bytes, so the line is taken as `Text`.
fn parse(_offset: i64, line: Text, out: &mut Out<Visit, ()>) -> Result<()> {
    let line = line.lossy();
    let mut fields = line.split(' ');
    match (fields.next().and_then(|time| time.parse().ok()), fields.next()) {
        (Some(time), Some(user)) => out.emit((user, time), ())?,
        _ => out.count("Logs", "Malformed", 1),
    }
    Ok(())
}

struct Sessions {
    /// A longer pause starts a new session.
    gap: i64,
}

impl Reducer<Visit<'_>, (), Visit<'_>, Size> for Sessions {
    fn reduce(
        &mut self,
        (user, first): Visit,
        visits: &mut Values<Visit, ()>,
        out: &mut Out<Visit, Size>,
    ) -> Result<()> {
        let (mut start, mut last, mut pages) = (first, first, 0);
        while let Some(((_, time), ())) = visits.next_with_key()? {
            if time - last > self.gap {
                out.emit((user, start), (last - start, pages))?;
                (start, pages) = (time, 0);
            }
            (last, pages) = (time, pages + 1);
        }
        out.emit((user, start), (last - start, pages))
    }
}

type Rank<'a> = (Reverse<Size>, Visit<'a>);

pub fn rank() -> Job {
    let set_up = |task: &Task| Ok(Top { left: task.settings().get_or("sessions.top", 100)? });
    Job::named("rank sessions").map(Files::Sequence, by_size).reduce_with(set_up)
}

fn by_size(start: Visit, size: Size, out: &mut Out<Rank, ()>) -> Result<()> {
    out.emit((Reverse(size), start), ())
}

struct Top {
    left: u64,
}

impl Reducer<Rank<'_>, (), Visit<'_>, Size> for Top {
    fn reduce(
        &mut self,
        (size, start): Rank,
        _: &mut Values<Rank, ()>,
        out: &mut Out<Visit, Size>,
    ) -> Result<()> {
        if self.left > 0 {
            self.left -= 1;
            out.emit(start, size.0)?;
        }
        Ok(())
    }
}
