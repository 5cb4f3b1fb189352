//! The defaults of Hadoop that scripts read, that other settings refer to, or that decide whether
//! a site file's value takes effect.

pub(super) type Defaults = &'static [(&'static str, &'static str)];

/// Each site file with the defaults that are loaded just before it, in Hadoop's order. A default
/// thus hides what an earlier site file said: MapReduce settings in `core-site.xml` have no effect.
pub(super) const LAYERS: [(Defaults, &str); 4] = [
    (CORE, "core-site.xml"),
    (MAPRED, "mapred-site.xml"),
    (YARN, "yarn-site.xml"),
    (HDFS, "hdfs-site.xml"),
];

const CORE: Defaults = &[
    ("fs.defaultFS", "file:///"),
    ("fs.permissions.umask-mode", "022"),
    ("fs.trash.interval", "0"),
    ("hadoop.security.authentication", "simple"),
    ("hadoop.tmp.dir", "/tmp/hadoop-${user.name}"),
    ("io.file.buffer.size", "4096"),
    ("io.seqfile.compress.blocksize", "1000000"),
];

const MAPRED: Defaults = &[
    ("mapreduce.am.max-attempts", "2"),
    ("mapreduce.client.submit.file.replication", "10"),
    ("mapreduce.cluster.local.dir", "${hadoop.tmp.dir}/mapred/local"),
    ("mapreduce.framework.name", "local"),
    ("mapreduce.input.fileinputformat.split.minsize", "0"),
    ("mapreduce.input.lineinputformat.linespermap", "1"),
    ("mapreduce.job.counters.max", "120"),
    ("mapreduce.job.maps", "2"),
    ("mapreduce.job.queuename", "default"),
    ("mapreduce.job.reduce.slowstart.completedmaps", "0.05"),
    ("mapreduce.job.reduces", "1"),
    ("mapreduce.job.ubertask.enable", "false"),
    (
        "mapreduce.jobhistory.intermediate-done-dir",
        "${yarn.app.mapreduce.am.staging-dir}/history/done_intermediate",
    ),
    ("mapreduce.map.cpu.vcores", "1"),
    ("mapreduce.map.maxattempts", "4"),
    ("mapreduce.map.memory.mb", "-1"),
    ("mapreduce.map.output.compress", "false"),
    ("mapreduce.map.speculative", "true"),
    ("mapreduce.output.fileoutputformat.compress", "false"),
    (
        "mapreduce.output.fileoutputformat.compress.codec",
        "org.apache.hadoop.io.compress.DefaultCodec",
    ),
    ("mapreduce.output.fileoutputformat.compress.type", "RECORD"),
    ("mapreduce.reduce.cpu.vcores", "1"),
    ("mapreduce.reduce.maxattempts", "4"),
    ("mapreduce.reduce.memory.mb", "-1"),
    ("mapreduce.reduce.speculative", "true"),
    ("mapreduce.task.io.sort.factor", "10"),
    ("mapreduce.task.io.sort.mb", "100"),
    ("mapreduce.task.timeout", "600000"),
    ("yarn.app.mapreduce.am.resource.mb", "1536"),
    ("yarn.app.mapreduce.am.staging-dir", "/tmp/hadoop-yarn/staging"),
];

const YARN: Defaults = &[
    ("yarn.resourcemanager.address", "${yarn.resourcemanager.hostname}:8032"),
    ("yarn.resourcemanager.hostname", "0.0.0.0"),
    ("yarn.resourcemanager.scheduler.address", "${yarn.resourcemanager.hostname}:8030"),
    ("yarn.resourcemanager.webapp.address", "${yarn.resourcemanager.hostname}:8088"),
];

const HDFS: Defaults = &[("dfs.blocksize", "134217728"), ("dfs.replication", "3")];
