//! The cluster of compat-tests/hadoop/kerberos.sh.

use std::fs;
use std::time::{Duration, Instant};

use super::session::Session;
use crate::harness::{Cluster, RunExt, checkout, hadoop_home, jar, wait_until};

/// Copies its input once tasks have started on two hosts, so that every reducer must fetch.
const MEET: &str = "#!/bin/sh\nmkdir -p \"$1\"\ntouch \"$1/$NM_HOST\"\n\
    until [ \"$(ls \"$1\" | wc -l)\" -ge 2 ]; do sleep 0.05; done\nexec cat\n";
/// A node has room for one such task.
const ONE_TASK_A_NODE: &str = "-D mapreduce.job.maps=1 -D mapreduce.map.memory.mb=1280 \
    -D mapreduce.job.reduce.slowstart.completedmaps=1";
const SMALL: &str = "-D mapreduce.map.memory.mb=256 -D mapreduce.reduce.memory.mb=256";

#[test]
#[ignore = "long suite"]
fn a_cluster_that_demands_privacy() {
    let cluster = Cluster::private(25000, &["--profile", "kerberos"]);
    let user = with_input(&cluster);
    files_go_both_ways(&user, "");
    a_missing_or_expired_ticket_is_named_at_once(&cluster);
    the_clusters_rules_name_the_user(&cluster);
    a_job_gives_hadoops_answer(&user);
    tasks_hold_tokens_and_no_ticket(&user);
    a_second_application_master_has_the_tokens_too(&user);
    token_files_stand_in_for_a_ticket(&user);
    a_handler_that_is_not_trusted_gives_no_data(&user);
    sequence_files_are_converted(&user);
    erasure_coded_files_are_protected_too(&user);
    what_cannot_be_as_safe_goes_to_hadoop(&user);
}

#[test]
#[ignore = "long suite"]
fn a_cluster_that_offers_less_than_privacy() {
    let offers = ["hadoop.rpc.protection", "dfs.data.transfer.protection"];
    let [rpc, data] = offers.map(|key| format!("{key}=authentication,integrity"));
    let plain = "mapreduce.shuffle.ssl.enabled=false";
    let options = ["--profile", "kerberos", "-D", &rpc, "-D", &data, "-D", plain];
    let cluster = Cluster::private(25040, &options);
    let user = with_input(&cluster);
    for level in ["authentication", "integrity"] {
        let options = offers.map(|key| format!("-D {key}={level}")).join(" ");
        files_go_both_ways(&user, &options);
        let run = user.stampede(meeting_job(&options, level)).ok();
        assert_eq!(run.counter("Reduce output records"), 2000);
    }
    user.stampede(format!("fs -D {}=privacy -ls in", offers[0])).fails(1, "cannot authenticate");
    let refusal = "offers only authentication or integrity";
    for command in ["-cat in/a", "-put a refused"] {
        let run = user.stampede(format!("fs -D {}=privacy {command}", offers[1]));
        assert_eq!(run.fails(1, refusal).text(), "");
    }
}

#[test]
#[ignore = "long suite"]
fn a_java_job_runs_on_tokens() {
    let cluster = Cluster::private(28000, &["--profile", "kerberos"]);
    let user = with_input(&cluster).file("ledger", "");
    let run = |program: &str, args: &str| {
        let jar = jar(&format!("compat-tests/java/jobs/{program}.java"));
        let line = format!("jar {} {program} -D stampede.fallback=false {args}", jar.display());
        let mut command = user.command(env!("CARGO_BIN_EXE_stampede"), line);
        command.env("HADOOP_HOME", hadoop_home()).run().ok()
    };
    for (options, output) in [("", "words"), ("-D mapreduce.framework.name=local", "local")] {
        let counted = run("OldWords", &format!("{options} in {output}"));
        assert!(counted.stderr.contains("runs at level native-sort"), "{counted}");
        let words = user.stampede(format!("fs -cat {output}/part-00000")).ok().text();
        assert_eq!(words.lines().count(), 2000);
    }
    run("Ledger", "-D ledger.file={dir}/ledger in copied");
    user.stampede("fs -test -e copied/_SUCCESS").ok();
}

/// The user, with `in/a` and `in/b` in a home that is otherwise empty.
fn with_input(cluster: &Cluster) -> Session<'_> {
    let lines = |name| (0..1000).map(|line| format!("{line}{name}\tvalue\n")).collect::<String>();
    let user = Session::kinit(cluster, "tester").file("a", lines("a")).file("b", lines("b"));
    user.stampede("fs -rm -r -f -skipTrash *").ok();
    user.stampede("fs -mkdir in").ok();
    user.stampede("fs -put a b in").ok();
    user.file("meet.sh", MEET)
}

fn meeting_job(options: &str, output: &str) -> String {
    format!(
        "streaming {ONE_TASK_A_NODE} {options} -files meet.sh -input in -output {output} \
         -mapper 'meet.sh {{dir}}/hosts-{output}' -reducer cat -numReduceTasks 2"
    )
}

fn files_go_both_ways(user: &Session, options: &str) {
    let mut content = vec![0; 2_500_000];
    fastrand::Rng::with_seed(1).fill(&mut content);
    fs::write(user.case.path("noise"), &content).unwrap();
    let put = format!("fs {options} -D dfs.replication=3 -D dfs.blocksize=1m -put -f noise");
    user.stampede(format!("{put} ours")).ok();
    user.hadoop(format!("fs {options} -cp -f ours theirs")).ok();
    assert!(user.stampede(format!("fs {options} -cat theirs")).ok().stdout == content);
    assert!(user.hadoop(format!("fs {options} -cat ours")).ok().stdout == content);
}

fn a_missing_or_expired_ticket_is_named_at_once(cluster: &Cluster) {
    let (missing, expired) = (Session::new(cluster), Session::kinit(cluster, "-l 2s tester"));
    wait_until("the ticket expires", || {
        (expired.command("klist", "-s").run().code != 0).then_some(())
    });
    for (session, cause) in [(missing, "no Kerberos ticket"), (expired, "expired")] {
        for command in
            ["streaming -input in -output out -mapper cat", "fs -ls", "seq info hdfs:///a"]
        {
            let started = Instant::now();
            let run = session.stampede(command);
            assert!(started.elapsed() < Duration::from_secs(2), "{:?}: {run}", started.elapsed());
            assert!(run.code != 0 && run.stderr.contains(cause), "{run}");
            assert!(run.stderr.contains("kinit"), "{run}");
        }
    }
}

fn the_clusters_rules_name_the_user(cluster: &Cluster) {
    let alice = Session::kinit(cluster, "Alice/batch").file("note", "hers\n");
    alice.stampede("fs -mkdir -p /user/alice").ok();
    alice.stampede("fs -put note").ok();
    alice.stampede("streaming -input note -output out -mapper cat -reducer NONE").ok();
    let owner = alice.stampede("fs -stat %u /user/alice/out/part-00000").ok();
    assert_eq!(owner.text(), "alice\n");

    let mut borrowed = alice.command(env!("CARGO_BIN_EXE_stampede"), "fs -mkdir /forbidden");
    borrowed.env("HADOOP_USER_NAME", "hdfs").run().fails(1, "Permission denied: user=alice");
    alice.stampede("fs -rm -r -skipTrash /user/alice").ok();

    let acting_for = |other: &str, args: &str| {
        alice.command(env!("CARGO_BIN_EXE_stampede"), args).env("HADOOP_PROXY_USER", other).run()
    };
    acting_for("bob", "fs -mkdir -p in").ok();
    acting_for("bob", "fs -put note in").ok();
    acting_for("bob", "streaming -input in -output out -mapper cat -reducer NONE").ok();
    assert_eq!(alice.stampede("fs -stat %u /user/bob/out/part-00000").ok().text(), "bob\n");
    acting_for("hdfs", "fs -ls /").fails(1, "not allowed to impersonate");
}

fn a_job_gives_hadoops_answer(user: &Session) {
    let theirs = user.hadoop(meeting_job("", "by-hadoop")).ok();
    let ours = user.stampede(meeting_job("", "by-us")).ok();
    for part in ["part-00000", "part-00001"] {
        let read = |dir: &str| user.stampede(format!("fs -cat {dir}/{part}")).ok().text();
        assert_eq!(read("by-us"), read("by-hadoop"));
    }
    assert_eq!(ours.counter("Reduce output records"), theirs.counter("Reduce output records"));

    let (_, rest) = ours.stderr.split_once("Submitted application ").unwrap();
    let application = rest.lines().next().unwrap();
    let is_renewal = |line: &str| line.contains("Renewed") && line.contains(application);
    assert!(user.log("resourcemanager").lines().any(is_renewal));
    // NodeManagers write logs to HDFS with the job's token.
    let name = whoami::username().unwrap();
    wait_until("the logs are in HDFS", || {
        let logs = user.stampede(format!("fs -cat /tmp/logs/{name}/*/*/{application}/*[0-9]"));
        (!logs.stdout.is_empty()).then_some(())
    });
    let job = application.replace("application", "job");
    let status = user.tool("mapred", format!("job -status {job}")).ok();
    assert!(status.text().contains("Reduce output records=2000"), "{status}");

    let local = "-D mapreduce.framework.name=local -input in -output local -mapper cat";
    assert_eq!(user.stampede(format!("streaming {local}")).ok().counter("Map input records"), 2000);
}

/// The input is on a second name service, which is another name for the same NameNode.
fn tasks_hold_tokens_and_no_ticket(user: &Session) {
    let report = format!(
        "#!/bin/sh\ncat > /dev/null\nklist -s || echo no ticket\n\
         grep -ao ha-hdfs:other \"$HADOOP_TOKEN_FILE_LOCATION\" | uniq\n\
         {} --config {} fs -cat in/b | wc -l\n\
         stat -c '%a %U' \"$LOCAL_DIRS\"/output/*/* | uniq\n",
        env!("CARGO_BIN_EXE_stampede"),
        user.cluster.conf_dir().display(),
    );
    fs::write(user.case.path("report.sh"), report).unwrap();
    let name = whoami::username().unwrap();
    let address = user.cluster.hdfs_uri().replace("hdfs://", "");
    let run = user.stampede(format!(
        "streaming -D dfs.ha.namenodes.other=a -D dfs.namenode.rpc-address.other.a={address} \
         -D fs.viewfs.mounttable.v.link./in=hdfs://other/user/{name}/in \
         -D mapreduce.job.hdfs-servers.token-renewal.exclude=v \
         -D mapreduce.job.ubertask.enable=true {SMALL} -files report.sh \
         -input viewfs://v/in -output report -mapper cat -reducer 'sh report.sh'"
    ));
    assert_eq!(run.ok().counter("Map input records"), 2000);
    let report = user.stampede("fs -cat report/part-00000").ok().text().replace('\t', "");
    assert_eq!(report, format!("no ticket\nha-hdfs:other\n1000\n640 {name}\n"));
}

/// The parent of an uber job's script is its ApplicationMaster.
fn a_second_application_master_has_the_tokens_too(user: &Session) {
    let script = "case $mapreduce_task_attempt_id in *_0) kill -KILL $PPID ;; esac\n\
        cat > /dev/null\necho $mapreduce_task_attempt_id\n";
    fs::write(user.case.path("fatal.sh"), script).unwrap();
    let run = user.stampede(
        "streaming -D mapreduce.job.ubertask.enable=true -files fatal.sh -input in \
         -output second -mapper cat -reducer 'sh fatal.sh'",
    );
    assert_eq!(run.ok().counter("Map input records"), 2000);
    let attempt = user.stampede("fs -cat second/part-00000").ok().text();
    assert!(attempt.trim_end().ends_with("_r_000000_1000"), "{attempt}");
}

fn token_files_stand_in_for_a_ticket(user: &Session) {
    let (fetch, file) =
        (checkout("compat-tests/security/FetchTokens.java"), user.case.path("tokens"));
    user.hadoop([fetch.to_str().unwrap(), file.to_str().unwrap()]).ok();
    let job = |options: &str, output: &str| {
        format!("streaming {options} {SMALL} -input in -output {output} -mapper cat -reducer cat")
    };
    let inheriting = Session::new(user.cluster).inheriting(file.clone());
    assert_eq!(inheriting.stampede(job("", "inherited")).ok().counter("Map input records"), 2000);

    // The nodes are not to look for the file.
    let given = Session::new(user.cluster).file("given", fs::read(&file).unwrap());
    let run = given.stampede(job("-tokenCacheFile given", "given"));
    assert_eq!(run.ok().counter("Map input records"), 2000);
    let run = given.file("broken", "HDTS").stampede(job("-tokenCacheFile broken", "broken"));
    assert!(run.code != 0 && run.stderr.contains("cannot read broken"), "{run}");
}

fn a_handler_that_is_not_trusted_gives_no_data(user: &Session) {
    let other = "-keystore other.p12 -storepass only-for-tests -keyalg RSA -dname CN=nodes";
    user.command("keytool", format!("-genkeypair {other}")).run().ok();
    let options = "-D ssl.client.truststore.location=other.p12 -D mapreduce.map.maxattempts=1";
    let run = user.stampede(meeting_job(options, "untrusted"));
    assert!(run.code != 0 && run.stderr.contains("invalid peer certificate"), "{run}");
    assert_ne!(user.stampede("fs -test -e untrusted/_SUCCESS").code, 0);
}

fn sequence_files_are_converted(user: &Session) {
    let keys = "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text";
    let format = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";
    user.stampede(format!("streaming {keys} -input in/a -output seq -mapper cat {format}")).ok();
    let home = format!("{}/user/{}", user.cluster.hdfs_uri(), whoami::username().unwrap());
    let printed = user.stampede(format!("seq cat {home}/seq/part-00000")).ok().text();
    assert_eq!(printed.lines().count(), 1000);
    user.stampede(format!("seq convert --to jsonl {home}/seq {home}/converted/")).ok();
    assert_eq!(user.stampede("fs -cat converted/part-*").ok().text().lines().count(), 1000);
}

fn erasure_coded_files_are_protected_too(user: &Session) {
    Session::superuser(user.cluster).tool("hdfs", "ec -enablePolicy -policy XOR-2-1-1024k").ok();
    user.stampede("fs -mkdir coded").ok();
    user.tool("hdfs", "ec -setPolicy -path coded -policy XOR-2-1-1024k").ok();
    user.stampede("examples teragen 60000 coded/rows").ok();
    user.stampede("examples terasort coded/rows coded/sorted").ok();
    let sorted = user.hadoop("fs -cat coded/sorted/part-*").ok().stdout;
    assert!(sorted.len() == 6_000_000 && sorted.chunks(100).is_sorted_by_key(|row| &row[..10]));
}

fn what_cannot_be_as_safe_goes_to_hadoop(user: &Session) {
    let zone = format!("/user/{}/mixed/zone", whoami::username().unwrap());
    user.stampede(format!("fs -mkdir -p {zone}")).ok();
    let create = "org.apache.hadoop.hdfs.tools.CryptoAdmin -createZone -keyName zone-key -path";
    Session::superuser(user.cluster).hadoop(format!("{create} {zone}")).ok();
    let mut put = user.command(env!("CARGO_BIN_EXE_stampede"), format!("fs -put a {zone}"));
    put.env("HADOOP_HOME", hadoop_home()).run().ok();

    let recursive = "-D mapreduce.input.fileinputformat.input.dir.recursive=true";
    let staging = format!("-D yarn.app.mapreduce.am.staging-dir={zone}");
    let logs = format!("-D yarn.nodemanager.remote-app-log-dir={zone}");
    let side_file = format!("-files hdfs://{zone}/a");
    let (usual, zones) = ("-input in -output never", "encryption zones");
    let setting = |definition: &'static str| {
        (format!("-D {definition}"), usual, definition.split('=').next().unwrap())
    };
    for (options, paths, reason) in [
        (String::new(), "-input mixed/zone -output never", zones),
        (String::new(), "-input mixed/*/a -output never", zones),
        (String::new(), "-input in -output mixed/zone/out", zones),
        (recursive.to_owned(), "-input mixed -output never", zones),
        (staging, usual, zones),
        (logs, usual, zones),
        (side_file, usual, zones),
        ("-D ssl.client.truststore.location=missing.jks".to_owned(), usual, "missing.jks"),
        setting("mapreduce.job.encrypted-intermediate-data=true"),
        setting("hadoop.ssl.require.client.cert=true"),
        setting("hadoop.security.sasl.mechanism=SCRAM-SHA-256"),
        setting("dfs.encrypt.data.transfer.cipher.suites=SM4/CTR/NoPadding"),
    ] {
        let run = user.stampede(format!("streaming {options} {paths} -mapper cat -reducer cat"));
        assert!(run.stderr.contains(reason) && run.stderr.contains("no stock hadoop"), "{run}");
    }
    assert_ne!(user.stampede("fs -test -e never").code, 0);
}
