//! What the tests and the benchmark need on disk: Hadoop and Python packages.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::run::RunExt;

pub const DUCKDB: &[&str] = &["duckdb==2.0.1"];
/// Luigi 3.8.1 cannot import its own Hadoop module.
pub const MRJOB: &[&str] = &["mrjob==0.7.4", "luigi==3.6.0", "setuptools==80.9.0"];

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The `cluster` script.
pub fn cluster_script() -> Command {
    Command::new(checkout("compat-tests/cluster"))
}

/// Hadoop's installation, whose `bin` holds `hadoop`, `hdfs`, `mapred` and `yarn`.
pub fn hadoop_home() -> &'static Path {
    static HOME: LazyLock<PathBuf> =
        LazyLock::new(|| cluster_script().arg("fetch").run().ok().text().trim_end().into());
    &HOME
}

/// The installation of another version.
pub fn hadoop_home_of(version: &str) -> PathBuf {
    cluster_script().args(["--version", version, "fetch"]).run().ok().text().trim_end().into()
}

/// Where installations, clusters and caches are kept.
pub fn state_dir() -> &'static Path {
    hadoop_home().parent().unwrap()
}

pub fn streaming_jar() -> PathBuf {
    only_file(&hadoop_home().join("share/hadoop/tools/lib"))
}

pub fn examples_jar() -> PathBuf {
    only_file(&hadoop_home().join("share/hadoop/mapreduce"))
}

fn only_file(dir: &Path) -> PathBuf {
    fs::read_dir(dir).unwrap().next().unwrap().unwrap().path()
}

/// Returns a directory called `name`, after `fill` has succeeded on it once, in any process.
pub fn cached(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let dir = state_dir().join("cache").join(name);
    fs::create_dir_all(&dir).unwrap();
    let done = File::options().create(true).append(true).open(dir.join(".done")).unwrap();
    done.lock().unwrap();
    if done.metadata().unwrap().len() == 0 {
        fill(&dir);
        done.set_len(1).unwrap();
    }
    dir
}

/// Compiles a Java file of the checkout, and returns the directory of its classes.
pub fn compile(source: &str, class_path: &str) -> PathBuf {
    let source = checkout(source);
    let mut hasher = DefaultHasher::new();
    fs::read(&source).unwrap().hash(&mut hasher);
    cached(&format!("classes-{:016x}", hasher.finish()), |classes| {
        let mut javac = Command::new("javac");
        javac.args(["-proc:none", "-encoding", "UTF-8", "-cp", class_path, "-d"]);
        javac.arg(classes).arg(&source).run().ok();
    })
}

/// Compiles a Java file of the checkout against Hadoop, and returns a jar of its classes.
pub fn jar(source: &str) -> PathBuf {
    let classes = compile(source, &format!("{}/lib/*", hadoop_home().display()));
    let name = Path::new(source).with_extension("jar");
    let name = name.file_name().unwrap();
    let dir = cached(&format!("jar-of-{}", classes.file_name().unwrap().display()), |dir| {
        Command::new("jar")
            .arg("cf")
            .arg(dir.join(name))
            .arg("-C")
            .arg(&classes)
            .arg(".")
            .run()
            .ok();
    });
    dir.join(name)
}

/// The jar of `group:artifact:version`.
pub fn maven_jar(coordinates: &str) -> PathBuf {
    let name = coordinates.split_once(':').unwrap().1.replace(':', "-");
    let dir = cached(&name, |dir| {
        let mut maven = Command::new("mvn");
        maven.args(["--quiet", "--batch-mode", "dependency:copy"]);
        maven.arg(format!("-DoutputDirectory={}", dir.display()));
        maven.arg(format!("-Dartifact={coordinates}")).current_dir(dir).run().ok();
    });
    dir.join(name + ".jar")
}

/// The interpreter of an environment that holds these pinned requirements.
pub fn python(requirements: &[&str]) -> PathBuf {
    let name = format!("python-{}", requirements.join("-").replace("==", "-"));
    let dir = cached(&name, |dir| {
        Command::new("python3").args(["-m", "venv"]).arg(dir).run().ok();
        Command::new(dir.join("bin/pip"))
            .args(["install", "--quiet"])
            .args(requirements)
            .run()
            .ok();
    });
    dir.join("bin/python")
}

/// Hides the caller's own Hadoop from `command`, so that a test never reaches their cluster and
/// stampede cannot pass one by handing its job to Hadoop.
pub fn isolate(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("HADOOP_") || text.starts_with("YARN_") {
            command.env_remove(&name);
        }
    }
    let path = std::env::var_os("PATH").unwrap();
    let without_hadoop = std::env::split_paths(&path).filter(|dir| !dir.join("hadoop").exists());
    command.env("PATH", std::env::join_paths(without_hadoop).unwrap()).env("LC_ALL", "C.UTF-8")
}

/// `hadoop`, `hdfs`, `mapred` or `yarn` as a process of its own, configured for local files.
pub fn hadoop_command(tool: &str) -> Command {
    let mut command = Command::new(hadoop_home().join("bin").join(tool));
    isolate(&mut command);
    command
}
