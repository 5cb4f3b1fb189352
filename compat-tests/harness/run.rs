//! Running a process to its end, and reading what it printed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(600);
/// For one step of a test. It is far less than YARN takes to give up a node.
const STEP_PATIENCE: Duration = Duration::from_secs(180);

/// A command that has ended.
#[derive(Clone, Debug)]
pub struct Run {
    pub command: String,
    /// The exit code, or 128 plus the signal.
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Run {
    /// Asserts that the command succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.code == 0, "{self}");
        self
    }

    /// Asserts the exit code, and that standard error holds `message`.
    #[track_caller]
    pub fn fails(self, code: i32, message: &str) -> Self {
        let as_expected = self.code == code && self.stderr.contains(message);
        assert!(as_expected, "expected exit code {code} and {message:?}, but {self}");
        self
    }

    /// Standard output.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// The counters in the log, by group and display name; summed if it tells of several jobs.
    pub fn counters(&self) -> BTreeMap<(String, String), i64> {
        let mut counters = BTreeMap::new();
        for block in self.stderr.split("mapreduce.Job: Counters: ").skip(1) {
            let mut group = "";
            for line in block.lines().skip(1).map_while(|line| line.strip_prefix('\t')) {
                match line.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
                    Some((name, value)) => {
                        let total: &mut i64 =
                            counters.entry((group.into(), name.into())).or_default();
                        *total = total.wrapping_add(value.parse().unwrap());
                    }
                    None => group = line,
                }
            }
        }
        counters
    }

    /// The counter with this display name, in any group.
    #[track_caller]
    pub fn counter(&self, name: &str) -> i64 {
        let found = self.counters().into_iter().find(|((_, other), _)| other == name);
        found.unwrap_or_else(|| panic!("no counter {name:?} when {self}")).1
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stdout: String = self.text().chars().take(2000).collect();
        write!(f, "`{}` exited with {}:\n{stdout}{}", self.command, self.code, self.stderr)
    }
}

pub trait RunExt {
    /// Runs the command to its end, and panics if it hangs.
    fn run(&mut self) -> Run;
}

impl RunExt for Command {
    fn run(&mut self) -> Run {
        // Files, since a pipe would stay open for as long as any descendant lives.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let mut child = self.spawn().unwrap_or_else(|error| panic!("`{command}`: {error}"));
        let hung = poll(PATIENCE, || child.try_wait().unwrap()).is_none();
        if hung {
            child.kill().unwrap();
        }
        let status = child.wait().unwrap();
        let run = Run {
            command,
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: contents(stdout),
            stderr: String::from_utf8_lossy(&contents(stderr)).into_owned(),
        };
        assert!(!hung, "killed after {PATIENCE:?}: {run}");
        run
    }
}

fn contents(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Polls until `probe` yields a value, and panics if it never does.
#[track_caller]
pub fn wait_until<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(STEP_PATIENCE, probe).unwrap_or_else(|| panic!("waited {STEP_PATIENCE:?} until {what}"))
}

fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < patience {
        if let Some(value) = probe() {
            return Some(value);
        }
        std::thread::sleep((start.elapsed() / 20).min(Duration::from_millis(200)));
    }
    None
}
