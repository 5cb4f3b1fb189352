//! The tracking URL, and the same page as a file.

use super::*;

#[track_caller]
fn assert_safe(page: &str) {
    for text in [PASSWORD, "<i>Sales", "<script>alert", "<b>Tasks", "<hot>"] {
        assert!(!page.contains(text), "{text} is in {page}");
    }
}

/// What the ApplicationMaster registered, which the proxy hides.
fn own_url(job: &Watched) -> String {
    let (conf, user) = (Cluster::shared().conf_dir(), stampede::conf::user_name());
    let (conf, patience) = (Conf::load(Some(&conf)).unwrap(), stampede::rpc::Patience::Submitting);
    let manager = stampede::yarn::ResourceManager::new(&conf, &user, patience).unwrap();
    let report = stampede::rpc::block_on(manager.report(job.application().parse().unwrap()));
    report.unwrap().original_tracking_url
}

#[test]
fn the_tracking_url_is_a_live_page_and_then_leads_to_the_history() {
    let mut job = Watched::start(&["fail", "hold-reduce"], "-D stampede.report=page.html");
    let page = job.await_page("", "0 of 2 done, 2 running");
    assert_safe(&page);
    assert_has(&page, &["&lt;i&gt;Sales", "Running", "3 of 3 done", "1 failed", "id=\"locality\""]);
    assert_has(&page, &["&lt;script&gt;alert(1)&lt;/script&gt; cannot log in with &lt;hidden&gt;"]);
    assert_has(&page, &["<rect class=\"failed\"", "<rect class=\"map\"", "Map input records"]);
    assert_has(&get(&format!("{}/stderr/?start=0", log_link(&page)), &[]).body, &["cannot log in"]);

    let from_elsewhere = ["--interface", "127.0.0.9", "--cookie", "proxy-user=root"];
    let turned_away = get(&own_url(&job), &from_elsewhere);
    let entrance = format!("{}/proxy/redirect/{}/", manager_url(), job.application());
    assert_eq!((turned_away.status, &turned_away.location), (302, &entrance));
    assert!(!turned_away.body.contains("Sales"));
    assert_eq!(get(&(job.tracking_url() + "other"), &[]).status, 404);

    job.open("reduce");
    job.end().ok();
    let saved = fs::read_to_string(job.case.path("page.html")).unwrap();
    assert_safe(&saved);
    assert_has(&saved, &["Succeeded", "2 of 2 done", "&lt;hot&gt;</code> 1,500", "cannot log in"]);
    assert!(!saved.contains("<script"));
    await_end(&job.id);
    let history = format!("{}/jobhistory/job/{}", history_url(), job.id);
    assert_eq!(get(&job.tracking_url(), &[]).location.trim_end_matches('/'), history);
    wait_until("the failed attempt's log is gathered", || {
        let log = get(&format!("{}/stderr/?start=0", log_link(&saved)), &[]);
        log.body.contains("cannot log in").then_some(())
    });
}

#[test]
fn only_those_on_the_jobs_lists_see_its_page_and_mapred_job_kills_it() {
    let lists = "-D mapreduce.cluster.acls.enabled=true -D mapreduce.job.acl-view-job=bob,cy";
    let mut job = Watched::start(&["hold-reduce"], lists);
    job.await_page("?user.name=bob", "0 of 2 done, 2 running");
    let status = |user: &str| get(&format!("{}?user.name={user}", job.tracking_url()), &[]).status;
    assert_eq!([&stampede::conf::user_name(), "cy", "eve"].map(status), [200, 200, 403]);
    let anonymous = get(&job.tracking_url(), &["--cookie", "proxy-user=bob"]);
    assert!(anonymous.status == 403 && !anonymous.body.contains("Sales"), "{anonymous:?}");

    let mapred = |args: &str| job.case.tool("mapred", format!("job {args}")).ok().text();
    let listed = mapred("-list");
    assert_has(listed.lines().find(|row| row.contains(&job.id)).expect(&listed), &["RUNNING"]);
    assert_has(&mapred(&format!("-status {}", job.id)), &["Job state: RUNNING"]);
    mapred(&format!("-counter {} '<b>Tasks</b>' map", job.id));
    mapred(&format!("-D yarn.app.mapreduce.am.hard-kill-timeout-ms=1 -kill {}", job.id));
    assert_has(&mapred(&format!("-status {}", job.id)), &["Job state: KILLED"]);
    job.end().fails(1, "failed with state KILLED");
    assert_eq!(history::of(&job.id, "")["job"]["state"], "KILLED");
}

#[test]
fn a_cluster_that_wants_https_gets_the_log_as_tracking_url() {
    let strict = "-D yarn.resourcemanager.application-https.policy=STRICT";
    let mut job = Watched::start(&["hold-map"], strict);
    job.wait_until("it runs", |job| job.log().contains("uber mode").then_some(()));
    assert_has(&own_url(&job), &["/node/containerlogs/"]);
    job.open("map");
    assert_eq!(job.end().ok().counter("reduce"), 2);
}

#[test]
fn a_local_job_saves_its_page_however_it_ends() {
    let case = prepare(Case::local(), &["fail"]).file("pages/other", "");
    case.stampede(command("-D stampede.report=missing/page.html")).fails(5, "stampede.report");
    assert!(!case.exists("out"));

    case.stampede(command("-D stampede.report=page.html")).fails(1, "page.html");
    let page = String::from_utf8(case.read("page.html")).unwrap();
    assert_safe(&page);
    assert_has(&page, &["Why it failed", "cannot log in with &lt;hidden&gt;", "/in/1:0+"]);

    fs::remove_dir_all(case.path("out")).unwrap();
    let run =
        case.stampede(command("-D stampede.report=pages -D mapreduce.map.maxattempts=2")).ok();
    let page = case.read(&format!("pages/{}.html", job_id(&run.stderr).unwrap()));
    assert_has(
        str::from_utf8(&page).unwrap(),
        &["Succeeded", "1 failed", "code 3", "Records by reducer"],
    );
}
