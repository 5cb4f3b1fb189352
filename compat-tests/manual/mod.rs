//! The commands that the manual and `--help` show are run, and the manual's links are followed.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{Case, RunExt, checkout, hadoop_home, jar, maven_jar, streaming_jar};

const STAMPEDE: &str = env!("CARGO_BIN_EXE_stampede");

/// The commands that run or plan a job, whose output must not exist.
const JOBS: [&str; 6] = ["streaming", "jar", "examples", "explain", "compare", "rerun"];

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(checkout("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|suffix| suffix == "md"));
    docs.chain(["README.md", "docker/README.md"].map(checkout)).collect()
}

/// The lines that start with `stampede`, with their continuations.
fn commands(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ");
    text.lines().map(str::trim).filter(|it| it.starts_with("stampede ")).map(Into::into).collect()
}

/// A directory with every file that the examples name.
fn samples() -> Case<'static> {
    let mut case = Case::local().file("counts.csv", "key,value\na,1\n").file("photos/1.jpg", [255]);
    for part in 0..4 {
        // Lines of 100 bytes, so that they are TeraSort's rows as well as visits.
        case = case.file(&format!("in/{part}"), format!("user{part}\t7\t{:091}\n", 0));
    }
    for (names, source) in
        [(["m.py", "map.py"], "word_mapper"), (["r.py", "reduce.py"], "sum_reducer")]
    {
        let script = fs::read(checkout(&format!("compat-tests/jobs/scripts/{source}.py"))).unwrap();
        case = names.iter().fold(case, |case, name| case.script(name, &script));
    }
    symlink(streaming_jar(), case.path(streaming_jar().file_name().unwrap().to_str().unwrap()))
        .unwrap();
    case.stampede("streaming -input in -output out -mapper cat -reducer cat -outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat").ok();
    shell(
        &case,
        &case.path(""),
        "cp out/part-00000 events.seq && head -c -17 events.seq > cut.seq && mkdir small && \
         cp events.seq small && stampede dumptb events.seq > records.tb",
    );
    case
}

/// A `HADOOP_HOME` in `dir` whose one command is `distcp`, which the tests' Hadoop lacks.
fn with_distcp(dir: &Path) -> PathBuf {
    let (home, jar) = (dir.join("home"), maven_jar("org.apache.hadoop:hadoop-distcp:3.4.2"));
    let (ours, real) = (home.join("bin/hadoop"), hadoop_home().join("bin/hadoop"));
    fs::create_dir_all(home.join("bin")).unwrap();
    let script =
        format!("#!/bin/sh\nshift\nexec {} jar {} \"$@\"\n", real.display(), jar.display());
    fs::write(&ours, script).unwrap();
    fs::set_permissions(ours, fs::Permissions::from_mode(0o755)).unwrap();
    home
}

fn shell(case: &Case, dir: &Path, command: &str) {
    let bins = [Path::new(STAMPEDE).parent().unwrap(), &hadoop_home().join("bin")]
        .map(|it| it.display().to_string());
    let app = format!("{} Visits", jar("compat-tests/java/jobs/Visits.java").display());
    let command = command.replace("app.jar com.example.Main", &app);
    let mut script = format!("PATH={}:$PATH; {command}", bins.join(":"));
    if command.starts_with("stampede distcp") {
        script = format!("export HADOOP_HOME={}; {script}", with_distcp(dir).display());
    }
    case.command("bash", ["-ec", &script]).current_dir(dir).env("XDG_CACHE_HOME", dir).run().ok();
}

/// Runs commands in order, in a copy of the samples. One that names HDFS gets a directory there.
fn run_together(samples: &Case, commands: &[String]) {
    let here = Case::local();
    let dir = here.path("");
    shell(&here, &dir, &format!("cp -a {}. .", samples.path("").display()));
    for command in commands {
        if command.contains("hdfs://") {
            let cluster = Case::on_yarn().input("events/part-00000", samples.read("events.seq"));
            shell(&cluster, &dir, &command.replace("hdfs:///", "hdfs://{data}/"));
        } else if JOBS.contains(&command.split(' ').nth(1).unwrap()) {
            shell(&here, &dir, &format!("rm -rf out; {command}"));
        } else {
            shell(&here, &dir, command);
        }
    }
}

#[test]
fn the_manuals_commands_work() {
    let (samples, block) = (samples(), Regex::new("(?s)```sh\n(.*?)```").unwrap());
    let mut count = 0;
    for page in pages() {
        for block in block.captures_iter(&fs::read_to_string(page).unwrap()) {
            let commands = commands(&block[1]);
            count += commands.len();
            run_together(&samples, &commands);
        }
    }
    assert!(count >= 15, "only {count} commands were found");
}

#[test]
fn every_commands_help_has_an_example_that_works() {
    let (samples, mut pending, mut count) = (samples(), vec![String::new()], 0);
    while let Some(command) = pending.pop() {
        let help = samples.stampede(format!("{command} --help")).ok().text();
        let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        pending
            .extend(names.filter(|&name| name != "help").map(|name| format!("{command} {name}")));
        let examples = commands(help.split_once("\nExample").map_or("", |(_, rest)| rest));
        assert!(!examples.is_empty(), "stampede{command} has no example:\n{help}");
        run_together(&samples, &examples);
        count += 1;
    }
    assert!(count >= 19, "only {count} commands were found");
}

#[test]
fn the_manuals_links_lead_somewhere() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for page in pages() {
        for link in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            let found = link.get(2).map_or(target.exists(), |wanted| {
                let text = fs::read_to_string(&target).unwrap_or_default();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            });
            assert!(found, "{}: {}", page.display(), &link[0]);
        }
    }
}
