//! Counts the words of text files: `wordcount IN OUT`.

use std::process::ExitCode;

use stampede::{Files, Job, Out, Result, Sum, Text};

fn words(_offset: i64, line: Text, out: &mut Out<Text, i64>) -> Result<()> {
    line.for_each_word(|word| out.emit(word, 1))
}

fn main() -> ExitCode {
    let count = Job::named("word count").map(Files::Lines, words).combine(Sum).reduce(Sum);
    stampede::main(&[&count], |driver| {
        let [input, output] = driver.args(["IN", "OUT"])?;
        driver.job(&count).input(input).output(output).run()?;
        Ok(())
    })
}
