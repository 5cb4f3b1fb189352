//! One run of a command: records in, records and stderr out, and the verdict on its exit.

use std::io::{self, ErrorKind, Write};
use std::mem;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::thread;
use std::time::{Duration, Instant};

use super::Script;
use super::child::{Child, PIPE_BYTES};
use super::inbox::{Arrival, CHUNK_BYTES, Inbox};
use super::pace::Pace;
use super::protocol::{Decoder, Encoder};
use super::stderr::StderrLog;
use crate::format::{Batch, RecordTypes, Span};
use crate::job::Failure;
use crate::task::Emitter;

/// How often a silent child is checked for its exit, and the attempt for a kill.
const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// A child may succeed with this much input unread, as Hadoop's buffer and pipe can hold as much.
const MAX_UNREAD_BYTES: u64 = 192 << 10;
const _: () = assert!(PIPE_BYTES as u64 <= MAX_UNREAD_BYTES, "the verdict would depend on timing");

/// A started command. One thread serves all three pipes, so none of them can block another.
pub struct Session<'a> {
    script: &'a Script,
    child: Child,
    encoder: Encoder,
    /// Encoded records that are not yet written.
    pending: Vec<u8>,
    records_encoded: u64,
    /// The records that the child can have seen.
    records_offered: u64,
    /// Input that the child will never read, once it has closed its stdin.
    unread_bytes: u64,
    stdin_pace: Pace,
    stdout: Inbox,
    decoder: Decoder,
    spans: Vec<Span>,
    records_emitted: u64,
    stderr: Inbox,
    log: StderrLog,
    /// Whether output and counters are dropped.
    muted: bool,
}

impl<'a> Session<'a> {
    pub fn start(script: &'a Script, types: RecordTypes) -> Result<Session<'a>, Failure> {
        let log = StderrLog::new(&script.task.plan().conf)?;
        Ok(Session {
            script,
            child: script.start()?,
            encoder: script.encoder(types),
            pending: Vec::new(),
            records_encoded: 0,
            records_offered: 0,
            unread_bytes: 0,
            stdin_pace: Pace::default(),
            stdout: Inbox::default(),
            decoder: script.decoder(),
            spans: Vec::new(),
            records_emitted: 0,
            stderr: Inbox::default(),
            log,
            muted: false,
        })
    }

    #[inline]
    pub fn send(&mut self, key: &[u8], value: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        self.encoder.encode(key, value, &mut self.pending).map_err(Failure::bad_input)?;
        self.records_encoded += 1;
        if self.pending.len() >= CHUNK_BYTES { self.flush(out) } else { Ok(()) }
    }

    /// As so many calls of [`send`](Self::send).
    pub fn send_copies(
        &mut self,
        key: &[u8],
        value: &[u8],
        mut copies: usize,
        out: &mut Emitter,
    ) -> Result<(), Failure> {
        while copies > 0 {
            let (start, mut made) = (self.pending.len(), 1);
            self.encoder.encode(key, value, &mut self.pending).map_err(Failure::bad_input)?;
            while 2 * made <= copies && self.pending.len() < CHUNK_BYTES {
                self.pending.extend_from_within(start..);
                made *= 2;
            }
            copies -= made;
            self.records_encoded += made as u64;
            if self.pending.len() >= CHUNK_BYTES {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    pub fn send_batch(&mut self, batch: Batch, out: &mut Emitter) -> Result<(), Failure> {
        if self.encoder.sends_bare_lines()
            && let Some(lines) = as_lines(batch).filter(|lines| lines.len() >= CHUNK_BYTES / 4)
        {
            self.flush(out)?;
            self.records_encoded += batch.len() as u64;
            return self.write(lines, out);
        }
        batch.iter().try_for_each(|(key, value)| self.send(key, value, out))
    }

    /// Drops all that the child says if it has been sent nothing.
    pub fn mute_if_idle(&mut self) {
        self.muted = self.records_encoded == 0;
    }

    /// Ends the input, takes the rest of the output and judges the exit.
    pub fn finish(mut self, out: &mut Emitter) -> Result<(), Failure> {
        self.flush(out)?;
        if self.child.stdin.is_some() {
            self.child.close_stdin().map_err(pipe_failure)?;
            self.run_to_exit(out)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn flush(&mut self, out: &mut Emitter) -> Result<(), Failure> {
        let pending = mem::take(&mut self.pending);
        self.write(&pending, out)?;
        self.pending = pending;
        self.pending.clear();
        self.pending.shrink_to(4 * CHUNK_BYTES);
        Ok(())
    }

    fn write(&mut self, mut bytes: &[u8], out: &mut Emitter) -> Result<(), Failure> {
        while let (Some(stdin), false) = (&mut self.child.stdin, bytes.is_empty()) {
            match stdin.write(bytes) {
                Ok(count) => {
                    bytes = &bytes[count..];
                    self.stdin_pace.moved(count, Instant::now());
                    self.records_offered = self.records_encoded;
                    self.script.task.reporter.tick()?;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                    self.unread_bytes = self.child.close_stdin().map_err(pipe_failure)?;
                    self.run_to_exit(out)?;
                    break;
                }
                Err(error) => return Err(pipe_failure(error)),
            }
            // Output is taken after every write, so that the child seldom finds its pipe full.
            let timeout = if bytes.is_empty() { Duration::ZERO } else { CHECK_INTERVAL };
            if !self.serve(timeout, out)? && !bytes.is_empty() {
                self.check_exit()?;
            }
        }
        self.unread_bytes += bytes.len() as u64;
        if self.unread_bytes > MAX_UNREAD_BYTES && self.records_emitted < self.script.may_quit_after
        {
            return Err(self.failure("exited without reading all of its input (Broken pipe)"));
        }
        Ok(())
    }

    /// Waits for any pipe, takes what output there is, and says whether anything may be ready.
    fn serve(&mut self, timeout: Duration, out: &mut Emitter) -> Result<bool, Failure> {
        let now = Instant::now();
        let rests = [&self.stdin_pace, &self.stdout.pace, &self.stderr.pace].map(|it| it.rest(now));
        // A small pipe would be full long before its rest was over.
        let rests = if self.child.has_large_pipes { rests } else { [None; 3] };
        let timeout = rests.into_iter().flatten().fold(timeout, Duration::min);
        let resting = rests.map(|rest| rest.is_some());
        let ready = self.child.poll(timeout, resting).map_err(pipe_failure)?;
        if ready.stderr {
            self.read_stderr(false)?;
        }
        if ready.stdout {
            // At most what the pipe holds, so that endless output cannot starve the other two.
            for _ in 0..PIPE_BYTES / CHUNK_BYTES {
                if self.read_stdout(false, out)? != Arrival::Plenty {
                    break;
                }
            }
        }
        let reporter = &self.script.task.reporter;
        if reporter.is_killed() {
            return Err(Failure::killed().with_details(self.details()));
        }
        if ready.stdout || ready.stderr {
            reporter.tick()?;
        }
        Ok(ready.stdin || ready.stdout || ready.stderr || resting.contains(&true))
    }

    /// Reads once. An unfinished record waits for the `last` call, since a crash may explain it.
    fn read_stdout(&mut self, last: bool, out: &mut Emitter) -> Result<Arrival, Failure> {
        let mut malformed = None;
        let arrival = self.stdout.fill(&mut self.child.stdout);
        let arrival = arrival.map_err(|error| self.bad_output(&error))?;
        self.stdout.consume(last, |bytes| {
            if self.muted {
                return Ok(bytes.len());
            }
            self.spans.clear();
            let used = self.decoder.decode(bytes, last, &mut self.spans);
            for (key, value) in (Batch { keys: bytes, values: bytes, spans: &self.spans }).iter() {
                out.emit(key, value)?;
            }
            self.records_emitted += self.spans.len() as u64;
            Ok::<_, Failure>(used.map_err(|error| malformed = Some(error)).unwrap_or(0))
        })?;
        malformed.map_or(Ok(arrival), |error| Err(self.bad_output(&error)))
    }

    fn read_stderr(&mut self, last: bool) -> Result<Arrival, Failure> {
        let arrival = self.stderr.fill(&mut self.child.stderr).map_err(pipe_failure)?;
        let reporter = Some(&*self.script.task.reporter).filter(|_| !self.muted);
        let at_end = last || arrival == Arrival::End;
        self.stderr.consume(at_end, |bytes| self.log.parse(bytes, at_end, reporter))?;
        Ok(arrival)
    }

    /// Takes output until both pipes end. The child's descendants may keep them open after it.
    fn run_to_exit(&mut self, out: &mut Emitter) -> Result<(), Failure> {
        let mut exited_at = None;
        while self.child.stdout.is_some() || self.child.stderr.is_some() {
            let was_busy = self.serve(CHECK_INTERVAL, out)?;
            if self.check_exit()? {
                let waited = exited_at.get_or_insert_with(Instant::now).elapsed();
                if !was_busy && self.script.join_delay.is_some_and(|limit| waited >= limit) {
                    break;
                }
            }
        }
        // The pipes end a moment before the process does.
        let mut pause = Duration::from_micros(20);
        while !self.check_exit()? {
            thread::sleep(pause);
            pause = CHECK_INTERVAL.min(pause * 3 / 2);
            self.serve(Duration::ZERO, out)?;
        }
        self.script.task.reporter.update(|report| report.times.scripts += self.child.cpu_time());
        self.read_stderr(true)?;
        self.read_stdout(true, out).map(drop)
    }

    /// Says whether the child has exited, unless that fails the task.
    fn check_exit(&mut self) -> Result<bool, Failure> {
        match self.child.exit_status().map_err(pipe_failure)? {
            Some(status) if !status.success() && self.script.non_zero_exit_fails => {
                self.read_stderr(false)?;
                self.read_stderr(true)?;
                Err(self.exit_failure(status))
            }
            status => Ok(status.is_some()),
        }
    }

    fn exit_failure(&self, status: ExitStatus) -> Failure {
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        let stderr: Vec<_> = self.log.tail().collect();
        let cause = (self.script.program.explain_failure(&stderr))
            .or_else(|| explain_signal(code))
            .or_else(|| {
                Some(stderr.iter().rfind(|line| !line.trim().is_empty())?.trim().to_owned())
            });
        // Tools and people search logs for Hadoop's wording.
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        self.failure(&format!("subprocess failed with code {code}{cause}"))
    }

    fn bad_output(&self, error: &io::Error) -> Failure {
        self.failure(&format!(
            "cannot read its output after {} records: {error}",
            self.records_emitted
        ))
    }

    fn failure(&self, problem: &str) -> Failure {
        Failure::user(format!("{}: {problem}", self.script.label)).with_details(self.details())
    }

    fn details(&self) -> Vec<String> {
        let mut details = vec![match self.records_offered {
            0 => "It had been given no records.".to_owned(),
            count => format!("It had been given records 1 to {count} of the task's input."),
        }];
        if self.log.tail().next().is_some() {
            details.push("Its stderr ended with:".to_owned());
            details.extend(self.log.tail().map(|line| format!("    {line}")));
        }
        details
    }
}

/// The batch's values as they lie in its buffer, if just a line feed follows each.
fn as_lines(batch: Batch<'_>) -> Option<&[u8]> {
    let start = batch.spans.first()?.value_start;
    let end = batch.spans.iter().try_fold(start, |next, span| {
        let ends_in_line_feed = batch.values.get(span.value_end as usize) == Some(&b'\n');
        (span.value_start == next && ends_in_line_feed).then_some(span.value_end + 1)
    })?;
    Some(&batch.values[start as usize..end as usize])
}

/// Names the signal behind an exit code, which a shell passes on as 128 plus its number.
fn explain_signal(code: i32) -> Option<String> {
    match code - 128 {
        libc::SIGKILL => Some(
            "killed by SIGKILL, which usually means that it ran out of memory; \
             hold less in memory, or raise mapreduce.map.memory.mb or mapreduce.reduce.memory.mb"
                .to_owned(),
        ),
        signal => {
            signal_hook::low_level::signal_name(signal).map(|name| format!("killed by {name}"))
        }
    }
}

fn pipe_failure(error: io::Error) -> Failure {
    Failure::node(format!("cannot talk to the child process: {error}"))
}
