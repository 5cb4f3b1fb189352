//! HTTPS to a ShuffleHandler, whose certificate is judged as Hadoop's reducers judge it.
//!
//! Clusters commonly give each host a self-signed certificate that names it only in its subject,
//! which the web's rules refuse twice over.

use std::io::{Read, Write};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore,
    SignatureScheme, StreamOwned,
};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use super::Trust;
use crate::conf::Conf;
use crate::job::Failure;
use crate::rpc::crypto;

/// The DER of the object identifier 2.5.4.3.
const COMMON_NAME: &[u8] = &[0x55, 4, 3];

/// Puts TLS on each connection.
#[derive(Debug)]
pub(super) struct Tls(Arc<ClientConfig>);

impl Tls {
    pub fn new(trust: Trust, conf: &Conf) -> Result<Tls, Failure> {
        let provider = crypto();
        let verifier = Verifier::new(trust, conf, provider.signature_verification_algorithms);
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Failure::node)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(Tls(Arc::new(config.with_no_client_auth())))
    }
}

impl<In: Transport> Connector<In> for Tls {
    type Out = Secured;

    fn connect(
        &self,
        details: &ConnectionDetails,
        socket: Option<In>,
    ) -> Result<Option<Secured>, ureq::Error> {
        let Some(socket) = socket else { return Ok(None) };
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(std::io::Error::other)?;
        let mut session =
            ClientConnection::new(self.0.clone(), name).map_err(std::io::Error::other)?;
        let mut socket = TransportAdapter::new(socket.boxed(), details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Secured { buffers, stream: StreamOwned::new(session, socket) }))
    }
}

pub(super) struct Secured {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter>,
}

impl std::fmt::Debug for Secured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TLS")
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, len: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..len])?;
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let len = match self.stream.read(self.buffers.input_append_buf()) {
            // A reply that was cut short is found by the lengths of its segments.
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => 0,
            read => read?,
        };
        self.buffers.input_appended(len);
        Ok(len > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    roots: RootCertStore,
    /// The value of `hadoop.ssl.hostname.verifier`.
    name_rule: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    fn new(trust: Trust, conf: &Conf, algorithms: WebPkiSupportedAlgorithms) -> Verifier {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trust.0.iter().map(|der| der.as_slice().into()));
        let name_rule = conf.get_trimmed("hadoop.ssl.hostname.verifier").unwrap_or_default();
        Verifier { trust, roots, name_rule: name_rule.to_uppercase(), algorithms }
    }

    /// Whether Hadoop takes `certificate` to be of `host`, where the web would not.
    fn names(&self, certificate: &CertificateDer, host: &str) -> bool {
        let matches = |name: &str| match name.to_lowercase().strip_prefix('*') {
            Some(domain) if domain.starts_with('.') && domain[1..].contains('.') => {
                host.strip_suffix(domain).is_some_and(|start| {
                    !(self.name_rule.starts_with("STRICT") && start.contains('.'))
                })
            }
            _ => name.eq_ignore_ascii_case(host),
        };
        match self.name_rule.as_str() {
            "ALLOW_ALL" => true,
            "DEFAULT_AND_LOCALHOST" if ["localhost", "127.0.0.1", "::1"].contains(&host) => true,
            _ => webpki::EndEntityCert::try_from(certificate).is_ok_and(|parsed| {
                common_name(parsed.subject())
                    .into_iter()
                    .chain(parsed.valid_dns_names())
                    .any(matches)
            }),
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if !self.trust.0.iter().any(|trusted| **trusted == **certificate) {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if verify_server_name(&parsed, name).is_err()
            && !self.names(certificate, &name.to_str().to_lowercase())
        {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The most specific CN of a subject, which is a series of sets of (identifier, value).
fn common_name(subject: &[u8]) -> Option<&str> {
    let attributes = der_contents(subject).flat_map(der_contents).map(der_contents);
    let values = attributes.filter_map(|mut it| (it.next()? == COMMON_NAME).then(|| it.next())?);
    str::from_utf8(values.last()?).ok()
}

/// What each of the DER values in `bytes` holds, as far as they are well formed.
fn der_contents(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = match bytes {
            [_, 0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
            [_, 0x81, len, rest @ ..] | [_, len @ ..=0x7f, rest @ ..] => (u16::from(*len), rest),
            _ => return None,
        };
        let content;
        (content, bytes) = rest.split_at_checked(len.into())?;
        Some(content)
    })
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

    use super::*;

    fn named(name: &str) -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    }

    #[test]
    fn a_certificate_must_be_trusted_and_name_the_host() {
        let key = || KeyPair::generate().unwrap();
        let mut authority = named("authority");
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, key()).unwrap();
        let issued = named("*.rack.example").signed_by(&key(), &authority).unwrap();
        let [listed, stranger] = [(); 2].map(|()| named("node").self_signed(&key()).unwrap());

        let accepts = |rule: &str, certificate: &rcgen::Certificate, host: &str| {
            let trust = Trust(vec![authority.der().to_vec(), listed.der().to_vec()]);
            let conf = Conf::from_iter([("hadoop.ssl.hostname.verifier", rule)]);
            let verifier = Verifier::new(trust, &conf, crypto().signature_verification_algorithms);
            let host = ServerName::try_from(host).unwrap();
            verifier.verify_server_cert(certificate.der(), &[], &host, &[], UnixTime::now()).is_ok()
        };
        assert!(accepts("", &listed, "NODE") && accepts("", &issued, "a.b.rack.example"));
        assert!(!accepts("", &listed, "other") && !accepts("", &issued, "a.badrack.example"));
        assert!(accepts("STRICT", &issued, "a.rack.example"));
        assert!(!accepts("STRICT", &issued, "a.b.rack.example"));
        assert!(accepts("ALLOW_ALL", &listed, "other"));
        assert!(!accepts("ALLOW_ALL", &stranger, "node"));
    }
}
