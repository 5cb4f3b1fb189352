//! Gives one task many tiny files, where nothing that a job can observe depends on it.

use super::Framework;
use crate::job::{InputFormat, Plan, Split, SplitSource};
use crate::operator::starts_children;

/// With fewer splits, starting their tasks takes no time worth saving.
const CROWD: usize = 1000;
/// A Rust job's mapper may take long over a tiny file, so every slot must still get several tasks.
const LEAST_TASKS: usize = 500;
const PACK_BYTES: u64 = 4 << 20;

/// Joins neighbouring splits, so that equal keys keep their order. A map's own part file, a script
/// and a tolerance for failed maps would each tell the difference.
pub(super) fn pack(plan: &Plan, framework: Framework, splits: Vec<Split>) -> Vec<Split> {
    let is_unobserved = plan.reduce.is_some()
        && !starts_children(plan)
        && plan.conf.get_int("mapreduce.map.failures.maxpercent", 0).is_ok_and(|it: u32| it == 0);
    let most = match plan.input {
        _ if splits.len() <= CROWD || !is_unobserved => return splits,
        InputFormat::Text | InputFormat::KeyValueText => CROWD,
        InputFormat::Unread if framework == Framework::Local => splits.len() / LEAST_TASKS,
        _ => return splits,
    };
    let (mut packs, mut room, mut count) = (Vec::<Split>::new(), 0, 0);
    for split in splits {
        // A job's own input format need not know the size of its splits.
        let len = if split.files().is_empty() { u64::MAX } else { split.len() };
        let fits = len <= room && count < most;
        match (packs.last_mut().filter(|_| fits).map(|pack| &mut pack.source), split.source) {
            (Some(SplitSource::Files(files)), SplitSource::Files(more)) => files.extend(more),
            (Some(SplitSource::Custom(first)), SplitSource::Custom(next)) => {
                first.packed.push(next)
            }
            (_, source) => {
                packs.push(Split { source, ..split });
                (room, count) = (PACK_BYTES, 0);
            }
        }
        (room, count) = (room.saturating_sub(len), count + 1);
    }
    packs
}
