//! Our own connections: TLS in which both ends prove that they hold the job's key.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use rustls::client::WantsClientCert;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::version::TLS13;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::rpc::crypto;

/// The name in every job's certificate. It is the key that tells jobs apart.
const NAME: &str = "job.stampede.invalid";
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// Room for the report of a job with millions of attempts.
const MAX_MESSAGE: usize = 1 << 30;

/// A key pair made for one job, with a certificate that it signed itself.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JobKey {
    certificate: Vec<u8>,
    private_key: Vec<u8>,
}

pub(super) struct Outgoing(FramedWrite<WriteHalf<TlsStream<TcpStream>>, LengthDelimitedCodec>);
pub(super) struct Incoming(FramedRead<ReadHalf<TlsStream<TcpStream>>, LengthDelimitedCodec>);

#[derive(Clone)]
pub(super) struct Acceptor(TlsAcceptor);

impl JobKey {
    pub fn generate() -> io::Result<JobKey> {
        let made =
            rcgen::generate_simple_self_signed([NAME.to_owned()]).map_err(io::Error::other)?;
        let (certificate, private_key) =
            (made.cert.der().to_vec(), made.signing_key.serialize_der());
        Ok(JobKey { certificate, private_key })
    }

    pub async fn connect(&self, host: &str, port: u16) -> io::Result<(Outgoing, Incoming)> {
        let config = self.client_config()?.with_client_auth_cert(self.chain(), self.key());
        let connector = TlsConnector::from(Arc::new(config.map_err(io::Error::other)?));
        let name = ServerName::try_from(NAME).map_err(io::Error::other)?;
        let handshake = async {
            let socket = TcpStream::connect((host, port)).await?;
            socket.set_nodelay(true)?;
            connector.connect(name, socket).await
        };
        Ok(split(timeout(HANDSHAKE_LIMIT, handshake).await??.into()))
    }

    pub fn acceptor(&self) -> io::Result<Acceptor> {
        let verifier = WebPkiClientVerifier::builder_with_provider(self.roots()?, crypto()).build();
        let config = ServerConfig::builder_with_provider(crypto())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(verifier.map_err(io::Error::other)?)
            .with_single_cert(self.chain(), self.key());
        Ok(Acceptor(TlsAcceptor::from(Arc::new(config.map_err(io::Error::other)?))))
    }

    fn client_config(&self) -> io::Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
        let config = ClientConfig::builder_with_provider(crypto());
        let config = config.with_protocol_versions(&[&TLS13]).map_err(io::Error::other)?;
        Ok(config.with_root_certificates(self.roots()?))
    }

    fn roots(&self) -> io::Result<Arc<RootCertStore>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone().into()).map_err(io::Error::other)?;
        Ok(Arc::new(roots))
    }

    fn chain(&self) -> Vec<CertificateDer<'static>> {
        vec![self.certificate.clone().into()]
    }

    fn key(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.private_key.clone()).into()
    }
}

impl Acceptor {
    pub async fn accept(&self, socket: TcpStream) -> io::Result<(Outgoing, Incoming)> {
        socket.set_nodelay(true)?;
        Ok(split(timeout(HANDSHAKE_LIMIT, self.0.accept(socket)).await??.into()))
    }
}

fn split(stream: TlsStream<TcpStream>) -> (Outgoing, Incoming) {
    let (reader, writer) = tokio::io::split(stream);
    let codec = || LengthDelimitedCodec::builder().max_frame_length(MAX_MESSAGE).new_codec();
    (Outgoing(FramedWrite::new(writer, codec())), Incoming(FramedRead::new(reader, codec())))
}

pub(super) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_stdvec(message).expect("our messages are plain data").into()
}

impl Outgoing {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.send_encoded(encode(message)).await
    }

    pub async fn send_encoded(&mut self, message: Bytes) -> io::Result<()> {
        self.0.send(message).await
    }
}

impl Incoming {
    /// The end of the connection is an error. Dropping the future loses no message.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let frame = self.0.next().await.ok_or(io::ErrorKind::UnexpectedEof)??;
        postcard::from_bytes(&frame).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    /// What the server makes of a client that `connect`s and says 7.
    async fn heard(server: &JobKey, connect: impl AsyncFnOnce(u16)) -> io::Result<u8> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let serve = async {
            let (_, mut incoming) = server.acceptor()?.accept(listener.accept().await?.0).await?;
            incoming.receive().await
        };
        tokio::join!(serve, connect(listener.local_addr()?.port())).0
    }

    async fn say_seven(key: &JobKey, port: u16) {
        if let Ok((mut outgoing, mut incoming)) = key.connect("127.0.0.1", port).await {
            let _ = outgoing.send(&7u8).await;
            let _ = incoming.receive::<()>().await;
        }
    }

    #[tokio::test]
    async fn only_a_holder_of_the_jobs_key_is_served() {
        let (key, other) = (JobKey::generate().unwrap(), JobKey::generate().unwrap());
        assert_eq!(heard(&key, async |port| say_seven(&key, port).await).await.unwrap(), 7);
        assert!(heard(&key, async |port| say_seven(&other, port).await).await.is_err());

        let trusting_but_keyless = async |port| {
            let config = key.client_config().unwrap();
            let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
            let socket = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            let stream = connector.connect(NAME.try_into().unwrap(), socket).await.unwrap();
            let _ = split(stream.into()).1.receive::<()>().await;
        };
        let refusal = heard(&key, trusting_but_keyless).await.unwrap_err();
        assert!(refusal.to_string().contains("no certificates"), "{refusal}");
    }
}
