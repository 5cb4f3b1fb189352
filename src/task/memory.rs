//! How a process's memory is shared out among its slots.

use crate::format::spare::HELPER_BYTES;
use crate::job::{Failure, Plan};

const MIB: usize = 1 << 20;

/// Code, stacks, the plan and the scheduler.
const PROCESS_OVERHEAD: usize = 16 * MIB;

/// A slot's read and write buffers, and packets in flight to and from HDFS.
const SLOT_OVERHEAD: usize = 12 * MIB;

const MIN_TASK_MEMORY: usize = 8 * MIB;

/// Slots may take this much together, or half of the budget if that is more.
const AMPLE_MEMORY: usize = 2048 * MIB;

/// More would only make sort buffers larger than is fast.
const MAX_TASK_MEMORY: usize = 384 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryPlan {
    /// How many attempts may run at once.
    pub slots: usize,
    /// What each may use for sorting and merging.
    pub task_memory: usize,
    /// What is left for keeping sorted runs out of files.
    pub run_cache: usize,
    /// How many threads may work at once: the slots', and helpers that have memory of their own.
    pub threads: usize,
}

impl MemoryPlan {
    /// Gives as many of `wanted_slots` as fit in `engine_bytes`, and at least one.
    pub fn new(
        plan: &Plan,
        engine_bytes: usize,
        wanted_slots: usize,
        cores: usize,
    ) -> Result<Self, Failure> {
        // The rest of such a container is its JVMs', and the planner has made room for this much.
        if let Some(mib) = plan.java.as_ref().and_then(|java| java.engine_mb) {
            let task_memory = mib as usize * MIB;
            return Ok(MemoryPlan { slots: wanted_slots, task_memory, run_cache: 0, threads: 0 });
        }
        let least = combiner_buffer(plan)?.unwrap_or(0).max(MIN_TASK_MEMORY);
        Ok(Self::share(engine_bytes, wanted_slots, cores, least))
    }

    fn share(
        engine_bytes: usize,
        wanted_slots: usize,
        cores: usize,
        least_task_memory: usize,
    ) -> Self {
        let usable = engine_bytes.saturating_sub(PROCESS_OVERHEAD);
        let for_slots = usable - usable / 16;
        let slots = wanted_slots.min(for_slots / (least_task_memory + SLOT_OVERHEAD)).max(1);
        let share = (for_slots / slots).saturating_sub(SLOT_OVERHEAD);
        // Many slots would otherwise leave no memory for the runs that they make.
        let most = (usable / 2).max(AMPLE_MEMORY) / slots;
        let task_memory = share.min(most).min(MAX_TASK_MEMORY).max(least_task_memory);
        let rest = usable.saturating_sub(slots * (task_memory + SLOT_OVERHEAD));
        let helpers = cores.saturating_sub(slots).min(rest / HELPER_BYTES);
        let (run_cache, threads) = (rest - helpers * HELPER_BYTES, cores.min(slots + helpers));
        MemoryPlan { slots, task_memory, run_cache, threads }
    }
}

/// The size of the sort buffer if the job has a combiner. What a combiner emits may depend on where
/// the spills fall, so this follows from the settings alone, never from the machine or the slots.
pub(super) fn combiner_buffer(plan: &Plan) -> Result<Option<usize>, Failure> {
    if plan.reduce.as_ref().is_none_or(|reduce| reduce.combiner.is_none()) {
        return Ok(None);
    }
    let mut mib = 128;
    for (key, share) in [
        ("mapreduce.task.io.sort.mb", 1),
        ("mapreduce.map.memory.mb", 4),
        ("stampede.memory.mb", 4),
    ] {
        if let Ok(set @ 1..) = usize::try_from(plan.conf.get_int(key, 0i64)?) {
            mib = mib.min(set.div_ceil(share));
        }
    }
    Ok(Some(mib * MIB))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_never_add_up_to_more_than_the_budget() {
        for budget in [64, 256, 1000, 6000, 100_000].map(|mib| mib * MIB) {
            for wanted in [1, 2, 64] {
                let plan = MemoryPlan::share(budget, wanted, 16, budget / 400 + MIN_TASK_MEMORY);
                let slots = plan.slots * (plan.task_memory + SLOT_OVERHEAD);
                let helpers = plan.threads.saturating_sub(plan.slots) * HELPER_BYTES;
                assert!(PROCESS_OVERHEAD + slots + helpers + plan.run_cache <= budget, "{plan:?}");
                assert!((1..=wanted).contains(&plan.slots), "{plan:?}");
            }
        }
        assert_eq!(MemoryPlan::share(256 * MIB, 64, 64, 64 * MIB).slots, 2);
    }
}
