//! A driver's job whose classes all have native twins, so that no task needs a JVM.

use super::Description;
use crate::conf::Conf;
use crate::format::vint;
use crate::fs::FileSystems;
use crate::job::{Job, Partitioner};
use crate::operator::Protocol;
use crate::planner::classes::{COMBINER, PARTITIONER};
use crate::planner::{self, Error, Framework, MAPS, OutputCheck};
use crate::task::Registry;

/// The examples that have twins, as Apache released them in 3.4.2. Each digest is the SHA-256 of a
/// class file followed by those of its member classes.
const TWINS: [(&str, &str); 4] = [
    ("WordCount", "1ca9666f70de200672cd87e1c465445de2916541fe13a0db6e2d9f2d9af824b1"),
    ("terasort.TeraSort", "4c770c480e4ff505b2b4bbad33a323eac22c1d0dd52b2ca4535ce19531528846"),
    (
        "terasort.TeraInputFormat",
        "daef8d1c457c4e421d7d7a329b247d26ed02a742819c7b012eafdf3d599b7c79",
    ),
    (
        "terasort.TeraOutputFormat",
        "ce6b643d129fbd0d49f37c91f3d78a92f391df5aa3175a37784525c4c049ff48",
    ),
];

const TERA_PARTITIONER: &str = "org.apache.hadoop.examples.terasort.TeraSort$TotalOrderPartitioner";
const TERA_POINTS: &str = "_partition.lst";

pub fn plan(
    description: &Description,
    conf: &Conf,
    splits: usize,
    registry: &Registry,
    file_systems: &FileSystems,
) -> Result<Job, Error> {
    check_classes(description, conf)?;
    let mut conf = conf.clone();
    conf.set(MAPS, description.required::<u32>("requestedMaps")?);
    choose_side_files(description, &mut conf)?;
    let is_terasort = conf.get_trimmed(PARTITIONER.new_key).as_deref() == Some(TERA_PARTITIONER);
    if is_terasort {
        conf.unset(PARTITIONER.new_key);
    }
    let mut job = planner::plan_job(&conf, registry, file_systems, None, OutputCheck::Done)?;
    if job.plan.conf.get_int::<usize>(planner::MAPS, 0)? != splits {
        return Err(Error::Unsupported("the driver has cut other splits than we do".to_owned()));
    }
    if is_terasort {
        partition_as_terasort(&mut job, file_systems)?;
    }
    Ok(job)
}

/// Rules out what only a driver can ask for.
fn check_classes(description: &Description, conf: &Conf) -> Result<(), Error> {
    for (fact, digest) in description.family("digest.") {
        let class = fact.trim_start_matches("digest.");
        let example = class.strip_prefix("org.apache.hadoop.examples.").unwrap_or_default();
        if !TWINS.contains(&(example, digest)) {
            return Err(Error::Unsupported(format!("this build of {class} has no native twin")));
        }
    }
    if let Some(committer) = description.fact("committer") {
        return Err(Error::lacking(format_args!("the committer {committer}")));
    }
    let is_new = conf.get_bool("mapred.mapper.new-api", false);
    if conf.get(if is_new { COMBINER.old_key } else { COMBINER.new_key }).is_some() {
        return Err(Error::lacking("a combiner of the other API"));
    }
    if description.fact("writableKey") == Some("false") {
        return Err(Error::lacking("the job's serialization"));
    }
    if conf.get_bool("mapreduce.job.user.classpath.first", false) {
        return Err(Error::Unsupported("the job's own jars come before Hadoop's".to_owned()));
    }
    // Streaming's command line names each protocol both by an id and by a class. Tasks in Java go
    // by the class, and ours by the id.
    for side in ["map", "reduce"] {
        for (end, noun, role) in
            [("input", "writer", "InputWriter"), ("output", "reader", "OutputReader")]
        {
            let key = format!("stream.{side}.{end}");
            let protocol = Protocol::from_id(&conf.get_or(&key, "text"));
            let class = |protocol| format!("org.apache.hadoop.streaming.io.{protocol:?}{role}");
            let key = format!("{key}.{noun}.class");
            if conf.get_trimmed(&key).unwrap_or_else(|| class(Protocol::Text)) != class(protocol) {
                return Err(Error::lacking(format_args!("this value of {key}")));
            }
        }
    }
    Ok(())
}

/// `-files` are listed twice by now: as given, and as staged. A local job takes the first, by
/// which it can tell that a file in the caller's directory is the side file itself.
fn choose_side_files(description: &Description, conf: &mut Conf) -> Result<(), Error> {
    const CACHED: &str = "mapreduce.job.cache.files";
    if Framework::of(conf)? == Framework::Yarn {
        conf.unset("tmpfiles");
        return Ok(());
    }
    let staged = format!("{}/files/", description.staging()?.path());
    let mut files = conf.get_list(CACHED);
    files.retain(|uri| !uri.contains(&staged));
    conf.set(CACHED, files.join(","));
    Ok(())
}

/// TeraSort's driver has sampled the keys, and has cached the split points as `Text`s.
fn partition_as_terasort(job: &mut Job, file_systems: &FileSystems) -> Result<(), Error> {
    let unreadable = || Error::Invalid(format!("{TERA_POINTS} does not suit the job"));
    let plan = &mut job.plan;
    let cached = plan.side_files.iter().position(|file| file.link == TERA_POINTS);
    let path = plan.side_files.remove(cached.ok_or_else(unreadable)?).source;
    let Some(reduce) = &mut plan.reduce else { return Ok(()) };
    let bytes = file_systems.get(&path)?.read(&path)?;
    let mut rest = &bytes[..];
    let mut next_key = || {
        let len = vint::read(&mut rest).ok()?.try_into().ok()?;
        rest.split_off(..len).map(<[u8]>::to_vec)
    };
    let split_points: Option<_> = (1..reduce.reducers).map(|_| next_key()).collect();
    let (order, split_points) = (reduce.order.clone(), split_points.ok_or_else(unreadable)?);
    reduce.partitioner = Partitioner::Ranges { order, split_points };
    Ok(())
}
