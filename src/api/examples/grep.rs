//! Counts the matches of a regular expression, and lists them by falling count.

use super::{Driver, Error, SEQUENCE_INPUT, SEQUENCE_OUTPUT, usage};
use crate::format::{RecordTypes, WritableType};
use crate::operator::{INVERSE_MAPPER, LONG_SUM_REDUCER, REGEX_MAPPER};
use crate::{output, planner};

pub fn run(driver: &mut Driver, args: &[String]) -> Result<u8, Error> {
    let [input, output, pattern, rest @ ..] = args else {
        return usage("grep <in> <out> <regex> [<group>]");
    };
    let file_systems = driver.file_systems();
    // Before the first job, so that neither a mistake nor a fallback wastes it.
    output::check_absent(&file_systems.qualify(output)?, &file_systems)?;
    driver.conf.set("mapreduce.mapper.regex", pattern);
    if let [group] = rest {
        driver.conf.set("mapreduce.mapper.regexmapper..group", group);
    }

    let counts = format!("grep-temp-{}", fastrand::u32(..i32::MAX as u32));
    let search = (driver.job("grep-search").inputs(planner::split_paths(input)).output(&counts))
        .mapper(REGEX_MAPPER)
        .combiner(LONG_SUM_REDUCER)
        .reducer(LONG_SUM_REDUCER)
        .output_format(SEQUENCE_OUTPUT)
        .output_types(&RecordTypes::new(WritableType::Text, WritableType::Long))
        .plan(&driver.registry)?;
    let sort = (driver.job("grep-sort").inputs([&counts]).output(output))
        .input_format(SEQUENCE_INPUT)
        .mapper(INVERSE_MAPPER)
        .reducers(1)
        .set(
            "mapreduce.job.output.key.comparator.class",
            "org.apache.hadoop.io.LongWritable$DecreasingComparator",
        );

    let counts = search.plan.output.dir.clone();
    let code = match driver.run_planned(search) {
        Ok(0) => driver.run(sort),
        failed => failed,
    };
    let deleted = file_systems.get(&counts)?.delete(&counts, true);
    code.and_then(|code| Ok(deleted.map(|_| code)?))
}
