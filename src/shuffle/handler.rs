//! A client of the NodeManager's ShuffleHandler.

use std::io::{self, BufReader, Read};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};

use super::Trust;
use super::tls::Tls;
use crate::conf::Conf;
use crate::format::vint;
use crate::job::{Failure, JobId};

/// Keeps a request's first line under the handler's limit of 4 KB.
pub(super) const MAX_RUNS_PER_REQUEST: usize = 60;

/// What a container's launch context holds under `mapreduce_shuffle`: a token with the job's secret.
pub fn service_data(job: JobId, secret: &[u8]) -> Vec<u8> {
    let field = |bytes: &[u8]| {
        let mut field = Vec::new();
        vint::write(bytes.len() as i64, &mut field);
        [&field, bytes].concat()
    };
    let job = job.to_string();
    [&field(job.as_bytes()), secret, b"mapreduce.job", job.as_bytes()].map(field).concat()
}

pub(super) struct Client {
    agent: ureq::Agent,
    scheme: &'static str,
    secret: Vec<u8>,
    sign: fn(&[u8], &str) -> String,
    pub parallel_copies: usize,
    /// How long a reducer keeps trying for an output before it calls it lost.
    pub retry_period: Duration,
}

pub(super) enum Refusal {
    /// The handler has too many connections, and asks for this pause. Nothing has failed.
    Busy(Duration),
    Failed(String),
    /// It let a timeout pass, as a node without power does. Each further try would take as long.
    Silent(String),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Refusal {
        ureq::Error::from(error).into()
    }
}

impl From<ureq::Error> for Refusal {
    fn from(error: ureq::Error) -> Refusal {
        match &error {
            ureq::Error::Timeout(_) => Refusal::Silent(error.to_string()),
            ureq::Error::Io(cause) if cause.kind() == io::ErrorKind::TimedOut => {
                Refusal::Silent(cause.to_string())
            }
            _ => Refusal::Failed(error.to_string()),
        }
    }
}

impl Client {
    pub fn new(secret: Vec<u8>, trust: Option<Trust>, conf: &Conf) -> Result<Client, Failure> {
        let millis = |key, default| conf.get_int(key, default).map(Duration::from_millis);
        let limit = |key| millis(key, 180_000).map(|limit| Some(limit).filter(|it| !it.is_zero()));
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .input_buffer_size(256 << 10)
            .timeout_connect(limit("mapreduce.reduce.shuffle.connect.timeout")?)
            .timeout_per_read(limit("mapreduce.reduce.shuffle.read.timeout")?)
            .build();
        let (agent, scheme) = match trust {
            Some(trust) => {
                let connector = ().chain(TcpConnector::default()).chain(Tls::new(trust, conf)?);
                (ureq::Agent::with_parts(config, connector, DefaultResolver::default()), "https")
            }
            None => (config.into(), "http"),
        };
        let algorithm = "hadoop.security.secret-manager.key-generator.algorithm";
        let sign = match &*conf.get_or(algorithm, "HmacSHA1") {
            "HmacSHA1" => sign::<Hmac<sha1::Sha1>>,
            "HmacSHA256" => sign::<Hmac<sha2::Sha256>>,
            other => {
                return Err(Failure::unsupported(format!(
                    "{algorithm}={other} is not implemented"
                )));
            }
        };
        // Only a NodeManager with recovery comes back from a restart with its files.
        let recovers = conf.get_bool("yarn.nodemanager.recovery.enabled", false);
        let retry_period =
            match conf.get_bool("mapreduce.reduce.shuffle.fetch.retry.enabled", recovers) {
                true => millis("mapreduce.reduce.shuffle.fetch.retry.timeout-ms", 30_000)?,
                false => Duration::from_secs(3),
            };
        let parallel_copies = conf.get_int("mapreduce.reduce.shuffle.parallelcopies", 5)?.max(1);
        Ok(Client { agent, scheme, secret, sign, parallel_copies, retry_period })
    }

    /// Asks for one partition of each of `runs`. The answers come in that order.
    pub fn request(
        &self,
        (host, port): &(String, u16),
        job: JobId,
        partition: u32,
        runs: &[&str],
    ) -> Result<Response, Refusal> {
        let query = format!("/mapOutput?job={job}&reduce={partition}&map={}", runs.join(","));
        let signature = (self.sign)(&self.secret, &format!("{port}{query}"));
        let request = self.agent.get(format!("{}://{host}:{port}{query}", self.scheme));
        let response = request
            .header("name", "mapreduce")
            .header("version", "1.0.0")
            .header("UrlHash", &signature)
            .header("Connection", "close")
            .call()?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        match response.status().as_u16() {
            200 => {}
            429 => {
                // Hadoop gives this in milliseconds.
                let millis = header("Retry-After").and_then(|text| text.parse().ok());
                return Err(Refusal::Busy(Duration::from_millis(millis.unwrap_or(1000).min(5000))));
            }
            status => return Err(Refusal::Failed(format!("HTTP status {status}"))),
        }
        if header("ReplyHash") != Some(&(self.sign)(&self.secret, &signature)) {
            return Err(Refusal::Failed("the reply is not signed with the job's secret".into()));
        }
        Ok(Response { body: BufReader::new(response.into_body().into_reader()), partition })
    }
}

pub(super) fn sign<M: Mac + KeyInit>(secret: &[u8], message: &str) -> String {
    let mac = M::new_from_slice(secret).expect("an HMAC takes a key of any length");
    BASE64.encode(mac.chain_update(message).finalize().into_bytes())
}

pub(super) struct Response {
    /// After each [`next_segment`](Self::next_segment), read exactly that segment from here.
    pub body: BufReader<ureq::BodyReader<'static>>,
    partition: u32,
}

impl Response {
    /// The length and the footprint of the next segment, which must be of `run`. Older handlers put
    /// an error page where this header should be.
    pub fn next_segment(&mut self, run: &str) -> io::Result<(u64, u64)> {
        let unexpected = || io::Error::other(format!("the reply does not go on with {run}"));
        if vint::read(&mut self.body)? != run.len() as i64 {
            return Err(unexpected());
        }
        let mut id = vec![0; run.len()];
        self.body.read_exact(&mut id)?;
        let mut number = || u64::try_from(vint::read(&mut self.body)?).map_err(|_| unexpected());
        let (len, footprint, partition) = (number()?, number()?, number()?);
        if id != run.as_bytes() || partition != u64::from(self.partition) || len == 0 {
            return Err(unexpected());
        }
        Ok((len, footprint))
    }
}
