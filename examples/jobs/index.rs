//! An inverted index: for each word, the files that hold it and how often.
//!
//! It shows set-up, a side file, a counter, a combiner, a partitioner and a secondary sort.

use std::collections::HashSet;
use std::fmt::Write;

use stampede::{Files, Job, Mapper, Out, Result, Sum, Task, Values};

pub const STOP_WORDS: &str = "stop-words";

/// A word and a file's name.
type Posting<'a> = (&'a str, &'a str);

pub fn job() -> Job {
    Job::named("inverted index")
        .map_with(Files::Lines, Words::set_up)
        .combine(Sum)
        .secondary_sort()
        .partition_by(alphabetically)
        .reduce(list_files)
}

struct Words {
    file: String,
    stop_words: HashSet<String>,
}

impl Words {
    fn set_up(task: &Task) -> Result<Words> {
        let path = task.input_file().unwrap_or_default();
        let listed = std::fs::read_to_string(task.side_file(STOP_WORDS)?)?;
        Ok(Words {
            file: path.rsplit('/').next().unwrap_or_default().to_owned(),
            stop_words: listed.split_whitespace().map(str::to_lowercase).collect(),
        })
    }
}

impl Mapper<i64, &str, Posting<'_>, i64> for Words {
    fn map(&mut self, _offset: i64, line: &str, out: &mut Out<Posting, i64>) -> Result<()> {
        let line = line.to_lowercase();
        for word in line.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            if self.stop_words.contains(word) {
                out.count("Index", "Stop words", 1);
            } else {
                out.emit((word, &self.file), 1)?;
            }
        }
        Ok(())
    }
}

/// Gives each reducer a stretch of the alphabet, so that the parts in turn are one sorted index.
fn alphabetically((word, _): Posting, reducers: u32) -> u32 {
    let letter = word.as_bytes()[0].clamp(b'a', b'z') - b'a';
    u32::from(letter) * reducers / 26
}

/// A word's postings come sorted by file, with one or more counts for each.
fn list_files(
    (word, first): Posting,
    counts: &mut Values<Posting, i64>,
    out: &mut Out<&str, &str>,
) -> Result<()> {
    let (mut list, mut file, mut total) = (String::new(), first.to_owned(), 0);
    while let Some(((_, next), count)) = counts.next_with_key()? {
        if next != file {
            write!(list, "{file}:{total} ")?;
            (file, total) = (next.to_owned(), 0);
        }
        total += count;
    }
    write!(list, "{file}:{total}")?;
    out.emit(word, &list)
}
