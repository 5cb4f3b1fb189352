//! The list of splits that a driver has staged as `job.splitmetainfo`.

use std::io::{self, Read};

use crate::conf::Conf;
use crate::format::{invalid_data, vint};
use crate::fs::{FileSystems, Path};
use crate::job::{CustomSplit, Split, SplitSource};
use crate::planner::Error;

/// With the version.
const HEADER: &[u8] = b"META-SPL\x01";

pub fn read(staging: &Path, conf: &Conf, file_systems: &FileSystems) -> Result<Vec<Split>, Error> {
    const LIMIT: &str = "mapreduce.job.split.metainfo.maxsize";
    let path = staging.join("job.splitmetainfo");
    let bytes = file_systems.get(&path)?.read(&path)?;
    if (1..bytes.len() as i64).contains(&conf.get_int(LIMIT, 10_000_000)?) {
        return Err(Error::Invalid(format!("{path} is larger than {LIMIT}")));
    }
    parse(&bytes).map_err(|error| Error::Invalid(format!("{path}: {error}")))
}

fn parse(bytes: &[u8]) -> io::Result<Vec<Split>> {
    let input = &mut bytes.strip_prefix(HEADER).ok_or_else(|| invalid_data("an unknown header"))?;
    (0..vint::read(input)?).map(|_| split(input)).collect()
}

fn split(input: &mut &[u8]) -> io::Result<Split> {
    let mut hosts = Vec::new();
    for _ in 0..vint::read(input)? {
        let (len, mut host) = (vint::read(input)? as u64, String::new());
        input.by_ref().take(len).read_to_string(&mut host)?;
        hosts.push(host);
    }
    let (offset, len) = (vint::read(input)? as u64, vint::read(input)?.max(0) as u64);
    // All that a task needs is where in `job.split` its own is.
    let (label, data) = (format!("a split of {len} bytes"), offset.to_be_bytes().to_vec());
    let custom = CustomSplit { label, len, data, ..CustomSplit::default() };
    Ok(Split { source: SplitSource::Custom(custom), hosts, racks: Vec::new() })
}
