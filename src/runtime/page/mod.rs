//! A job's page: one file of HTML that needs no other, and whose size does not grow with the job.

mod access;
mod links;
mod sections;
mod server;
mod skew;
#[cfg(test)]
mod tests;
mod text;
mod timeline;

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
pub(super) use links::node_log_url;
use maud::{DOCTYPE, Markup, PreEscaped, html};
pub(super) use server::PageServer;
use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::chronicle::{Chronicle, Story};
use super::{Outcome, Report};
use crate::conf::Conf;
use crate::job::Failure;

const LOGGER: &str = "stampede.Client";
const REPORT: &str = "stampede.report";
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("live.js");

/// Keys are the job's data, and by default YARN lets every user open its page.
#[derive(Clone, Copy, PartialEq)]
enum Reader {
    Owner,
    Anyone,
}

/// The page of a job that has not ended keeps itself up to date.
fn render(story: &Story, reader: Reader) -> String {
    // Behind the proxy we share an origin with the ResourceManager, so no other script may run.
    let policy = format!(
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
         script-src 'sha256-{}'; base-uri 'none'; form-action 'none'",
        BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
    );
    let state = state(story);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (state) ": " (text::clip(&story.name, 80)) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                p id="stale" hidden { "This page is no longer live. " a href="" { "Reload it" } }
                main {
                    (header(story, state))
                    @if story.id.local || story.master.is_some() {
                        (sections::overview(story))
                    } @else {
                        section { "No ApplicationMaster has reported on this job's tasks." }
                    }
                    (sections::failures(story))
                    (timeline::render(story))
                    (skew::render(story, reader))
                    (sections::longest(story))
                    (sections::counters(story))
                    footer { "stampede " (env!("CARGO_PKG_VERSION")) }
                }
                @if story.end.is_none() {
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        }
    };
    page.into_string()
}

/// Ends the job's chronicle, and gives the report its page if that is to be saved.
pub(super) fn conclude(chronicle: &Chronicle, report: &mut Report) {
    chronicle.finish(&report.outcome, &report.counters);
    let story = chronicle.story();
    report.page = story.conf.get_trimmed(REPORT).map(|_| render(&story, Reader::Owner));
}

fn state(story: &Story) -> &'static str {
    match story.end {
        None | Some((_, Outcome::Submitted)) => "Running",
        Some((_, Outcome::Succeeded)) => "Succeeded",
        Some((_, Outcome::Failed(_))) => "Failed",
        Some((_, Outcome::Killed)) => "Killed",
    }
}

fn header(story: &Story, state: &str) -> Markup {
    html! {
        header {
            h1 { (text::clip(&story.name, 200)) }
            span id="state" class={ "state " (state.to_lowercase()) } { (state) }
        }
        dl class="facts" {
            div { dt { "Job" } dd { (story.id.to_string()) } }
            div { dt { "User" } dd { (story.user) } }
            @if !story.id.local { div { dt { "Queue" } dd { (story.queue) } } }
            div { dt { "Submitted" } dd { (text::moment(story.submitted)) } }
            div { dt { "Elapsed" } dd { (text::span(story.now().saturating_sub(story.submitted))) } }
            @if let Some(master) = &story.master {
                div {
                    dt { "ApplicationMaster" }
                    dd {
                        a href=(links::Logs::of(story).url(master, story.id)) { (master.node.host) }
                        @let life = master.container.attempt.attempt;
                        @if life > 1 { ", attempt " (life) }
                    }
                }
            }
        }
        @if let Some((_, Outcome::Failed(cause))) = &story.end {
            section class="cause" { h2 { "Why it failed" } (sections::failure(cause)) }
        }
    }
}

/// Where `stampede.report` wants a job's page: in a file, or in a directory under the job's id.
pub(super) struct Destination(PathBuf);

impl Destination {
    /// Fails before the job starts if the page could not be saved after it.
    pub fn of(conf: &Conf) -> Result<Option<Destination>, Failure> {
        let Some(named) = conf.get_trimmed(REPORT) else { return Ok(None) };
        let path = Path::new(&named);
        let is_dir = path.is_dir() || named.ends_with('/');
        let dir = if is_dir { path } else { path.parent().unwrap_or(path) };
        tempfile::tempfile_in(Path::new(".").join(dir)).map_err(|error| {
            Failure::bad_job(format!(
                "{REPORT}: cannot write the local file {named}: {}",
                error.kind()
            ))
        })?;
        Ok(Some(Destination(path.to_owned())))
    }

    /// The job's outcome stands whether or not this works.
    pub fn save(&self, Report { job, page, .. }: &Report) {
        let path =
            if self.0.is_dir() { self.0.join(format!("{job}.html")) } else { self.0.clone() };
        let shown = path.display();
        match page.as_ref().map(|page| std::fs::write(&path, page)) {
            Some(Ok(())) => info!(target: LOGGER, "The job's page is in {shown}"),
            Some(Err(error)) => warn!(target: LOGGER, "{shown} could not be written: {error}"),
            None => warn!(target: LOGGER, "{shown} is not written, since the job may still run"),
        }
    }
}
