//! Compares the counters that two valid runs of a job agree on, as their logs print them.

use std::collections::{BTreeMap, BTreeSet};

use super::Verdict;
use crate::job::{Counter, Plan, groups};

type Printed<'a> = BTreeMap<(&'a str, &'a str), i64>;

pub fn compare(logs: [&str; 2], plan: &Plan) -> Verdict {
    let [ours, theirs] = logs.map(parse);
    if ours.is_empty() || theirs.is_empty() {
        return Verdict::Differ("a log shows no counters; does log4j.properties hide INFO?".into());
    }
    let names = ours.keys().chain(theirs.keys()).copied();
    let names: BTreeSet<_> = names.filter(|&name| is_promised(name, plan)).collect();
    for name @ (group, counter) in &names {
        let [ours, theirs] = [&ours, &theirs].map(|side| side.get(name).copied().unwrap_or(0));
        if ours != theirs {
            let group = group.trim_end();
            return Verdict::Differ(format!(
                "{group}: {counter} is {ours} on stampede and {theirs} on Hadoop"
            ));
        }
    }
    Verdict::Agree(format!("{} compared", names.len()))
}

fn is_promised(name: (&str, &str), plan: &Plan) -> bool {
    let always =
        [Counter::MapInputRecords, Counter::MapOutputRecords, Counter::ReduceOutputRecords];
    let reduce = plan.reduce.as_ref();
    let (group, _) = name;
    if name == Counter::ReduceInputGroups.names() {
        // Otherwise the count depends on how keys that tie in the order happen to fall.
        return reduce.is_some_and(|reduce| reduce.order == reduce.grouping);
    }
    if groups::BUILT_IN.contains(&group) || [groups::INPUT, groups::OUTPUT].contains(&group) {
        return always.iter().any(|counter| counter.names() == name);
    }
    // A combiner may count too, and runs any number of times.
    let combines = reduce.and_then(|reduce| reduce.combiner.as_deref());
    let may_count = |class| class == crate::operator::PIPE_COMBINER || plan.java.is_some();
    group != "Shuffle Errors" && !combines.is_some_and(may_count)
}

/// The sums over every `Counters:` block of a log.
fn parse(log: &str) -> Printed<'_> {
    let mut counters = Printed::new();
    let (mut in_block, mut group) = (false, "");
    for line in log.lines() {
        match line.strip_prefix('\t').filter(|_| in_block) {
            None => in_block = line.contains("Job: Counters: "),
            Some(line) => match line.strip_prefix('\t').and_then(|line| line.rsplit_once('=')) {
                Some((name, value)) => {
                    let sum = counters.entry((group, name)).or_default();
                    *sum = sum.wrapping_add(value.parse().unwrap_or(0));
                }
                None => group = line,
            },
        }
    }
    counters
}
