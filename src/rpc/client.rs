//! Calls to one service, through whichever of its servers is active.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcCallError, RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use prost::Message;

use super::{Credentials, Error, Result, Token, runtime};
use crate::conf::{Conf, Origin};

/// How long a client that has never had an answer keeps trying, for each server of the service.
const FIRST_CONTACT_WAIT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Enough for three SYNs. Hadoop's own 20 s would hide a wrong address for too long.
const CONNECT_TIMEOUT_MS: u32 = 4000;

/// How long to wait for a service that does not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// For a command that a user is watching: seconds until the service has answered once, since
    /// the address may be wrong, and after that long enough for a restart or a failover.
    Submitting,
    /// For a job that is under way: always long enough for a restart or a failover.
    Running,
}

/// The configuration as `hadoop-native` takes it, and who is calling.
#[derive(Clone)]
pub(crate) struct Settings {
    native: Arc<Configuration>,
    /// `None` under Kerberos, where naming a user would ask to impersonate them.
    user: Option<String>,
    /// Under Kerberos, one of these tokens is presented in place of a ticket.
    credentials: Arc<Credentials>,
}

impl Settings {
    /// `hadoop-native` reads site files unless it is given a directory that has none.
    const NO_SITE_DIR: &str = "/dev/null";

    pub fn new(conf: &Conf, user: Option<&str>) -> Result<Self> {
        let is_relevant = |key: &str| ["hadoop.", "ipc."].iter().any(|p| key.starts_with(p));
        let keys = conf.iter_raw().map(|(key, _)| key).filter(|key| is_relevant(key));
        let mut values: HashMap<String, String> = keys
            .filter_map(|key| Some((key.to_owned(), conf.get_trimmed(key)?)))
            .filter(|(_, value)| !value.is_empty())
            .collect();
        let timeout = "ipc.client.connect.timeout";
        if matches!(conf.origin(timeout), None | Some(Origin::Default)) {
            values.insert(timeout.to_owned(), CONNECT_TIMEOUT_MS.to_string());
        }
        let is_secure = super::is_secure(conf);
        let method = if is_secure { "kerberos" } else { "simple" };
        values.insert("hadoop.security.authentication".to_owned(), method.to_owned());
        if let Some(levels) = values.get_mut("hadoop.rpc.protection").filter(|_| !is_secure) {
            // Without Kerberos, Hadoop applies it only to connections that have a token.
            levels.push_str(",authentication");
        }
        let native = Configuration::new(Some(Self::NO_SITE_DIR.to_owned()), Some(values))
            .map_err(|error| Error::Setup(error.to_string()))?;
        let user = user.filter(|_| !is_secure).map(str::to_owned);
        let credentials = if is_secure { super::credentials(conf)? } else { Credentials::new() };
        Ok(Self { native: Arc::new(native), user, credentials: Arc::new(credentials) })
    }

    fn token(&self, kind: &str, service: &str) -> Option<Token> {
        let mut tokens = self.credentials.tokens().iter();
        tokens.find(|token| token.kind() == kind && token.covers_service(service)).cloned()
    }
}

/// One of Hadoop's RPC interfaces.
#[derive(Clone, Copy)]
pub(crate) struct Protocol {
    /// The daemon that serves it, for messages.
    pub daemon: &'static str,
    /// The Java interface.
    pub name: &'static str,
    /// The kind of token that it accepts.
    pub token_kind: &'static str,
}

/// Where a protocol is served.
pub(crate) struct Service {
    /// `host:port` of each server, of which one at a time is active.
    pub addresses: Vec<String>,
    /// The name on its tokens, if that is not its addresses.
    pub logical_name: Option<String>,
    /// Who the server must prove to be, under Kerberos.
    pub principal: Option<KerberosServerPrincipal>,
    /// How long a restart or a failover may take.
    pub max_wait: Duration,
}

impl Service {
    /// A single server that is known by a token, and is not waited for long.
    pub fn node(address: String) -> Self {
        let max_wait = FIRST_CONTACT_WAIT;
        Self { addresses: vec![address], logical_name: None, principal: None, max_wait }
    }
}

/// A lazy, shared connection to a service. Calls may overlap.
pub(crate) struct Client {
    protocol: Protocol,
    service: Service,
    settings: Settings,
    patience: Patience,
    has_answered: AtomicBool,
    /// Without one, a matching token of the settings' is used, if there is any.
    token: Mutex<Option<Token>>,
    link: tokio::sync::Mutex<Link>,
}

#[derive(Default)]
struct Link {
    /// An index into the service's addresses.
    server: usize,
    connection: Option<Arc<RpcConnection<()>>>,
}

/// Why one try failed, and what may follow.
enum Setback {
    /// The server did not act on the call, and another may.
    Absent(String),
    /// The server may have acted on it.
    Unanswered(String),
    /// The server asks for the call again later.
    Busy(Error),
    Final(Error),
}

impl Client {
    pub fn new(
        protocol: Protocol,
        service: Service,
        settings: Settings,
        patience: Patience,
    ) -> Self {
        Self {
            protocol,
            service,
            settings,
            patience,
            has_answered: AtomicBool::new(false),
            token: Mutex::default(),
            link: tokio::sync::Mutex::default(),
        }
    }

    /// Sets the token that the next connection presents.
    pub fn set_token(&self, token: Token) {
        *self.token.lock().unwrap_or_else(PoisonError::into_inner) = Some(token);
    }

    /// The name that Hadoop gives to this service's tokens. It may wait for DNS.
    pub async fn token_service(&self) -> String {
        if let Some(name) = &self.service.logical_name {
            return name.clone();
        }
        let (native, addresses) = (self.settings.native.clone(), self.service.addresses.clone());
        let resolve = move || addresses.iter().map(|a| native.token_service(a)).collect::<Vec<_>>();
        runtime().spawn_blocking(resolve).await.unwrap_or_default().join(",")
    }

    /// Makes a call that is harmless to repeat.
    pub async fn call<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<R> {
        self.exchange(method, request, true).await
    }

    /// Makes a call that must not take effect twice: [`Error::ReplyLost`] leaves it to the caller.
    pub async fn call_once<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<R> {
        self.exchange(method, request, false).await
    }

    async fn exchange<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        may_repeat: bool,
    ) -> Result<R> {
        let request = request.encode_length_delimited_to_vec();
        let reply = self.retry(method, &request, may_repeat).await?;
        R::decode_length_delimited(reply).map_err(|error| {
            Error::Setup(format!("{} sent a malformed reply to {method}: {error}", self.describe()))
        })
    }

    async fn retry(&self, method: &str, request: &[u8], may_repeat: bool) -> Result<bytes::Bytes> {
        let (started, servers) = (Instant::now(), self.service.addresses.len());
        let (mut pause, mut tries) = (FIRST_PAUSE, 0);
        loop {
            let error = match self.try_once(method, request).await {
                Ok(reply) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    return Ok(reply);
                }
                Err(Setback::Final(error)) => return Err(error),
                Err(Setback::Busy(error)) => error,
                Err(Setback::Unanswered(cause)) if !may_repeat => {
                    return Err(Error::ReplyLost { service: self.describe(), cause });
                }
                Err(Setback::Absent(cause) | Setback::Unanswered(cause)) => {
                    Error::Unreachable { service: self.describe(), cause }
                }
            };
            tries += 1;
            // Every server gets its turn before we pause or give up.
            if tries % servers != 0 {
                continue;
            }
            if started.elapsed() + pause > self.max_wait(&error) {
                return Err(error);
            }
            if pause == LONGEST_PAUSE && tries / servers % 8 == 0 {
                tracing::warn!(target: "ipc.Client", "{error}; still trying");
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn max_wait(&self, error: &Error) -> Duration {
        // A NameNode leaves safe mode by itself after a restart. An administrator may hold it there
        // for hours, so then a user is told at once.
        let is_held = error.exception() == Some("SafeModeException")
            && !error.to_string().contains("turned off automatically");
        let is_worth_waiting = self.has_answered.load(Ordering::Relaxed) && !is_held;
        if self.patience == Patience::Running || is_worth_waiting {
            return self.service.max_wait;
        }
        FIRST_CONTACT_WAIT * self.service.addresses.len() as u32
    }

    async fn try_once(&self, method: &str, request: &[u8]) -> Result<bytes::Bytes, Setback> {
        let connection = self.connection().await?;
        let setback = match connection.call(method, request).await {
            Ok(reply) => return Ok(reply),
            Err(RpcCallError::Error(HadoopError::IOError(error)))
                if error.kind() != io::ErrorKind::NotConnected =>
            {
                Setback::Unanswered(error.to_string())
            }
            Err(RpcCallError::Error(error)) => self.classify(error),
            Err(other) => Setback::Unanswered(other.to_string()),
        };
        if matches!(setback, Setback::Absent(_) | Setback::Unanswered(_)) {
            // Of the calls that fail together, only the first moves on to the next server.
            let mut link = self.link.lock().await;
            if link.connection.as_ref().is_some_and(|current| Arc::ptr_eq(current, &connection)) {
                self.fail_over(&mut link);
            }
        }
        Err(setback)
    }

    fn fail_over(&self, link: &mut Link) {
        *link = Link { server: (link.server + 1) % self.service.addresses.len(), connection: None };
    }

    async fn connection(&self) -> Result<Arc<RpcConnection<()>>, Setback> {
        let mut link = self.link.lock().await;
        if let Some(connection) = link.connection.as_ref().filter(|open| open.is_alive()) {
            return Ok(connection.clone());
        }
        let token = self.token.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let token_service =
            if token.is_none() { self.token_service().await } else { String::new() };
        let token = token.or_else(|| self.settings.token(self.protocol.token_kind, &token_service));
        let settings = RpcConnectionSettings {
            protocol: self.protocol.name,
            token_kind: self.protocol.token_kind,
            token_service: &token_service,
            effective_user: self.settings.user.clone(),
            auth: None,
            token_service_aliases: &self.service.addresses,
            token,
            server_principal: self.service.principal.clone(),
        };
        let address = &self.service.addresses[link.server];
        match RpcConnection::connect(address, settings, None, &self.settings.native, runtime())
            .await
        {
            Ok(connection) => Ok(link.connection.insert(Arc::new(connection)).clone()),
            Err(error) => {
                self.fail_over(&mut link);
                Err(self.classify(error))
            }
        }
    }

    /// Sorts a failure after which the server is known not to have acted, or to have refused.
    fn classify(&self, error: HadoopError) -> Setback {
        let refused =
            |cause| Setback::Final(Error::Authentication { service: self.describe(), cause });
        let is_fatal = matches!(error, HadoopError::FatalRPCError(..));
        match error {
            HadoopError::IOError(error) => Setback::Absent(error.to_string()),
            HadoopError::RPCError(class, text) | HadoopError::FatalRPCError(class, text) => {
                let error = Error::remote(class, &text);
                match error.exception().unwrap_or_default() {
                    "StandbyException" | "ObserverRetryOnActiveException" => {
                        Setback::Absent(error.to_string())
                    }
                    "RetriableException" | "SafeModeException" | "NMNotYetReadyException" => {
                        Setback::Busy(error)
                    }
                    "InvalidToken" | "SaslException" => refused(error.to_string()),
                    "AccessControlException" | "AuthorizationException" if is_fatal => {
                        refused(error.to_string())
                    }
                    _ => Setback::Final(error),
                }
            }
            HadoopError::GSSAPIError(_, _, cause) => refused(super::kerberos::explain(&cause)),
            HadoopError::NoSASLMechanism if self.settings.native.security_enabled() => {
                refused("there is no token for it, and libgssapi_krb5.so.2 did not load".to_owned())
            }
            HadoopError::SASLError(_) | HadoopError::NoSASLMechanism => refused(error.to_string()),
            other => Setback::Final(Error::Setup(format!("{}: {other}", self.describe()))),
        }
    }

    fn describe(&self) -> String {
        format!("the {} at {}", self.protocol.daemon, self.service.addresses.join(" or "))
    }
}
