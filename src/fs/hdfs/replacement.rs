//! Whether a DataNode that fails during a write must be replaced before the write goes on.

use crate::conf::{self, Conf};

pub(super) const KEY_PREFIX: &str = "dfs.client.block.write.replace-datanode-on-failure";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum When {
    Never,
    /// For three or more copies, once half are gone or the writer relies on syncs.
    AtRisk,
    Always,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Replacement {
    when: When,
    /// The fewest nodes to go on with when no replacement can be had.
    min_nodes: usize,
}

impl Replacement {
    pub fn new(conf: &Conf) -> Result<Self, conf::Error> {
        let key = |name| format!("{KEY_PREFIX}.{name}");
        let when =
            match conf.get_trimmed(&key("policy")).unwrap_or_default().to_uppercase().as_str() {
                _ if !conf.get_bool(&key("enable"), true) => When::Never,
                "NEVER" | "DISABLE" => When::Never,
                "ALWAYS" => When::Always,
                _ => When::AtRisk,
            };
        let min_nodes = match conf.get_int(&key("min-replication"), 0)? {
            _ if conf.get_bool(&key("best-effort"), false) => 1,
            0 => usize::MAX,
            count => count,
        };
        Ok(Self { when, min_nodes })
    }

    pub fn wants_node(self, replication: usize, remaining: usize, was_synced: bool) -> bool {
        remaining < replication
            && match self.when {
                When::Never => false,
                When::AtRisk => replication >= 3 && (remaining <= replication / 2 || was_synced),
                When::Always => true,
            }
    }

    /// Whether to go on with `remaining` nodes although another was wanted.
    pub fn tolerates(self, remaining: usize) -> bool {
        remaining >= self.min_nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_a_node_is_replaced_only_when_the_block_is_at_risk() {
        let policy = Replacement::new(&Conf::default()).unwrap();
        assert!(!policy.wants_node(2, 1, true));
        assert!(!policy.wants_node(3, 2, false));
        assert!(policy.wants_node(3, 2, true));
        assert!(policy.wants_node(3, 1, false));
        assert!(!policy.tolerates(2));
    }
}
