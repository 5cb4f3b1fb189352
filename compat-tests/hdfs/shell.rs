//! `stampede fs` against `hadoop fs`: the same output, errors, exit code and files.

use regex::Regex;

use super::noise;
use crate::harness::{Case, Run};

/// Runs each line on both engines, each with its own `tree`, which `@` stands for.
fn compare(case: &Case, tree: &str, lines: &[&str]) {
    let times = Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap();
    for line in lines {
        let observe = |suffix: &str, engine: &dyn Fn(String) -> Run| {
            let run = engine(format!("fs {}", line.replace('@', &format!("{tree}{suffix}"))));
            let clean = |text: &str| match line.contains('@') {
                true => times.replace_all(&text.replace(suffix, ""), "TIME").into_owned(),
                false => text.to_owned(),
            };
            // Hadoop also logs that it has no native library.
            let errors = run.stderr.lines().filter(|line| !line.contains(" WARN "));
            (run.code, clean(&run.text()), errors.map(clean).collect::<Vec<_>>())
        };
        let ours = observe(".ours", &|args| case.stampede(args));
        assert_eq!(ours, observe(".theirs", &|args| case.hadoop(args)), "fs {line}");
    }
}

fn case() -> Case<'static> {
    let case = Case::on_yarn().file("a.txt", "one\ntwo\n").file("tree/sub/big", noise(700_000));
    let case = case.file("tree/x y", "spaced").file("tree/empty", "").stdin("piped\n");
    case.hadoop("fs -mkdir -p {data}").ok();
    case
}

#[test]
fn changes_in_hdfs_agree() {
    compare(
        &case(),
        "{data}/tree",
        &[
            "-mkdir @/no/parent",
            "-mkdir -p @/in @/out",
            "-mkdir @/in",
            "-put a.txt @/in/a",
            "-put a.txt @/in/a",
            "-put -f a.txt @/in/a",
            "-put a.txt tree missing @/in",
            "-put a.txt tree @/none",
            "-put a.txt tree @/in/a",
            "-put a.txt @/none/a",
            "-put a.txt @/none/",
            "-copyFromLocal tree @/in",
            "-put - @/deep/er/piped",
            "-put - @/deep/er/piped",
            "-mkdir -p @/in/a",
            "-touchz @/out/_SUCCESS @/in/a @/in @/none/x @/in/tree/empty",
            "-cp @/in/tree @/in/a* @/out",
            "-cp @/in @/in/tree",
            "-cp @/in/a @/o*/a",
            "-cp -f @/deep/er/piped @/out/a",
            "-cp @/in/a @/*",
            "-mv @/out/a @/out/b",
            "-mv @/out/b @/in/a",
            "-mv @/out/a.txt @/in",
            "-mv @/out/b @/none @/deep",
            "-mv @/out @/out/tree",
            "-mv @/in/tree @/in",
            "-mv file://{dir}/a.txt @/deep",
            "-chmod -R 750 @/out @/none",
            "-chmod 1777 @/deep",
            "-ls -R @",
            "-cat @/deep/b @/deep/er/piped @/out/tree/sub/big",
            "-rm @/out @/none @/no* @/in/a",
            "-rm -R -f -skipTrash @/o* @/none @/no*",
            "-rm -r @/in/tree/x?y",
            "-ls -R -C @",
        ],
    );
}

#[test]
fn descriptions_agree() {
    let case = case();
    case.hadoop("fs -D dfs.replication=2 -put tree a.txt {data}").ok();
    case.hadoop("fs -chown a-long-name:g {data}/tree/sub/big").ok();
    let uri = crate::harness::Cluster::shared().hdfs_uri();
    compare(
        &case,
        "",
        &[
            "-ls {data}/tree {data}/a.txt {data}/none {data}/no*",
            "-ls -R {data}",
            "-ls -d {data}/* {data}/tree/",
            "-ls hdfs://{data}/tree/s* ../..{data}/tree/sub",
            &format!("-ls {uri}{{data}}/tree"),
            "-ls -C -R file://{dir}/tree/sub",
            "-stat {data}/a.txt {data}/none",
            "-stat '%a %A %b %F %g %n %o %r %u %y %Y %% %q%' {data}/*",
            "-du {data} {data}/a.txt {data}/none",
            "-du -s {data}/*",
            "-du -s file://{dir}/tree",
            "-count {data}/tree {data}/a.txt {data}/none file://{dir}/tree",
            "-cat {data}/tree {data}/none {data}/a.txt",
            "-test -e {data}/none",
            "-test -e {data}/no*",
            "-test -d {data}/tree",
            "-test -f {data}/tree",
            "-test -s {data}/a.txt",
            "-test -z {data}/tree/[ex]*",
        ],
    );
}

#[test]
fn downloads_agree() {
    let case = case();
    case.hadoop("fs -put tree a.txt {data}").ok();
    compare(
        &case,
        "copy",
        &[
            "-get {data}/tree @",
            "-copyToLocal {data}/a.txt {data}/none @",
            "-get {data}/a.txt @",
            "-get -f {data}/tree/x* @/a.txt",
            "-getmerge -nl {data}/tree {data}/a.txt @/merged",
            "-getmerge {data}/none @/not-made",
            "-getmerge {data}/tree @",
            "-ls -C file://{dir}/@",
            "-cat file://{dir}/@/{a.txt,merged,sub/big}",
        ],
    );
}

#[test]
fn what_is_not_built_in_is_left_undone() {
    let case = case().input("keep", "kept");
    for line in [
        "-D fs.trash.interval=10 -rm {data}/keep",
        "-rm -safely {data}/keep",
        "-rm {data}/keep s3a://bucket/key",
    ] {
        case.stampede(format!("fs {line}")).fails(1, "not built in");
    }
    assert!(case.exists("keep"));
}

#[test]
fn a_merge_never_harms_its_sources_or_leaves_half_a_file() {
    let case = Case::local().file("in", "one\n").file("bad", "two\n");
    std::os::unix::fs::symlink("in", case.path("link")).unwrap();
    case.stampede("fs -getmerge in bad link").ok();
    assert_eq!(case.read("in"), b"one\ntwo\n");

    let case = case.file(".bad.crc", b"crc\0\0\0\x02\0oops");
    case.stampede("fs -getmerge in bad link").fails(1, "checksum mismatch");
    assert_eq!(case.read("in"), b"one\ntwo\n");
    assert!(!case.exists("in._COPYING_"));
}
