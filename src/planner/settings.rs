//! The one table of settings: which are honoured, which are harmless, and which are refused.
//!
//! A setting that is not here is the job's own. It reaches the scripts' environment, as all do.

use super::{Error, Framework};
use crate::conf::{Conf, Origin};

/// A setting that would change a job's result or its safety, and that we do not implement.
struct Refused {
    key: &'static str,
    /// The values, in any case, that ask for what we do anyway.
    unless: &'static [&'static str],
    only_on_yarn: bool,
}

const fn refused(key: &'static str, unless: &'static [&'static str]) -> Refused {
    Refused { key, unless, only_on_yarn: false }
}

const fn refused_on_yarn(key: &'static str, unless: &'static [&'static str]) -> Refused {
    Refused { key, unless, only_on_yarn: true }
}

const REFUSED: &[Refused] = &[
    refused("mapreduce.input.pathFilter.class", &[]),
    refused("io.skip.checksum.errors", &["false"]),
    refused("fs.file.impl", &["org.apache.hadoop.fs.LocalFileSystem"]),
    refused("fs.hdfs.impl", &["org.apache.hadoop.hdfs.DistributedFileSystem"]),
    refused(
        "mapred.map.runner.class",
        &["org.apache.hadoop.mapred.MapRunner", "org.apache.hadoop.streaming.PipeMapRunner"],
    ),
    refused("stream.io.identifier.resolver.class", &[]),
    refused("mapreduce.job.combiner.group.comparator.class", &[]),
    refused("mapreduce.map.skip.maxrecords", &["0"]),
    refused("mapreduce.reduce.skip.maxgroups", &["0"]),
    refused("mapred.output.committer.class", &["org.apache.hadoop.mapred.FileOutputCommitter"]),
    refused("mapreduce.outputcommitter.factory.class", &[]),
    refused("mapreduce.job.committer.setup.cleanup.needed", &["true"]),
    refused("mapreduce.task.files.preserve.failedtasks", &["false"]),
    refused("mapreduce.task.files.preserve.filepattern", &[]),
    refused("mapreduce.task.profile", &["false"]),
    refused("mapreduce.job.end-notification.url", &[]),
    refused("mapreduce.task.local-fs.write-limit.bytes", &["-1"]),
    refused("mapreduce.job.local-fs.single-disk-limit.bytes", &["-1"]),
    refused("mapreduce.job.cache.limit.*", &["0"]),
    refused("mapreduce.job.encrypted-intermediate-data", &["false"]),
    refused("mapreduce.job.credentials.*", &[]),
    refused_on_yarn("hadoop.security.authentication", &["simple"]),
    refused_on_yarn("mapreduce.shuffle.ssl.enabled", &["false"]),
];

/// Settings that tune machinery which we replace, so that the result is the same without them.
const HARMLESS: &[&str] = &[];

/// Settings that mean what they mean to Hadoop, and our own.
const HONOURED: &[&str] = &[];

/// Whether `key` is `pattern`, in which one `*` stands for any text.
fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}

fn is_among(patterns: &[&str], key: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, key))
}

/// Whether `key` is one of Hadoop's that has no effect here.
pub fn is_idle(key: &str) -> bool {
    is_among(HARMLESS, key) && !is_among(HONOURED, key)
}

pub(super) fn check(conf: &Conf, framework: Framework) -> Result<(), Error> {
    let rules = REFUSED.iter().filter(|rule| framework == Framework::Yarn || !rule.only_on_yarn);
    for (key, _) in conf.iter_raw() {
        if let Some(rule) = rules.clone().find(|rule| matches(rule.key, key))
            && let Some(value) = conf.get_trimmed(key)
            && !rule.unless.iter().any(|allowed| allowed.eq_ignore_ascii_case(&value))
        {
            let source = match conf.origin(key) {
                Some(Origin::Site) => ", which a site file sets",
                _ => "",
            };
            return Err(Error::lacking(format_args!("the setting {key}{source}")));
        }
        if key.starts_with("stampede.") && !is_among(HONOURED, key) {
            tracing::warn!(target: "stampede.Planner", "{key} is not a setting of stampede's");
        }
    }
    Ok(())
}
