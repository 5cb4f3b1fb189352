//! A child JVM, with a socket as its standard input, which is never left behind.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use rustix::process::Pid;

use super::wire::{self, Fields, Outgoing, tag};
use crate::job::{Failure, FailureKind};
use crate::operator::streaming::child::{Tether, kill_family};

/// How long a JVM may take to exit. A NodeManager gives a finished task's a quarter of this.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);
const STDERR_PATIENCE: Duration = Duration::from_millis(100);
const STDERR_TAIL_BYTES: usize = 2000;
const MAX_TRACE_LINES: usize = 200;

pub struct Jvm {
    child: Child,
    socket: UnixStream,
    /// Gives the end of its stderr, once that has closed.
    stderr_tail: Receiver<Vec<u8>>,
    interrupted: Arc<AtomicBool>,
    tether: Tether,
}

impl Jvm {
    pub fn spawn(mut command: Command) -> io::Result<Jvm> {
        let (socket, theirs) = UnixStream::pair()?;
        // A descendant may hold the socket open, so that only a look shows the JVM to be dead.
        socket.set_read_timeout(Some(EXIT_PATIENCE))?;
        let (stderr, their_stderr) = io::pipe()?;
        let (sender, stderr_tail) = crossbeam_channel::bounded(1);
        thread::Builder::new().spawn(move || sender.send(relay(stderr)))?;
        let tether = Tether::new()?;
        command.stdin(OwnedFd::from(theirs)).stderr(their_stderr).process_group(0);
        let child = command.spawn()?;
        let jvm = Jvm { child, socket, stderr_tail, interrupted: Arc::default(), tether };
        jvm.tether.attach(Pid::from_child(&jvm.child))?;
        Ok(jvm)
    }

    /// If the JVM is gone, fails with what it said last.
    pub fn send(&mut self, message: &mut Outgoing) -> Result<(), Failure> {
        if message.send(&self.socket).is_ok() {
            return Ok(());
        }
        self.hang_up();
        loop {
            self.receive(&mut Vec::new())?;
        }
    }

    /// Reads a message and returns its tag. The report of a failure is an error, as is death.
    pub fn receive(&mut self, body: &mut Vec<u8>) -> Result<u8, Failure> {
        match wire::receive(&mut *self, body) {
            Ok(tag::FAILED) => Err(reported(Fields(body))?),
            Ok(tag) => Ok(tag),
            Err(_) if self.interrupted.load(Relaxed) => Err(Failure::killed()),
            Err(_) => Err(self.death()),
        }
    }

    fn death(&mut self) -> Failure {
        let ending = match self.await_exit() {
            Some(status) => format!("ended with {status}"),
            None => "hung up".to_owned(),
        };
        let failure = Failure::user(format!("the JVM {ending} before its work was done"));
        let tail = self.stderr_tail.recv_timeout(STDERR_PATIENCE).unwrap_or_default();
        let tail = String::from_utf8_lossy(&tail);
        let heading = (!tail.is_empty()).then(|| "Its stderr ended with:".to_owned());
        failure.with_details(heading).with_details(tail.lines().map(|line| format!("    {line}")))
    }

    fn await_exit(&mut self) -> Option<ExitStatus> {
        let started = Instant::now();
        while self.is_alive() && started.elapsed() < EXIT_PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        self.child.try_wait().ok()?
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Returns what, from another thread, ends any wait for the JVM.
    pub fn interrupter(&self) -> Result<impl FnOnce() + Send + use<>, Failure> {
        let socket = self.socket.try_clone().map_err(Failure::node)?;
        let interrupted = self.interrupted.clone();
        Ok(move || {
            interrupted.store(true, Relaxed);
            let _ = socket.shutdown(Shutdown::Both);
        })
    }

    /// Tells the JVM that there is no more work.
    pub fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Lets it run its shutdown hooks, for which dropping it does not wait.
    pub fn close(mut self) {
        self.hang_up();
        self.await_exit();
    }
}

impl Read for Jvm {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.socket.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.is_alive() => {}
                result => return result,
            }
        }
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        if self.is_alive() {
            kill_family(Pid::from_child(&self.child));
            let _ = self.child.wait();
        }
        let _ = self.stderr_tail.recv_timeout(STDERR_PATIENCE);
    }
}

/// Copies a JVM's stderr to ours, and returns its end.
fn relay(mut stderr: PipeReader) -> Vec<u8> {
    let (mut tail, mut buffer) = (Vec::new(), [0; 16 << 10]);
    while let Ok(len @ 1..) = stderr.read(&mut buffer) {
        let _ = io::stderr().write_all(&buffer[..len]);
        tail.extend_from_slice(&buffer[..len]);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    tail
}

/// The exception is the cause, and its stack the details.
fn reported(mut fields: Fields) -> Result<Failure, Failure> {
    let kind = if fields.int()? == 0 { FailureKind::User } else { FailureKind::BadJob };
    let trace = fields.string()?;
    let mut lines = trace.lines().map(str::to_owned);
    let failure = Failure::new(kind, lines.next().unwrap_or_default());
    let is_kept =
        |(number, line): &(usize, String)| *number < MAX_TRACE_LINES || line.starts_with("Caused");
    Ok(failure.with_details(lines.enumerate().filter(is_kept).map(|(_, line)| line)))
}
