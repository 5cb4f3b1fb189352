//! `stampede explain`: a job's plan, or the reason why it has none.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::HumanBytes;

use super::command::JobCommand;
use super::{Site, log, stock, submit};
use crate::conf::Origin;
use crate::job::{InputFormat, Job, Partitioner, Plan};
use crate::planner::{self, Error, Framework, settings};

pub fn run(site: &Site, command: &JobCommand) -> Result<u8> {
    let (rows, code) = match command.plan(site) {
        Ok(job) => (describe(&job)?, 0),
        Err(Error::Unsupported(why)) => {
            let fate = match stock::Hadoop::find() {
                Ok(_) => "it goes to the stock hadoop command, unless stampede.fallback is false",
                Err(_) => "it is refused, since there is no stock hadoop command",
            };
            (vec![("Native", format!("no: {why}")), ("", fate.to_owned())], 1)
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

type Row = (&'static str, String);

fn describe(Job { plan, splits }: &Job) -> Result<Vec<Row>> {
    let conf = &plan.conf;
    let total: u64 = splits.iter().map(|split| split.len()).sum();
    let input = match plan.input {
        InputFormat::Generated { rows, .. } => format!("{rows} generated rows"),
        format => format!("{format:?}, {}", HumanBytes(total)),
    };
    let mut rows = vec![
        ("Native", "yes".to_owned()),
        ("Runs", submit::describe_cluster(conf, Framework::of(conf)?)),
        ("Input", input),
        ("Maps", splits.len().to_string()),
        ("Mapper", operator(&plan.mapper, plan)),
        ("Reduces", plan.reducers().to_string()),
    ];
    if let Some(reduce) = &plan.reduce {
        let partitioner = match &reduce.partitioner {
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
    rows.push(("Output", format!("{:?}, {}", plan.output.format, plan.output.dir)));
    rows.extend(plan.side_files.iter().map(|file| {
        let unpacked = if file.unpack { ", unpacked" } else { "" };
        ("Side files", format!("{} from {}{unpacked}", file.link, file.source))
    }));
    let own = |key: &&str| conf.origin(key).is_some_and(|origin| origin >= Origin::Resource);
    let idle = conf.iter_raw().map(|(key, _)| key).filter(own).filter(|key| settings::is_idle(key));
    rows.extend(idle.map(|key| ("No effect", key.to_owned())));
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
