//! A job's own reducer or combiner, and the loop that feeds it.

use std::marker::PhantomData;

use super::blame::{self, Lapse, guard};
use super::mapper::call;
use super::out::Target;
use super::shape::{Shape, decode};
use super::{Datum, Out, Result, Task};
use crate::job::Failure;
use crate::sort::Fold;
use crate::task::{self, Emitter, ReduceInput};

/// How much of a key a failure shows.
const KEY_CHARS: usize = 80;

/// Turns each group of records of `K` and `V` into any number of records of `K2` and `V2`.
///
/// A function with the arguments of [`reduce`](Self::reduce) is a reducer. Implement the trait for
/// one that keeps state, as for a [`Mapper`](super::Mapper).
///
/// ```
/// use stampede::{Files, Job, Out, Result, Values};
///
/// fn by_length(_offset: i64, line: &str, out: &mut Out<i32, &str>) -> Result<()> {
///     out.emit(line.len() as i32, line)
/// }
///
/// fn join(length: i32, lines: &mut Values<i32, &str>, out: &mut Out<i32, &str>) -> Result<()> {
///     let mut joined = String::new();
///     while let Some(line) = lines.next()? {
///         joined += line;
///     }
///     out.emit(length, &joined)
/// }
///
/// let job = Job::named("by length").map(Files::Lines, by_length).reduce(join);
/// let tested = job.test().lines("b\ncc\na").run()?;
/// assert_eq!(tested.output::<i32, &str>(), [(1, "ba"), (2, "cc")]);
/// # Ok::<(), stampede::Error>(())
/// ```
pub trait Reducer<K: Datum, V: Datum, K2: Datum, V2: Datum> {
    #[doc(hidden)]
    const FOLD: Option<Fold> = None;

    /// Called for each group, in the order of the keys, with the group's first key. Values that
    /// are left unread are skipped. An error or a panic fails the attempt, with the key.
    fn reduce(
        &mut self,
        key: K::At<'_>,
        values: &mut Values<K, V>,
        out: &mut Out<K2, V2>,
    ) -> Result<()>;

    /// Called once after the last group, unless the attempt has failed.
    fn clean_up(&mut self, _out: &mut Out<K2, V2>) -> Result<()> {
        Ok(())
    }
}

// As for a mapper, the first bound is for inference.
impl<F, K: Datum, V: Datum, K2: Datum, V2: Datum> Reducer<K, V, K2, V2> for F
where
    F: FnMut(K, &mut Values<K, V>, &mut Out<K2, V2>) -> Result<()>,
    F: FnMut(K::At<'_>, &mut Values<K, V>, &mut Out<K2, V2>) -> Result<()>,
{
    #[inline(always)]
    fn reduce(
        &mut self,
        key: K::At<'_>,
        values: &mut Values<K, V>,
        out: &mut Out<K2, V2>,
    ) -> Result<()> {
        call(self, key, values, out)
    }
}

/// The values of one group. They stream from the merge, so a group may be of any size, and each
/// value lasts only until the next is read.
///
/// Those of equal keys come in the order of the maps, then in the order emitted.
pub struct Values<'a, 'b, K, V> {
    values: &'a mut task::Values<'b>,
    lapse: &'a mut Lapse,
    task: &'a Task,
    /// How many groups and values the attempt has been given.
    steps: &'a mut u64,
    types: PhantomData<fn() -> (K, V)>,
}

impl<K: Datum, V: Datum> Values<'_, '_, K, V> {
    /// `None` at the end of the group.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an Iterator cannot lend")]
    pub fn next(&mut self) -> Result<Option<V::At<'_>>> {
        self.pulse()?;
        let value = self.values.next().map_err(|failure| self.lapse.note(failure))?;
        value.map(|value| decode::<V>(value, "value")).transpose()
    }

    /// The next value with its own key, whose second half a
    /// [secondary sort](super::Maps::secondary_sort) lets differ from the group's first.
    #[inline]
    pub fn next_with_key(&mut self) -> Result<Option<(K::At<'_>, V::At<'_>)>> {
        self.pulse()?;
        match self.values.next_record().map_err(|failure| self.lapse.note(failure))? {
            Some((key, value)) => {
                Ok(Some((decode::<K>(key, "key")?, decode::<V>(value, "value")?)))
            }
            None => Ok(None),
        }
    }

    #[inline(always)]
    fn pulse(&mut self) -> Result<()> {
        *self.steps += 1;
        self.task.pulse(*self.steps)
    }
}

/// Adds up each key's `i32`s or `i64`s. The sum wraps, as Java's does.
///
/// As a combiner it works in a hash table, before any sorting, which makes it the fastest.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

macro_rules! sums {
    ($($type:ty = $fold:ident),*) => {$(
        impl<K: Datum> Reducer<K, $type, K, $type> for Sum {
            const FOLD: Option<Fold> = Some(Fold::$fold);

            #[inline]
            fn reduce(
                &mut self,
                key: K::At<'_>,
                values: &mut Values<K, $type>,
                out: &mut Out<K, $type>,
            ) -> Result<()> {
                let mut sum: $type = 0;
                while let Some(value) = values.next()? {
                    sum = sum.wrapping_add(value);
                }
                out.emit(key, sum)
            }
        }
    )*};
}

sums!(i32 = SumInt, i64 = SumLong);

/// Runs one reduce, or combines one partition of one spill.
pub(super) fn run<R: Reducer<K, V, K2, V2>, K: Datum, V: Datum, K2: Datum, V2: Datum>(
    set_up: &impl Fn(&Task) -> Result<R>,
    task: &Task,
    target: Target,
    input: &mut ReduceInput,
    emitter: &mut Emitter,
) -> Result<(), Failure> {
    let role = if target == Target::Combined { "combiner" } else { "reducer" };
    let mut reducer = guard("reducer's set-up", || set_up(task))?;
    let mut out = Out::new(task, emitter, target);
    let (mut steps, mut lapse) = (0, Lapse::default());
    let reduced = input.for_each_group(|key, values| {
        out.sink.begin_group(key);
        let mut values =
            Values { values, lapse: &mut lapse, task, steps: &mut steps, types: PhantomData };
        let reduced = guard(role, || {
            values.pulse()?;
            reducer.reduce(decode::<K>(key, "key")?, &mut values, &mut out)
        });
        let reduced = reduced.map_err(|failure| at_key(failure, Shape::of::<K>(), key));
        lapse.or(out.sink.lapse.or(reduced))
    });
    let result = reduced.and_then(|()| guard("reducer's clean-up", || reducer.clean_up(&mut out)));
    out.sink.close(result)
}

#[cold]
pub(super) fn at_key(failure: Failure, shape: Shape, key: &[u8]) -> Failure {
    let mut text = Vec::new();
    shape.write_text(key, b", ", &mut text);
    let start: String = String::from_utf8_lossy(&text).chars().take(KEY_CHARS).collect();
    blame::at(failure, format_args!("at the key {start:?}"))
}
