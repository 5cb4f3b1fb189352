//! Gives one task many tiny files, where nothing that a job can observe depends on it.

use crate::job::{InputFormat, Plan, Split, SplitSource};
use crate::operator::starts_children;

/// With fewer splits, starting their tasks takes no time worth saving.
const CROWD: usize = 1000;
const PACK_BYTES: u64 = 4 << 20;

/// Joins neighbouring splits, so that equal keys keep their order. A map's own part file, a script
/// and a tolerance for failed maps would each tell the difference.
pub(super) fn pack(plan: &Plan, splits: Vec<Split>) -> Vec<Split> {
    let is_unobserved = matches!(plan.input, InputFormat::Text | InputFormat::KeyValueText)
        && plan.reduce.is_some()
        && !starts_children(plan)
        && plan.conf.get_int("mapreduce.map.failures.maxpercent", 0).is_ok_and(|it: u32| it == 0);
    if splits.len() <= CROWD || !is_unobserved {
        return splits;
    }
    let (mut packs, mut room) = (Vec::<Split>::new(), 0);
    for split in splits {
        let len = split.len();
        match packs.last_mut().map(|pack| &mut pack.source) {
            Some(SplitSource::Files(files)) if len <= room && files.len() < CROWD => {
                files.extend_from_slice(split.files());
                room -= len;
            }
            _ => {
                room = PACK_BYTES.saturating_sub(len);
                packs.push(split);
            }
        }
    }
    packs
}
