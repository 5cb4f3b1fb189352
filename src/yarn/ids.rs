//! YARN's identifiers, which print and parse as Hadoop writes them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::rpc::proto::yarn as proto;

/// The bits of a container's number below the ResourceManager's epoch.
const EPOCH_SHIFT: u32 = 40;

/// `application_1700000000000_0001`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ApplicationId {
    /// When the ResourceManager started, in milliseconds.
    pub cluster_timestamp: u64,
    /// The application's number since then.
    pub id: u32,
}

/// `appattempt_1700000000000_0001_000001`: one life of an ApplicationMaster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ApplicationAttemptId {
    /// Whose attempt it is.
    pub application: ApplicationId,
    /// Counts from 1.
    pub attempt: u32,
}

/// `container_1700000000000_0001_01_000002`, or `container_e17_…` after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContainerId {
    /// The attempt that asked for it.
    pub attempt: ApplicationAttemptId,
    /// Unique within the attempt. The high bits hold the epoch.
    pub id: u64,
}

/// A NodeManager's address. One host may run several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId {
    /// The name that asks and grants use.
    pub host: String,
    /// The port of its container manager.
    pub port: u16,
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_timestamp, self.id)
    }
}

impl fmt::Display for ApplicationAttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApplicationId { cluster_timestamp, id } = self.application;
        write!(f, "appattempt_{cluster_timestamp}_{id:04}_{:06}", self.attempt)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        let (epoch, number) = (self.id >> EPOCH_SHIFT, self.id % (1 << EPOCH_SHIFT));
        if epoch > 0 {
            write!(f, "e{epoch:02}_")?;
        }
        let ApplicationId { cluster_timestamp, id } = self.attempt.application;
        write!(f, "{cluster_timestamp}_{id:04}_{:02}_{number:06}", self.attempt.attempt)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl FromStr for ApplicationId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (timestamp, id) = text.strip_prefix("application_")?.split_once('_')?;
            Some(Self { cluster_timestamp: timestamp.parse().ok()?, id: id.parse().ok()? })
        };
        parse().ok_or_else(|| Error::Setup(format!("`{text}` is not an application id")))
    }
}

impl FromStr for ContainerId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let rest = text.strip_prefix("container_")?;
            let (epoch, rest) =
                rest.strip_prefix('e').map_or(Some(("0", rest)), |r| r.split_once('_'))?;
            let [timestamp, id, attempt, number] = rest.split('_').collect::<Vec<_>>()[..] else {
                return None;
            };
            let application =
                ApplicationId { cluster_timestamp: timestamp.parse().ok()?, id: id.parse().ok()? };
            Some(Self {
                attempt: ApplicationAttemptId { application, attempt: attempt.parse().ok()? },
                id: epoch.parse::<u64>().ok()? << EPOCH_SHIFT | number.parse::<u64>().ok()?,
            })
        };
        parse().ok_or_else(|| Error::Setup(format!("`{text}` is not a container id")))
    }
}

impl From<proto::ApplicationId> for ApplicationId {
    fn from(id: proto::ApplicationId) -> Self {
        Self { cluster_timestamp: id.cluster_timestamp as u64, id: id.id as u32 }
    }
}

impl From<ApplicationId> for proto::ApplicationId {
    fn from(id: ApplicationId) -> Self {
        Self { cluster_timestamp: id.cluster_timestamp as i64, id: id.id as i32 }
    }
}

impl From<proto::ContainerId> for ContainerId {
    fn from(id: proto::ContainerId) -> Self {
        let (application, attempt) = (id.attempt.application.into(), id.attempt.attempt as u32);
        Self { attempt: ApplicationAttemptId { application, attempt }, id: id.id as u64 }
    }
}

impl From<ContainerId> for proto::ContainerId {
    fn from(id: ContainerId) -> Self {
        let (application, attempt) = (id.attempt.application.into(), id.attempt.attempt as i32);
        Self { attempt: proto::AttemptId { application, attempt }, id: id.id as i64 }
    }
}

impl From<proto::NodeId> for NodeId {
    fn from(id: proto::NodeId) -> Self {
        Self { host: id.host, port: id.port as u16 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn container_ids_survive_printing() {
        for text in ["container_1700_0001_01_000002", "container_e17_1700_12345_02_1000000"] {
            assert_eq!(text.parse::<ContainerId>().unwrap().to_string(), text);
        }
        let id: ContainerId = "container_e01_1700_0003_02_000004".parse().unwrap();
        assert_eq!(id.id, (1 << 40) + 4);
        assert_eq!(id.attempt.to_string(), "appattempt_1700_0003_000002");
        assert_eq!("application_1700_0003".parse(), Ok(id.attempt.application));
        assert!("container_1700_0001_01".parse::<ContainerId>().is_err());
    }
}
