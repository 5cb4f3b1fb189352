//! How evenly the records fell on the reducers.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::Reader;
use super::text::{clip, number, percent};
use crate::runtime::chronicle::{Entry, Story};

/// With more reducers than this, a column shows the busiest of several neighbours.
const COLUMNS: usize = 200;
const BUSIEST: usize = 3;
/// A column this many times the median stands out.
const OUTLIER: u64 = 3;

pub fn render(story: &Story, reader: Reader) -> Markup {
    let mut done: Vec<&Entry> =
        story.ended.iter().filter(|entry| !entry.is_map() && entry.succeeded()).collect();
    let reducers = story.progress.reduces.total as usize;
    if done.is_empty() || reducers < 2 {
        return html! {};
    }
    done.sort_by_key(|entry| Reverse(entry.records));
    let (most, median) = (done[0].records, done[done.len() / 2].records);
    let total: u64 = done.iter().map(|entry| entry.records).sum();
    let per_column = reducers.div_ceil(COLUMNS);
    let mut columns: Vec<Option<&Entry>> = vec![None; reducers.div_ceil(per_column)];
    for entry in &done {
        columns[entry.attempt.task.index as usize / per_column].get_or_insert(entry);
    }
    html! {
        section id="skew" {
            h2 { "Records by reducer" }
            p class="note" {
                "The busiest got " (number(most)) " records, and the median is " (number(median)) "."
                @if done.len() < reducers { " " (number(done.len())) " of " (number(reducers)) " reducers are done." }
                @if per_column > 1 { " Each column is the busiest of " (per_column) " neighbours." }
            }
            div class="halves" {
                div style=(format!("max-width:{}px", columns.len() * 72)) {
                    div class="bars" {
                        @for column in &columns {
                            @if let Some(entry) = column {
                                i class=(if entry.records > median * OUTLIER { "near" } else { "reduce" })
                                    style=(format!("height:{:.1}%", percent(entry.records as f64, most as f64)))
                                    title={ "Reducer " (entry.attempt.task.index) ": " (number(entry.records)) } {}
                            } @else { i {} }
                        }
                    }
                    p class="note ends" { span { "0" } span { (number(reducers - 1)) } }
                }
                table {
                    tr { th { "Reducer" } th class="n" { "Records" } th class="n" { "Share" } th { "Largest groups" } }
                    @for entry in done.iter().take(BUSIEST) {
                        tr {
                            td { (entry.attempt.task.index) }
                            td class="n" { (number(entry.records)) }
                            td class="n" { (format!("{:.1}%", percent(entry.records as f64, total as f64))) }
                            td class="wide" {
                                @for hot in &entry.hot_keys {
                                    span class="key" {
                                        @if reader == Reader::Owner { code { (clip(&hot.key, 40)) } " " }
                                        (number(hot.records))
                                    } " "
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
