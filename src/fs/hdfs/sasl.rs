//! SASL on a DataNode's transfer port: who proves what, and how the bytes are then protected.
//!
//! | The cluster | The secret | Then |
//! |---|---|---|
//! | `dfs.encrypt.data.transfer` | A key from the NameNode | Privacy |
//! | Kerberos, with `dfs.data.transfer.protection` | The block's token | What that setting lists |
//! | Any other, or a port that only root can open | No handshake | Nothing |

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use aes::cipher::{KeyIvInit, StreamCipher};
use base64::prelude::{BASE64_STANDARD, Engine};
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use prost::Message;

use super::connection::{Connection, Layer, Wrapping};
use super::namenode::NameNode;
use crate::conf::Conf;
use crate::rpc;
use crate::rpc::proto::datanode::Handshake;
use crate::rpc::proto::datanode::handshake::{Cipher, Status};
use crate::rpc::proto::namenode::{DataNode, GetDataEncryptionKeyResponse, TransferKey};
use crate::rpc::proto::security::Token;

const SETTING: &str = "dfs.data.transfer.protection";
const MAGIC: [u8; 4] = 0xdead_beef_u32.to_be_bytes();
const FIRST_UNPRIVILEGED_PORT: u32 = 1024;
const AES_CTR: i32 = 2;

/// A quality of protection: its name in Hadoop's settings, and in SASL.
type Level = (&'static str, &'static str);
const PRIVACY: Level = ("privacy", "auth-conf");
const LEVELS: [Level; 3] = [("authentication", "auth"), ("integrity", "auth-int"), PRIVACY];

pub(super) struct Sasl {
    name_node: Arc<NameNode>,
    /// What we accept with a block's token, best liked first. Empty if that needs no handshake.
    levels: Vec<Level>,
    key: Mutex<Option<TransferKey>>,
}

impl Sasl {
    pub fn new(conf: &Conf, name_node: Arc<NameNode>) -> rpc::Result<Self> {
        let level = |name: &String| {
            let level = LEVELS.into_iter().find(|level| level.0.eq_ignore_ascii_case(name));
            level.ok_or_else(|| rpc::Error::Setup(format!("{SETTING} cannot be {name}")))
        };
        let names = if rpc::is_secure(conf) { conf.get_list(SETTING) } else { Vec::new() };
        let levels = names.iter().map(level).collect::<Result<_, _>>()?;
        Ok(Self { name_node, levels, key: Mutex::default() })
    }

    /// Makes a new connection to `node` ready for an operation on the block that `token` is for.
    pub fn protect(
        &self,
        connection: &mut Connection,
        node: &DataNode,
        token: &Token,
    ) -> io::Result<()> {
        let encode = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
        let (user, password, levels) = match self.key().map_err(io::Error::other)? {
            Some(TransferKey { id, pool, nonce, key, .. }) => {
                (format!("{id} {pool} {}", encode(&nonce)), encode(&key), &[PRIVACY][..])
            }
            // Only a NameNode without security gives no token, and talking to one was allowed.
            None if self.levels.is_empty()
                || node.id.transfer_port < FIRST_UNPRIVILEGED_PORT
                || token.identifier.is_empty() =>
            {
                return Ok(());
            }
            None => (encode(&token.identifier), encode(&token.password), &self.levels[..]),
        };
        let session = DigestSaslSession::new("hdfs".into(), "0".into(), user, password);
        handshake(connection, session, levels).inspect_err(|_| {
            // A restarted NameNode has other keys.
            *self.key.lock().unwrap_or_else(PoisonError::into_inner) = None;
        })
    }

    fn key(&self) -> rpc::Result<Option<TransferKey>> {
        if !self.name_node.server_defaults()?.encrypts_data_transfer {
            return Ok(None);
        }
        let mut key = self.key.lock().unwrap_or_else(PoisonError::into_inner);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        if key.as_ref().is_none_or(|key| Duration::from_millis(key.expiry_ms) < now) {
            let response: GetDataEncryptionKeyResponse =
                self.name_node.try_call("getDataEncryptionKey", &())?;
            *key = response.key;
        }
        let missing = "dfs.encrypt.data.transfer is set, but the NameNode has no key to give";
        key.clone().map(Some).ok_or_else(|| rpc::Error::Setup(missing.to_owned()))
    }
}

fn handshake(
    connection: &mut Connection,
    mut session: DigestSaslSession,
    accepted: &[Level],
) -> io::Result<()> {
    let challenge = exchange(connection, &MAGIC, Vec::new(), Vec::new())?.payload;
    let (challenge, level) = choose_level(&String::from_utf8_lossy(&challenge), accepted)?;
    let (response, _) = session.step(Some(challenge.as_bytes())).map_err(io::Error::other)?;
    // A DataNode that has no cipher suite ignores the offer, and stays with SASL's far slower 3DES.
    let offer = (level == PRIVACY).then(|| Cipher { suite: AES_CTR, ..Default::default() });
    let outcome = exchange(connection, &[], response, offer.into_iter().collect())?;
    session.step(Some(&outcome.payload)).map_err(io::Error::other)?;
    if !session.has_security_layer() {
        return Ok(());
    }
    connection.protect(match outcome.ciphers.first().filter(|_| level == PRIVACY) {
        Some(cipher) if cipher.suite != AES_CTR => {
            return Err(io::Error::other("chose a cipher that was not offered"));
        }
        // The names are from the DataNode's side.
        Some(Cipher { in_key, in_iv, out_key, out_iv, .. }) => {
            let mut open = |key: &Option<Vec<u8>>, iv: &Option<Vec<u8>>| {
                let key = session.decode(key.as_deref().unwrap_or_default());
                aes_ctr(&key.map_err(io::Error::other)?, iv.as_deref().unwrap_or_default())
            };
            let (sending, receiving) = (open(in_key, in_iv)?, open(out_key, out_iv)?);
            Layer::Cipher { sending, receiving, sealed: Vec::new() }
        }
        None => Layer::Wrapped(Box::new(Wrapping::new(session))),
    });
    Ok(())
}

fn exchange(
    connection: &mut Connection,
    prefix: &[u8],
    payload: Vec<u8>,
    ciphers: Vec<Cipher>,
) -> io::Result<Handshake> {
    let request = Handshake { status: Status::Success as i32, payload, message: None, ciphers };
    connection.send(prefix, &request.encode_length_delimited_to_vec())?;
    let reply: Handshake = connection.read_message()?;
    if reply.status != Status::Success as i32 {
        let reason = reply.message().lines().next().unwrap_or_default();
        return Err(io::Error::other(format!("refused the SASL handshake: {reason}")));
    }
    Ok(reply)
}

/// The challenge with only the first of `accepted` that it offers. The session would take any.
fn choose_level(challenge: &str, accepted: &[Level]) -> io::Result<(String, Level)> {
    const FIELD: &str = ",qop=\"";
    let split = challenge.split_once(FIELD);
    let split = split.and_then(|(before, rest)| Some((before, rest.split_once('"')?)));
    let (before, (offered, after)) =
        split.ok_or_else(|| io::Error::other("sent a malformed SASL challenge"))?;
    let is_offered = |level: &&Level| offered.split(',').any(|name| name == level.1);
    let Some(&level) = accepted.iter().find(is_offered) else {
        let offered: Vec<_> = LEVELS.iter().filter(is_offered).map(|level| level.0).collect();
        let accepted: Vec<_> = accepted.iter().map(|level| level.0).collect();
        return Err(io::Error::other(format!(
            "offers only {}, and {SETTING} asks for {}",
            offered.join(" or "),
            accepted.join(" or ")
        )));
    };
    Ok((format!("{before}{FIELD}{}\"{after}", level.1), level))
}

fn aes_ctr(key: &[u8], iv: &[u8]) -> io::Result<Box<dyn StreamCipher + Send>> {
    fn boxed<C: KeyIvInit + StreamCipher + Send + 'static>(
        key: &[u8],
        iv: &[u8],
    ) -> Option<Box<dyn StreamCipher + Send>> {
        Some(Box::new(C::new_from_slices(key, iv).ok()?))
    }
    let cipher = match key.len() {
        16 => boxed::<ctr::Ctr128BE<aes::Aes128>>(key, iv),
        24 => boxed::<ctr::Ctr128BE<aes::Aes192>>(key, iv),
        _ => boxed::<ctr::Ctr128BE<aes::Aes256>>(key, iv),
    };
    cipher.ok_or_else(|| io::Error::other("sent a malformed AES key"))
}
