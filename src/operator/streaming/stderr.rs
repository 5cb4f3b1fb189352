//! A child's stderr: `reporter:` lines are obeyed, and the rest are logged and remembered.

use std::collections::VecDeque;
use std::io::{self, Write};

use super::lines::LineSplitter;
use crate::conf::Conf;
use crate::format::{Batch, Span, java};
use crate::job::{CounterLimits, Counters, Failure};
use crate::task::Reporter;

/// How many of the last lines a failure shows: enough for a Python traceback.
const TAIL_LINES: usize = 20;
const TAIL_LINE_CHARS: usize = 500;
/// A line that grows past this is passed on in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_STATUS_CHARS: usize = 512;

pub struct StderrLog {
    prefix: String,
    limits: CounterLimits,
    splitter: LineSplitter,
    spans: Vec<Span>,
    tail: VecDeque<String>,
}

impl StderrLog {
    pub fn new(conf: &Conf) -> Result<StderrLog, Failure> {
        Ok(StderrLog {
            prefix: conf.get_or("stream.stderr.reporter.prefix", "reporter:").into_owned(),
            limits: CounterLimits::of(conf)?,
            splitter: LineSplitter::default(),
            spans: Vec::new(),
            tail: VecDeque::new(),
        })
    }

    /// Handles the whole lines of `bytes`, and returns the number of bytes used. With no
    /// `reporter`, its lines are dropped.
    pub fn parse(
        &mut self,
        bytes: &[u8],
        at_end: bool,
        reporter: Option<&Reporter>,
    ) -> Result<usize, Failure> {
        self.spans.clear();
        let mut used = self.splitter.split(bytes, at_end, &mut self.spans);
        if used == 0 && bytes.len() > MAX_LINE_BYTES {
            used = self.splitter.split(bytes, true, &mut self.spans);
        }
        let (mut log, mut counters, mut status) = (String::new(), Counters::default(), None);
        for (line, _) in (Batch { keys: bytes, values: bytes, spans: &self.spans }).iter() {
            let line = java::lossy_utf8(line);
            let Some(report) = line.strip_prefix(&self.prefix) else {
                log.extend([&line, "\n"]);
                continue;
            };
            if let Some((group, name, amount)) = parse_counter(report) {
                counters.add_named(shorten(group, 128), shorten(name, 64), amount);
            } else if let Some(text) = report.strip_prefix("status:") {
                status = Some(first_chars(trim(text), MAX_STATUS_CHARS).to_owned());
            } else {
                log.extend(["stampede: cannot parse the reporter line: ", &line, "\n"]);
            }
        }
        // A closed stderr of ours is no reason to fail the task.
        let _ = io::stderr().write_all(log.as_bytes());
        self.remember(&log);

        let within_limits = reporter.map_or(Ok(()), |reporter| {
            reporter.update(|report| {
                if let Some(status) = status {
                    report.status = status;
                }
                report.counters.merge(&counters);
                report.counters.check_limits(self.limits)
            })
        });
        within_limits.map(|()| used).map_err(Failure::user)
    }

    fn remember(&mut self, log: &str) {
        let last: Vec<_> = log.lines().rev().take(TAIL_LINES).collect();
        self.tail
            .extend(last.iter().rev().map(|line| first_chars(line, TAIL_LINE_CHARS).to_owned()));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_LINES));
    }

    /// The last lines that were not for the reporter, oldest first.
    pub fn tail(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.tail.iter().map(String::as_str)
    }
}

/// Reads `counter:group,name,amount`. Only the whole is trimmed, and trailing commas are ignored.
fn parse_counter(report: &str) -> Option<(&str, &str, i64)> {
    let fields = trim(report.strip_prefix("counter:")?).trim_end_matches(',');
    let (group, rest) = fields.split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}

/// Java's `String.trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// Hadoop cuts a name that passes its limit to one less than the limit.
fn shorten(name: &str, limit: usize) -> &str {
    let fits = name.len() <= limit || first_chars(name, limit).len() == name.len();
    if fits { name } else { first_chars(name, limit - 1) }
}
