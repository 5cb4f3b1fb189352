//! `-reducer aggregate`: each key names the function that reduces its values.

use hashbrown::HashMap;

use super::expect_text_records;
use super::numbers::{parse_double, parse_long};
use crate::format::java;
use crate::job::Failure;
use crate::task::{Emitter, Reducer, TaskContext, Values};

#[derive(Clone, Copy)]
enum Function {
    LongSum,
    LongMax,
    LongMin,
    DoubleSum,
    StringMax,
    StringMin,
    UniqueCount,
    Histogram,
}

const FUNCTIONS: [(&str, Function); 8] = [
    ("LongValueSum", Function::LongSum),
    ("LongValueMax", Function::LongMax),
    ("LongValueMin", Function::LongMin),
    ("DoubleValueSum", Function::DoubleSum),
    ("StringValueMax", Function::StringMax),
    ("StringValueMin", Function::StringMin),
    ("UniqValueCount", Function::UniqueCount),
    ("ValueHistogram", Function::Histogram),
];

/// Reduces `Function:id` keys to `id` and a report or, as a combiner, to fewer values.
pub struct Aggregate {
    is_combiner: bool,
    /// `UniqValueCount` stops at one more than this.
    max_unique: usize,
    result: Vec<u8>,
}

impl Aggregate {
    pub fn combiner(task: &TaskContext) -> Result<Aggregate, Failure> {
        Ok(Aggregate { is_combiner: true, ..Aggregate::reducer(task)? })
    }

    pub fn reducer(task: &TaskContext) -> Result<Aggregate, Failure> {
        expect_text_records(task)?;
        let limit = task.plan().conf.get_int("aggregate.max.num.unique.values", 0i64)?;
        let max_unique = if limit > 0 { limit as usize } else { usize::MAX };
        Ok(Aggregate { is_combiner: false, max_unique, result: Vec::new() })
    }

    /// Sums the counts of `item` and `item\tcount` values or, without `counted`, finds the items.
    fn tally(&self, key: &[u8], values: &mut Values, counted: bool) -> Result<Tally, Failure> {
        let mut tally = Tally::new();
        while let Some(value) = values.next()? {
            let (item, count) = match memchr::memrchr(b'\t', value).filter(|_| counted) {
                Some(tab) => (&value[..tab], long(key, &value[tab + 1..])?),
                None => (value, 1),
            };
            let total = tally.entry_ref(&*java::lossy_utf8(item)).or_insert(0);
            *total = total.wrapping_add(count);
            if !counted && tally.len() > self.max_unique {
                break;
            }
        }
        Ok(tally)
    }

    /// A combiner's output for a tally, in an order that does not depend on the hash table's.
    fn emit_items(
        &mut self,
        key: &[u8],
        tally: Tally,
        counted: bool,
        out: &mut Emitter,
    ) -> Result<(), Failure> {
        let mut items: Vec<_> = tally.into_iter().collect();
        items.sort_unstable();
        items.iter().try_for_each(|(item, count)| {
            self.result.clear();
            self.result.extend_from_slice(item.as_bytes());
            if counted {
                self.result.push(b'\t');
                java::write_long(*count, &mut self.result);
            }
            out.emit(key, &self.result)
        })
    }
}

type Tally = HashMap<String, i64>;

impl Reducer for Aggregate {
    fn reduce(
        &mut self,
        key: &[u8],
        values: &mut Values,
        out: &mut Emitter,
    ) -> Result<(), Failure> {
        let (function, id) = parse_key(key)?;
        self.result.clear();
        match function {
            Function::LongSum => {
                let add = |sum: i64, value: i64, times| sum.wrapping_add(value.wrapping_mul(times));
                fold_longs(key, values, 0, add, &mut self.result)?;
            }
            Function::LongMax => {
                fold_longs(key, values, i64::MIN, |a, b, _| a.max(b), &mut self.result)?
            }
            Function::LongMin => {
                fold_longs(key, values, i64::MAX, |a, b, _| a.min(b), &mut self.result)?
            }
            Function::DoubleSum => {
                let mut sum = 0.0;
                while let Some(value) = values.next()? {
                    sum += parse_double(value).ok_or_else(|| bad_value(key, value, "a number"))?;
                }
                java::write_double(sum, &mut self.result);
            }
            Function::StringMax => extreme_string(values, true, &mut self.result)?,
            Function::StringMin => extreme_string(values, false, &mut self.result)?,
            Function::UniqueCount | Function::Histogram => {
                let counted = matches!(function, Function::Histogram);
                let tally = self.tally(key, values, counted)?;
                if self.is_combiner {
                    return self.emit_items(key, tally, counted, out);
                }
                java::write_long(tally.len() as i64, &mut self.result);
                if counted {
                    write_statistics(tally.into_values().collect(), &mut self.result);
                }
            }
        }
        match self.is_combiner {
            true => out.emit(key, &self.result),
            false => out.emit(java::lossy_utf8(id).as_bytes(), &self.result),
        }
    }
}

fn parse_key(key: &[u8]) -> Result<(Function, &[u8]), Failure> {
    let known = FUNCTIONS.iter().find_map(|(name, function)| {
        let (prefix, rest) = key.split_at_checked(name.len())?;
        let id = rest.strip_prefix(b":")?;
        prefix.eq_ignore_ascii_case(name.as_bytes()).then_some((*function, id))
    });
    known.ok_or_else(|| {
        let names = FUNCTIONS.map(|(name, _)| name).join(", ");
        let key = quote(key);
        Failure::user(format!("aggregate: the key {key} is not Function:id, with one of {names}"))
    })
}

/// `combine` takes the result so far, a value, and how many times that value comes.
#[inline]
fn fold_longs(
    key: &[u8],
    values: &mut Values,
    mut result: i64,
    combine: impl Fn(i64, i64, i64) -> i64,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    while let Some(value) = values.next()? {
        let value = long(key, value)?;
        result = combine(result, value, 1 + values.take_repeats() as i64);
    }
    java::write_long(result, out);
    Ok(())
}

#[inline]
fn long(key: &[u8], value: &[u8]) -> Result<i64, Failure> {
    parse_long(value).ok_or_else(|| bad_value(key, value, "a 64-bit whole number"))
}

/// Finds the greatest or the least value in Java's order, which is that of UTF-16.
fn extreme_string(values: &mut Values, greatest: bool, out: &mut Vec<u8>) -> Result<(), Failure> {
    // UTF-16 puts U+E000 to U+FFFF, whose UTF-8 starts with these two bytes, above all else.
    let rank = |&byte: &u8| if matches!(byte, 0xee | 0xef) { byte + 0x10 } else { byte };
    let mut is_first = true;
    while let Some(value) = values.next()? {
        let text = java::lossy_utf8(value);
        if is_first || text.as_bytes().iter().map(rank).gt(out.iter().map(rank)) == greatest {
            out.clear();
            out.extend_from_slice(text.as_bytes());
        }
        is_first = false;
    }
    Ok(())
}

/// Appends the least, the middle and the greatest count, their mean and their deviation.
fn write_statistics(mut counts: Vec<i64>, out: &mut Vec<u8>) {
    counts.sort_unstable();
    let (Some(&least), Some(&greatest)) = (counts.first(), counts.last()) else { return };
    for count in [least, counts[counts.len() / 2], greatest] {
        out.push(b'\t');
        java::write_long(count, out);
    }
    let items = counts.len() as f64;
    let mean = counts.iter().fold(0i64, |sum, &count| sum.wrapping_add(count)) as f64 / items;
    let squares: f64 =
        counts.iter().map(|&count| (count as f64 - mean) * (count as f64 - mean)).sum();
    for statistic in [mean, (squares / items).sqrt()] {
        out.push(b'\t');
        java::write_double(statistic, out);
    }
}

#[cold]
fn bad_value(key: &[u8], value: &[u8], expected: &str) -> Failure {
    let (key, value) = (quote(key), quote(value));
    Failure::user(format!("aggregate: the value {value} of the key {key} is not {expected}"))
}

fn quote(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(100)]))
}
