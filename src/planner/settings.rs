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
    refused("aggregator.descriptor.num", &["0"]),
    refused(
        "mapreduce.job.map.output.collector.class",
        &[
            "org.apache.hadoop.mapred.MapTask$MapOutputBuffer",
            "org.apache.hadoop.mapred.nativetask.NativeMapOutputCollectorDelegator",
        ],
    ),
    refused("mapreduce.job.skiprecords", &["false"]),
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
    refused("mapreduce.job.credentials.json", &[]),
    refused("fs.viewfs.impl", &["org.apache.hadoop.fs.viewfs.ViewFileSystem"]),
    refused_on_yarn("mapreduce.map.resource.*", &[]),
    refused_on_yarn("mapreduce.reduce.resource.*", &[]),
    refused_on_yarn("mapreduce.map.node-label-expression", &[]),
    refused_on_yarn("mapreduce.reduce.node-label-expression", &[]),
    refused_on_yarn("mapreduce.job.reservation.id", &[]),
    refused_on_yarn("mapreduce.job.am.strict-locality", &[]),
    refused_on_yarn("mapreduce.job.send-token-conf", &[]),
];

/// In a task's environment, this asks YARN to run the task inside an image.
const CONTAINER_RUNTIME: &str = "YARN_CONTAINER_RUNTIME_TYPE";

/// Settings that tune machinery which we replace, so that the result is the same without them.
const HARMLESS: &[&str] = &[
    "*.java.opts",
    "*command-opts",
    "*.log.level",
    "mapreduce.job.jvm.numtasks",
    "mapreduce.job.heap.*",
    "mapreduce.job.classloader*",
    "mapreduce.job.user.classpath.first",
    "*.application.classpath",
    "mapreduce.application.framework.path",
    "yarn.app.mapreduce.am.env",
    "mapreduce.task.io.sort.factor",
    "mapreduce.map.sort.spill.percent",
    "mapreduce.map.combine.minspills",
    "map.sort.class",
    "mapreduce.reduce.merge.*",
    "mapreduce.reduce.*.percent",
    "mapreduce.ifile.*",
    "mapreduce.map.output.compress.codec",
    "io.file.buffer.size",
    "mapreduce.fileoutputcommitter.algorithm.version",
    "zlib.compress.*",
    "bzip2.compress.*",
    "io.compression.codec.*",
    "mapreduce.client.*.pollinterval",
    "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms",
    "mapreduce.job.speculative.*",
    "mapreduce.input.fileinputformat.list-status.num-threads",
    "mapreduce.jobhistory.jhist.format",
    "mapreduce.job.emit-timeline-data",
    "mapreduce.*.debug.script",
];

/// Settings that mean what they mean to Hadoop, and our own.
const HONOURED: &[&str] = &[
    // Ours
    "stampede.fallback",
    "stampede.runtime",
    "stampede.memory.mb",
    "stampede.worker.slots",
    "stampede.worker.timeout.ms",
    "stampede.worker.turn.ms",
    "stampede.locality.enabled",
    "stampede.locality.wait.ms",
    "stampede.binary",
    "stampede.report",
    "stampede.java.level",
    "stampede.java.key",
    "stampede.java.reuse",
    "stampede.java.check-statics",
    super::streaming::OVERRIDING_FILES,
    // Cluster
    "mapreduce.framework.name",
    "fs.defaultFS",
    "fs.permissions.umask-mode",
    "fs.local.block.size",
    "dfs.blocksize",
    "dfs.replication",
    "dfs.user.home.dir.prefix",
    "dfs.ha.namenodes.*",
    "dfs.namenode.rpc-address.*",
    "yarn.resourcemanager.hostname*",
    "yarn.resourcemanager.address*",
    "yarn.resourcemanager.scheduler.address*",
    "yarn.resourcemanager.ha.*",
    "yarn.app.mapreduce.am.staging-dir",
    "mapreduce.client.submit.file.replication",
    "hadoop.tmp.dir",
    "mapreduce.cluster.local.dir",
    "mapreduce.job.name",
    "mapreduce.job.queuename",
    "mapreduce.job.priority",
    "mapreduce.job.tags",
    "mapreduce.job.acl-*",
    "mapreduce.job.node-label-expression",
    "mapreduce.job.am.node-label-expression",
    "yarn.app.mapreduce.am.resource.mb",
    "yarn.app.mapreduce.am.resource.cpu-vcores",
    "yarn.app.mapreduce.am.job.client.port-range",
    "mapreduce.am.max-attempts",
    "fs.viewfs.mounttable.*",
    // Security
    "hadoop.security.authentication",
    "hadoop.security.auth_to_local",
    "hadoop.rpc.protection",
    "dfs.data.transfer.protection",
    "dfs.namenode.kerberos.principal*",
    "yarn.resourcemanager.principal",
    "hadoop.token.files",
    "mapreduce.job.credentials.binary",
    "mapreduce.job.hdfs-servers*",
    "mapreduce.job.complete.cancel.delegation.tokens",
    "mapreduce.shuffle.ssl.enabled",
    "hadoop.ssl.client.conf",
    "hadoop.ssl.hostname.verifier",
    "ssl.client.truststore.*",
    // The page and the history
    "yarn.app.mapreduce.am.webapp.*",
    "yarn.web-proxy.address",
    "yarn.resourcemanager.webapp.*",
    "mapreduce.cluster.acls.enabled",
    "mapreduce.cluster.administrators",
    "yarn.acl.enable",
    "yarn.admin.acl",
    "mapreduce.jobhistory.intermediate-*",
    "mapreduce.jobhistory.*address",
    "mapreduce.jobhistory.http.policy",
    "mapreduce.jobhistory.jobname.limit",
    "mapreduce.job.redacted-properties",
    // Tasks
    "mapreduce.job.maps",
    "mapreduce.job.reduces",
    "mapreduce.job.max.map",
    "mapreduce.job.running.*.limit",
    "mapreduce.local.*.tasks.maximum",
    "mapreduce.*.memory.mb",
    "mapreduce.*.cpu.vcores",
    "mapreduce.task.io.sort.mb",
    "mapreduce.*.maxattempts",
    "mapreduce.*.failures.maxpercent",
    "mapreduce.*.speculative",
    "mapreduce.task.timeout",
    "mapreduce.job.maxtaskfailures.per.tracker",
    "yarn.app.mapreduce.am.job.node-blacklisting.*",
    "mapreduce.job.reduce.slowstart.completedmaps",
    "yarn.app.mapreduce.am.job.reduce.rampup.limit",
    "mapreduce.job.ubertask.*",
    "mapreduce.job.counters.max",
    "mapreduce.job.counters.groups.max",
    "mapreduce.map.env*",
    "mapreduce.reduce.env*",
    "mapred.child.env",
    "mapreduce.admin.user.env",
    "tmpfiles",
    "tmparchives",
    "tmpjars",
    "mapreduce.job.cache.files",
    "mapreduce.job.cache.archives",
    "mapreduce.map.output.compress",
    "mapreduce.reduce.shuffle.parallelcopies",
    "mapreduce.reduce.shuffle.*.timeout",
    "mapreduce.reduce.shuffle.fetch.retry.enabled",
    "mapreduce.reduce.shuffle.fetch.retry.timeout-ms",
    // Records
    "mapreduce.input.fileinputformat.input*",
    "mapreduce.input.fileinputformat.split.*",
    "mapreduce.input.lineinputformat.linespermap",
    "mapreduce.input.linerecordreader.line.maxlength",
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    "textinputformat.record.delimiter",
    "fixedlengthinputformat.record.length",
    "io.compression.codecs",
    "mapreduce.output.*",
    "mapreduce.fileoutputcommitter.marksuccessfuljobs",
    "io.seqfile.compress.blocksize",
    "io.seqfile.compression.type",
    "io.map.index.interval",
    "stream.*",
    "aggregate.max.num.unique.values",
    "mapreduce.fieldsel.*",
    "mapreduce.mapper.regex*",
    "mapred.*.class",
    "mapreduce.job.*.class",
    "mapreduce.map.output.*.class",
    "mapreduce.partition.keycomparator.options",
    "mapreduce.partition.keypartitioner.options",
    "mapreduce.map.output.key.field.separator",
    "num.key.fields.for.partition",
    "mapreduce.totalorderpartitioner.path",
    "mapreduce.terasort.*",
    "mapreduce.randomwriter.*",
    "mapreduce.randomtextwriter.*",
    "mapreduce.sort.reducesperhost",
];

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
    is_among(HARMLESS, key)
}

/// Fails if `conf` asks for something that is not implemented.
pub fn check(conf: &Conf, framework: Framework) -> Result<(), Error> {
    let rules = REFUSED.iter().filter(|rule| framework == Framework::Yarn || !rule.only_on_yarn);
    for (key, raw) in conf.iter_raw() {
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
        if framework == Framework::Yarn
            && key.contains(".env")
            && [key, raw].iter().any(|text| text.contains(CONTAINER_RUNTIME))
        {
            return Err(Error::lacking(format_args!("{CONTAINER_RUNTIME}, which {key} sets")));
        }
        if key.starts_with("stampede.") && !is_among(HONOURED, key) {
            tracing::warn!(target: "stampede.Planner", "{key} is not a setting of stampede's");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_exactly_these_settings() {
        let listed = |heading: &str| -> BTreeSet<&str> {
            let mut sections = include_str!("../../docs/settings.md").split("\n## ");
            let section = sections.find(|section| section.starts_with(heading)).unwrap();
            let first_cells =
                section.lines().filter_map(|row| row.strip_prefix("| ")?.split('|').next());
            first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
        };
        assert_eq!(listed("Honoured"), HONOURED.iter().copied().collect());
        assert_eq!(listed("Harmless"), HARMLESS.iter().copied().collect());
        assert_eq!(listed("Refused"), REFUSED.iter().map(|rule| rule.key).collect());
    }

    #[test]
    fn what_the_formats_read_is_honoured() {
        for key in crate::input::SETTINGS.iter().chain(crate::output::SETTINGS) {
            assert!(is_among(HONOURED, key) && !is_idle(key), "{key}");
        }
    }

    #[test]
    fn a_refusal_depends_on_the_value_and_the_framework() {
        let refuses =
            |key, value, framework| check(&Conf::from_iter([(key, value)]), framework).is_err();
        assert!(refuses("mapred.skip.map.max.skip.records", "1", Framework::Local));
        assert!(!refuses("mapreduce.task.profile", " FALSE", Framework::Local));
        assert!(refuses("mapreduce.map.resource.yarn.io/gpu", "1", Framework::Yarn));
        assert!(!refuses("mapreduce.map.resource.yarn.io/gpu", "1", Framework::Local));
        assert!(refuses(
            "mapreduce.map.env",
            "YARN_CONTAINER_RUNTIME_TYPE=docker",
            Framework::Yarn
        ));
    }
}
