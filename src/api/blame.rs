//! Turns the errors and panics of a job's own code into failures that say where they happened.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Result;
use crate::job::{Failure, FailureKind};

thread_local! {
    /// The place in the source of this thread's last panic, which its payload does not tell.
    static PANIC_PLACE: Cell<Option<String>> = const { Cell::new(None) };
}

/// From now on, failures name the place of a panic. The hook that was there still runs.
pub(super) fn watch_panics() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let _ =
                PANIC_PLACE.try_with(|place| place.set(info.location().map(|at| at.to_string())));
            earlier(info);
        }));
    });
}

/// Runs code of the job's `role`, such as its mapper. The engine's own failures keep their kind.
#[inline(always)]
pub(super) fn guard<T>(role: &str, work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(failed(role, error)),
        Err(payload) => Err(panicked(role, &*payload)),
    }
}

#[cold]
fn failed(role: &str, error: super::Error) -> Failure {
    error.downcast().unwrap_or_else(|error| Failure::user(format!("the {role} failed: {error:#}")))
}

#[cold]
fn panicked(role: &str, payload: &(dyn std::any::Any + Send)) -> Failure {
    let place = PANIC_PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
    Failure::of_panic(&format!("the {role} panicked{place}"), payload)
}

/// Adds the position in the input, to a failure that it may explain.
#[cold]
pub(super) fn at(mut failure: Failure, position: impl Display) -> Failure {
    if matches!(failure.kind, FailureKind::User | FailureKind::BadInput) {
        failure.message = format!("{} ({position})", failure.message);
    }
    failure
}

/// The first failure that the engine has handed to the job's code. It fails the attempt even if
/// that code ignores it, since records are missing from then on.
#[derive(Default)]
pub(super) struct Lapse(Option<Failure>);

impl Lapse {
    #[cold]
    pub fn note(&mut self, failure: Failure) -> super::Error {
        self.0.get_or_insert(failure).clone().into()
    }

    /// The failure that was noted, or else `result`.
    #[inline]
    pub fn or<T>(&mut self, result: Result<T, Failure>) -> Result<T, Failure> {
        self.0.take().map_or(result, Err)
    }
}
