//! A job's own mapper, and the loop that feeds it.

use super::blame::{self, guard};
use super::out::Target;
use super::shape::decode;
use super::{Datum, Out, Result, Task};
use crate::format::Batch;
use crate::job::Failure;
use crate::task::Emitter;

/// Turns records of `K` and `V` into any number of records of `K2` and `V2`.
///
/// A function with the arguments of [`map`](Self::map) is a mapper. Implement the trait for one
/// that keeps state, and give its constructor to [`Maps::map_with`](super::Maps::map_with):
///
/// ```
/// use stampede::{Files, Job, Mapper, Out, Result, Task};
///
/// /// Finds the longest line of each split, if any is long enough.
/// struct Longest { least: usize, line: String }
///
/// impl Longest {
///     fn set_up(task: &Task) -> Result<Longest> {
///         Ok(Longest { least: task.settings().get_or("longest.least", 1)?, line: String::new() })
///     }
/// }
///
/// impl Mapper<i64, &str, &str, ()> for Longest {
///     fn map(&mut self, _offset: i64, line: &str, _out: &mut Out<&str, ()>) -> Result<()> {
///         if line.len() > self.line.len() {
///             line.clone_into(&mut self.line);
///         }
///         Ok(())
///     }
///
///     fn clean_up(&mut self, out: &mut Out<&str, ()>) -> Result<()> {
///         if self.line.len() >= self.least { out.emit(&self.line, ()) } else { Ok(()) }
///     }
/// }
///
/// let job = Job::named("longest").map_with(Files::Lines, Longest::set_up).map_only();
/// let tested = job.test().lines("a\nccc\nbb").run()?;
/// assert_eq!(tested.output::<&str, ()>(), [("ccc", ())]);
/// # Ok::<(), stampede::Error>(())
/// ```
pub trait Mapper<K: Datum, V: Datum, K2: Datum, V2: Datum> {
    /// Called for each record. An error or a panic fails the attempt, with the record's position.
    fn map(&mut self, key: K::At<'_>, value: V::At<'_>, out: &mut Out<K2, V2>) -> Result<()>;

    /// Called once after the last record, unless the attempt has failed.
    fn clean_up(&mut self, _out: &mut Out<K2, V2>) -> Result<()> {
        Ok(())
    }
}

// The first bound lets the compiler infer the types, and the second is the one that is called.
impl<F, K: Datum, V: Datum, K2: Datum, V2: Datum> Mapper<K, V, K2, V2> for F
where
    F: FnMut(K, V, &mut Out<K2, V2>) -> Result<()>,
    F: FnMut(K::At<'_>, V::At<'_>, &mut Out<K2, V2>) -> Result<()>,
{
    #[inline(always)]
    fn map(&mut self, key: K::At<'_>, value: V::At<'_>, out: &mut Out<K2, V2>) -> Result<()> {
        call(self, key, value, out)
    }
}

/// Picks one of a function's two bounds, by the types of the arguments.
#[inline(always)]
pub(super) fn call<A, B, C, R>(function: &mut impl FnMut(A, B, C) -> R, a: A, b: B, c: C) -> R {
    function(a, b, c)
}

/// Takes a split's batches in turn.
pub(super) type Consumer<'a> = &'a mut dyn FnMut(Batch<'_>) -> Result<(), Failure>;

/// The input of one map.
pub(super) struct Feed<'a> {
    pub read: &'a mut dyn FnMut(Consumer) -> Result<(), Failure>,
    /// Whether each key is its record's position in its file.
    pub keys_are_offsets: bool,
}

pub(super) fn target(task: &Task) -> Target {
    if task.context.plan().reduce.is_some() { Target::Shuffle } else { Target::Output }
}

/// Runs one map, from set-up to clean-up.
pub(super) fn run<M: Mapper<K, V, K2, V2>, K: Datum, V: Datum, K2: Datum, V2: Datum>(
    set_up: &impl Fn(&Task) -> Result<M>,
    task: &Task,
    feed: Feed,
    emitter: &mut Emitter,
) -> Result<(), Failure> {
    let mut mapper = guard("mapper's set-up", || set_up(task))?;
    let mut out = Out::new(task, emitter, target(task));
    let mut number = 0;
    let mapped = (feed.read)(&mut |batch| {
        let before = number;
        let mapped = guard("mapper", || {
            for (key, value) in batch.iter() {
                number += 1;
                task.pulse(number)?;
                mapper.map(decode::<K>(key, "key")?, decode::<V>(value, "value")?, &mut out)?;
            }
            Ok(())
        });
        out.sink.lapse.or(mapped.map_err(|failure| {
            let key = batch.iter().nth((number - before - 1) as usize).map(|record| record.0);
            let offset = key.filter(|_| feed.keys_are_offsets).and_then(i64::decode);
            let offset = offset.map(|offset| format!(", at byte {offset}")).unwrap_or_default();
            let split = task.context.split.as_ref().expect("a map has a split");
            blame::at(failure, format_args!("in record {number} of {split}{offset}"))
        }))
    });
    let result = mapped.and_then(|()| guard("mapper's clean-up", || mapper.clean_up(&mut out)));
    out.sink.close(result)
}
