//! Counts the words of text files.

use super::{Driver, Error, usage};
use crate::format::{RecordTypes, WritableType};
use crate::operator::{OnText, Sum, TokenCount};
use crate::task::Registry;

const MAPPER: &str = "org.apache.hadoop.examples.WordCount$TokenizerMapper";
const REDUCER: &str = "org.apache.hadoop.examples.WordCount$IntSumReducer";

pub fn register(registry: &mut Registry) {
    registry.add_mapper(MAPPER, |_| Ok(OnText(TokenCount::<4>)));
    registry.add_reducer(REDUCER, Sum::<4>::new);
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
