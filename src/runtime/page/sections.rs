//! The parts of the page that are lists and tables.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::links::Logs;
use super::text::{self, clip, number, percent};
use crate::job::{Counter, Failure};
use crate::runtime::chronicle::{Entry, Fate, Story};
use crate::schedule::PhaseProgress;

const FAILURES: usize = 20;
const DETAIL_LINES: usize = 40;
const LONGEST: usize = 8;
/// Far beyond Hadoop's limit, which a job may raise.
const COUNTERS_PER_GROUP: usize = 200;

pub fn overview(story: &Story) -> Markup {
    let count = |is: fn(&Fate) -> bool| story.ended.iter().filter(|e| is(&e.fate)).count() as u64;
    let attempts = [
        ("succeeded", "succeeded", count(|fate| matches!(fate, Fate::Succeeded))),
        ("failed", "failed", count(|fate| matches!(fate, Fate::Failed(_)))),
        ("killed", "killed", count(|fate| matches!(fate, Fate::Killed(_)))),
    ];
    let locality = [
        ("succeeded", "on the node", story.counters.get(Counter::DataLocalMaps)),
        ("near", "in the rack", story.counters.get(Counter::RackLocalMaps)),
        ("killed", "elsewhere", story.counters.get(Counter::OtherLocalMaps)),
    ];
    let total = |parts: &[(&str, &str, u64)]| parts.iter().map(|part| part.2).sum::<u64>();
    html! {
        div class="cards" {
            (phase("Maps", "map", story.progress.maps))
            @if story.progress.reduces.total > 0 { (phase("Reduces", "reduce", story.progress.reduces)) }
            section id="attempts" {
                h2 { "Attempts" }
                p class="figure" { (number(total(&attempts))) small { " ended" } }
                (shares(&attempts, total(&attempts)))
            }
            @if total(&locality) > 0 {
                section id="locality" {
                    h2 { "Locality" }
                    p class="figure" {
                        (percent(locality[0].2 as f64, total(&locality) as f64).floor()) "%"
                        small { " data-local" }
                    }
                    (shares(&locality, total(&locality)))
                }
            }
        }
    }
}

fn phase(
    title: &str,
    class: &str,
    PhaseProgress { total, done, running, fraction }: PhaseProgress,
) -> Markup {
    let settled = percent(done.into(), total.into());
    let underway = (f64::from(fraction) * 100.0 - settled).max(0.0);
    html! {
        section id=(title.to_lowercase()) {
            h2 { (title) }
            p class="figure" { ((settled + underway + 0.001).floor()) "%" }
            div class="meter" {
                i class=(class) style=(width(settled)) {}
                i class={ (class) " pale" } style=(width(underway)) {}
            }
            p class="note" {
                (number(done)) " of " (number(total)) " done"
                @if running > 0 { ", " (number(running)) " running" }
            }
        }
    }
}

/// A bar of parts, each with its class, its name and its size.
fn shares(parts: &[(&str, &str, u64)], total: u64) -> Markup {
    let parts = parts.iter().filter(|part| part.2 > 0);
    html! {
        div class="meter" {
            @for (class, _, count) in parts.clone() {
                i class=(class) style=(width(percent(*count as f64, total as f64))) {}
            }
        }
        p class="note legend" {
            @for (class, name, count) in parts { span { i class=(class) {} (number(count)) " " (name) } }
        }
    }
}

fn width(percent: f64) -> String {
    format!("width:{percent:.2}%")
}

pub fn failure(failure: &Failure) -> Markup {
    html! {
        p class="message" { (clip(&failure.message, 2000)) }
        (details(failure))
    }
}

fn details(failure: &Failure) -> Markup {
    html! {
        @if !failure.details.is_empty() {
            pre { @for line in failure.details.iter().take(DETAIL_LINES) { (clip(line, 500)) "\n" } }
        }
    }
}

pub fn failures(story: &Story) -> Markup {
    let failed = story.ended.iter().rev().filter_map(|entry| match &entry.fate {
        Fate::Failed(failure) => Some((entry, failure)),
        _ => None,
    });
    let (count, logs) = (failed.clone().count(), Logs::of(story));
    html! {
        @if count > 0 {
            section id="failures" {
                h2 { "Failed attempts" }
                @if count > FAILURES { p class="note" { "The latest " (FAILURES) " of " (number(count)) "." } }
                @for (index, (entry, failure)) in failed.take(FAILURES).enumerate() {
                    details id=(text::attempt(entry.attempt)) open[index == 0] {
                        summary { code { (text::attempt(entry.attempt)) } " " (clip(&failure.message, 300)) }
                        (details(failure))
                        p class="note" {
                            "On " (entry.host)
                            @if entry.is_map() { ", reading " code { (clip(&entry.input, 500)) } }
                            @if let Some(url) = logs.of_attempt(entry) { " · " a href=(url) { "logs" } }
                        }
                    }
                }
            }
        }
    }
}

/// Stragglers are among those that run, so while there are any, only those are listed.
pub fn longest(story: &Story) -> Markup {
    let (now, logs) = (story.now(), Logs::of(story));
    let (title, mut entries): (_, Vec<&Entry>) = match story.running.is_empty() {
        true => ("Longest attempts", story.ended.iter().collect()),
        false => ("Running longest", story.running.values().collect()),
    };
    let took = |entry: &Entry| entry.until(now).saturating_sub(entry.stay.started);
    entries.sort_by_key(|entry| Reverse(took(entry)));
    html! {
        @if !entries.is_empty() {
            section id="longest" {
                h2 { (title) }
                table {
                    tr { th { "Attempt" } th { "Node" } th class="n" { "Time" } th { "State" } th { "Input or status" } th {} }
                    @for entry in entries.iter().take(LONGEST) {
                        tr {
                            td { code { (text::attempt(entry.attempt)) } }
                            td { (entry.host) }
                            td class="n" { (text::span(took(entry))) }
                            td { (verdict(entry)) }
                            td class="wide" { (clip(if entry.status.is_empty() { &entry.input } else { &entry.status }, 300)) }
                            td { @if let Some(url) = logs.of_attempt(entry) { a href=(url) { "logs" } } }
                        }
                    }
                }
            }
        }
    }
}

pub fn verdict(entry: &Entry) -> String {
    match &entry.fate {
        Fate::Running(fraction) => format!("running, {:.0}%", fraction * 100.0),
        Fate::Succeeded => "succeeded".to_owned(),
        Fate::Failed(_) => "failed".to_owned(),
        Fate::Killed(reason) => format!("killed: {}", clip(reason, 80)),
    }
}

pub fn counters(story: &Story) -> Markup {
    let groups = story.counters.in_print_order();
    html! {
        @if !groups.is_empty() {
            section id="counters" {
                h2 { "Counters" }
                @if story.end.is_none() { p class="note" { "Of the tasks that are done." } }
                div class="columns" {
                    @for group in &groups {
                        table {
                            caption { (clip(&group.name, 200)) }
                            @for (name, value) in group.counters.iter().take(COUNTERS_PER_GROUP) {
                                tr { td class="wide" { (clip(name, 200)) } td class="n" { (number(value)) } }
                            }
                            @if group.counters.len() > COUNTERS_PER_GROUP {
                                tr { td { "and " (group.counters.len() - COUNTERS_PER_GROUP) " more" } td {} }
                            }
                        }
                    }
                }
            }
        }
    }
}
