//! Our `Conf` against Hadoop's own `Configuration`.

use std::os::unix::fs::symlink;

use stampede::conf::{Conf, GenericOptions, deprecated_names};

use super::{CAT, property, small_job, xml};
use crate::harness::{Case, RunExt, Words, hadoop_home};

/// Asserts that both read the same values for `keys` after `options`, and returns them.
#[track_caller]
fn read_on_both(case: &Case, options: impl Words, keys: &[&str]) -> Vec<Option<String>> {
    let in_dir = |word: String| word.replace("{dir}", &case.data());
    let options: Vec<String> = options.words().into_iter().map(in_dir).collect();
    let args = [&options[..], &keys.words()].concat();
    let printed = case.java("compat-tests/cli/PrintSettings.java", &args[..]).ok().text();
    assert_eq!(printed.lines().count(), keys.len(), "{printed}");

    let mut conf = Conf::load(None).unwrap();
    GenericOptions::parse(&options).unwrap().apply(&mut conf).unwrap();
    let compare = |(key, line): (&&str, &str)| {
        let ours = conf.get(key).map(String::from);
        let decode = |line| String::from_utf8(hex::decode(line).unwrap()).unwrap();
        match line {
            "endless" => assert!(conf.check_expansions().is_err(), "{key} has an end"),
            "unset" => assert_eq!(ours, None, "{key}"),
            _ => assert_eq!(ours, Some(decode(line)), "{key} = {:?}", conf.get_raw(key)),
        }
        ours
    };
    keys.iter().zip(printed.lines()).map(compare).collect()
}

#[test]
fn resources_are_read_as_hadoop_reads_them() {
    let first = [
        "<property><name>\n spaced </name><value> kept </value></property>",
        "<property name='short' value='form' final='true'/>",
        "<property><name>empty</name><value></value><final>true</final></property>",
        "<property><name>locked</name><value>1</value><final>true</final></property>",
        "<property><name>loose</name><value>1</value><final> true</final></property>",
        "<property><name>mixed</name><value>a<!-- b --><![CDATA[<c>]]>&amp;&#9;&who;</value></property>",
        "<property><value>no name</value></property>",
        "<configuration><property><name>nested</name><value>é</value></property></configuration>",
        "<xi:include href='sub/included.xml'><xi:fallback>",
        "<property><name>unused</name><value>1</value></property></xi:fallback></xi:include>",
        "<xi:include href='gone.xml'><xi:fallback>",
        "<property><name>used</name><value>1</value></property></xi:fallback></xi:include>",
        "<property><name>mapred.reduce.tasks</name><value>7</value></property>",
    ];
    let changed = ["short", "empty", "locked", "loose"].map(|name| property(name, "2")).concat();
    let utf16 = format!("\u{feff}{}", xml(&property("wide", "é")));
    let latin1 =
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{}", xml(&property("old", "é")));
    let case = Case::local()
        .file(
            "1.xml",
            format!("<!DOCTYPE configuration [<!ENTITY who 'me'>]>{}", xml(&first.concat())),
        )
        .file(
            "sub/included.xml",
            xml(&(property("included", "1") + "<xi:include href='next.xml'/>")),
        )
        .file("next.xml", xml(&property("next", "1")))
        .file("2.xml", format!("\u{feff}{}", xml(&(changed + &property("crlf", "a\r\nb")))))
        .file("3.xml", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .file("4.xml", latin1.chars().map(|c| c as u8).collect::<Vec<_>>());
    let keys = "spaced short empty locked loose mixed nested included next unused used crlf wide old \
        mapreduce.job.reduces";
    let options = "-conf {dir}/1.xml -conf {dir}/2.xml -conf {dir}/3.xml -conf {dir}/4.xml";
    let values = read_on_both(&case, options, &keys.split(' ').collect::<Vec<_>>());
    assert_eq!(values.iter().flatten().count(), 13);
}

#[test]
fn generic_options_are_parsed_as_hadoop_parses_them() {
    let body =
        property("a", "file") + &property("fs.defaultFS", "file:///x") + &property("f", "file");
    let case = Case::local().file("c.xml", xml(&body));
    let options = r#"-D a=1 -Db=x=y -D=c=3 --D d=4 -D '"e=5"' -D ignored -D g= -D ' h =1' -D a=2
        -fs=file:/// --jt LOCAL -jt other --conf={dir}/c.xml -D mapred.job.name=old --"#;
    let keys = "a b c d e f g h ignored fs.default.name mapreduce.framework.name \
        yarn.resourcemanager.address mapreduce.job.name";
    read_on_both(&case, options, &keys.split(' ').collect::<Vec<_>>());
}

#[test]
fn defaults_and_deprecated_names_are_hadoops() {
    let case = Case::local();
    let defaults = Conf::load(None).unwrap();
    let is_tuned = |key: &str| include_str!("../harness/harness-site.xml").contains(key);
    let keys: Vec<&str> =
        defaults.iter_raw().map(|(key, _)| key).filter(|key| !is_tuned(key)).collect();
    assert!(read_on_both(&case, "", &keys).iter().all(Option::is_some));

    let source = include_str!("../../src/conf/deprecated.rs");
    let current = source.lines().filter_map(|line| line.strip_prefix("    (\"")?.split('"').nth(2));
    let keys: Vec<&str> = current.collect();
    assert!(keys.len() > 150);
    let old = keys.iter().flat_map(|key| deprecated_names(key));
    let options: Vec<String> = old.map(|old| format!("-D{old}=from {old}")).collect();
    read_on_both(&case, &options[..], &keys);
}

#[test]
fn random_references_expand_as_in_hadoop() {
    const PIECES: [&str; 14] = [
        "${",
        "}",
        "$",
        "{",
        " ",
        "é",
        "${user.name}",
        "${env.LC_NONE}",
        "${env.LC_NONE-a-b}",
        "${env.LC_NONE:-${k0}}",
        "${env.}",
        "${}",
        "${unset}",
        "k1",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<String> = (0..400).map(|index| format!("k{index}")).collect();
    let define = |(index, key): (usize, &String)| {
        let pieces = (0..random.usize(1..5)).map(|_| match random.bool() {
            true => format!("${{k{}}}", random.usize(index.saturating_sub(8)..index + 2)),
            false => PIECES[random.usize(..PIECES.len())].to_owned(),
        });
        format!("-D{key}=.{}", pieces.collect::<String>())
    };
    let options: Vec<String> = keys.iter().enumerate().map(define).collect();
    read_on_both(
        &Case::local(),
        &options[..],
        &keys.iter().map(String::as_str).collect::<Vec<_>>(),
    );
}

#[test]
fn tasks_see_the_sites_final_values_and_no_empty_ones() {
    let fixed = "<property><name>t.fixed</name><value>site</value><final>true</final></property>";
    let core =
        [fixed, &property("t.site", "site"), &property("mapreduce.job.reduces", "5")].concat();
    let case = Case::local()
        .input("in", "x\n")
        .script("env.sh", "#!/bin/sh\nenv | grep -E '^(t_|mapreduce_job_reduces=)'\n")
        .file("site/core-site.xml", xml(&core))
        .file("site/mapred-site.xml", xml(&property("t.refers", "${t.site}/${env.MARK}")));
    let job = "--config site jar {streaming.jar} -D t.fixed=job -D t.site= -D t.empty= \
        -input in -output out -mapper env.sh";
    let run = |mut command: std::process::Command| command.env("MARK", "m").run().ok();
    let hadoop =
        case.outcome("hadoop", || run(case.command(hadoop_home().join("bin/hadoop"), job)));
    let ours = case.outcome("stampede", || run(case.stampede_command(job)));
    assert_eq!(ours.files, hadoop.files);
    assert_eq!(
        ours.text(),
        "mapreduce_job_reduces=1\t\nt_fixed=site\t\nt_refers=site/m\t\nt_site=site\t\n"
    );
    assert!(ours.run.stderr.contains("t.fixed is final"), "{}", ours.run);
}

#[test]
fn site_files_are_found_where_hadoop_finds_them() {
    let mut case = small_job().script("installed/bin/hadoop", "");
    for dir in ["named", "variable", "home/etc/hadoop", "installed/etc/hadoop"] {
        case = case.file(&format!("{dir}/core-site.xml"), xml(""));
    }
    std::fs::create_dir(case.path("links")).unwrap();
    symlink(case.path("installed/bin/hadoop"), case.path("links/hadoop")).unwrap();
    let sources = [("HADOOP_CONF_DIR", "variable"), ("HADOOP_HOME", "home"), ("PATH", "links")];
    let explain = |options: &str, sources: &[(&str, &str)]| {
        let variables = sources.iter().map(|(name, dir)| (name, case.path(dir)));
        case.stampede_command(format!("{options} explain streaming {CAT}")).envs(variables).run()
    };
    for (options, first, dir) in [
        ("--config named", 0, "named"),
        ("", 0, "variable"),
        ("", 1, "home/etc/hadoop"),
        ("", 2, "installed/etc/hadoop"),
    ] {
        let text = explain(options, &sources[first..]).ok().text();
        assert!(
            text.contains(&format!("configuration from {})", case.path(dir).display())),
            "{text}"
        );
    }
    assert!(explain("", &[]).ok().text().contains("no Hadoop configuration"));
    explain("", &[("HADOOP_CONF_DIR", "typo")]).fails(1, "HADOOP_CONF_DIR names no directory");
}
