//! Adds up the table `sales (id, region, cents)` of an SQLite database, by region.
//!
//! It shows an input format of the job's own, in which each map reads one range of ids. Every node
//! must be able to open the database; `table.hosts` lists those that should.

use std::ops::RangeInclusive;

use anyhow::Context;
use rusqlite::{Connection, OpenFlags};
use stampede::{InputFormat, Job, Out, Records, Result, Settings, Split, Sum, Task};

pub const DATABASE: &str = "table.database";

pub fn job() -> Job {
    Job::named("sales by region").map(Sales, by_region).combine(Sum).reduce(Sum)
}

fn by_region(_id: i64, (region, cents): (&str, i64), out: &mut Out<&str, i64>) -> Result<()> {
    out.emit(region, cents)
}

struct Sales;

impl InputFormat for Sales {
    type Key = i64;
    type Value = (&'static str, i64);
    type Part = RangeInclusive<i64>;

    /// Cuts by count, so that gaps in the ids leave no map with more than its share.
    fn splits(&self, settings: &Settings) -> Result<Vec<Split<Self::Part>>> {
        let hosts: String = settings.get_or("table.hosts", String::new())?;
        let maps: u16 = settings.get_or("table.maps", 4)?;
        let database = open(settings)?;
        let mut ranges = database.prepare(
            "SELECT min(id), max(id), count(*)
             FROM (SELECT id, ntile(?) OVER (ORDER BY id) AS tile FROM sales) GROUP BY tile",
        )?;
        let splits = ranges.query_map([maps], |row| {
            let split = Split::new(row.get(0)?..=row.get(1)?).size(row.get::<_, i64>(2)? as u64);
            Ok(split.hosts(hosts.split_terminator(',')))
        })?;
        Ok(splits.collect::<Result<_, _>>()?)
    }

    fn read(
        &self,
        ids: Self::Part,
        task: &Task,
        records: &mut Records<i64, (&str, i64)>,
    ) -> Result<()> {
        task.set_status(format_args!("the ids {ids:?}"));
        let database = open(task.settings())?;
        let mut query = database
            .prepare("SELECT id, region, cents FROM sales WHERE id BETWEEN ? AND ? ORDER BY id")?;
        let mut rows = query.query([ids.start(), ids.end()])?;
        while let Some(row) = rows.next()? {
            records.push(row.get(0)?, (row.get_ref(1)?.as_str()?, row.get(2)?))?;
        }
        Ok(())
    }
}

fn open(settings: &Settings) -> Result<Connection> {
    let path: String = settings.get(DATABASE)?;
    Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).context(path)
}
