//! Hadoop IPC: credentials, retries and failover, once for every daemon that we call.
//!
//! `hadoop-native` frames the calls and negotiates SASL. A `Client` adds the choice of server
//! and the decision whether a failed call may be sent again.

mod client;
mod credentials;
mod demands;
mod error;
mod identity;
mod kerberos;
#[allow(dead_code, reason = "generated")]
pub(crate) mod proto;

use std::sync::{Arc, LazyLock};

use rustls::crypto::CryptoProvider;
use tokio::runtime::{Builder, Handle, Runtime};

pub use client::Patience;
pub(crate) use client::{Client, Protocol, Service, Settings};
pub use credentials::{TOKEN_FILE_SETTINGS, credentials, inherited_credentials};
pub(crate) use demands::unmet_demand;
pub use error::{Error, Result};
pub use hadoop_native::security::user::{Credentials, SerializedFormat, Token};
pub(crate) use identity::{authenticated_user, server_principal};

use crate::conf::Conf;

/// The threads that serve connections to Hadoop's daemons, started on first use. They are few
/// whatever the machine, because each costs a container address space.
pub fn runtime() -> &'static Handle {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(2).thread_name("network").enable_all();
        builder.build().expect("the network threads should start")
    });
    RUNTIME.handle()
}

/// Runs `future` on the calling thread, with the timers and sockets of [`runtime`]. Unlike Tokio's
/// own, this does not panic inside another runtime.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let _context = runtime().enter();
    futures::executor::block_on(tokio::task::unconstrained(future))
}

/// Whether the cluster demands Kerberos.
pub fn is_secure(conf: &Conf) -> bool {
    let method = conf.get_trimmed("hadoop.security.authentication");
    method.is_some_and(|method| !method.is_empty() && !method.eq_ignore_ascii_case("simple"))
}

/// The algorithms of all our TLS.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is small to ship")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Splits `host:port`. The host may be an IPv6 address in brackets.
pub(crate) fn split_port(address: &str) -> (&str, Option<u16>) {
    let split = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    split.map_or((address, None), |(host, port)| (host, Some(port)))
}

/// `address`, with `port` if it has none.
pub(crate) fn with_default_port(address: &str, port: u16) -> String {
    let (host, given) = split_port(address);
    format!("{host}:{}", given.unwrap_or(port))
}
