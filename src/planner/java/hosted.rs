//! A driver's job whose classes run in JVMs.

use super::{Description, Level};
use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::fs::{FileSystems, Path};
use crate::job::{
    Api, InputFormat, JavaPlan, JvmOptions, Output, OutputFormat, Partitioner, Plan, ReducePhase,
    SideFile, Sorter,
};
use crate::planner::classes::{COMBINER, MAPPER, REDUCER, Role};
use crate::planner::{self, Error, Framework, paths, security, side_files};
use crate::sort::{DeclaredKey, KeyOrder};

const KEY: &str = "stampede.java.key";
const OUTPUT_DIR: &str = "mapreduce.output.fileoutputformat.outputdir";
const CHECK_STATICS: &str = "stampede.java.check-statics";

/// What the engine takes beside a JVM on YARN if it only moves bytes, and the most if it sorts.
const LEAST_ENGINE_MB: u32 = 16;
const MOST_ENGINE_MB: u32 = 160;

/// Also returns why the engine does not sort, if it does not.
pub fn plan(
    description: &Description,
    mut conf: Conf,
    file_systems: &FileSystems,
) -> Result<(Plan, Option<String>), Error> {
    if let Some(field) = description.fact("staticField") {
        return Err(Error::Unsupported(format!(
            "local tasks may share the static field {field} with the driver; if they need not, \
             set {CHECK_STATICS}=false"
        )));
    }
    for phase in ["map", "reduce"] {
        let memory_mb: u32 = description.required(&format!("{phase}Memory"))?;
        conf.set(&format!("mapreduce.{phase}.memory.mb"), memory_mb);
    }
    conf.unset("tmpfiles");
    let reducers = planner::reducers(&conf)?;
    let (order, not_sorted) = match order(description, &conf, reducers) {
        Ok(order) => (Some(order), None),
        Err(error @ Error::Usage(_)) => return Err(error),
        Err(error) => (None, Some(error.to_string())),
    };
    let sorter = match order {
        Some((_, KeyOrder::Declared(_))) => Sorter::Declared,
        Some(_) => Sorter::Engine,
        None => Sorter::Jvm,
    };
    let reduce = (reducers > 0).then(|| reduce_phase(description, &conf, reducers, order));

    // We commit in place of Hadoop's usual committer only where we can reach its directory.
    let dir = description.fact("output").map(|dir| paths::reachable(dir, file_systems));
    let own_committer = description.fact("committer").is_some()
        || matches!(dir, Some(Err(_)))
        || conf.get_bool("mapreduce.fileoutputcommitter.cleanup.skipped", false);
    let staging = description.staging()?;
    let dir = dir.and_then(Result::ok).filter(|_| !own_committer);
    let dir = dir.unwrap_or_else(|| staging.join("unused-output"));
    let side_files = files(description, &conf, file_systems)?;
    security::check(&conf, Framework::of(&conf)?, reducers > 0, &side_files, file_systems)?;
    let plan = Plan {
        name: conf.get_or("mapreduce.job.name", "N/A").into_owned(),
        input: InputFormat::Unread,
        mapper: class(&MAPPER, &conf).unwrap_or_else(|| "the identity".to_owned()),
        reduce,
        output: Output { dir, format: OutputFormat::Null, api: Api::New, lazy: false },
        side_files,
        java: Some(jvms(description, &conf, sorter, own_committer)?),
        conf,
    };
    Ok((plan, not_sorted))
}

fn class(role: &Role, conf: &Conf) -> Option<String> {
    conf.get_trimmed(role.old_key).or_else(|| conf.get_trimmed(role.new_key))
}

/// The type and the order of the keys, or why only a JVM can sort them.
fn order(
    description: &Description,
    conf: &Conf,
    reducers: u32,
) -> Result<(WritableType, KeyOrder), Error> {
    if reducers == 0 {
        return Err(Error::Unsupported("the job has nothing to sort, and runs Java".to_owned()));
    }
    Level::NativeSort.check(conf)?;
    let class: String = description.required("keyClass")?;
    if !description.required::<bool>("writableKey")? {
        return Err(Error::Unsupported(format!("{class} is not serialised as a Writable")));
    }
    let key = WritableType::from_class(&class);
    let known = KeyOrder::for_job(description.fact("comparator"), &key, conf);
    match (known, conf.get_trimmed(KEY)) {
        (Ok(order), _) => Ok((key, order)),
        (Err(why), None) => Err(Error::Unsupported(format!("{why}; {KEY} can declare the order"))),
        // The order is checked as reducers run, which is too late for rows in a database.
        (Err(why), Some(_)) if conf.get_raw(OUTPUT_DIR).is_none() => Err(Error::Unsupported(
            format!("{why}; {KEY} is only for output in files, whose commit can be withheld"),
        )),
        (Err(_), Some(text)) => match DeclaredKey::parse(&text) {
            Ok(declared) => Ok((WritableType::Other(class), KeyOrder::Declared(declared))),
            Err(mistake) => Err(Error::Usage(format!("{KEY} is {text:?}: {mistake}"))),
        },
    }
}

fn reduce_phase(
    description: &Description,
    conf: &Conf,
    reducers: u32,
    order: Option<(WritableType, KeyOrder)>,
) -> ReducePhase {
    let opaque = |fact| WritableType::Other(description.fact(fact).unwrap_or_default().to_owned());
    // Where Hadoop's classes sort, they also compress.
    let compress = order.is_some() && conf.get_bool("mapreduce.map.output.compress", false);
    let (key, order) = order.unwrap_or_else(|| (opaque("keyClass"), KeyOrder::Bytes));
    ReducePhase {
        reducers,
        types: RecordTypes::new(key, opaque("valueClass")),
        partitioner: Partitioner::Hash,
        grouping: order.clone(),
        order,
        combiner: class(&COMBINER, conf),
        reducer: class(&REDUCER, conf).unwrap_or_else(|| "the identity".to_owned()),
        compress,
    }
}

/// The distributed cache, and on YARN the job's settings and jar.
fn files(
    description: &Description,
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<SideFile>, Error> {
    let mut files = side_files::side_files(conf, file_systems)?;
    if description.job()?.local {
        return Ok(files);
    }
    let file = |source: Path, link: &str| SideFile { source, link: link.to_owned(), unpack: false };
    files.retain(|file| file.link != "job.xml" && file.link != "job.jar");
    files.push(file(description.staging()?.join("job.xml"), "job.xml"));
    if let Some(jar) = conf.get_trimmed("mapreduce.job.jar") {
        let jar = jar.split('#').next().unwrap_or_default();
        files.push(file(paths::reachable(jar, file_systems)?, JavaPlan::JOB_JAR));
    }
    Ok(files)
}

fn jvms(
    description: &Description,
    conf: &Conf,
    sorter: Sorter,
    own_committer: bool,
) -> Result<JavaPlan, Error> {
    let text = |role: &str| description.required::<String>(&format!("{role}Options"));
    // A heap that has a least size, or one of unknown size, cannot be made smaller.
    let heap_mb = |role: &str| {
        let mib = description.required::<u32>(&format!("{role}Heap")).ok();
        mib.filter(|_| sorter != Sorter::Jvm && text(role).is_ok_and(|it| !it.contains("-Xms")))
    };
    // Hadoop's sort buffer would have taken this much of the heap.
    let sort_mb: u32 = conf.get_int("mapreduce.task.io.sort.mb", 100)?;
    let moved_mb = heap_mb("map")
        .zip(heap_mb("reduce"))
        .map(|(map, reduce)| sort_mb.min(MOST_ENGINE_MB).min(map.min(reduce) / 4));
    let options = |role: &str| {
        let heap_mb = heap_mb(role).zip(moved_mb).map(|(heap, moved)| heap - moved);
        text(role).map(|text| JvmOptions { text, heap_mb })
    };
    let (map, reduce) = (options("map")?, options("reduce")?);
    let own_class_path = description.fact("ownClassPath");
    let properties = description.family("property.");
    // A failure in a used JVM is tried again, which a task with outside effects may have forbidden.
    let attempts = |role| conf.get_int::<u32>(&format!("mapreduce.{role}.maxattempts"), 4);
    let may_run_again = attempts("map")?.min(attempts("reduce")?) > 1;
    let engine_mb = moved_mb.unwrap_or(0).max(LEAST_ENGINE_MB);
    Ok(JavaPlan {
        staging: description.staging()?,
        sorter,
        own_committer,
        reuse: own_class_path.is_some() && conf.get_bool("stampede.java.reuse", may_run_again),
        java: description.required("java")?,
        hadoop_class_path: description.required("hadoopClassPath")?,
        own_class_path: own_class_path.unwrap_or_default().to_owned(),
        map,
        reduce,
        committer: options("committer")?,
        engine_mb: (!description.job()?.local).then_some(engine_mb),
        cache_dir: None,
        properties: properties.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
    })
}
