//! Blocking calls to a name service, with its exceptions turned into kinds.

use std::sync::OnceLock;
use std::time::Duration;

use hadoop_native::security::KerberosServerPrincipal;
use prost::Message;

use crate::conf::Conf;
use crate::fs::{Error, ErrorKind, Path, Result};
use crate::rpc::proto::{namenode as proto, security};
use crate::rpc::{
    self, Client, Credentials, Patience, Protocol, Service, Settings, Token, with_default_port,
};

const PROTOCOL: Protocol = Protocol {
    daemon: "NameNode",
    name: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
    token_kind: "HDFS_DELEGATION_TOKEN",
};
const DEFAULT_PORT: u16 = 8020;
/// How many replies to one mutation may be lost before we stop asking.
const MAX_LOST_REPLIES: u32 = 4;

pub(super) struct NameNode {
    pub client: Client,
    /// The name service, or `host:port`.
    pub name: String,
    server_defaults: OnceLock<proto::ServerDefaults>,
}

impl NameNode {
    pub fn new(
        conf: &Conf,
        authority: &str,
        settings: Settings,
        patience: Patience,
    ) -> rpc::Result<Self> {
        let service = find_service(conf, authority)?;
        let name = canonical_name(conf, authority);
        let client = Client::new(PROTOCOL, service, settings, patience);
        Ok(Self { client, name, server_defaults: OnceLock::new() })
    }

    /// A failure is not remembered, so the next call tries again.
    pub fn server_defaults(&self) -> rpc::Result<&proto::ServerDefaults> {
        if let Some(defaults) = self.server_defaults.get() {
            return Ok(defaults);
        }
        let response: proto::GetServerDefaultsResponse = self.try_call("getServerDefaults", &())?;
        Ok(self.server_defaults.get_or_init(|| response.defaults))
    }

    /// Adds a delegation token for this name service, unless there is one.
    pub fn add_token(&self, renewer: &str, credentials: &mut Credentials) -> rpc::Result<()> {
        let service = rpc::block_on(self.client.token_service());
        let is_ours = |t: &Token| t.kind() == PROTOCOL.token_kind && t.covers_service(&service);
        if credentials.tokens().iter().any(is_ours) {
            return Ok(());
        }
        let request = security::GetDelegationTokenRequest { renewer: renewer.to_owned() };
        let response: security::GetDelegationTokenResponse =
            self.try_call("getDelegationToken", &request)?;
        // A NameNode without security has none to give.
        if let Some(token) = response.token {
            let token = security::Token { service: service.clone(), ..token };
            credentials.add_token(service, token.into());
        }
        Ok(())
    }

    /// Makes a call about `path` that is harmless to repeat.
    pub fn call<R: Message + Default>(
        &self,
        path: &Path,
        method: &str,
        request: &impl Message,
    ) -> Result<R> {
        self.try_call(method, request).map_err(|error| typed(path, error))
    }

    /// Like [`call`](Self::call), for a caller that looks at the exception.
    pub fn try_call<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> rpc::Result<R> {
        rpc::block_on(self.client.call(method, request))
    }

    /// Makes a call that fails if it is repeated. When a reply is lost and the repeat is refused,
    /// `find_earlier` looks whether the first took effect.
    pub fn mutate<R: Message + Default>(
        &self,
        path: &Path,
        method: &str,
        request: &impl Message,
        find_earlier: impl Fn() -> Result<Option<R>>,
    ) -> Result<R> {
        let mut lost_replies = 0;
        loop {
            match rpc::block_on(self.client.call_once(method, request)) {
                Err(rpc::Error::ReplyLost { .. }) if lost_replies < MAX_LOST_REPLIES => {
                    lost_replies += 1;
                }
                Err(error @ rpc::Error::Remote { .. }) if lost_replies > 0 => {
                    return find_earlier()?.ok_or_else(|| typed(path, error));
                }
                other => return other.map_err(|error| typed(path, error)),
            }
        }
    }

    pub fn file_info(&self, path: &Path) -> Result<Option<proto::FileStatus>> {
        let request = proto::PathRequest { path: path.path().to_owned() };
        let response = self.call(path, "getFileInfo", &request);
        Ok(lookup::<proto::StatusResponse>(response)?.and_then(|response| response.status))
    }

    /// The blocks that hold any of `len` bytes at `offset`.
    pub fn locate(&self, path: &Path, offset: u64, len: u64) -> Result<proto::LocatedBlocks> {
        let request = proto::GetBlockLocationsRequest { path: path.path().to_owned(), offset, len };
        let response = self.call(path, "getBlockLocations", &request);
        let locations = lookup::<proto::GetBlockLocationsResponse>(response)?;
        locations.and_then(|response| response.locations).ok_or_else(|| Error::not_found(path))
    }
}

/// The answer to a question about a path, or `None` if nothing is there. Nothing is below a file.
pub(super) fn lookup<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn typed(path: &Path, error: rpc::Error) -> Error {
    let (exception, message) = match &error {
        rpc::Error::Remote { message, .. } => (error.exception().unwrap_or_default(), message),
        rpc::Error::Authentication { .. } => {
            return Error::new(ErrorKind::PermissionDenied, path, error);
        }
        rpc::Error::Setup(_) => return Error::new(ErrorKind::Invalid, path, error),
        _ => return Error::new(ErrorKind::Unavailable, path, error),
    };
    let kind = match exception {
        "FileNotFoundException" if message.starts_with("Path is not a file") => {
            return Error::new(ErrorKind::IsADirectory, path, "Is a directory");
        }
        "UnknownCryptoProtocolVersionException" => return encrypted(path),
        "FileNotFoundException" => ErrorKind::NotFound,
        "FileAlreadyExistsException" | "AlreadyBeingCreatedException" => ErrorKind::AlreadyExists,
        "ParentNotDirectoryException" => ErrorKind::NotADirectory,
        "AccessControlException" if message.contains("is not a directory") => {
            ErrorKind::NotADirectory
        }
        "AccessControlException" | "SnapshotAccessControlException" => ErrorKind::PermissionDenied,
        "PathIsNotEmptyDirectoryException" => ErrorKind::NotEmpty,
        "InvalidPathException" | "PathComponentTooLongException" => ErrorKind::Invalid,
        "SafeModeException" | "RetriableException" => ErrorKind::Unavailable,
        "MaxDirectoryItemsExceededException" => ErrorKind::NoSpace,
        name if name.starts_with("Quota") || name.ends_with("QuotaExceededException") => {
            ErrorKind::NoSpace
        }
        _ => ErrorKind::Other,
    };
    Error::new(kind, path, message)
}

pub(super) fn encrypted(path: &Path) -> Error {
    Error::new(ErrorKind::Unsupported, path, "HDFS encryption zones are not supported")
}

/// One spelling for each name service: `host` and `host:8020` are the same.
pub(super) fn canonical_name(conf: &Conf, authority: &str) -> String {
    let (host, _) = rpc::split_port(authority);
    if ha_ids(conf, host).is_empty() {
        with_default_port(authority, DEFAULT_PORT)
    } else {
        host.to_owned()
    }
}

fn ha_ids(conf: &Conf, name_service: &str) -> Vec<String> {
    conf.get_list(&format!("dfs.ha.namenodes.{name_service}"))
}

fn find_service(conf: &Conf, authority: &str) -> rpc::Result<Service> {
    let setting = |key: &str| conf.get_trimmed(key).filter(|value| !value.is_empty());
    let name = canonical_name(conf, authority);
    let mut addresses = Vec::new();
    for id in ha_ids(conf, &name) {
        let key = format!("dfs.namenode.rpc-address.{name}.{id}");
        let address =
            setting(&key).ok_or_else(|| rpc::Error::Setup(format!("{key} is not set")))?;
        addresses.push(with_default_port(&address, DEFAULT_PORT));
    }
    let logical_name = (!addresses.is_empty()).then(|| format!("ha-hdfs:{name}"));
    if conf.get_bool(&format!("dfs.client.failover.random.order.{name}"), false) {
        fastrand::shuffle(&mut addresses);
    }
    if addresses.is_empty() {
        addresses.push(name);
    }
    let pattern = setting("dfs.namenode.kerberos.principal.pattern");
    let principal = match (pattern, setting("dfs.namenode.kerberos.principal")) {
        (None, Some(principal)) => KerberosServerPrincipal::Configured(principal),
        (pattern, _) => KerberosServerPrincipal::Pattern(pattern.unwrap_or_else(|| "*".into())),
    };
    let attempts: u32 = conf.get_int("dfs.client.failover.max.attempts", 15)?;
    let longest_pause = conf.get_int("dfs.client.failover.sleep.max.millis", 15_000)?;
    let max_wait = Duration::from_millis(longest_pause).saturating_mul(attempts);
    Ok(Service { addresses, logical_name, principal: Some(principal), max_wait })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_name_service_or_else_a_host() {
        let conf = Conf::from_iter([
            ("dfs.ha.namenodes.prod", "a,b"),
            ("dfs.namenode.rpc-address.prod.a", "one:9000"),
            ("dfs.namenode.rpc-address.prod.b", "two"),
        ]);
        let service = find_service(&conf, "prod").unwrap();
        assert_eq!(service.addresses, ["one:9000", "two:8020"]);
        assert_eq!(service.logical_name.as_deref(), Some("ha-hdfs:prod"));
        assert_eq!(find_service(&conf, "other").unwrap().addresses, ["other:8020"]);
    }
}
