//! Four jobs in one program, which its first argument chooses between.

mod index;
mod join;
mod sessions;
mod table;

use std::process::ExitCode;

fn main() -> ExitCode {
    let (index, join, table) = (index::job(), join::job(), table::job());
    let (cut, rank) = (sessions::cut(), sessions::rank());
    stampede::main(&[&index, &join, &table, &cut, &rank], |driver| {
        match driver.all_args()[..] {
            ["index", stop_words, input, output] => {
                let run = driver.job(&index).side_file(stop_words, index::STOP_WORDS);
                run.input(input).output(output).run()?;
            }
            ["join", customers, orders, output] => {
                driver.job(&join).input(customers).input(orders).output(output).run()?;
            }
            ["sessions", logs, output] => {
                let sessions = driver.temporary_path()?;
                let first = driver.job(&cut).input(logs).sequence_output(&sessions).run()?;
                println!("{} lines were malformed", first.counter("Logs", "Malformed"));
                driver
                    .job(&rank)
                    .input(format!("{sessions}/part-*"))
                    .output(output)
                    .reducers(1)
                    .run()?;
            }
            ["table", database, output] => {
                driver.job(&table).set(table::DATABASE, database).output(output).run()?;
            }
            _ => {
                return Err(driver.usage(
                    "JOB\n\nJobs:\n  index STOP-WORDS IN OUT\n  join CUSTOMERS ORDERS OUT\n  \
                     sessions LOGS OUT\n  table DATABASE OUT",
                ));
            }
        }
        Ok(())
    })
}
