//! What a job's own code can ask of its attempt.

use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, anyhow};

use super::Result;
use crate::conf::Conf;
use crate::job::{CustomSplit, Split, SplitSource, TaskId};
use crate::task::TaskContext;

/// A job's settings: the cluster's, the command line's `-D` and those that its driver has set.
#[derive(Clone, Debug)]
pub struct Settings(pub(super) Conf);

impl Settings {
    /// Fails if `key` is not set, or is not a `T`.
    pub fn get<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        let text = self.0.get(key).with_context(|| format!("{key} is not set: give -D {key}=…"))?;
        // The value may be a secret, so the message leaves it out.
        text.parse().map_err(|error| anyhow!("the setting {key} cannot be used: {error}"))
    }

    /// Fails if `key` is set, but is not a `T`.
    pub fn get_or<T: FromStr<Err: Display>>(&self, key: &str, default: T) -> Result<T> {
        if self.0.get_raw(key).is_some() { self.get(key) } else { Ok(default) }
    }
}

/// One attempt at a map or a reduce.
#[derive(Clone)]
pub struct Task {
    pub(super) context: TaskContext,
    /// As the job's code sees it. An attempt that maps several tiny splits has one for each.
    pub(super) id: TaskId,
    settings: Settings,
}

impl Task {
    pub(super) fn new(context: &TaskContext) -> Task {
        let settings = Settings(context.plan().conf.clone());
        Task { context: context.clone(), id: context.attempt.task, settings }
    }

    /// The map of `split` alone.
    pub(super) fn of(&self, split: &CustomSplit) -> Task {
        let CustomSplit { number, label, files, .. } = split;
        let alone =
            CustomSplit { label: label.clone(), files: files.clone(), ..CustomSplit::default() };
        let mut task = Task { id: TaskId { index: *number, ..self.id }, ..self.clone() };
        task.context.split = Some(Split::anywhere(SplitSource::Custom(alone)).into());
        task
    }

    /// The job's settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of this map or reduce, which is also that of the files that it writes.
    pub fn index(&self) -> u32 {
        self.id.index
    }

    /// The full name of the file that this map reads, if it reads exactly one.
    pub fn input_file(&self) -> Option<String> {
        match self.context.split.as_ref()?.files() {
            [only] => Some(only.path.to_string()),
            _ => None,
        }
    }

    /// Where to find a file that `-files`, `-archives` or [`Run::side_file`](super::Run::side_file)
    /// has shipped. Fails if none has this name.
    pub fn side_file(&self, name: &str) -> Result<PathBuf> {
        let shipped = self.context.plan().side_files.iter().any(|file| file.link == name);
        anyhow::ensure!(shipped, "the job has no side file {name}: give -files PATH#{name}");
        Ok(self.context.work_dir.join(name))
    }

    /// Sets the line that the job's page and history show for this attempt once it has ended.
    pub fn set_status(&self, status: impl Display) {
        let status = status.to_string().chars().take(512).collect();
        self.context.reporter.update(|report| report.status = status);
    }

    /// Shows that the attempt is alive, for code that spends minutes on one record. Fails if the
    /// attempt has been killed.
    pub fn keep_alive(&self) -> Result<()> {
        Ok(self.context.reporter.tick()?)
    }

    /// To be called with the number of each record or group. The first few may each be slow work,
    /// such as a file to convert; later ones are too many to pay for a tick each.
    #[inline(always)]
    pub(super) fn pulse(&self, number: u64) -> Result<()> {
        if number < 1024 || number.is_multiple_of(16) { self.keep_alive() } else { Ok(()) }
    }
}
