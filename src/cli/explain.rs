//! `stampede explain`: a job's plan, or the reason why it has none.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::HumanBytes;

use super::command::JobCommand;
use super::{Site, log, stock, submit};
use crate::conf::Origin;
use crate::job::{InputFormat, Job, Partitioner, Plan};
use crate::planner::java::Verdict;
use crate::planner::{self, Framework, settings};

pub fn run(site: &Site, command: &JobCommand) -> Result<u8> {
    let (rows, code) = match command.judge(site) {
        Ok(Verdict { level, reason, job }) => {
            let native = if reason.is_empty() { "yes".to_owned() } else { format!("no: {reason}") };
            let mut rows = vec![("Native", native), ("Level", level.to_string())];
            match &job {
                Some(job) => rows.extend(describe(job)?),
                None => rows.push(("", fate_of_stock_job().to_owned())),
            }
            (rows, u8::from(job.is_none()))
        }
        Err(error) => (vec![("Cannot start", error.to_string())], 1),
    };
    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut previous = "";
    for (label, text) in rows {
        let shown = if label == std::mem::replace(&mut previous, label) { "" } else { label };
        writeln!(out, "{shown:<13}{}", log::printable(&text))?;
    }
    out.flush()?;
    Ok(code)
}

fn fate_of_stock_job() -> &'static str {
    match stock::Hadoop::find() {
        Ok(_) => "it goes to the stock hadoop command, unless stampede.fallback is false",
        Err(_) => "it is refused, since there is no stock hadoop command",
    }
}

type Row = (&'static str, String);

fn describe(Job { plan, splits }: &Job) -> Result<Vec<Row>> {
    let conf = &plan.conf;
    let total: u64 = splits.iter().map(|split| split.len()).sum();
    let input = match plan.input {
        _ if plan.java.is_some() => format!("read by the job's classes, {}", HumanBytes(total)),
        InputFormat::Generated { rows, .. } => format!("{rows} generated rows"),
        format => format!("{format:?}, {}", HumanBytes(total)),
    };
    let mut rows = vec![
        ("Runs", submit::describe_cluster(conf, Framework::of(conf)?)),
        ("Input", input),
        ("Maps", splits.len().to_string()),
        ("Mapper", operator(&plan.mapper, plan)),
        ("Reduces", plan.reducers().to_string()),
    ];
    if let Some(reduce) = &plan.reduce {
        let partitioner = match &reduce.partitioner {
            _ if plan.java.is_some() => "by the job's classes".to_owned(),
            Partitioner::Hash => "a hash of the key".to_owned(),
            Partitioner::Ranges { .. } => "ranges of keys".to_owned(),
            _ => "a hash of fields of the key".to_owned(),
        };
        let comparator = conf.get_trimmed("mapreduce.job.output.key.comparator.class");
        rows.push(("Partition", partitioner));
        rows.push(("Order", comparator.unwrap_or(format!("that of {}", reduce.types.key))));
        rows.extend(reduce.combiner.iter().map(|name| ("Combiner", operator(name, plan))));
        rows.push(("Reducer", operator(&reduce.reducer, plan)));
    }
    let output = match &plan.java {
        Some(java) if java.own_committer => "written and committed by the job's classes".to_owned(),
        Some(_) => "written by the job's classes".to_owned(),
        None => format!("{:?}, {}", plan.output.format, plan.output.dir),
    };
    rows.push(("Output", output));
    rows.extend(plan.side_files.iter().map(|file| {
        let unpacked = if file.unpack { ", unpacked" } else { "" };
        ("Side files", format!("{} from {}{unpacked}", file.link, file.source))
    }));
    let own = |key: &&str| conf.origin(key).is_some_and(|origin| origin >= Origin::Resource);
    let idle = conf.iter_raw().map(|(key, _)| key).filter(own).filter(|key| settings::is_idle(key));
    // What is idle for the engine may well matter to a JVM.
    rows.extend(idle.filter(|_| plan.java.is_none()).map(|key| ("No effect", key.to_owned())));
    rows.extend(splits.iter().enumerate().map(|(index, split)| {
        let hosts = if split.hosts.is_empty() { "any host" } else { &split.hosts.join(",") };
        ("Splits", format!("m_{index:06}  {split}  {hosts}"))
    }));
    Ok(rows)
}

fn operator(name: &str, plan: &Plan) -> String {
    let command = planner::streaming::command_of(name, &plan.conf);
    command.map_or_else(|| name.to_owned(), |command| format!("the command {command}"))
}
