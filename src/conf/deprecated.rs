//! Old names of settings, which are still typed more often than their successors.

/// Old name and current name, sorted by old name.
const RENAMED: &[(&str, &str)] = &[
    ("fs.default.name", "fs.defaultFS"),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
];

/// The name that `key` has today, which is `key` itself unless it is deprecated.
pub fn current_name(key: &str) -> &str {
    RENAMED.binary_search_by_key(&key, |(old, _)| *old).map_or(key, |index| RENAMED[index].1)
}

/// The deprecated names of the current key `key`.
pub fn deprecated_names(key: &str) -> impl Iterator<Item = &'static str> {
    RENAMED.iter().filter(move |(_, new)| *new == key).map(|(old, _)| *old)
}
