//! Running DuckDB, and taking TeraGen's rows to and from the Parquet that it can read.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::data::files;
use crate::install::{self, python};
use crate::run::RunExt;

/// The command that runs its one argument as a query.
pub fn command() -> Vec<String> {
    let python = python(install::DUCKDB).display().to_string();
    vec![python, "-c".into(), "import duckdb, sys; duckdb.execute(sys.argv[1])".into()]
}

pub fn run(query: &str, dir: &Path) {
    let words = command();
    Command::new(&words[0]).args(&words[1..]).arg(query).current_dir(dir).run().ok();
}

/// The rows in the directory `input` as an uncompressed Parquet file beside it, made if it is missing.
pub fn table_of(input: &Path) -> Result<PathBuf> {
    let table = input.with_extension("parquet");
    if table.exists() {
        return Ok(table);
    }
    let scratch = tempfile::tempdir_in(input.join(".."))?;
    let (mut text, mut row) = (BufWriter::new(File::create(scratch.path().join("hex"))?), [0; 100]);
    for file in files(input)? {
        let mut rows = BufReader::new(File::open(file)?);
        while !rows.fill_buf()?.is_empty() {
            rows.read_exact(&mut row)?;
            writeln!(text, "{},{}", hex::encode(&row[..10]), hex::encode(&row[10..]))?;
        }
    }
    text.flush()?;
    let query = "COPY (SELECT unhex(key) AS key, unhex(value) AS value \
        FROM read_csv('hex', columns={key: 'TEXT', value: 'TEXT'}, header=false)) \
        TO 'table.parquet' (COMPRESSION uncompressed)";
    run(query, scratch.path());
    fs::rename(scratch.path().join("table.parquet"), &table)?;
    Ok(table)
}

/// Writes the rows of `out/part.parquet` under `dir`, in their order, to `rows`.
pub fn write_rows(dir: &Path, rows: &Path) -> Result<()> {
    run("COPY (SELECT hex(key || value) FROM 'out/part.parquet') TO 'hex' (HEADER false)", dir);
    let mut rows = BufWriter::new(File::create(rows)?);
    for line in BufReader::new(File::open(dir.join("hex"))?).lines() {
        rows.write_all(&hex::decode(line?)?)?;
    }
    Ok(rows.flush()?)
}
