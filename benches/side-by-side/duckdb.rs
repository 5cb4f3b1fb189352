//! DuckDB's queries, and TeraGen's rows in the Parquet that it can read.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::data::files;
use crate::install::{self, python};
use crate::run::RunExt;

/// DuckDB's options for writing Hadoop's text format.
pub const TSV: &str = "(FORMAT csv, DELIMITER '\t', QUOTE '', HEADER false)";

/// DuckDB cannot read TeraGen's files, so it is given the same rows ready in Parquet.
pub const SORT_TABLE: &str = "\"COPY (FROM '{table}' ORDER BY key) TO '{out}/part.parquet' \
    (COMPRESSION uncompressed)\"";

/// The command that runs its one argument as a query.
pub fn command() -> Vec<String> {
    let python = python(install::DUCKDB).display().to_string();
    vec![python, "-c".into(), "import duckdb, sys; duckdb.execute(sys.argv[1])".into()]
}

/// The argument that writes the result of `query` as the job's output.
pub fn copy(query: &str) -> String {
    format!("\"COPY ({query}) TO '{{out}}/part' {TSV}\"")
}

/// The input as a table of DuckDB's.
pub fn read(columns: &str) -> String {
    format!(
        "read_csv('{{in}}/*', columns={{{columns}}}, delim='\t', quote='', header=false, \
         auto_detect=false, max_line_size=2000000)"
    )
}

/// The argument that sorts lines of a key and a value.
pub fn sort_pairs(order: &str) -> String {
    copy(&format!("FROM {} ORDER BY {order}", read("key: 'TEXT', value: 'TEXT'")))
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
