//! Finished jobs in the stock JobHistory server, and `mapred job` on them.

use std::collections::BTreeMap;

use rustix::process::Signal;

use super::*;
use crate::yarn::held_job::{HeldJob, signal};

/// A resource of the server's REST API, below the job's own.
#[track_caller]
pub fn of(job: &str, resource: &str) -> Value {
    get_json(&format!("{}/ws/v1/history/mapreduce/jobs/{job}{resource}", history_url()))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)
}

/// Each attempt, by a name such as `m_000001_0`.
pub(super) fn attempts(job: &str) -> BTreeMap<String, Value> {
    let mut all = BTreeMap::new();
    for task in items(&of(job, "/tasks")["tasks"]["task"]) {
        let found = of(job, &format!("/tasks/{}/attempts", task["id"].as_str().unwrap()));
        for attempt in items(&found["taskAttempts"]["taskAttempt"]) {
            let name = attempt["id"].as_str().map(|id| id.splitn(4, '_').last().unwrap().into());
            all.extend(name.map(|name| (name, attempt.clone())));
        }
    }
    all
}

/// The counters that two engines must agree on: totals, those of maps and those of reduces.
fn counters(job: &str) -> BTreeMap<String, [Value; 3]> {
    let mut all = BTreeMap::new();
    for group in items(&of(job, "/counters")["jobCounters"]["counterGroup"]) {
        for counter in items(&group["counter"]) {
            let values =
                ["total", "map", "reduce"].map(|of| counter[format!("{of}CounterValue")].clone());
            all.insert(format!("{}.{}", group["counterGroupName"], counter["name"]), values);
        }
    }
    let agreed =
        ["<b>Tasks", "_INPUT_RECORDS", "_OUTPUT_RECORDS", "_GROUPS", "FormatCounter", "LAUNCHED"];
    all.retain(|name, _| {
        agreed.iter().any(|part| name.contains(part)) && !name.contains("COMBINE")
    });
    all
}

fn mapred(case: &Case, args: &str) -> String {
    case.tool("mapred", format!("job {args}")).ok().text()
}

#[test]
fn the_server_tells_the_same_of_a_job_on_either_engine() {
    let case = prepare(Case::on_yarn(), &["fail"]);
    let both = case.compare(command(""));
    let [theirs, ours] = [both.hadoop, both.stampede].map(|engine| {
        let id = job_id(&engine.run.stderr).unwrap();
        await_end(&id);
        id
    });
    let summary = |job: &str| {
        let mut summary = of(job, "")["job"].take();
        let fields = summary.as_object_mut().unwrap();
        fields
            .retain(|name, _| !name.ends_with("Time") && !["id", "acls"].contains(&name.as_str()));
        summary
    };
    assert_eq!(summary(&ours), summary(&theirs));
    assert_eq!(
        (&summary(&ours)["name"], &summary(&ours)["failedMapAttempts"]),
        (&NAME.into(), &1.into())
    );
    assert_eq!(counters(&ours), counters(&theirs));
    assert!(counters(&ours).len() >= 10, "{:?}", counters(&ours));
    let states =
        |job| Vec::from_iter(attempts(job).into_iter().map(|(id, mut a)| (id, a["state"].take())));
    assert_eq!(states(&ours), states(&theirs));

    let failed = &attempts(&ours)["m_000001_0"];
    assert_has(failed["diagnostics"].as_str().unwrap(), &["cannot log in with <hidden>"]);
    assert_has(&failed.to_string(), &["/rack", "container_", "\"nodeHttpAddress\":\"127.0.0."]);
    let task = ours.replace("job_", "task_") + "_m_000000";
    assert_has(
        &of(&ours, &format!("/tasks/{task}/counters")).to_string(),
        &["MAP_INPUT_RECORDS", "502"],
    );
    let conf = of(&ours, "/conf").to_string();
    assert_has(&conf, &["db.password", "stream.map.streamprocessor", "mapreduce.job.reduces"]);
    assert!(!conf.contains(PASSWORD), "{conf}");
    let list = get_json(&format!("{}/ws/v1/history/mapreduce/jobs", history_url()));
    let row = items(&list["jobs"]["job"]).iter().find(|row| row["id"] == *ours).unwrap();
    assert_eq!((&row["name"], &row["mapsCompleted"]), (&NAME.into(), &3.into()));
    for page in [
        "job/{job}",
        "jobcounters/{job}",
        "conf/{job}",
        "tasks/{job}/m",
        "task/{task}",
        "attempts/{job}/r/SUCCESSFUL",
        "attempts/{job}/m/FAILED",
    ] {
        let page = page.replace("{job}", &ours).replace("{task}", &task);
        let answer = get(&format!("{}/jobhistory/{page}", history_url()), &[]);
        assert!(answer.status == 200 && !answer.body.contains("Sorry"), "{page}: {answer:?}");
    }

    let status = mapred(&case, &format!("-status {ours}"));
    assert_has(&status, &["Job state: SUCCEEDED", "Number of maps: 3", "reduce() completion: 1.0"]);
    assert_has(&status, &["Map input records=1506", "HDFS: Number of bytes written", "map=3"]);
    let counter =
        format!("-counter {ours} org.apache.hadoop.mapreduce.TaskCounter REDUCE_INPUT_GROUPS");
    assert_eq!(mapred(&case, &counter), "3\n");
    assert_eq!(mapred(&case, &format!("-counter {ours} '<b>Tasks</b>' reduce")), "2\n");
    assert_has(
        &mapred(&case, &format!("-history all {ours}")),
        &["Status: SUCCEEDED", "cannot log in"],
    );
    assert_has(&mapred(&case, &format!("-events {ours} 0 10")), &["_m_000001_1"]);
}

#[test]
fn a_failed_job_has_its_cause_and_its_counters() {
    let mut job = Watched::start(&["fail"], "-D mapreduce.map.maxattempts=1");
    let run = job.end().fails(1, "failed with state FAILED");
    await_end(&job.id);
    let summary = &of(&job.id, "")["job"];
    assert_eq!((&summary["state"], &summary["failedMapAttempts"]), (&"FAILED".into(), &1.into()));
    assert_has(summary["diagnostics"].as_str().unwrap(), &["cannot log in with <hidden>"]);
    let application = job.id.replace("job_", "application_");
    let report = job.case.tool("yarn", ["application", "-status", &application]).ok().text();
    assert_has(&report, &["cannot log in with <hidden>"]);
    let launched = format!("Launched map tasks={}", run.counter("Launched map tasks"));
    let status = mapred(&job.case, &format!("-status {}", job.id));
    assert_has(
        &status,
        &["Job state: FAILED", "Number of reduces: 2", "Failed map tasks=1", &launched],
    );
}

#[test]
fn an_interrupted_job_has_the_tasks_that_it_got_done() {
    let mut job = Watched::start(&["hold-reduce"], "");
    job.await_page("", "0 of 2 done, 2 running");
    signal(job.client.id() as i32, Signal::INT);
    job.end();
    await_end(&job.id);
    assert_eq!(of(&job.id, "")["job"]["state"], "KILLED");
    let states = Vec::from_iter(attempts(&job.id).into_values().map(|mut a| a["state"].take()));
    assert_eq!(states, ["SUCCEEDED", "SUCCEEDED", "SUCCEEDED", "KILLED", "KILLED"]);
    assert_eq!(mapred(&job.case, &format!("-counter {} '<b>Tasks</b>' map", job.id)), "3\n");
}

#[test]
fn the_client_writes_the_history_of_a_job_whose_master_dies() {
    let mut job = HeldJob::start(Case::on_yarn(), &["map"], "-D mapreduce.am.max-attempts=1");
    job.await_attempt("m_000000_0");
    signal(job.master(), Signal::KILL);
    let id = job_id(&job.end().fails(1, "failed with state FAILED").stderr).unwrap();
    let summary = &of(&id, "")["job"];
    assert_eq!((&summary["state"], &summary["mapsTotal"]), (&"FAILED".into(), &3.into()));
    assert_has(summary["diagnostics"].as_str().unwrap(), &["137"]);
    assert_eq!(get(&format!("{}/jobhistory/job/{id}", history_url()), &[]).status, 200);
}

#[test]
fn tasks_of_an_earlier_master_keep_their_containers() {
    let mut job = HeldJob::start(Case::on_yarn(), &["reduce"], "");
    job.await_in_journal("_m_000000_0");
    signal(job.master(), Signal::KILL);
    job.await_attempt("r_000000_1000");
    job.open("reduce");
    let id = job_id(&job.succeeds().stderr).unwrap();
    await_end(&id);
    let attempts = attempts(&id);
    assert_has(&attempts["m_000000_0"]["assignedContainerId"].to_string(), &["_01_"]);
    assert_has(&attempts["r_000000_1000"]["assignedContainerId"].to_string(), &["_02_"]);
}

#[test]
fn a_job_whose_history_cannot_be_written_still_succeeds() {
    let blocked = "-D mapreduce.jobhistory.intermediate-done-dir={data}/in/0/history";
    let mut job = Watched::start(&[], blocked);
    job.end().ok();
    assert_eq!(await_end(&job.id)["finalStatus"], "SUCCEEDED");
    assert_has(&get(&job.tracking_url(), &[]).location, &["/node/containerlogs/"]);
}
