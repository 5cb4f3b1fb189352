//! Where a mapper or a reducer puts its records and counts.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::blame::Lapse;
use super::shape::{Shape, Shapes};
use super::{Datum, Result, Task};
use crate::format::{BatchBuffer, MAX_FIELD_BYTES, RecordTypes, WritableType};
use crate::job::{CounterLimits, Counters, Failure, Output, OutputFormat, Plan};
use crate::output::{self, RecordWriter};
use crate::task::{Emitter, TaskContext};

/// Takes the records of a mapper or a reducer, with keys `K` and values `V`. It copies them, so
/// they may borrow from anywhere.
pub struct Out<'a, K, V> {
    pub(super) sink: Sink<'a>,
    key: Vec<u8>,
    value: Vec<u8>,
    types: PhantomData<fn(K, V)>,
}

impl<'a, K: Datum, V: Datum> Out<'a, K, V> {
    pub(super) fn new(task: &'a Task, emitter: &'a mut Emitter, target: Target) -> Self {
        let detour = match target {
            Target::Shuffle => None,
            Target::Output => {
                Spelling::of(Shapes::of::<K, V>(), task.context.plan()).map(Detour::Spell)
            }
            Target::Combined => Some(Detour::KeepKey(Vec::new())),
        };
        let (lapse, named, counters) = Default::default();
        let sink = Sink { task, emitter, detour, lapse, named, counters };
        Out { sink, key: Vec::new(), value: Vec::new(), types: PhantomData }
    }

    /// Writes a record. A failure here fails the attempt, whether or not it is passed on.
    #[inline(always)]
    pub fn emit(&mut self, key: K::At<'_>, value: V::At<'_>) -> Result<()> {
        let (sink, buffer) = (&mut self.sink, &mut self.value);
        key.with_payload(&mut self.key, |key| {
            value.with_payload(buffer, |value| sink.emit(key, value))
        })
    }

    /// Writes a record of any types to a named output: files such as `<name>-r-00000` beside the
    /// job's parts, in the same format, which appear only if they have records.
    ///
    /// A name consists of letters, digits and `_-=.`, and may start with directories, as in
    /// `day=1/errors`. Its records must all have the same types. A later job that is to read only
    /// the parts takes `OUT/part-*` as its input.
    pub fn emit_to<K2: Datum, V2: Datum>(&mut self, name: &str, key: K2, value: V2) -> Result<()> {
        let (sink, buffer) = (&mut self.sink, &mut self.value);
        let written = sink
            .named_output(name, Shapes::of::<K2, V2>, std::any::type_name::<(K2, V2)>())
            .and_then(|output| {
                key.with_payload(&mut self.key, |key| {
                    value.with_payload(buffer, |value| output.push(key, value))
                })
            });
        written.map_err(|failure| sink.lapse.note(failure))
    }

    /// Adds to a counter. Only those of each task's successful attempt reach the job's.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) {
        self.sink.count(group, name, amount);
    }

    /// The attempt that this belongs to.
    pub fn task(&self) -> &'a Task {
        self.sink.task
    }
}

/// Where an operator's records go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Shuffle,
    Combined,
    Output,
}

impl Target {
    /// The classes in which the engine gets records of these shapes.
    pub fn types(self, shapes: &Shapes, plan: &Plan) -> RecordTypes {
        let spelling = Spelling::of(shapes.clone(), plan).filter(|_| self == Target::Output);
        spelling.map_or_else(|| shapes.types(), |spelling| spelling.types())
    }
}

/// The part of [`Out`] that is the same for all types.
pub(super) struct Sink<'a> {
    task: &'a Task,
    emitter: &'a mut Emitter,
    detour: Option<Detour>,
    pub lapse: Lapse,
    named: BTreeMap<String, NamedOutput>,
    /// Kept apart from the attempt's, which are behind a lock.
    counters: Counters,
}

enum Detour {
    Spell(Spelling),
    /// What a combiner emits is not sorted again, so it must have the key of its group.
    KeepKey(Vec<u8>),
}

impl Sink<'_> {
    #[inline(always)]
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let emitted = match &mut self.detour {
            None => self.emitter.emit(key, value),
            Some(detour) => detour.emit(key, value, self.emitter),
        };
        emitted.map_err(|failure| self.lapse.note(failure))
    }

    #[inline]
    pub fn begin_group(&mut self, key: &[u8]) {
        if let Some(Detour::KeepKey(kept)) = &mut self.detour {
            key.clone_into(kept);
        }
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) {
        if self.counters.get_named(group, name).is_none() {
            let limits = CounterLimits::of(&self.task.context.plan().conf).map_err(Failure::from);
            let within = |limits| self.counters.check_limits(limits).map_err(Failure::user);
            if let Err(failure) = limits.and_then(within) {
                self.lapse.note(failure);
                return;
            }
        }
        self.counters.add_named(group, name, amount);
    }

    fn named_output(
        &mut self,
        name: &str,
        shapes: fn() -> Shapes,
        rust_types: &'static str,
    ) -> Result<&mut NamedOutput, Failure> {
        if !self.named.contains_key(name) {
            if matches!(self.detour, Some(Detour::KeepKey(_))) {
                return Err(Failure::bad_job("a combiner cannot write to a named output"));
            }
            let output = NamedOutput::create(name, shapes(), rust_types, self.task)?;
            self.named.insert(name.to_owned(), output);
        }
        let output = self.named.get_mut(name).expect("it has just been made");
        if output.rust_types != rust_types {
            let earlier = output.rust_types;
            return Err(Failure::bad_job(format!(
                "the output {name} got {earlier}, then {rust_types}"
            )));
        }
        Ok(output)
    }

    /// Ends the operator's run, which has had this result so far.
    pub fn close(mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        let TaskContext { reporter, job, .. } = &self.task.context;
        reporter.update(|report| report.counters.merge(&self.counters));
        self.lapse.or(result)?;
        for output in self.named.into_values() {
            let bytes = output.close()?;
            reporter.update(|report| {
                report.counters.add_traffic(job.plan.output.dir.scheme(), 0, bytes)
            });
        }
        Ok(())
    }
}

impl Detour {
    #[inline(never)]
    fn emit(&mut self, key: &[u8], value: &[u8], emitter: &mut Emitter) -> Result<(), Failure> {
        let (key, value) = match self {
            Detour::Spell(spelling) => spelling.spell(key, value),
            Detour::KeepKey(kept) if kept == key => (key, value),
            Detour::KeepKey(_) => {
                return Err(Failure::bad_job(
                    "a combiner must emit only the key that it was given",
                ));
            }
        };
        emitter.emit(key, value)
    }
}

/// Turns tuples into `Text` for text output, which would show their bytes in hexadecimal.
struct Spelling {
    shapes: Shapes,
    separator: Vec<u8>,
    buffers: [Vec<u8>; 2],
}

impl Spelling {
    /// `None` if there is nothing to do.
    fn of(shapes: Shapes, plan: &Plan) -> Option<Spelling> {
        let separator = plan.conf.get_or("mapreduce.output.textoutputformat.separator", "\t");
        let (separator, buffers) = (separator.as_bytes().to_vec(), Default::default());
        (shapes.has_tuples() && plan.output.format == OutputFormat::Text).then_some(Spelling {
            shapes,
            separator,
            buffers,
        })
    }

    fn types(&self) -> RecordTypes {
        let class = |shape: &Shape| match shape.fields.is_empty() {
            true => shape.class.clone(),
            false => WritableType::Text,
        };
        RecordTypes::new(class(&self.shapes.key), class(&self.shapes.value))
    }

    fn spell<'a>(&'a mut self, key: &'a [u8], value: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Spelling { shapes, separator, buffers: [key_buffer, value_buffer] } = self;
        let spell = |shape: &Shape, payload: &'a [u8], buffer: &'a mut Vec<u8>| -> &'a [u8] {
            if shape.fields.is_empty() {
                return payload;
            }
            buffer.clear();
            shape.write_text(payload, separator, buffer);
            buffer
        };
        (spell(&shapes.key, key, key_buffer), spell(&shapes.value, value, value_buffer))
    }
}

struct NamedOutput {
    rust_types: &'static str,
    spelling: Option<Spelling>,
    buffer: BatchBuffer,
    writer: Box<dyn RecordWriter>,
}

impl NamedOutput {
    fn create(
        name: &str,
        shapes: Shapes,
        rust_types: &'static str,
        task: &Task,
    ) -> Result<NamedOutput, Failure> {
        const BASE_NAME: &str = "mapreduce.output.basename";
        let (context, plan) = (&task.context, task.context.plan());
        // A name may come from the data. Readers pass over those that start with `_` or `.`.
        let is_plain = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_alphanumeric() || "_-=.".contains(c))
        };
        if !name.split('/').all(is_plain) || name == plan.conf.get_or(BASE_NAME, "part") {
            return Err(Failure::user(format!(
                "{name:?} cannot name an output: use letters, digits and _-=. but not `part`"
            )));
        }
        let mut conf = plan.conf.clone();
        conf.set(BASE_NAME, name);
        shapes.annotate(&mut conf);
        let types = Target::Output.types(&shapes, plan);
        let (output, dir) = (Output { lazy: false, ..plan.output.clone() }, context.output_dir());
        let file_systems = &context.job.file_systems;
        let writer = output::create(&output, &types, &dir, task.id, &conf, file_systems)?;
        let spelling = Spelling::of(shapes, plan);
        Ok(NamedOutput { rust_types, spelling, buffer: BatchBuffer::default(), writer })
    }

    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Failure> {
        let (key, value) = self.spelling.as_mut().map_or((key, value), |s| s.spell(key, value));
        push_checked(&mut self.buffer, key, value)?;
        if self.buffer.is_full() {
            self.writer.write(self.buffer.batch())?;
            self.buffer.clear();
        }
        Ok(())
    }

    fn close(mut self) -> Result<u64, Failure> {
        self.writer.write(self.buffer.batch())?;
        self.writer.close()
    }
}

pub(super) fn push_checked(
    buffer: &mut BatchBuffer,
    key: &[u8],
    value: &[u8],
) -> Result<(), Failure> {
    if key.len().max(value.len()) > MAX_FIELD_BYTES {
        return Err(Failure::user("a key or value is past Hadoop's limit of 2 GiB"));
    }
    buffer.push(key, value);
    Ok(())
}
