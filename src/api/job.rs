//! What a job does, apart from the paths and settings of any one run.

use std::marker::PhantomData;
use std::panic::resume_unwind;
use std::sync::Arc;

use super::blame;
use super::mapper::{self, Feed};
use super::out::Target;
use super::shape::{Shape, Shapes};
use super::source::Origin;
use super::{Datum, Mapper, Reducer, Result, Source, Task, reducer};
use crate::job::Failure;
use crate::sort::{Fold, TupleField};
use crate::task::{Emitter, KeyPartitioner, ReduceInput};

/// A job's code: its mappers, and what happens to their records.
///
/// [`main`](crate::main) runs it, and [`test`](Self::test) tries it out.
#[derive(Clone)]
#[must_use]
pub struct Job {
    pub(super) name: String,
    pub(super) inputs: Vec<Input>,
    pub(super) mapped: Shapes,
    /// The fields of the key by which a secondary sort groups.
    pub(super) grouping: Option<Vec<TupleField>>,
    pub(super) partitioner: Option<KeyPartitioner>,
    pub(super) combiner: Option<Reduction>,
    pub(super) reducer: Option<Reduction>,
}

pub(super) type RunMap = dyn Fn(&Task, Feed, &mut Emitter) -> Result<(), Failure> + Send + Sync;
type RunReduce = dyn Fn(&Task, &mut ReduceInput, &mut Emitter) -> Result<(), Failure> + Send + Sync;

/// A source, and the loop that was compiled for its mapper.
#[derive(Clone)]
pub(super) struct Input {
    pub origin: Origin,
    pub takes: Shapes,
    pub run: Arc<RunMap>,
}

/// The loop that was compiled for a reducer or a combiner.
#[derive(Clone)]
pub(super) struct Reduction {
    pub target: Target,
    pub emits: Shapes,
    pub fold: Option<Fold>,
    pub run: Arc<RunReduce>,
}

impl Job {
    /// Starts the description of a job. Each job of a program needs a name of its own.
    pub fn named<K: Datum, V: Datum>(name: &str) -> Maps<K, V> {
        let (inputs, grouping, partitioner, combiner, reducer) = Default::default();
        let (name, mapped) = (name.to_owned(), Shapes::of::<K, V>());
        Maps {
            job: Job { name, inputs, mapped, grouping, partitioner, combiner, reducer },
            types: PhantomData,
        }
    }
}

/// The first half of a [`Job`], whose mappers emit keys `K` and values `V`.
#[must_use]
pub struct Maps<K, V> {
    job: Job,
    types: PhantomData<fn(K, V)>,
}

impl<K: Datum + 'static, V: Datum + 'static> Maps<K, V> {
    /// Adds an input and its mapper, of which each map gets a clone. A job may have several.
    pub fn map<M, K1: Datum + 'static, V1: Datum + 'static>(
        self,
        source: impl Source<K1, V1>,
        mapper: M,
    ) -> Self
    where
        M: Mapper<K1, V1, K, V> + Clone + Send + Sync + 'static,
    {
        self.map_with(source, move |_: &Task| Ok(mapper.clone()))
    }

    /// As [`map`](Self::map), with a mapper that `set_up` makes at the start of each map.
    pub fn map_with<M: Mapper<K1, V1, K, V>, K1: Datum + 'static, V1: Datum + 'static>(
        mut self,
        source: impl Source<K1, V1>,
        set_up: impl Fn(&Task) -> Result<M> + Send + Sync + 'static,
    ) -> Self {
        self.job.inputs.push(Input {
            origin: source.erase().0,
            takes: Shapes::of::<K1, V1>(),
            run: Arc::new(move |task, feed, out| {
                mapper::run::<M, K1, V1, K, V>(&set_up, task, feed, out)
            }),
        });
        self
    }

    /// Shrinks each map's records before they are shuffled. The combiner sees any share of a key's
    /// values, or none, and must emit only that key.
    pub fn combine<C>(mut self, combiner: C) -> Self
    where
        C: Reducer<K, V, K, V> + Clone + Send + Sync + 'static,
    {
        self.job.combiner =
            Some(Self::reduction(Target::Combined, move |_: &Task| Ok(combiner.clone())));
        self
    }

    /// Chooses each key's reducer, given their number, in place of Hadoop's hash of the key. Keys
    /// of one group must get the same one.
    pub fn partition_by(
        mut self,
        partition: impl Fn(K::At<'_>, u32) -> u32 + Send + Sync + 'static,
    ) -> Self {
        self.job.partitioner = Some(Arc::new(move |key, reducers| {
            let chosen = blame::guard("partitioner", || {
                let chosen = partition(K::decode(key).expect("its own type wrote it"), reducers);
                anyhow::ensure!(chosen < reducers, "it chose reducer {chosen} of {reducers}");
                Ok(chosen)
            });
            // The engine's partitioners cannot fail, so this failure travels as a panic does.
            chosen.unwrap_or_else(|failure| {
                resume_unwind(Box::new(reducer::at_key(failure, Shape::of::<K>(), key)))
            })
        }));
        self
    }

    /// Ends the job with a reducer, of which each reduce gets a clone.
    pub fn reduce<R, K2: Datum + 'static, V2: Datum + 'static>(self, reducer: R) -> Job
    where
        R: Reducer<K, V, K2, V2> + Clone + Send + Sync + 'static,
    {
        self.reduce_with(move |_: &Task| Ok(reducer.clone()))
    }

    /// As [`reduce`](Self::reduce), with a reducer that `set_up` makes at the start of each reduce.
    pub fn reduce_with<R: Reducer<K, V, K2, V2>, K2: Datum + 'static, V2: Datum + 'static>(
        self,
        set_up: impl Fn(&Task) -> Result<R> + Send + Sync + 'static,
    ) -> Job {
        Job { reducer: Some(Self::reduction(Target::Output, set_up)), ..self.job }
    }

    /// Ends the job with no sorting: what the mappers emit is its output.
    pub fn map_only(self) -> Job {
        self.job
    }

    fn reduction<R: Reducer<K, V, K2, V2>, K2: Datum + 'static, V2: Datum + 'static>(
        target: Target,
        set_up: impl Fn(&Task) -> Result<R> + Send + Sync + 'static,
    ) -> Reduction {
        Reduction {
            target,
            emits: Shapes::of::<K2, V2>(),
            fold: R::FOLD,
            run: Arc::new(move |task, input, out| {
                reducer::run::<R, K, V, K2, V2>(&set_up, task, target, input, out)
            }),
        }
    }
}

impl<A: Datum + 'static, B: Datum + 'static, V: Datum + 'static> Maps<(A, B), V> {
    /// Groups and partitions by the first half of the key alone, so that a group's values come in
    /// the order of the second. Either half may be a tuple itself.
    ///
    /// ```
    /// use std::cmp::Reverse;
    /// use stampede::{Files, Job, Out, Result, Values};
    ///
    /// type Key<'a> = (&'a str, Reverse<i32>);
    ///
    /// fn scores(player: &str, score: &str, out: &mut Out<Key, ()>) -> Result<()> {
    ///     out.emit((player, Reverse(score.parse()?)), ())
    /// }
    ///
    /// fn best((player, score): Key, _: &mut Values<Key, ()>, out: &mut Out<&str, i32>) -> Result<()> {
    ///     out.emit(player, score.0)
    /// }
    ///
    /// let job = Job::named("best").map(Files::KeyValueLines, scores).secondary_sort().reduce(best);
    /// let tested = job.test().input([("bo", "9"), ("al", "1"), ("bo", "10")]).run()?;
    /// assert_eq!(tested.output::<&str, i32>(), [("al", 1), ("bo", 10)]);
    /// # Ok::<(), stampede::Error>(())
    /// ```
    pub fn secondary_sort(mut self) -> Self {
        let mut first = Vec::new();
        A::list_fields(false, &mut first);
        let classes: Vec<_> = first.iter().map(|field| field.class.clone()).collect();
        self.job.partitioner.get_or_insert(Arc::new(move |mut key, reducers| {
            let hash = classes.iter().fold(0i32, |hash, class| {
                hash.wrapping_mul(31)
                    .wrapping_add(class.hash(class.take(&mut key).unwrap_or_default()))
            });
            (hash & i32::MAX) as u32 % reducers
        }));
        self.job.grouping = Some(first);
        self
    }
}
