//! A child process on three pipes, served by one thread, and never left behind.

use std::fs;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::pipe::fcntl_setpipe_size;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Holds two of our writes, so the child need not wait for us. Larger pipes measure slower,
/// because their pages leave the cache, and they count against a per-user limit.
pub const PIPE_BYTES: usize = 128 << 10;

/// The pipes that can be served without blocking.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ready {
    pub stdin: bool,
    pub stdout: bool,
    pub stderr: bool,
}

/// A running command. Dropping it kills the command and whatever the command started.
pub struct Child {
    id: Pid,
    /// The exit status and the CPU time, once the process has been reaped.
    exit: Option<(ExitStatus, Duration)>,
    /// Each pipe is non-blocking, and `None` once closed.
    pub stdin: Option<PipeWriter>,
    pub stdout: Option<PipeReader>,
    pub stderr: Option<PipeReader>,
    /// False for a user who is past the limit on pipe memory, whose pipes may hold just one page.
    pub has_large_pipes: bool,
    tether: Tether,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Child> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        for pipe in [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()] {
            ioctl_fionbio(pipe, true)?;
        }
        let resized =
            [stdin.as_fd(), stdout.as_fd()].map(|pipe| fcntl_setpipe_size(pipe, PIPE_BYTES));
        let tether = Tether::new()?;
        command.stdin(their_stdin).stdout(their_stdout).stderr(their_stderr).process_group(0);
        let child = Child {
            id: Pid::from_child(&command.spawn()?),
            exit: None,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            has_large_pipes: resized.iter().all(Result::is_ok),
            tether,
        };
        child.tether.attach(child.id)?;
        Ok(child)
    }

    /// Waits until an open pipe is ready, or `timeout` passes. Of stdin, stdout and stderr, one that
    /// is `resting` counts only once the child has closed it.
    pub fn poll(&self, timeout: Duration, resting: [bool; 3]) -> io::Result<Ready> {
        let wanted = |pipe: usize, flags| if resting[pipe] { PollFlags::empty() } else { flags };
        let pipes = [
            self.stdin.as_ref().map(|pipe| (pipe.as_fd(), wanted(0, PollFlags::OUT))),
            self.stdout.as_ref().map(|pipe| (pipe.as_fd(), wanted(1, PollFlags::IN))),
            self.stderr.as_ref().map(|pipe| (pipe.as_fd(), wanted(2, PollFlags::IN))),
        ];
        let mut open: Vec<_> = pipes
            .iter()
            .flatten()
            .map(|&(fd, flags)| PollFd::from_borrowed_fd(fd, flags))
            .collect();
        match poll(&mut open, Some(&Timespec::try_from(timeout).map_err(io::Error::other)?)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut events = open.iter().map(|fd| !fd.revents().is_empty());
        let [stdin, stdout, stderr] =
            pipes.map(|pipe| pipe.is_some() && events.next() == Some(true));
        Ok(Ready { stdin, stdout, stderr })
    }

    /// Closes stdin, and returns how many of the bytes written to it have not been read.
    pub fn close_stdin(&mut self) -> io::Result<u64> {
        Ok(self.stdin.take().map_or(Ok(0), ioctl_fionread)?)
    }

    /// How the command ended, if it has.
    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.exit.is_none() {
            self.exit = reap(self.id, libc::WNOHANG)?;
        }
        Ok(self.exit.map(|(status, _)| status))
    }

    /// The CPU time of the ended command and of the descendants that it waited for.
    pub fn cpu_time(&self) -> Duration {
        self.exit.map(|(_, time)| time).unwrap_or_default()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Once the child is reaped its id may be anyone's, and only the tether is safe to use.
        if let Ok(None) = self.exit_status() {
            kill_family(self.id);
            let _ = reap(self.id, 0);
        }
    }
}

/// Kills a child that has not been reaped, with its process group and its descendants.
pub fn kill_family(child: Pid) {
    let family = freeze_family(child);
    let _ = kill_process_group(child, Signal::KILL);
    for member in family {
        let _ = kill_process(member, Signal::KILL);
    }
}

#[expect(unsafe_code, reason = "neither std nor rustix returns a child's CPU time")]
fn reap(id: Pid, flags: libc::c_int) -> io::Result<Option<(ExitStatus, Duration)>> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, and both pointers are to live values of their types.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(id.as_raw_nonzero().get(), &mut status, flags, &mut usage), usage)
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    match reaped {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        _ => Ok(Some((
            ExitStatus::from_raw(status),
            duration(usage.ru_utime) + duration(usage.ru_stime),
        ))),
    }
}

/// `root` and its descendants, including those that left its process group, as `timeout` does. Each
/// is stopped before its children are listed, so that it can fork no more.
fn freeze_family(root: Pid) -> Vec<Pid> {
    let mut family = vec![root];
    let mut visited = 0;
    while let Some(parent) = family.get(visited) {
        let _ = kill_process(*parent, Signal::STOP);
        let threads = fs::read_dir(format!("/proc/{}/task", parent.as_raw_nonzero()));
        for thread in threads.into_iter().flatten().flatten() {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            let ids = children.split_whitespace().filter_map(|id| id.parse().ok());
            family.extend(ids.filter_map(Pid::from_raw));
        }
        visited += 1;
    }
    family
}

/// Kills a process group when dropped, or when this process ends in any way, SIGKILL included.
///
/// It is a pipe that carries nothing. Each end asks the kernel to send SIGKILL to the group when
/// the other end closes, and the kernel closes a dead process's descriptors one at a time.
pub struct Tether(PipeReader, PipeWriter);

impl Tether {
    pub fn new() -> io::Result<Tether> {
        io::pipe().map(|(reader, writer)| Tether(reader, writer))
    }

    pub fn attach(&self, group: Pid) -> io::Result<()> {
        /// Linux's number on every architecture that Hadoop runs on; `libc` lacks it for glibc.
        const F_SETSIG: libc::c_int = 10;
        for end in [self.0.as_fd(), self.1.as_fd()] {
            set_option(end, libc::F_SETOWN, -group.as_raw_nonzero().get())?;
            set_option(end, F_SETSIG, libc::SIGKILL)?;
            set_option(end, libc::F_SETFL, libc::O_ASYNC)?;
        }
        Ok(())
    }
}

#[expect(unsafe_code, reason = "rustix has no F_SETOWN or F_SETSIG")]
fn set_option(fd: BorrowedFd<'_>, option: libc::c_int, value: libc::c_int) -> io::Result<()> {
    // SAFETY: the descriptor is open, and these options take an integer and touch no memory.
    match unsafe { libc::fcntl(fd.as_raw_fd(), option, value) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    /// Starts `script`, and returns it with a blocking stdout on which it has said that it is up.
    fn start(script: &str) -> (Child, PipeReader) {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        let mut child = Child::spawn(command).unwrap();
        let mut stdout = child.stdout.take().unwrap();
        ioctl_fionbio(&stdout, false).unwrap();
        stdout.read_exact(&mut [0; 3]).unwrap();
        (child, stdout)
    }

    /// Every descendant holds stdout, so its end means that all are dead.
    fn assert_all_die(stdout: &PipeReader) {
        let mut fds = [PollFd::new(stdout, PollFlags::IN)];
        poll(&mut fds, Some(&Timespec { tv_sec: 30, tv_nsec: 0 })).unwrap();
        assert_eq!(fds[0].revents(), PollFlags::HUP);
    }

    #[test]
    fn descendants_die_with_a_running_child_even_in_another_group() {
        let (child, stdout) = start("sleep 100 & setsid sh -c 'echo up; sleep 100' & wait");
        drop(child);
        assert_all_die(&stdout);
    }

    #[test]
    fn the_tether_kills_what_a_finished_child_left_behind() {
        let (mut child, stdout) = start("sleep 100 & echo up");
        child.exit = reap(child.id, 0).unwrap();
        assert!(child.exit_status().unwrap().unwrap().success());
        drop(child);
        assert_all_die(&stdout);
    }
}
