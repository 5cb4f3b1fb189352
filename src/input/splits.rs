//! Cutting files into splits, by the arithmetic of Hadoop's `FileInputFormat`s.

use std::cmp::Reverse;
use std::ops::Range;

use super::listing::{self, not_a_file};
use super::settings::{
    self, Framing, IGNORE_SUBDIRS, LINES_PER_MAP, Layout, MAPS, MAX_SPLIT, MIN_SPLIT,
};
use super::{combine, generated, lines};
use crate::conf::Conf;
use crate::fs::{self, BlockLocation, FileSystems, LocatedStatus, Path};
use crate::job::{Api, Failure, FileRange, InputFormat, Split, SplitSource};

/// A file's last split may be this much larger than the others.
const SLOP: f64 = 1.1;

/// The distance between a SequenceFile's sync markers. Smaller splits would mostly be empty.
const MIN_SEQUENCE_SPLIT: u64 = 102_400;

/// Far beyond what Hadoop accepts by default, and still plannable in memory.
pub(super) const MAX_SPLITS: usize = 2_000_000;

/// The splits that Hadoop makes of `paths`, which may be globs, in its order: largest first.
///
/// Fails on missing input and on settings that the format's readers would reject.
pub fn plan_splits(
    format: InputFormat,
    api: Api,
    paths: &[Path],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<Split>, Failure> {
    let mut splits = match format {
        // Hadoop gives these no length, so they keep their order.
        InputFormat::Generated { rows, maps } => return generated::plan(rows, maps),
        _ => {
            let layout = Layout::new(format, conf)?;
            let files = input_files(format, &layout, api, paths, conf, file_systems)?;
            if !matches!(layout, Layout::Sequence(_) | Layout::Flat(Framing::Tera)) {
                settings::check_codecs(files.iter().map(|file| &file.status.path), conf)?;
            }
            let is_splittable =
                |file: &LocatedStatus| layout.is_splittable(file.status.path.name());
            match format {
                InputFormat::NLine => by_lines(&files, conf, file_systems)?,
                InputFormat::CombineText => combine::plan(&files, conf, is_splittable)?,
                _ => by_size(&files, &layout, api, conf, is_splittable)?,
            }
        }
    };
    splits.sort_by_cached_key(|split| Reverse(split.len()));
    Ok(splits)
}

/// Lists the input, and treats subdirectories as the format does.
fn input_files(
    format: InputFormat,
    layout: &Layout,
    api: Api,
    paths: &[Path],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<LocatedStatus>, Failure> {
    let entries = listing::list(paths, conf, file_systems)?;
    match api {
        Api::Old => tracing::info!(
            target: "mapred.FileInputFormat", "Total input files to process : {}", entries.len()
        ),
        Api::New => tracing::info!(
            target: "input.FileInputFormat", "Total input files to process : {}", entries.len()
        ),
    }
    let mut files = Vec::with_capacity(entries.len());
    for mut entry in entries {
        let path = &entry.status.path;
        if !entry.status.is_dir {
            files.push(entry);
        } else if matches!(layout, Layout::Sequence(_)) {
            // It is taken for a MapFile.
            let fs = file_systems.get(path)?;
            let data = fs.try_status(&path.join("data"))?.ok_or_else(|| not_a_file(path))?;
            files.push(listing::locate(&*fs, data)?);
        } else if format == InputFormat::NLine {
            return Err(not_a_file(path));
        } else if format == InputFormat::CombineText || conf.get_bool(IGNORE_SUBDIRS, false) {
            continue;
        } else if api == Api::Old {
            return Err(not_a_file(path));
        } else {
            // The new API leaves it to the task to fail, and that decides the exit code.
            entry.status.len = 0;
            files.push(entry);
        }
    }
    Ok(files)
}

fn by_size(
    files: &[LocatedStatus],
    layout: &Layout,
    api: Api,
    conf: &Conf,
    is_splittable: impl Fn(&LocatedStatus) -> bool,
) -> Result<Vec<Split>, Failure> {
    let floor = if matches!(layout, Layout::Sequence(_)) { MIN_SEQUENCE_SPLIT } else { 1 };
    let min = size_setting(conf, MIN_SPLIT, 1)?.max(floor);
    let max = match api {
        Api::Old => {
            let total: u64 = files.iter().map(|file| file.status.len).sum();
            total / size_setting(conf, MAPS, 2)?.max(1)
        }
        Api::New => size_setting(conf, MAX_SPLIT, i64::MAX)?,
    };
    let mut splits = Vec::new();
    for file in files {
        let len = file.status.len;
        let size = max.min(file.status.block_size).max(min);
        let is_splittable = is_splittable(file);
        let mut start = 0;
        while is_splittable && (len - start) as f64 / size as f64 > SLOP {
            check_count(splits.len())?;
            splits.push(locate_split(file, start..start + size, api));
            start += size;
        }
        splits.push(locate_split(file, start..len, api));
    }
    Ok(splits)
}

/// A number that Hadoop lets be negative, to the effect of zero.
pub(super) fn size_setting(conf: &Conf, key: &str, default: i64) -> Result<u64, Failure> {
    Ok(conf.get_int(key, default)?.max(0) as u64)
}

pub(super) fn check_count(splits: usize) -> Result<(), Failure> {
    if splits < MAX_SPLITS {
        return Ok(());
    }
    Err(Failure::bad_job(format!("the input makes over {MAX_SPLITS} splits: ask for larger ones")))
}

fn locate_split(file: &LocatedStatus, range: Range<u64>, api: Api) -> Split {
    let blocks = &file.blocks;
    let blocks = &blocks[blocks.partition_point(|block| block.offset + block.len <= range.start)..];
    let blocks = &blocks[..blocks.partition_point(|block| block.offset < range.end)];
    let replicas = match blocks {
        [] => Vec::new(),
        [_, _, ..] if api == Api::Old => rank_replicas(blocks, &range),
        [first, ..] => replicas_of(first).collect(),
    };
    let path = file.status.path.clone();
    split_on(vec![FileRange { path, start: range.start, len: range.end - range.start }], replicas)
}

/// A host that holds a block, and its rack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Replica<'a> {
    pub rack: &'a str,
    pub host: &'a str,
}

pub(super) fn replicas_of(block: &BlockLocation) -> impl Iterator<Item = Replica<'_>> {
    block.hosts.iter().zip(&block.racks).map(|(host, rack)| Replica { rack, host })
}

pub(super) fn split_on(ranges: Vec<FileRange>, replicas: Vec<Replica<'_>>) -> Split {
    let mut split = Split::anywhere(SplitSource::Files(ranges));
    for Replica { rack, host } in replicas {
        for (names, name) in [(&mut split.hosts, host), (&mut split.racks, rack)] {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
    }
    split
}

/// Ranks racks by how much of `range` they hold, then the hosts within each, and keeps as many as
/// the last block has replicas.
fn rank_replicas<'a>(blocks: &'a [BlockLocation], range: &Range<u64>) -> Vec<Replica<'a>> {
    let bytes_where = |holds: &dyn Fn(&BlockLocation) -> bool| -> u64 {
        let held = blocks.iter().filter(|block| holds(block));
        held.map(|b| (b.offset + b.len).min(range.end) - b.offset.max(range.start)).sum()
    };
    let mut replicas: Vec<_> = blocks.iter().flat_map(replicas_of).collect();
    replicas.sort_unstable();
    replicas.dedup();
    replicas.sort_by_cached_key(|&Replica { rack, host }| {
        let on_rack = bytes_where(&|block| block.racks.iter().any(|name| name == rack));
        let on_host = bytes_where(&|block| block.hosts.iter().any(|name| name == host));
        (Reverse(on_rack), rack, Reverse(on_host))
    });
    replicas.truncate(blocks.last().map_or(0, |last| last.hosts.len()));
    replicas
}

/// The splits of `NLine`. Each ends a byte before its last line does, and the next starts there,
/// so that the usual rules at a split's edges give it exactly its lines.
fn by_lines(
    files: &[LocatedStatus],
    conf: &Conf,
    file_systems: &FileSystems,
) -> Result<Vec<Split>, Failure> {
    // Hadoop never reaches a count below one, and so makes one split of each file.
    let lines_per_split = match size_setting(conf, LINES_PER_MAP, 1)? {
        0 => u64::MAX,
        lines => lines,
    };
    let per_file = fs::in_parallel(files, |file| {
        let path = &file.status.path;
        let mut edges = lines::every_nth_start(path, lines_per_split, file_systems)?;
        edges.push(file.status.len);
        let ranges = edges.windows(2).filter(|edge| edge[0] < edge[1]).map(|edge| {
            let start = edge[0].saturating_sub(1);
            FileRange { path: path.clone(), start, len: edge[1] - 1 - start }
        });
        Ok::<Vec<_>, Failure>(ranges.map(|range| split_on(vec![range], Vec::new())).collect())
    })?;
    check_count(per_file.iter().map(Vec::len).sum())?;
    Ok(per_file.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_ranked_within_the_rack_that_holds_most() {
        let block = |offset, replicas: [(&str, &str); 2]| BlockLocation {
            offset,
            len: 100,
            hosts: replicas.map(|(host, _)| host.to_owned()).into(),
            racks: replicas.map(|(_, rack)| rack.to_owned()).into(),
        };
        let blocks = [
            block(0, [("a", "/1"), ("c", "/2")]),
            block(100, [("a", "/1"), ("d", "/2")]),
            block(200, [("e", "/3"), ("d", "/2")]),
        ];
        let hosts: Vec<_> = rank_replicas(&blocks, &(90..250)).iter().map(|r| r.host).collect();
        assert_eq!(hosts, ["d", "c"]);
    }
}
