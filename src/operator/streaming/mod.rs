//! Hadoop Streaming: a command as the mapper, the combiner or the reducer.

pub(super) mod child;
pub(super) mod container_env;
mod environment;
mod inbox;
mod lines;
mod pace;
mod program;
mod protocol;
mod session;
mod stderr;

use std::time::Duration;

pub use protocol::Protocol;

use self::child::Child;
use self::environment::Environment;
use self::program::Program;
use self::protocol::{Decoder, Encoder};
use self::session::Session;
use crate::conf::hide_secrets;
use crate::format::{RecordTypes, java};
use crate::input::RecordReader;
use crate::job::{Failure, InputFormat};
use crate::task::{Emitter, MapOperator, ReduceInput, ReduceOperator, TaskContext};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

/// A command with the settings that say how to talk to it.
pub struct Script {
    task: TaskContext,
    /// Such as ``mapper `cat` ``.
    label: String,
    program: Program,
    input: Protocol,
    input_separator: String,
    ignore_key: bool,
    output: Protocol,
    output_separator: String,
    key_fields: usize,
    non_zero_exit_fails: bool,
    /// Once it has written this many records, the child may leave the rest of its input unread.
    may_quit_after: u64,
    /// How long the child's descendants may hold its output open in silence after it has exited.
    join_delay: Option<Duration>,
}

impl Script {
    pub fn new(role: Role, task: &TaskContext) -> Result<Script, Failure> {
        // A combiner has a command of its own, and the reducer's protocol.
        let (noun, step, side) = match role {
            Role::Mapper => ("mapper", "map", "map"),
            Role::Combiner => ("combiner", "combine", "reduce"),
            Role::Reducer => ("reducer", "reduce", "reduce"),
        };
        let conf = &task.plan().conf;
        let command = url_decode(&conf.get_or(&format!("stream.{step}.streamprocessor"), ""));
        let label = describe(noun, &hide_secrets(&command));
        let program = Program::find(&command, &task.work_dir, Environment::of(task)?)
            .map_err(|cause| cannot_start(&label, &cause))?;
        let separator = |end: &str| {
            conf.get_or(&format!("stream.{side}.{end}.field.separator"), "\t").into_owned()
        };
        let key_fields = conf.get_int(&format!("stream.num.{side}.output.key.fields"), 1i32)?;
        let is_mapper = role == Role::Mapper;
        let reads_lines = task.plan().input == InputFormat::Text;
        let may_quit_after = conf.get_int("stream.minRecWrittenToEnableSkip_", i64::MAX)?.max(0);
        let join_delay = Duration::from_millis(conf.get_int("stream.joindelay.milli", 0)?);
        Ok(Script {
            task: task.clone(),
            label,
            program,
            input: Protocol::of_setting(&format!("stream.{side}.input"), conf),
            input_separator: separator("input"),
            ignore_key: is_mapper && conf.get_bool("stream.map.input.ignoreKey", reads_lines),
            output: Protocol::of_setting(&format!("stream.{side}.output"), conf),
            output_separator: separator("output"),
            key_fields: key_fields.max(1) as usize,
            non_zero_exit_fails: conf.get_bool("stream.non.zero.exit.is.failure", true),
            may_quit_after: if is_mapper { may_quit_after as u64 } else { u64::MAX },
            join_delay: Some(join_delay).filter(|delay| !delay.is_zero()),
        })
    }

    fn start(&self) -> Result<Child, Failure> {
        self.program.start().map_err(|cause| cannot_start(&self.label, &cause))
    }

    fn encoder(&self, types: RecordTypes) -> Encoder {
        let separator = self.input_separator.clone().into_bytes();
        Encoder { protocol: self.input, types, separator, ignore_key: self.ignore_key }
    }

    fn decoder(&self) -> Decoder {
        Decoder::new(self.output, self.output_separator.as_bytes(), self.key_fields)
    }
}

impl MapOperator for Script {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        self.output.output_types()
    }

    fn run(&mut self, input: &mut dyn RecordReader, out: &mut Emitter) -> Result<(), Failure> {
        let mut session = Session::start(self, input.types())?;
        while let Some(batch) = input.next_batch()? {
            session.send_batch(batch, out)?;
        }
        session.finish(out)
    }
}

impl ReduceOperator for Script {
    fn output_types(&self, _input: &RecordTypes) -> RecordTypes {
        self.output.output_types()
    }

    fn run(&mut self, input: &mut ReduceInput, out: &mut Emitter) -> Result<(), Failure> {
        let mut session = Session::start(self, input.types().clone())?;
        while let Some(((key, value), repeats)) = input.next_repeated()? {
            session.send(key, value, out)?;
            if repeats > 0 {
                session.send_copies(key, value, repeats, out)?;
            }
        }
        // Many reducers print a last total whether or not they read anything. Hadoop drops it.
        session.mute_if_idle();
        session.finish(out)
    }
}

/// Java's `URLDecoder`.
pub fn url_decode(text: &str) -> String {
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(&text.replace('+', " ")).collect();
    java::lossy_utf8(&bytes).into_owned()
}

/// The role and the start of the command, on one line.
fn describe(noun: &str, command: &str) -> String {
    let first_line = command.trim_start().lines().next().unwrap_or_default();
    let start: String = first_line.chars().take(60).collect();
    let ellipsis = if start.len() < command.trim().len() { "..." } else { "" };
    format!("{noun} `{start}{ellipsis}`")
}

fn cannot_start(label: &str, cause: &str) -> Failure {
    Failure::user(format!("{label} cannot start: {cause}"))
}
