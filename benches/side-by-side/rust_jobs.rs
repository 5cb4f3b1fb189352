//! Jobs on the Rust API, which this binary runs when it is started as one: `NAME IN OUT`.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Context;
use stampede::{Files, Job, Out, Result, Sum, Text, Values};

fn words(_offset: i64, line: Text, out: &mut Out<Text, i64>) -> Result<()> {
    line.for_each_word(|word| out.emit(word, 1))
}

fn pass(key: Text, value: Text, out: &mut Out<Text, Text>) -> Result<()> {
    out.emit(key, value)
}

fn pass_all(key: Text, values: &mut Values<Text, Text>, out: &mut Out<Text, Text>) -> Result<()> {
    while let Some(value) = values.next()? {
        out.emit(key, value)?;
    }
    Ok(())
}

/// The number, and the text that it is written as.
type Number<'a> = (f64, &'a str);

fn by_number(key: &str, value: Text, out: &mut Out<Number, Text>) -> Result<()> {
    out.emit((key.parse()?, key), value)
}

fn as_written(
    (_, key): Number,
    values: &mut Values<Number, Text>,
    out: &mut Out<&str, Text>,
) -> Result<()> {
    while let Some(value) = values.next()? {
        out.emit(key, value)?;
    }
    Ok(())
}

/// A user, and a time with the latest first.
type Event<'a> = (Text<'a>, Reverse<i64>);

fn by_event(user: Text, rest: &str, out: &mut Out<Event, &str>) -> Result<()> {
    let (time, value) = rest.split_once('\t').context("an event has three fields")?;
    out.emit((user, Reverse(time.parse()?)), value)
}

fn all_events(
    _: Event,
    events: &mut Values<Event, &str>,
    out: &mut Out<Event, &str>,
) -> Result<()> {
    while let Some((event, value)) = events.next_with_key()? {
        out.emit(event, value)?;
    }
    Ok(())
}

pub fn main() -> ExitCode {
    let pairs = Files::KeyValueLines;
    let jobs = [
        ("wordcount", Job::named("wordcount").map(Files::Lines, words).combine(Sum).reduce(Sum)),
        ("sort", Job::named("lines").map(pairs, pass).reduce(pass_all)),
        ("sort-records", Job::named("records").map(Files::Sequence, pass).reduce(pass_all)),
        ("sort-numbers", Job::named("numbers").map(pairs, by_number).reduce(as_written)),
        (
            "sort-events",
            Job::named("events").map(pairs, by_event).secondary_sort().reduce(all_events),
        ),
    ];
    stampede::main(&jobs.each_ref().map(|(_, job)| job), |driver| {
        let [name, input, output] = driver.args(["NAME", "IN", "OUT"])?;
        let (_, job) = jobs.iter().find(|(known, _)| *known == name).context("no such job")?;
        driver.job(job).input(input).output(output).run().map(drop)
    })
}
