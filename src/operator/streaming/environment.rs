//! The variables that a child gets besides our own: every setting of the job, and of the task.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;

use super::container_env::container_variables;
use crate::conf::{self, Conf};
use crate::job::{Failure, TaskKind};
use crate::task::TaskContext;

const TRUNCATE_LIMIT: &str = "stream.jobconf.truncate.limit";

pub struct Environment {
    variables: BTreeMap<String, OsString>,
    /// Where programs are looked for. A `-cmdenv` does not change it.
    pub search_path: OsString,
}

impl Environment {
    pub fn of(task: &TaskContext) -> Result<Environment, Failure> {
        let mut conf = task.plan().conf.clone();
        for (key, value) in task_settings(task) {
            conf.set(key, &value);
        }
        let limit = usize::try_from(conf.get_int(TRUNCATE_LIMIT, -1i64)?).unwrap_or(usize::MAX);
        let mut variables = BTreeMap::from([("PWD".to_owned(), task.work_dir.clone().into())]);
        if !task.attempt.task.job.local {
            let directory = task.work_dir.to_string_lossy();
            let container = container_variables(&conf, task.attempt.task.kind, &directory);
            variables
                .extend(container.into_iter().map(|(name, value)| (name, OsString::from(value))));
        }
        let search_path = variables.get("PATH").cloned().or_else(|| env::var_os("PATH"));
        for (key, value) in conf.iter() {
            let end = value.char_indices().nth(limit).map_or(value.len(), |(end, _)| end);
            // Scripts written for Hadoop 1 read `map_input_file` and `mapred_task_id`.
            let is_tasks = conf.get_raw(key) != task.plan().conf.get_raw(key);
            let old_names = is_tasks.then(|| conf::deprecated_names(key)).into_iter().flatten();
            for name in old_names.map(variable_name).chain([variable_name(key)]) {
                variables.insert(name, value[..end].into());
            }
        }
        variables.insert("HADOOP_ROOT_LOGGER".to_owned(), OsString::new());
        variables
            .extend(added_variables(&conf).into_iter().map(|(name, value)| (name, value.into())));
        variables.insert("TMPDIR".to_owned(), task.tmp_dir.clone().into());
        Ok(Environment { variables, search_path: search_path.unwrap_or_default() })
    }

    pub fn variables(&self) -> &BTreeMap<String, OsString> {
        &self.variables
    }

    /// The value that the child sees, whether set here or inherited.
    pub fn get(&self, name: &str) -> Option<OsString> {
        self.variables.get(name).cloned().or_else(|| env::var_os(name))
    }

    pub fn explain_too_large(&self) -> String {
        let largest = self.variables.iter().max_by_key(|(_, value)| value.len());
        let (name, bytes) = largest.map_or(("", 0), |(name, value)| (name, value.len()));
        format!(
            "the job's settings are too large for its environment ({name} has {bytes} bytes); \
             add -D {TRUNCATE_LIMIT}=20000"
        )
    }
}

fn task_settings(task: &TaskContext) -> Vec<(&'static str, String)> {
    let id = task.attempt.task;
    let mut settings = vec![
        ("mapreduce.job.id", id.job.to_string()),
        ("mapreduce.job.maps", task.job.maps.to_string()),
        ("mapreduce.job.reduces", task.plan().reducers().to_string()),
        ("mapreduce.job.local.dir", task.tmp_dir.display().to_string()),
        ("mapreduce.task.id", id.to_string()),
        ("mapreduce.task.attempt.id", task.attempt.to_string()),
        ("mapreduce.task.ismap", (id.kind == TaskKind::Map).to_string()),
        ("mapreduce.task.partition", id.index.to_string()),
        ("mapreduce.task.output.dir", task.output_dir().to_string()),
    ];
    if let Some(range) = task.split.as_ref().and_then(|split| split.files().first()) {
        settings.extend([
            ("mapreduce.map.input.file", range.path.to_string()),
            ("mapreduce.map.input.start", range.start.to_string()),
            ("mapreduce.map.input.length", range.len.to_string()),
        ]);
    }
    settings
}

fn variable_name(key: &str) -> String {
    key.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect()
}

/// The `-cmdenv` pairs, which were joined with spaces. Hadoop drops a word that has no `=`; we
/// keep it as part of the value that it was typed in.
fn added_variables(conf: &Conf) -> Vec<(String, String)> {
    let mut pairs: Vec<(String, String)> = Vec::new();
    for word in conf.get_or("stream.addenvironment", "").trim_end_matches(' ').split(' ') {
        match (word.split_once('='), pairs.last_mut()) {
            (Some((name, value)), _) if !name.is_empty() => pairs.push((name.into(), value.into())),
            (_, Some((_, value))) => value.extend([" ", word]),
            (_, None) => {}
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_spaces() {
        let conf = Conf::from_iter([("stream.addenvironment", " stray A=x y B=c=d")]);
        assert_eq!(
            added_variables(&conf),
            [("A".into(), "x y".into()), ("B".into(), "c=d".into())]
        );
    }
}
