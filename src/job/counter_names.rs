//! The names by which Hadoop's code and files know the counters that we keep by display name.

use super::groups;

/// Each group's display name and class, and its counters' display names and constants.
type Group = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const GROUPS: [Group; 5] = [
    (groups::FILE_SYSTEM, "org.apache.hadoop.mapreduce.FileSystemCounter", FILE_SYSTEM),
    (groups::JOB, "org.apache.hadoop.mapreduce.JobCounter", JOB),
    (groups::FRAMEWORK, "org.apache.hadoop.mapreduce.TaskCounter", FRAMEWORK),
    (
        groups::INPUT,
        "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter",
        &[("Bytes Read", "BYTES_READ")],
    ),
    (
        groups::OUTPUT,
        "org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter",
        &[("Bytes Written", "BYTES_WRITTEN")],
    ),
];

const FILE_SYSTEM: &[(&str, &str)] = &[
    ("Number of bytes read", "BYTES_READ"),
    ("Number of bytes written", "BYTES_WRITTEN"),
    ("Number of read operations", "READ_OPS"),
    ("Number of large read operations", "LARGE_READ_OPS"),
    ("Number of write operations", "WRITE_OPS"),
    ("Number of bytes read erasure-coded", "BYTES_READ_EC"),
];

const JOB: &[(&str, &str)] = &[
    ("Failed map tasks", "NUM_FAILED_MAPS"),
    ("Failed reduce tasks", "NUM_FAILED_REDUCES"),
    ("Killed map tasks", "NUM_KILLED_MAPS"),
    ("Killed reduce tasks", "NUM_KILLED_REDUCES"),
    ("Launched map tasks", "TOTAL_LAUNCHED_MAPS"),
    ("Launched reduce tasks", "TOTAL_LAUNCHED_REDUCES"),
    ("Other local map tasks", "OTHER_LOCAL_MAPS"),
    ("Data-local map tasks", "DATA_LOCAL_MAPS"),
    ("Rack-local map tasks", "RACK_LOCAL_MAPS"),
    ("Total time spent by all map tasks (ms)", "MILLIS_MAPS"),
    ("Total time spent by all reduce tasks (ms)", "MILLIS_REDUCES"),
];

const FRAMEWORK: &[(&str, &str)] = &[
    ("Map input records", "MAP_INPUT_RECORDS"),
    ("Map output records", "MAP_OUTPUT_RECORDS"),
    ("Map skipped records", "MAP_SKIPPED_RECORDS"),
    ("Map output bytes", "MAP_OUTPUT_BYTES"),
    ("Map output materialized bytes", "MAP_OUTPUT_MATERIALIZED_BYTES"),
    ("Input split bytes", "SPLIT_RAW_BYTES"),
    ("Combine input records", "COMBINE_INPUT_RECORDS"),
    ("Combine output records", "COMBINE_OUTPUT_RECORDS"),
    ("Reduce input groups", "REDUCE_INPUT_GROUPS"),
    ("Reduce shuffle bytes", "REDUCE_SHUFFLE_BYTES"),
    ("Reduce input records", "REDUCE_INPUT_RECORDS"),
    ("Reduce output records", "REDUCE_OUTPUT_RECORDS"),
    ("Reduce skipped groups", "REDUCE_SKIPPED_GROUPS"),
    ("Reduce skipped records", "REDUCE_SKIPPED_RECORDS"),
    ("Spilled Records", "SPILLED_RECORDS"),
    ("Shuffled Maps ", "SHUFFLED_MAPS"),
    ("Failed Shuffles", "FAILED_SHUFFLE"),
    ("Merged Map outputs", "MERGED_MAP_OUTPUTS"),
    ("GC time elapsed (ms)", "GC_TIME_MILLIS"),
    ("CPU time spent (ms)", "CPU_MILLISECONDS"),
    ("Physical memory (bytes) snapshot", "PHYSICAL_MEMORY_BYTES"),
    ("Virtual memory (bytes) snapshot", "VIRTUAL_MEMORY_BYTES"),
    ("Total committed heap usage (bytes)", "COMMITTED_HEAP_BYTES"),
    ("Peak Map Physical memory (bytes)", "MAP_PHYSICAL_MEMORY_BYTES_MAX"),
    ("Peak Map Virtual memory (bytes)", "MAP_VIRTUAL_MEMORY_BYTES_MAX"),
    ("Peak Reduce Physical memory (bytes)", "REDUCE_PHYSICAL_MEMORY_BYTES_MAX"),
    ("Peak Reduce Virtual memory (bytes)", "REDUCE_VIRTUAL_MEMORY_BYTES_MAX"),
];

/// The class behind one of Hadoop's groups. Any other group has only the one name.
pub fn internal_group(group: &str) -> &str {
    GROUPS.iter().find(|known| known.0 == group).map_or(group, |known| known.1)
}

/// The constant behind one of Hadoop's counters. Any other counter has only the one name.
pub fn internal_counter(group: &str, name: &str) -> String {
    let known = GROUPS.iter().find(|known| known.0 == group).map_or(&[][..], |known| known.2);
    let constant = |name: &str| known.iter().find(|known| known.0 == name).map(|known| known.1);
    let of_scheme = || {
        let (scheme, name) = name.split_once(": ")?;
        Some(format!("{scheme}_{}", constant(name)?))
    };
    constant(name).map(str::to_owned).or_else(of_scheme).unwrap_or_else(|| name.to_owned())
}
