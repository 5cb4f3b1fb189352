//! Counts the words of text files.

use super::{Driver, Error, usage};
use crate::api::{Out, Text, operators};
use crate::format::{RecordTypes, WritableType};
use crate::operator::Sum;
use crate::task::Registry;

const MAPPER: &str = "org.apache.hadoop.examples.WordCount$TokenizerMapper";
const REDUCER: &str = "org.apache.hadoop.examples.WordCount$IntSumReducer";

pub fn register(registry: &mut Registry) {
    operators::stand_in(MAPPER, words, registry);
    registry.add_reducer(REDUCER, Sum::<4>::new);
}

/// Java cuts words from a `String`, in which bytes that are not UTF-8 have been replaced.
#[inline]
fn words((): (), line: Text, out: &mut Out<Text, i32>) -> anyhow::Result<()> {
    let decoded = (!line.0.is_ascii()).then(|| line.lossy());
    let line = decoded.as_ref().map_or(line, |text| Text(text.as_bytes()));
    line.for_each_word(|word| out.emit(word, 1))
}

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let Some((output, inputs @ [_, ..])) = args.split_last() else {
        return usage("wordcount <in> [<in>...] <out>");
    };
    let job = (driver.job("word count").inputs(inputs).output(output))
        .mapper(MAPPER)
        .combiner(REDUCER)
        .reducer(REDUCER)
        .output_types(&RecordTypes::new(WritableType::Text, WritableType::Int));
    driver.run(job)
}
