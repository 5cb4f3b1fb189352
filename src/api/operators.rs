//! A [`Job`]'s code as the operators that the engine runs.

use super::job::{Job, Reduction};
use super::mapper::{self, Feed};
use super::shape::Shapes;
use super::{Datum, Mapper, Task, blame};
use crate::format::RecordTypes;
use crate::input::RecordReader;
use crate::job::{Failure, SplitSource};
use crate::sort::Fold;
use crate::task::{Emitter, MapOperator, ReduceInput, ReduceOperator, Registry};

impl Job {
    /// The name in the registry of the job's `map`, `combine` or `reduce`.
    pub(super) fn operator(&self, step: &str) -> String {
        // Settings are trimmed and expanded, which a name must survive.
        let name =
            percent_encoding::utf8_percent_encode(&self.name, percent_encoding::NON_ALPHANUMERIC);
        format!("rust.{name}.{step}")
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        blame::watch_panics();
        let job = self.clone();
        registry.add_mapper(&self.operator("map"), move |task| {
            Ok(MapAnyInput { job: job.clone(), task: Task::new(task) })
        });
        for (step, reduction) in [("combine", &self.combiner), ("reduce", &self.reducer)] {
            if let Some(reduction) = reduction.clone() {
                registry.add_reducer(&self.operator(step), move |task| {
                    Ok(Reduce { reduction: reduction.clone(), task: Task::new(task) })
                });
            }
        }
    }
}

/// Reads its split itself, with the source and the mapper of the input that the split names.
struct MapAnyInput {
    job: Job,
    task: Task,
}

impl MapOperator for MapAnyInput {
    fn output_types(&self, _: &RecordTypes) -> RecordTypes {
        mapper::target(&self.task).types(&self.job.mapped, self.task.context.plan())
    }

    fn run(&mut self, _: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        let MapAnyInput { job, task } = &*self;
        let differs = || {
            let name = &job.name;
            Failure::bad_job(format!(
                "this process describes the job {name:?} otherwise than its driver"
            ))
        };
        let Some(SplitSource::Custom(splits)) = task.context.split.as_ref().map(|it| &it.source)
        else {
            return Err(differs());
        };
        if let Some(partitioner) = &job.partitioner {
            out.partition_by(partitioner.clone());
        }
        splits.in_turn().try_for_each(|split| {
            let (input, task) =
                (job.inputs.get(split.input as usize).ok_or_else(differs)?, task.of(split));
            let feed = Feed {
                read: &mut |consumer| input.origin.feed(split, &task, consumer),
                keys_are_offsets: input.origin.keys_are_offsets(),
            };
            (input.run)(&task, feed, out)
        })
    }
}

struct Reduce {
    reduction: Reduction,
    task: Task,
}

impl ReduceOperator for Reduce {
    fn output_types(&self, _: &RecordTypes) -> RecordTypes {
        self.reduction.target.types(&self.reduction.emits, self.task.context.plan())
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        (self.reduction.run)(&self.task, input, out)
    }

    fn fold(&self) -> Option<Fold> {
        self.reduction.fold
    }
}

/// Registers a mapper in place of a Java class, so that it reads the input that the plan names.
pub(super) fn stand_in<M, K: Datum, V: Datum, K2: Datum, V2: Datum>(
    class: &str,
    mapper: M,
    registry: &mut Registry,
) where
    M: Mapper<K, V, K2, V2> + Copy + Send + Sync + 'static,
{
    registry.add_mapper(class, move |task| {
        Ok(MapPlannedInput {
            task: Task::new(task),
            takes: Shapes::of::<K, V>(),
            emits: Shapes::of::<K2, V2>(),
            run: Box::new(move |task, feed, out| {
                mapper::run::<M, K, V, K2, V2>(&|_: &Task| Ok(mapper), task, feed, out)
            }),
        })
    });
}

struct MapPlannedInput {
    task: Task,
    takes: Shapes,
    emits: Shapes,
    run: Box<super::job::RunMap>,
}

impl MapOperator for MapPlannedInput {
    fn output_types(&self, _: &RecordTypes) -> RecordTypes {
        mapper::target(&self.task).types(&self.emits, self.task.context.plan())
    }

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        let unfit = |why| Failure::bad_job(format!("the input does not suit the mapper: {why}"));
        self.takes.check(&input.types()).map_err(unfit)?;
        let read = &mut |consumer: mapper::Consumer| {
            while let Some(batch) = input.next_batch()? {
                consumer(batch)?;
            }
            Ok(())
        };
        (self.run)(&self.task, Feed { read, keys_are_offsets: false }, out)
    }
}
