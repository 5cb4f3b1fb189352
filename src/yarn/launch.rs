//! What a NodeManager needs to start a process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Credentials;
use super::scheduler::MASTER_TOKEN_KIND;
use crate::fs::{FileStatus, Path};
use crate::rpc::proto::yarn as proto;
use crate::rpc::{SerializedFormat, split_port};

/// What a NodeManager does with a file that it has fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResourceKind {
    /// Unpacks it, by the suffix of the source's name.
    Archive = 1,
    /// Leaves it as it is, executable and read-only.
    File = 2,
}

/// Who shares a node's copy of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    /// One user's applications.
    Private = 2,
    /// One application.
    Application = 3,
}

/// A file that a NodeManager fetches before it starts a container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalResource {
    /// The source.
    pub path: Path,
    /// Its length.
    pub len: u64,
    /// Its time of modification, which must still hold when it is fetched.
    pub modified_ms: u64,
    /// Whether to unpack it.
    pub kind: ResourceKind,
    /// Who shares the copy.
    pub visibility: Visibility,
}

impl LocalResource {
    /// `file` must be the status taken after the file was closed.
    pub fn new(file: &FileStatus, kind: ResourceKind, visibility: Visibility) -> Self {
        Self {
            path: file.path.clone(),
            len: file.len,
            modified_ms: file.modified_ms,
            kind,
            visibility,
        }
    }

    fn to_proto(&self) -> proto::LocalResource {
        let (host, port) = split_port(self.path.authority());
        proto::LocalResource {
            url: proto::Url {
                scheme: self.path.scheme().to_owned(),
                host: (!host.is_empty()).then(|| host.to_owned()),
                // A missing port would read as 0.
                port: port.map_or(-1, i32::from),
                file: self.path.path().to_owned(),
            },
            size: self.len as i64,
            timestamp: self.modified_ms as i64,
            kind: self.kind as i32,
            visibility: self.visibility as i32,
        }
    }
}

/// The process of a container.
///
/// The NodeManager pastes `command` and `environment` into a shell script, unescaped, and copies
/// that script to the logs: keep users' text and secrets out of both.
#[derive(Clone, Default)]
pub struct LaunchContext {
    /// A line of shell, in which `<LOG_DIR>` stands for the container's log directory.
    pub command: String,
    /// Variables to export.
    pub environment: BTreeMap<String, String>,
    /// Files to fetch, by the name of their link in the working directory.
    pub resources: BTreeMap<String, LocalResource>,
    /// What the process finds through [`inherited_credentials`](super::inherited_credentials).
    /// An ApplicationMaster's own token is always left out.
    pub credentials: Credentials,
    /// Data for the NodeManager's auxiliary services, by name.
    pub service_data: BTreeMap<String, Vec<u8>>,
    /// Who else may see the application and its logs, in Hadoop's `users groups` syntax.
    pub view_acl: Option<String>,
    /// Who else may kill it.
    pub modify_acl: Option<String>,
}

impl LaunchContext {
    pub(super) fn to_proto(&self) -> proto::LaunchContext {
        let mut credentials = self.credentials.clone();
        for token in self.credentials.tokens().iter().filter(|t| t.kind() == MASTER_TOKEN_KIND) {
            credentials.remove_token(token.alias());
        }
        let acl = |access, acl: &Option<String>| Some(proto::Acl { access, acl: acl.clone()? });
        proto::LaunchContext {
            resources: self
                .resources
                .iter()
                .map(|(name, r)| (name.clone(), r.to_proto()))
                .collect(),
            tokens: Some(credentials.to_bytes(SerializedFormat::Writable)),
            service_data: self.service_data.clone(),
            environment: self.environment.clone(),
            command: vec![self.command.clone()],
            acls: [acl(1, &self.view_acl), acl(2, &self.modify_acl)]
                .into_iter()
                .flatten()
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yarn::Token;

    #[test]
    fn a_worker_never_gets_the_masters_token() {
        let mut context = LaunchContext::default();
        for kind in [MASTER_TOKEN_KIND, "HDFS_DELEGATION_TOKEN"] {
            context.credentials.add_token(kind, Token::new(vec![1], vec![2], kind, ""));
        }
        let sent = Credentials::from_bytes(&context.to_proto().tokens.unwrap()).unwrap();
        assert_eq!(
            sent.tokens().iter().map(Token::kind).collect::<Vec<_>>(),
            ["HDFS_DELEGATION_TOKEN"]
        );
    }
}
