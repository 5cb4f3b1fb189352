//! Counters: free-form groups of named sums, with Hadoop's own among them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::conf::{self, Conf};

/// The display names of Hadoop's groups. The trailing spaces are Hadoop's, and tools match them.
pub mod groups {
    pub const FILE_SYSTEM: &str = "File System Counters";
    pub const JOB: &str = "Job Counters ";
    pub const FRAMEWORK: &str = "Map-Reduce Framework";
    pub const INPUT: &str = "File Input Format Counters ";
    pub const OUTPUT: &str = "File Output Format Counters ";

    /// The groups that print first, and that do not count towards a job's limits.
    pub const BUILT_IN: [&str; 3] = [FILE_SYSTEM, JOB, FRAMEWORK];
}

macro_rules! counters {
    ($($variant:ident = $group:ident $name:literal,)*) => {
        /// The counters of Hadoop's that we keep, in the order in which it prints them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter { $($variant,)* }

        impl Counter {
            const NAMES: &[(&str, &str)] = &[$((groups::$group, $name),)*];
        }
    };
}

counters! {
    FailedMaps = JOB "Failed map tasks",
    FailedReduces = JOB "Failed reduce tasks",
    KilledMaps = JOB "Killed map tasks",
    KilledReduces = JOB "Killed reduce tasks",
    LaunchedMaps = JOB "Launched map tasks",
    LaunchedReduces = JOB "Launched reduce tasks",
    OtherLocalMaps = JOB "Other local map tasks",
    DataLocalMaps = JOB "Data-local map tasks",
    RackLocalMaps = JOB "Rack-local map tasks",
    MapMillis = JOB "Total time spent by all map tasks (ms)",
    ReduceMillis = JOB "Total time spent by all reduce tasks (ms)",
    MapInputRecords = FRAMEWORK "Map input records",
    MapOutputRecords = FRAMEWORK "Map output records",
    MapOutputBytes = FRAMEWORK "Map output bytes",
    MapOutputMaterializedBytes = FRAMEWORK "Map output materialized bytes",
    CombineInputRecords = FRAMEWORK "Combine input records",
    CombineOutputRecords = FRAMEWORK "Combine output records",
    ReduceInputGroups = FRAMEWORK "Reduce input groups",
    ReduceShuffleBytes = FRAMEWORK "Reduce shuffle bytes",
    ReduceInputRecords = FRAMEWORK "Reduce input records",
    ReduceOutputRecords = FRAMEWORK "Reduce output records",
    SpilledRecords = FRAMEWORK "Spilled Records",
    ShuffledMaps = FRAMEWORK "Shuffled Maps ",
    FailedShuffles = FRAMEWORK "Failed Shuffles",
    MergedMapOutputs = FRAMEWORK "Merged Map outputs",
    BytesRead = INPUT "Bytes Read",
    BytesWritten = OUTPUT "Bytes Written",
}

impl Counter {
    /// The display names of the group and of the counter.
    pub fn names(self) -> (&'static str, &'static str) {
        Counter::NAMES[self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CounterGroup {
    pub name: String,
    pub counters: Vec<(String, i64)>,
}

/// Groups and counters by display name. Hadoop's limits keep both few, so they are searched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    groups: Vec<CounterGroup>,
}

/// How many counters and groups of its own a job may have.
#[derive(Clone, Copy, Debug)]
pub struct CounterLimits {
    max_counters: usize,
    max_groups: usize,
}

impl CounterLimits {
    pub fn of(conf: &Conf) -> Result<CounterLimits, conf::Error> {
        Ok(CounterLimits {
            max_counters: conf.get_int("mapreduce.job.counters.max", 120)?,
            max_groups: conf.get_int("mapreduce.job.counters.groups.max", 50)?,
        })
    }
}

impl Counters {
    /// Adds to a counter, creating it if need be. Sums wrap, as Java's do.
    pub fn add_named(&mut self, group: &str, name: &str, amount: i64) {
        let at = self.groups.iter().position(|known| known.name == group).unwrap_or_else(|| {
            self.groups.push(CounterGroup { name: group.to_owned(), counters: Vec::new() });
            self.groups.len() - 1
        });
        let counters = &mut self.groups[at].counters;
        match counters.iter_mut().find(|(known, _)| known == name) {
            Some((_, value)) => *value = value.wrapping_add(amount),
            None => counters.push((name.to_owned(), amount)),
        }
    }

    pub fn add(&mut self, counter: Counter, amount: u64) {
        let (group, name) = counter.names();
        self.add_named(group, name, amount as i64);
    }

    /// Counts traffic with the file system of `scheme`. Hadoop prints both figures even if one is 0.
    pub fn add_traffic(&mut self, scheme: &str, read: u64, written: u64) {
        for (what, bytes) in [("read", read), ("written", written)] {
            let name = format!("{}: Number of bytes {what}", scheme.to_uppercase());
            self.add_named(groups::FILE_SYSTEM, &name, bytes as i64);
        }
    }

    pub fn get_named(&self, group: &str, name: &str) -> Option<i64> {
        let group = self.groups.iter().find(|known| known.name == group)?;
        group.counters.iter().find(|(known, _)| known == name).map(|&(_, value)| value)
    }

    pub fn get(&self, counter: Counter) -> u64 {
        let (group, name) = counter.names();
        self.get_named(group, name).unwrap_or(0) as u64
    }

    pub fn merge(&mut self, other: &Counters) {
        for group in &other.groups {
            for (name, amount) in &group.counters {
                self.add_named(&group.name, name, *amount);
            }
        }
    }

    pub fn groups(&self) -> &[CounterGroup] {
        &self.groups
    }

    /// Says which of Hadoop's limits on the number of counters and of groups is passed, if any.
    pub fn check_limits(&self, limits: CounterLimits) -> Result<(), String> {
        let CounterLimits { max_counters, max_groups } = limits;
        let limited = || self.groups.iter().filter(|g| !groups::BUILT_IN.contains(&&*g.name));
        let counters: usize = limited().map(|group| group.counters.len()).sum();
        let groups = limited().count();
        if counters > max_counters {
            Err(format!("Too many counters: {counters} max={max_counters}"))
        } else if groups > max_groups {
            Err(format!("Too many counter groups: {groups} max={max_groups}"))
        } else {
            Ok(())
        }
    }

    /// The groups and their counters as Hadoop lists them.
    pub fn in_print_order(&self) -> Vec<CounterGroup> {
        let mut sorted = self.groups.clone();
        sorted.sort_by_cached_key(|group| {
            let rank = groups::BUILT_IN.iter().position(|name| *name == group.name);
            (rank.unwrap_or(usize::MAX), super::internal_group(&group.name).to_owned())
        });
        for CounterGroup { name: group, counters } in &mut sorted {
            counters.sort_by_cached_key(|(name, _)| {
                let rank = Counter::NAMES.iter().position(|known| *known == (group, name));
                (rank.unwrap_or(usize::MAX), name.clone())
            });
        }
        sorted
    }
}

/// The block that ends Hadoop's client log, which mrjob and others parse.
impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count: usize = self.groups.iter().map(|group| group.counters.len()).sum();
        write!(f, "Counters: {count}")?;
        for group in self.in_print_order() {
            write!(f, "\n\t{}", group.name)?;
            for (name, value) in group.counters {
                write!(f, "\n\t\t{name}={value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_of_hadoops_counters_has_an_internal_name() {
        for (group, name) in Counter::NAMES {
            assert!(!crate::job::internal_counter(group, name).contains(' '), "{name}");
        }
    }

    #[test]
    fn counters_print_in_hadoops_order_whatever_order_they_came_in() {
        let mut counters = Counters::default();
        counters.add_named("zebra", "b", 1);
        counters.add_named("zebra", "a", -2);
        counters.add(Counter::BytesRead, 9);
        counters.add(Counter::ReduceInputGroups, 3);
        counters.add(Counter::MapInputRecords, 4);
        counters.merge(&counters.clone());
        let expected = "Counters: 5\n\tMap-Reduce Framework\n\t\tMap input records=8\n\
            \t\tReduce input groups=6\n\tFile Input Format Counters \n\t\tBytes Read=18\n\
            \tzebra\n\t\ta=-4\n\t\tb=2";
        assert_eq!(counters.to_string(), expected);
        let limits = |max_counters| CounterLimits { max_counters, max_groups: 2 };
        assert_eq!(counters.check_limits(limits(3)), Ok(()));
        assert_eq!(counters.check_limits(limits(2)), Err("Too many counters: 3 max=2".into()));
    }
}
