//! The live progress line, drawn below the log when a person is watching.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::runtime::{Observer, PhaseProgress};

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

const STEPS: u64 = 1000;

/// Shows progress for as long as it lives.
pub struct Display(Option<ProgressBar>);

impl Display {
    pub fn start() -> Display {
        Display::new(Some(STEPS), "{bar:30} {percent:>3}% {elapsed:>3}  {wide_msg}")
    }

    /// For reading `total` bytes, or an unknown number.
    pub fn of_bytes(total: Option<u64>) -> Display {
        let template = match total {
            Some(_) => "{bar:30} {percent:>3}% {elapsed:>3}  {bytes} at {bytes_per_sec}",
            None => "{elapsed:>3}  {bytes} at {bytes_per_sec}",
        };
        Display::new(total, template)
    }

    fn new(len: Option<u64>, template: &str) -> Display {
        let bar = is_watched().then(|| {
            let style =
                ProgressStyle::with_template(template).expect("the template is well formed");
            ProgressBar::with_draw_target(len, ProgressDrawTarget::stderr()).with_style(style)
        });
        current().clone_from(&bar);
        Display(bar)
    }

    pub fn bar(&self) -> Option<ProgressBar> {
        self.0.clone()
    }

    pub fn observer(&self) -> Option<Observer> {
        let bar = self.0.clone()?;
        Some(Box::new(move |progress| {
            let phases = [("maps", &progress.maps), ("reduces", &progress.reduces)];
            let phases: Vec<_> = phases.into_iter().filter(|(_, phase)| phase.total > 0).collect();
            let done: f32 = phases.iter().map(|(_, phase)| phase.fraction).sum();
            bar.set_position((done / phases.len() as f32 * STEPS as f32) as u64);
            bar.set_message(phases.into_iter().map(describe).collect::<Vec<_>>().join(", "));
        }))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if let Some(bar) = current().take() {
            bar.finish_and_clear();
        }
    }
}

fn describe((name, phase): (&str, &PhaseProgress)) -> String {
    format!("{name} {}/{} ({} running)", phase.done, phase.total, phase.running)
}

/// A terminal with no size is one that a program such as mrjob made in order to read our log.
fn is_watched() -> bool {
    rustix::termios::tcgetwinsize(io::stderr()).is_ok_and(|size| size.ws_col > 0)
}

fn current() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `write` with the progress line off the screen.
pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    let bar = current().clone();
    match bar {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}
