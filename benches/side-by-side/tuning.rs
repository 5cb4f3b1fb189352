//! The settings that each engine gets.

use std::path::Path;

use crate::jobs::{Engine, Job};
use crate::trial::cores;

/// Both engines get these. Neither syncs its output to disk.
const SHARED_SETTINGS: [&str; 2] =
    ["fs.local.block.size=134217728", "mapreduce.terasort.final.sync=false"];

/// A JVM that has little to do starts sooner without the optimising compiler.
const QUICK: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";

/// Stock Hadoop is tuned as an expert would tune it; stampede is not tuned.
pub fn settings(job: &Job, on_yarn: bool, engine: Engine, dir: &Path) -> Vec<String> {
    let mut settings = SHARED_SETTINGS.map(String::from).to_vec();
    settings.push(format!("mapreduce.job.reduces={}", job.reducers));
    settings.extend(job.settings.iter().map(|&setting| setting.to_owned()));
    if on_yarn && job.is_tiny() {
        // These are the job's own options, so its JVMs have them on either engine.
        settings
            .extend(["map", "reduce"].map(|task| format!("mapreduce.{task}.java.opts={QUICK}")));
    }
    if engine.is_ours() {
        return settings;
    }
    settings.extend([
        format!("mapreduce.task.io.sort.mb={}", job.sort_mb),
        "mapreduce.map.sort.spill.percent=0.99".into(),
        "mapreduce.task.io.sort.factor=100".into(),
        "io.file.buffer.size=131072".into(),
        "mapreduce.client.completion.pollinterval=50".into(),
        "mapreduce.client.progressmonitor.pollinterval=50".into(),
    ]);
    if !on_yarn {
        settings.extend([
            format!("mapreduce.local.map.tasks.maximum={}", cores()),
            format!("mapreduce.local.reduce.tasks.maximum={}", cores()),
            // Each reducer would otherwise count on the whole shared heap.
            format!("mapreduce.reduce.memory.totalbytes={}", 2u64 << 30),
            "mapreduce.reduce.shuffle.merge.percent=0.95".into(),
            "mapreduce.reduce.input.buffer.percent=0.7".into(),
            format!("hadoop.tmp.dir={}", dir.display()),
        ]);
    } else {
        // With every core busy, a second attempt only slows the first.
        settings
            .extend(["map", "reduce"].map(|task| format!("mapreduce.{task}.speculative=false")));
        settings.push(format!("yarn.app.mapreduce.am.command-opts=-Xmx768m {QUICK}"));
        if job.sort_mb > 500 {
            // Only one such container fits a node, so an early reducer would displace a map.
            settings.push("mapreduce.map.memory.mb=1280".into());
            settings.push("mapreduce.job.reduce.slowstart.completedmaps=1".into());
        }
    }
    if engine == Engine::HadoopUber {
        // An uber task allows no more.
        settings.push("mapreduce.job.reduces=1".into());
        settings.push("mapreduce.job.ubertask.enable=true".into());
    }
    settings
}

pub fn local_jvm_options() -> String {
    format!("-XX:+UseParallelGC -Xms{0}g -Xmx{0}g", 4 + cores())
}
