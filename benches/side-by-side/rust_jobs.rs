//! Jobs on the Rust API, which this binary runs when it is started as one: `NAME IN OUT`.

use std::process::ExitCode;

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

pub fn main() -> ExitCode {
    let count = Job::named("wordcount").map(Files::Lines, words).combine(Sum).reduce(Sum);
    let lines = Job::named("sort").map(Files::KeyValueLines, pass).reduce(pass_all);
    let records = Job::named("sort-records").map(Files::Sequence, pass).reduce(pass_all);
    stampede::main(&[&count, &lines, &records], |driver| {
        let [name, input, output] = driver.args(["NAME", "IN", "OUT"])?;
        let job = match name {
            "wordcount" => &count,
            "sort" => &lines,
            _ => &records,
        };
        driver.job(job).input(input).output(output).run().map(drop)
    })
}
