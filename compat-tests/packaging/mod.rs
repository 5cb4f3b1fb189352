//! Each way to get stampede gives a binary that works outside the checkout.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Case, RunExt, checkout, hadoop_home, wait_until};

const STAMPEDE: &str = concat!("stampede-", env!("CARGO_PKG_VERSION"));

/// Runs a Streaming job and a Java program, locally and on YARN, with no falling back to Hadoop.
fn runs_jobs(binary: &Path) {
    for case in [Case::local(), Case::on_yarn()] {
        let case = case.beside_hadoop().input("in", "bb a\nbb\n");
        let run = |args: &str| case.command(binary, args).run().ok().text();
        run("streaming -D stampede.fallback=false -input {data}/in -output {data}/lines \
             -mapper 'xargs -n 1' -reducer 'uniq -c'");
        assert_eq!(case.read("lines/part-00000"), b"      1 a\t\n      2 bb\t\n");
        run("jar {examples.jar} wordmean -D stampede.fallback=false {data}/in {data}/mean");
        assert_eq!(case.read("mean/part-r-00000"), b"count\t3\nlength\t5\n");
    }
}

/// Builds take longer than the harness lets a command run.
fn build(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Returns the binary. The dependencies are compiled once for all tests.
fn cargo_install(root: &Path, source: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--target-dir"]).arg(checkout("target/installed"));
    build(cargo.arg("--root").arg(root).args(source).current_dir(root));
    root.join("bin/stampede")
}

fn unpack(archive: &Path, into: &Path) {
    Command::new("tar").arg("xf").arg(archive).current_dir(into).run().ok();
}

#[test]
#[ignore = "long: a release build"]
fn cargo_installs_it_from_git() {
    let root = tempfile::tempdir().unwrap();
    let url = format!("file://{}", checkout("").display());
    runs_jobs(&cargo_install(root.path(), &["--git", &url, "stampede"]));
}

#[test]
#[ignore = "long: a release build"]
fn cargo_installs_it_from_the_crate() {
    let root = tempfile::tempdir().unwrap();
    let mut package = Command::new(env!("CARGO"));
    package.args(["package", "--locked", "--no-verify", "--allow-dirty", "--target-dir"]);
    package.arg(root.path()).current_dir(checkout("")).run().ok();
    unpack(&root.path().join(format!("package/{STAMPEDE}.crate")), root.path());
    let binary = cargo_install(root.path(), &["--path", STAMPEDE]);
    fs::remove_dir_all(root.path().join(STAMPEDE)).unwrap();
    runs_jobs(&binary);
}

/// The blocks of docs/rust-jobs.md, in turn.
#[test]
#[ignore = "long: a build of all dependencies"]
fn the_manuals_rust_job_works_in_a_crate_of_its_own() {
    let page = fs::read_to_string(checkout("docs/rust-jobs.md")).unwrap();
    let page = page.replace("PATH/TO/stampede", env!("CARGO_MANIFEST_DIR"));
    let blocks = |language: &str| -> Vec<&str> {
        page.split("```").filter_map(|block| block.strip_prefix(language)).collect()
    };
    let (commands, code) = (blocks("sh\n"), blocks("rust\n"));
    let case = Case::on_yarn().input("in", "b a\nb\n");
    let shell = |script: &str| {
        let mut bash = case.command("bash", ["-ec", script]);
        build(bash.env("CARGO_TARGET_DIR", checkout("target/installed")));
    };
    shell(commands[0]);
    fs::write(case.path("wordcount/src/main.rs"), code.concat()).unwrap();
    fs::copy(checkout("Cargo.lock"), case.path("wordcount/Cargo.lock")).unwrap();
    shell(&format!("cd wordcount; {}", commands[1].lines().next().unwrap()));
    let counts = fs::read_to_string(case.path("wordcount/counts/part-r-00000")).unwrap();
    assert!(counts.contains("\nfn\t3\n"), "{counts}");
    case.command(checkout("target/installed/release/wordcount"), "{data}/in {data}/out").run().ok();
    assert_eq!(case.read("out/part-r-00000"), b"a\t1\nb\t2\n");
    shell("cd wordcount; cargo test --release | grep 'counts_words ... ok'");

    shell(&format!(
        "cargo new formats; cd formats; {} cargo tree > tree",
        commands.last().unwrap()
    ));
    let tree = fs::read_to_string(case.path("formats/tree")).unwrap();
    assert!(tree.contains("zstd") && !tree.contains("tokio"), "{tree}");
}

#[test]
#[ignore = "long: a release build"]
fn the_release_archive_and_the_wheel_hold_a_binary_for_old_systems() {
    let dist = tempfile::tempdir().unwrap();
    let dist = dist.path();
    build(Command::new(checkout("packaging/release")).arg(dist));
    let shell = |script: &str| Command::new("bash").args(["-ec", script]).current_dir(dist).run();

    shell("sha256sum --check SHA256SUMS && tar xf *.tar.gz --strip-components=1").ok();
    let versions = shell("objdump -T bin/stampede | grep -o 'GLIBC_2[.][0-9]*'").ok().text();
    let minors = versions.lines().map(|version| version["GLIBC_2.".len()..].parse::<u32>());
    assert!(minors.map(Result::unwrap).max().unwrap() <= 17, "{versions}");
    shell(". share/bash-completion/completions/stampede && complete -p stampede").ok();
    runs_jobs(&dist.join("bin/stampede"));

    shell("python3 -m venv venv && venv/bin/pip install --no-index *.whl").ok();
    shell("cmp venv/bin/stampede bin/stampede && venv/bin/stampede --version").ok();
}

#[test]
#[ignore = "long: a cluster of its own"]
fn the_container_scripts_serve_a_cluster_until_they_are_stopped() {
    // Laid out as in the image, but with a `cluster` that leaves the shared one alone.
    let cluster = format!(
        "#!/bin/sh\nexec {} --name docker --port 29000 \"$@\"\n",
        checkout("compat-tests/cluster").display()
    );
    let case = Case::local().script("cluster", cluster).file("in", "a b a\n");
    for script in ["serve", "client"] {
        symlink(checkout("docker").join(script), case.path(script)).unwrap();
    }
    let log = fs::File::create(case.path("log")).unwrap();
    let mut serve = case.command(case.path("serve"), "").stderr(log).spawn().unwrap();
    wait_until("the cluster is up", || {
        let log = fs::read_to_string(case.path("log")).unwrap();
        assert!(serve.try_wait().unwrap().is_none(), "{log}");
        log.contains("cluster: up").then_some(())
    });
    let session = format!(
        "hadoop fs -put in in && {} examples wordcount in out && hadoop fs -cat 'out/part-*'",
        env!("CARGO_BIN_EXE_stampede")
    );
    let session = case.command(case.path("client"), ["sh", "-c", &session]).run();
    kill_process(Pid::from_child(&serve), Signal::TERM).unwrap();
    serve.wait().unwrap();
    assert_eq!(session.ok().text(), "a\t2\nb\t1\n");
    assert!(!hadoop_home().with_file_name("clusters/docker/started").exists());
}
