//! Attempts over time: how many ran in all, then a row for each node and a lane for each slot.
//!
//! A large job shows only the nodes that most need a look, and joins attempts that would be too
//! thin to see.

use std::cmp::Reverse;
use std::collections::HashMap;

use maud::{Markup, html};

use super::links::Logs;
use super::sections::verdict;
use super::text::{self, number};
use crate::runtime::chronicle::{Entry, Fate, Millis, Story};

const NODES: usize = 24;
/// Over all nodes. Beyond that, bars overlap.
const LANES: usize = 192;
const BARS: usize = 1000;
/// The steps in the curve of running attempts.
const STEPS: usize = 200;
/// The width of the drawings, in their own units.
const WIDTH: f64 = 1000.0;

/// When bars are joined, the last of these that is among them gives the colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Colour {
    Map,
    Reduce,
    Killed,
    Failed,
}

struct Bar<'a> {
    first: &'a Entry,
    attempts: usize,
    end: Millis,
    colour: Colour,
}

struct Node<'a> {
    host: &'a str,
    entries: Vec<&'a Entry>,
}

struct Axis {
    start: Millis,
    end: Millis,
}

pub fn render(story: &Story) -> Markup {
    let Some(first) = story.attempts().map(|entry| entry.stay.started).min() else {
        return html! {};
    };
    let start = first.min(story.launched);
    let axis = Axis { start, end: story.now().max(start + 1) };
    let (nodes, node_count) = notable_nodes(story, axis.end);
    let lanes: Vec<_> = nodes.iter().map(|n| n.lanes(LANES / nodes.len(), axis.end)).collect();
    let lane_count: usize = lanes.iter().map(Vec::len).sum();
    let drawn: usize = nodes.iter().map(|node| node.entries.len()).sum();
    let thinnest = if drawn <= BARS { 0 } else { axis.span().div_ceil((BARS / lane_count) as u64) };
    let lane_height = (480 / lane_count).clamp(3, 16);
    let (logs, tick) = (Logs::of(story), axis.tick());
    html! {
        section id="timeline" {
            h2 { "Timeline" }
            p class="note legend" {
                span { i class="map" {} "map" }
                span { i class="reduce pale" {} "waiting for maps, fetching" }
                span { i class="reduce" {} "reduce" }
                span { i class="failed" {} "failed" }
                span { i class="killed" {} "killed" }
            }
            div class="rows" style=(format!("--tick:{:.3}%", axis.x(start + tick) * 100.0 / WIDTH)) {
                (occupancy(story, &axis))
                @for (node, lanes) in nodes.iter().zip(&lanes) {
                    div class="host" title=(node.host) { (node.host) }
                    svg viewBox=(format!("0 0 {WIDTH} {}", lanes.len())) preserveAspectRatio="none"
                        height=(lanes.len() * lane_height) class=[(lane_height < 6).then_some("dense")] {
                        @for (lane, entries) in lanes.iter().enumerate() {
                            @for bar in join(entries, thinnest, axis.end) { (bar.render(lane, &axis, &logs)) }
                        }
                    }
                }
                div {}
                div class="axis" {
                    @for at in (0..axis.span() * 19 / 20).step_by(tick as usize) {
                        span style=(format!("left:{:.2}%", axis.x(start + at) * 100.0 / WIDTH)) { (text::span(at)) }
                    }
                }
            }
            @if node_count > nodes.len() {
                p class="note" {
                    (nodes.len()) " of " (number(node_count))
                    " nodes are shown: those with the most failures, then those that were busy last."
                }
            }
            @if thinnest > 0 { p class="note" { "Short attempts that start within " (text::span(thinnest)) " share a bar." } }
        }
    }
}

/// The nodes to show, by name, and how many there are in all.
fn notable_nodes(story: &Story, now: Millis) -> (Vec<Node<'_>>, usize) {
    let mut by_host = HashMap::<&str, Vec<&Entry>>::new();
    story.attempts().for_each(|entry| by_host.entry(&entry.host).or_default().push(entry));
    let mut nodes: Vec<_> =
        by_host.into_iter().map(|(host, entries)| Node { host, entries }).collect();
    let count = nodes.len();
    nodes.sort_by_cached_key(|Node { host, entries }| {
        let failures = entries.iter().filter(|entry| matches!(entry.fate, Fate::Failed(_))).count();
        let last =
            entries.iter().map(|entry| (entry.until(now), Reverse(entry.stay.started))).max();
        (Reverse((failures, last)), *host)
    });
    nodes.truncate(NODES);
    nodes.sort_by_key(|node| (node.host.len(), node.host));
    nodes.iter_mut().for_each(|node| node.entries.sort_by_key(|entry| entry.stay.started));
    (nodes, count)
}

impl<'a> Node<'a> {
    /// Puts each attempt in the first lane that is free at its start.
    fn lanes(&self, most: usize, now: Millis) -> Vec<Vec<&'a Entry>> {
        let mut lanes: Vec<(Millis, Vec<&Entry>)> = Vec::new();
        for &entry in &self.entries {
            let free = lanes.iter().position(|lane| lane.0 <= entry.stay.started);
            if free.is_none() && lanes.len() < most {
                lanes.push((0, Vec::new()));
            }
            let soonest = || (0..lanes.len()).min_by_key(|&lane| lanes[lane].0).unwrap_or(0);
            let lane = free.unwrap_or_else(soonest);
            lanes[lane].0 = lanes[lane].0.max(entry.until(now));
            lanes[lane].1.push(entry);
        }
        lanes.into_iter().map(|lane| lane.1).collect()
    }
}

/// One bar for the attempts that start within `thinnest` of its first. An attempt that is wide
/// enough keeps a bar of its own, unless that would lie over another.
fn join<'a>(lane: &[&'a Entry], thinnest: Millis, now: Millis) -> Vec<Bar<'a>> {
    let mut bars: Vec<Bar> = Vec::new();
    for &entry in lane {
        let colour = match entry.fate {
            Fate::Failed(_) => Colour::Failed,
            Fate::Killed(_) => Colour::Killed,
            _ if entry.is_map() => Colour::Map,
            _ => Colour::Reduce,
        };
        let started = entry.stay.started;
        let stands_alone = |bar: &Bar| bar.end <= started && entry.until(now) >= started + thinnest;
        match bars.last_mut() {
            Some(bar) if started < bar.first.stay.started + thinnest && !stands_alone(bar) => {
                bar.attempts += 1;
                (bar.end, bar.colour) = (bar.end.max(entry.until(now)), bar.colour.max(colour));
            }
            _ => bars.push(Bar { first: entry, attempts: 1, end: entry.until(now), colour }),
        }
    }
    bars
}

impl Bar<'_> {
    fn render(&self, lane: usize, axis: &Axis, logs: &Logs) -> Markup {
        let Entry { attempt, stay, .. } = self.first;
        let class = ["map", "reduce", "killed", "failed"][self.colour as usize];
        let took = text::span(self.end.saturating_sub(stay.started));
        let (title, url) = match self.attempts {
            1 => {
                let title = format!("{}: {took}, {}", text::attempt(*attempt), verdict(self.first));
                (title, logs.of_attempt(self.first))
            }
            count => (format!("{count} attempts from {}: {took}", text::attempt(*attempt)), None),
        };
        let rect = |class: &str, from: Millis, to: Millis| {
            let width = (axis.x(to) - axis.x(from)).max(1.5);
            html! {
                rect class=(class) x=(format!("{:.1}", axis.x(from))) y=(lane) width=(format!("{width:.1}")) height="1" {}
            }
        };
        let fetches = self.colour == Colour::Reduce && self.attempts == 1;
        let fetched = match self.first.fate {
            Fate::Running(fraction) if fetches && fraction <= 1.0 / 3.0 => self.end,
            _ if fetches => stay.fetched,
            _ => stay.started,
        };
        html! {
            a href=[url] {
                title { (title) }
                @if fetched > stay.started { (rect("reduce pale", stay.started, fetched)) }
                @if fetched < self.end || fetched == stay.started { (rect(class, fetched, self.end)) }
            }
        }
    }
}

/// The mean number of attempts that ran in each step of time: maps, and reduces on top.
fn occupancy(story: &Story, axis: &Axis) -> Markup {
    let (mut maps, mut all) = ([0.0; STEPS], [0.0; STEPS]);
    for entry in story.attempts() {
        let [from, to] = [entry.stay.started, entry.until(axis.end)]
            .map(|moment| axis.x(moment) / WIDTH * STEPS as f64);
        for step in from as usize..(to.ceil() as usize).min(STEPS) {
            let covered = to.min(step as f64 + 1.0) - from.max(step as f64);
            all[step] += covered;
            maps[step] += if entry.is_map() { covered } else { 0.0 };
        }
    }
    let peak = all.into_iter().fold(1.0, f64::max);
    let area = |heights: [f64; STEPS]| {
        let steps = heights.map(|height| format!("V{:.1}h1", 100.0 - height * 100.0 / peak));
        format!("M0 100{}V100z", steps.concat())
    };
    html! {
        div class="host" { "All nodes" br; small { "up to " (number(peak.round())) " at once" } }
        svg viewBox=(format!("0 0 {STEPS} 100")) preserveAspectRatio="none" height="64" {
            path class="reduce" d=(area(all)) {}
            path class="map" d=(area(maps)) {}
        }
    }
}

impl Axis {
    fn span(&self) -> Millis {
        self.end - self.start
    }

    fn x(&self, moment: Millis) -> f64 {
        (moment.clamp(self.start, self.end) - self.start) as f64 * WIDTH / self.span() as f64
    }

    /// A round time, of which the axis holds eight at most.
    fn tick(&self) -> Millis {
        let millis = [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter();
        let sixtieths = [1, 2, 5, 10, 15, 30];
        let units = [1000, 60_000].into_iter().flat_map(|unit| sixtieths.map(|count| count * unit));
        let hours = || self.span().div_ceil(8 * 3_600_000) * 3_600_000;
        millis.chain(units).find(|tick| tick * 8 >= self.span()).unwrap_or_else(hours)
    }
}
