//! The command line, the environment and the first message of a JVM.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files::BRIDGE_NAME;
use super::jvm::Jvm;
use super::wire::{Outgoing, tag};
use crate::job::{Failure, JavaPlan, JobId, JvmOptions, Plan, Sorter};
use crate::operator::streaming::container_env::{container_variables, master_variables};
use crate::task::TaskContext;
use crate::yarn::ContainerId;

/// What a NodeManager opens for Hadoop's tasks. Java 8 ignores the variable that carries it.
const OPENED_MODULES: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED \
    --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// Left to itself, the optimising compiler spends a second on code that only starts Hadoop. What
/// runs for each record passes these counts in milliseconds.
pub const LATE_COMPILER: &str = "-XX:Tier4InvocationThreshold=100000 \
    -XX:Tier4MinInvocationThreshold=20000 -XX:Tier4CompileThreshold=300000 \
    -XX:Tier4BackEdgeThreshold=800000";

/// How far a JVM is to be like one of Hadoop's.
#[derive(Clone, Copy)]
pub struct Mode {
    /// It has the job's classes on its class path, and so serves once.
    pub single_use: bool,
    /// It gives up none of its heap for the engine.
    pub whole_heap: bool,
}

/// Attempts whose launches are equal can share a JVM.
#[derive(PartialEq)]
pub struct Launch {
    pub work_dir: PathBuf,
    tmp_dir: PathBuf,
    script: String,
    variables: BTreeMap<String, String>,
}

impl Launch {
    pub fn of_task(task: &TaskContext, java: &JavaPlan, mode: Mode) -> Launch {
        let (id, work_dir) = (task.attempt, task.work_dir.clone());
        let script = script(java, java.options(id.task.kind), mode);
        let mut variables = BTreeMap::new();
        if !id.task.job.local {
            let dir = work_dir.to_string_lossy();
            variables = container_variables(&task.plan().conf, id.task.kind, &dir);
        }
        let script = script.replace("@taskid@", &id.to_string());
        Launch { work_dir, tmp_dir: task.tmp_dir.clone(), script, variables }
    }

    pub fn of_committer(plan: &Plan, java: &JavaPlan, work_dir: &Path, tmp_dir: &Path) -> Launch {
        let script = script(java, &java.committer, Mode { single_use: true, whole_heap: true });
        let mut variables = BTreeMap::new();
        if java.cache_dir.is_none() {
            variables = master_variables(&plan.conf, &work_dir.to_string_lossy());
        }
        Launch { work_dir: work_dir.to_owned(), tmp_dir: tmp_dir.to_owned(), script, variables }
    }

    pub fn start(&self, plan: &Plan, java: &JavaPlan, job: JobId) -> Result<Jvm, Failure> {
        let mut command = Command::new("bash");
        command.args(["-c", &self.script]).current_dir(&self.work_dir);
        if !job.local {
            // With a process to follow, every attempt would read all of /proc several times.
            command.env_remove("JVM_PID").env_remove("CLASSPATH");
            command.env("JDK_JAVA_OPTIONS", OPENED_MODULES);
        }
        command.envs(&self.variables).env("PWD", &self.work_dir).env("STAMPEDE_TMP", &self.tmp_dir);
        command.env("STAMPEDE_CACHE", java.cache_dir.as_ref().unwrap_or(&self.work_dir));
        let started = Jvm::spawn(command);
        let mut jvm =
            started.map_err(|error| Failure::node(format!("cannot run bash: {error}")))?;
        jvm.send(Outgoing::new(tag::JOB).map(&parameters(plan, java, job)))?;
        Ok(jvm)
    }
}

fn script(java: &JavaPlan, options: &JvmOptions, mode: Mode) -> String {
    let (mut shared, mut own) = (java.hadoop_class_path.clone(), java.own_class_path.as_str());
    if mode.single_use && !own.is_empty() {
        shared.extend([":", std::mem::take(&mut own)]);
    }
    if java.cache_dir.is_none() {
        // The task's own settings may add to the class path.
        shared += &format!("\"${{CLASSPATH:+:$CLASSPATH}}:$PWD/{BRIDGE_NAME}\"");
    }
    let heap = options.heap_mb.filter(|_| !mode.whole_heap);
    let heap = heap.map(|mib| format!("-Xmx{mib}m {}", collector(mib, &options.text)));
    let heap = heap.unwrap_or_default();
    format!(
        "export CLASSPATH={shared} STAMPEDE_OWN_CLASSPATH={own}\n\
         exec {} {LATE_COMPILER} {} {heap} stampede.bridge.Host",
        java.java, options.text
    )
}

/// A task is one thread on a busy node, so in a small heap the serial collector costs least. A JVM
/// refuses to start with two, so it is left out if an option or a variable speaks of one.
fn collector(heap_mb: u32, options: &str) -> &'static str {
    if heap_mb > 2048 || options.contains("GC") {
        return "";
    }
    "$([[ $JAVA_TOOL_OPTIONS$_JAVA_OPTIONS$JDK_JAVA_OPTIONS == *GC* ]] || echo -XX:+UseSerialGC)"
}

fn parameters(plan: &Plan, java: &JavaPlan, job: JobId) -> Vec<(String, String)> {
    let container = env::var("CONTAINER_ID").ok().filter(|_| !job.local);
    let container = container.and_then(|id| id.parse::<ContainerId>().ok());
    let job_file =
        if job.local { java.staging.join("job.xml").to_string() } else { "job.xml".into() };
    let parameters = [
        ("job", job.to_string()),
        ("jobFile", job_file),
        ("splitFile", java.staging.join("job.split").to_string()),
        ("user", plan.conf.get_or("mapreduce.job.user.name", "").into_owned()),
        ("runtime", if job.local { "local" } else { "yarn" }.to_owned()),
        ("applicationAttempt", container.map_or(0, |id| id.attempt.attempt).to_string()),
        ("engineSorts", (java.sorter != Sorter::Jvm).to_string()),
        ("checksOrder", (java.sorter == Sorter::Declared).to_string()),
        ("ownCommitter", java.own_committer.to_string()),
    ];
    let named = parameters.into_iter().map(|(name, value)| (name.to_owned(), value));
    named.chain(java.properties.iter().cloned()).collect()
}
