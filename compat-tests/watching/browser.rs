//! The page in headless Chromium, which is driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;

struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    _profile: tempfile::TempDir,
}

impl Browser {
    fn start() -> Browser {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"]);
        command.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        command.args(["--disable-background-networking", "--disable-component-update"]);
        command.args(["--disable-sync", "--no-proxy-server", "--remote-debugging-pipe"]);
        command.args([
            "--window-size=1280,900",
            &format!("--user-data-dir={}", profile.path().display()),
        ]);
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Browser { process, answers, session: None, calls: 0, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = Vec::new();
            self.answers.read_until(0, &mut message).unwrap();
            assert!(message.pop().is_some(), "chromium has ended, or is not installed");
            let mut answer: Value = serde_json::from_slice(&message).unwrap();
            if answer["id"] == self.calls {
                return answer["result"].take();
            }
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression}))["result"]["value"].take()
    }

    #[track_caller]
    fn await_text(&mut self, text: &str) {
        let shown = format!("document.body.innerText.includes({})", json!(text));
        wait_until(&shown, || (self.evaluate(&shown) == true).then_some(()));
    }

    /// Leaves a picture of the whole page in cargo's `target/tmp`, for people to look at.
    fn photograph(&mut self, name: &str) {
        let picture = self.call("Page.captureScreenshot", json!({"captureBeyondViewport": true}));
        let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), png).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes the pipe first, on which Chromium exits.
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "long suite"]
fn the_page_follows_its_job_in_a_browser() {
    let mut job =
        Watched::start(&["fail", "hold-map", "hold-reduce"], "-D stampede.report=page.html");
    job.await_page("", "Failed attempts");
    let mut browser = Browser::start();
    browser.call("Page.navigate", json!({"url": job.tracking_url()}));
    browser.await_text("0 of 3 done");
    browser.await_text("<script>alert(1)</script> cannot log in with <hidden>");
    assert_eq!(browser.evaluate("document.querySelector('h1').innerText"), NAME);
    assert_eq!(browser.evaluate("document.scripts.length"), 1);
    browser.photograph("page-mapping");

    browser.evaluate("window.loaded = 'once'; document.querySelector('details').open = false");
    job.open("map");
    browser.await_text("0 of 2 done, 2 running");
    assert_eq!(
        browser.evaluate("window.loaded + document.querySelector('details').open"),
        "oncefalse"
    );
    let widest = "Math.max(...[...document.querySelectorAll('rect')].map(r => r.getBoundingClientRect().width))";
    assert!(browser.evaluate(widest).as_f64().unwrap() > 100.0);
    browser.photograph("page-reducing");

    job.open("reduce");
    job.end().ok();
    await_end(&job.id);
    browser.await_text("no longer live");
    browser.evaluate("document.querySelector('#stale a').click()");
    browser.await_text("Job Overview");

    let saved = format!("file://{}", job.case.path("page.html").display());
    browser.call("Page.navigate", json!({"url": saved}));
    browser.await_text("Records by reducer");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true);
    browser.photograph("page-saved");
}
