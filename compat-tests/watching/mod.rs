//! A job as its user and an operator see it: its page, its history and `mapred job`.

mod browser;
mod history;
mod page;

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::Value;
use stampede::conf::Conf;

use crate::harness::{Case, Cluster, Run, RunExt, wait_until};

const PASSWORD: &str = "correct-horse";
const NAME: &str = "<i>Sales</i> & co-op é";

/// `task.sh DIR PHASE` copies its input once `DIR/hold-PHASE` is gone. The first attempt of the
/// second map fails if `DIR/fail` exists.
const SCRIPT: &str = r#"#!/bin/sh
case $mapreduce_task_attempt_id in *_m_000001_0)
  [ ! -e "$1/fail" ] || { echo "<script>alert(1)</script> cannot log in with $DB_PASSWORD" >&2; exit 3; }
esac
echo "reporter:counter:<b>Tasks</b>,$2,1" >&2
while [ -e "$1/hold-$2" ]; do sleep 0.05; done
exec cat
"#;

/// Three maps and two reducers, of which one gets nearly all. `marks` are files for the script.
fn prepare<'c>(mut case: Case<'c>, marks: &[&str]) -> Case<'c> {
    for file in 0..3 {
        case = case.input(&format!("in/{file}"), "<hot>\t1\n".repeat(500) + "a\t1\nb\t1\n");
    }
    marks.iter().fold(case, |case, mark| case.file(mark, "")).script("task.sh", SCRIPT)
}

fn command(options: &str) -> String {
    format!(
        "streaming -D 'mapreduce.job.name={NAME}' -D db.password={PASSWORD} -D mapreduce.job.maps=1 \
         -D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false \
         -D mapreduce.job.reduce.slowstart.completedmaps=1 {options} -files task.sh \
         -cmdenv DB_PASSWORD={PASSWORD} -input {{data}}/in -output {{data}}/out -numReduceTasks 2 \
         -mapper 'task.sh {{dir}} map --token={PASSWORD}' -reducer 'task.sh {{dir}} reduce'"
    )
}

const SMALL: &str = "-D yarn.app.mapreduce.am.resource.mb=256 -D mapreduce.map.memory.mb=256 \
    -D mapreduce.reduce.memory.mb=256";

/// A job on the shared cluster, whose client runs meanwhile.
struct Watched {
    case: Case<'static>,
    client: Child,
    id: String,
}

impl Watched {
    fn start(marks: &[&str], options: &str) -> Watched {
        let case = prepare(Case::on_yarn(), marks);
        let log = File::create(case.path("client.log")).unwrap();
        let mut client = case.stampede_command(command(&format!("{SMALL} {options}")));
        let mut job = Watched { client: client.stderr(log).spawn().unwrap(), case, id: "".into() };
        job.id = job.wait_until("it is submitted", |job| job_id(&job.log()));
        job
    }

    fn log(&self) -> String {
        fs::read_to_string(self.case.path("client.log")).unwrap()
    }

    #[track_caller]
    fn wait_until<T>(&mut self, what: &str, probe: impl Fn(&Self) -> Option<T>) -> T {
        wait_until(what, || {
            let ended = self.client.try_wait().unwrap().is_some();
            probe(self).or_else(|| ended.then(|| panic!("ended before {what}: {}", self.log())))
        })
    }

    fn application(&self) -> String {
        self.id.replace("job_", "application_")
    }

    fn tracking_url(&self) -> String {
        format!("{}/proxy/{}/", manager_url(), self.application())
    }

    /// The page, once it holds `text`.
    #[track_caller]
    fn await_page(&mut self, query: &str, text: &str) -> String {
        self.wait_until(&format!("the page has {text}"), |job| {
            Some(get(&(job.tracking_url() + query), &[]).body).filter(|page| page.contains(text))
        })
    }

    fn open(&self, phase: &str) {
        fs::remove_file(self.case.path(&format!("hold-{phase}"))).unwrap();
    }

    fn end(&mut self) -> Run {
        let status = wait_until("the client ends", || self.client.try_wait().unwrap());
        let code = status.code().unwrap_or(-1);
        Run { command: self.id.clone(), code, stdout: Vec::new(), stderr: self.log() }
    }
}

/// A test that fails must not leave its job holding the cluster.
impl Drop for Watched {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.case.tool("yarn", ["application", "-kill", &self.application()]);
        }
    }
}

fn job_id(log: &str) -> Option<String> {
    Some(log.split_once("Running job: ")?.1.split_once('\n')?.0.to_owned())
}

fn daemon_url(setting: &str) -> String {
    let conf = Conf::load(Some(&Cluster::shared().conf_dir())).unwrap();
    format!("http://{}", conf.get(setting).unwrap())
}

fn manager_url() -> String {
    daemon_url("yarn.resourcemanager.webapp.address")
}

fn history_url() -> String {
    daemon_url("mapreduce.jobhistory.webapp.address")
}

#[derive(Debug)]
struct Answer {
    status: u16,
    location: String,
    body: String,
}

/// Follows no redirect.
fn get(url: &str, options: &[&str]) -> Answer {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--noproxy", "*", "-w", "\n%{http_code} %{redirect_url}"]);
    let text = curl.args(options).arg(url).run().ok().text();
    let (body, last) = text.rsplit_once('\n').unwrap();
    let (status, location) = last.split_once(' ').unwrap();
    Answer { status: status.parse().unwrap(), location: location.into(), body: body.into() }
}

#[track_caller]
fn get_json(url: &str) -> Value {
    let answer = get(url, &["-H", "Accept: application/json"]);
    assert_eq!(answer.status, 200, "{url}: {answer:?}");
    serde_json::from_str(&answer.body).unwrap()
}

/// The ResourceManager's report, once it has the job's final status.
fn await_end(job: &str) -> Value {
    let url =
        format!("{}/ws/v1/cluster/apps/{}", manager_url(), job.replace("job_", "application_"));
    wait_until("the application has ended", || {
        Some(get_json(&url)["app"].take())
            .filter(|app| app["finalStatus"] != "UNDEFINED")
            .filter(|app| app["state"] != "RUNNING")
    })
}

/// The status line that the history has for an attempt, such as `m_000001_0`, of the job in `log`.
pub fn status_in_history(log: &str, attempt: &str) -> Value {
    let id = job_id(log).unwrap();
    await_end(&id);
    history::attempts(&id)[attempt]["status"].clone()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

/// The target of the first link whose text is `logs`.
fn log_link(page: &str) -> &str {
    page.split_once(r#"">logs</a>"#).unwrap().0.rsplit_once('"').unwrap().1
}
