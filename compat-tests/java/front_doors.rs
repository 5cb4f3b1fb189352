//! The ways in which a driver reaches stampede: `yarn jar`, Streaming, `explain` and `compare`.

use std::fs;

use super::{assert_levels, jar_of, job, local, on_yarn, visits, words};
use crate::harness::{Case, Run, RunExt, examples_jar, hadoop_home};

const OURS: &str = "-D mapreduce.framework.name=stampede";

/// Runs Hadoop's own `yarn`, with the bridge on its class path.
fn yarn(case: &Case, args: &str) -> Run {
    let bridge = case.stampede("classpath").ok().text();
    let mut yarn = case.command(hadoop_home().join("bin/yarn"), args);
    yarn.env("HADOOP_CLASSPATH", bridge.trim_end()).run()
}

/// Runs a job through the bridge, and expects the files that `stampede` alone gives for it.
fn runs_natively(case: &Case, program: &str, args: &str) -> Run {
    let direct = case.outcome("direct", || case.stampede(format!("{program} {args}")).ok());
    let bridged = case.outcome("bridged", || yarn(case, &format!("{program} {OURS} {args}")).ok());
    assert_levels(&bridged.run, &["native"]);
    assert_eq!(bridged.text(), direct.text());
    for counter in ["Map input records", "Reduce output records"] {
        assert_eq!(bridged.run.counter(counter), direct.run.counter(counter));
    }
    bridged.run
}

#[test]
fn yarn_jar_runs_streaming_with_no_jvm_in_any_task() {
    let mapper =
        "#!/bin/sh\ncut -c1-2\necho reporter:counter:parent,$(cat /proc/$PPID/comm),1 >&2\n";
    let case = on_yarn().input("in", words(1, 100)).script("m.sh", mapper);
    let args = "-files m.sh -input {data}/in -output {data}/out -mapper m.sh -reducer 'uniq -c'";
    assert_eq!(runs_natively(&case, "jar {streaming.jar}", args).counter("stampede"), 2);
}

#[test]
fn yarn_jar_runs_the_twins_of_wordcount_and_terasort() {
    let case = local().input("in", words(1, 100));
    runs_natively(&case, "jar {examples.jar} wordcount", "in out");
    case.stampede("examples teragen 5000 rows").ok();
    runs_natively(&case, "jar {examples.jar} terasort", "-D mapreduce.job.reduces=3 rows out");
    assert!(!case.read("out.bridged/part-r-00002").is_empty());
}

#[test]
#[ignore = "long suite"]
fn yarn_jar_runs_twins_and_a_users_classes_on_yarn() {
    let case = on_yarn().input("in", words(1, 100));
    runs_natively(&case, "jar {examples.jar} wordcount", "{data}/in {data}/out");
    case.stampede("examples teragen 5000 {data}/rows").ok();
    let sort = "-D mapreduce.job.reduces=3 {data}/rows {data}/out";
    runs_natively(&case, "jar {examples.jar} terasort", sort);
    let own = yarn(&case, &job("OldWords", &format!("{OURS} {{data}}/in {{data}}/out"))).ok();
    assert_levels(&own, &["native-sort"]);
    assert_eq!(case.read("out/part-00000").len(), {
        case.stampede("examples wordcount {data}/in {data}/twin").ok();
        case.read("twin/part-r-00000").len()
    });
}

#[test]
fn an_edited_example_has_no_twin() {
    let case = local().input("in", words(1, 10));
    let class = "org/apache/hadoop/examples/WordCount$TokenizerMapper.class";
    fs::copy(examples_jar(), case.path("mine.jar")).unwrap();
    case.command("jar", ["xf", "mine.jar", class]).run().ok();
    let mut bytes = case.read(class);
    let at = bytes.windows(14).position(|name| name == b"WordCount.java").unwrap();
    bytes[at] = b'B';
    fs::write(case.path(class), bytes).unwrap();
    case.command("jar", ["uf", "mine.jar", class]).run().ok();
    let text = case.stampede("explain jar mine.jar wordcount in {out}").ok().text();
    assert!(text.contains("no: this build of org.apache.hadoop.examples.WordCount"), "{text}");
    assert!(text.contains("Level        native-sort") && !case.exists("out"), "{text}");
}

fn streaming_with_a_java_class(case: Case) {
    let case = case.input("in", words(1, 500)).script("m.sh", "#!/bin/sh\ncut -f2 | cut -c1-3\n");
    let line = format!(
        "streaming -libjars {} -files m.sh -inputformat Shout -input {{data}}/in \
         -output {{data}}/out -mapper m.sh -combiner uniq -reducer uniq",
        jar_of("Shout")
    );
    let ours = case.compare(line).stampede;
    assert_levels(&ours.run, &["native-sort"]);
    assert!(ours.text().starts_with("W0 "), "{}", ours.text());
}

#[test]
fn streaming_with_a_java_class_locally() {
    streaming_with_a_java_class(local());
}

#[test]
#[ignore = "long suite"]
fn streaming_with_a_java_class_on_yarn() {
    streaming_with_a_java_class(on_yarn());
}

#[test]
fn streaming_through_job_client_is_native() {
    let case = local().input("in", "b\na\nb\n");
    let run = case.compare(job("Workflow", "-libjars {streaming.jar} in out")).stampede.run;
    assert_levels(&run, &["native"]);
}

#[test]
fn a_jar_is_compared_and_its_output_left_alone() {
    let case = local().input("in", visits(1, 50)).input("out/precious", "");
    let text = case.stampede(format!("compare {}", job("Visits", "in {out}"))).ok().text();
    assert!(text.contains("agree: 50 records") && text.contains("Counters  agree: 5"), "{text}");
    assert_eq!(case.path("out").read_dir().unwrap().count(), 1);
    for verb in ["explain", "compare"] {
        let unmarked = case.stampede(format!("{verb} {}", job("Visits", "in out")));
        assert!(unmarked.code != 0 && unmarked.to_string().contains("write {out}"), "{unmarked}");
    }
}
