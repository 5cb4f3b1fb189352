//! The certificates by which a ShuffleHandler with TLS is known: those of the client's trust store.

use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use crate::conf::Conf;
use crate::job::Failure;

const ENABLED: &str = "mapreduce.shuffle.ssl.enabled";
const LOCATION: &str = "ssl.client.truststore.location";
const FILE_FACTORY: &str = "org.apache.hadoop.security.ssl.FileBasedKeyStoresFactory";
/// Hands the password to `keytool`, since any user can read a command line.
const PASSWORD_VARIABLE: &str = "STAMPEDE_STORE_PASSWORD";

/// Certificates in DER. They are public, so the store's password never leaves the client.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trust(pub(super) Vec<Vec<u8>>);

#[derive(PartialEq)]
struct Store {
    path: String,
    kind: String,
    password: Option<String>,
}

impl Trust {
    /// Whether the NodeManagers serve map output over TLS.
    pub fn is_needed(conf: &Conf) -> bool {
        conf.get_bool(ENABLED, false)
    }

    /// Reads the store that `ssl-client.xml` names. Any failure is `Unsupported`, since Hadoop's
    /// reducers read their own node's.
    pub fn of_client(conf: &Conf) -> Result<Trust, Failure> {
        // The preflight asks, and then the submitter.
        static LAST: Mutex<Option<(Store, Trust)>> = Mutex::new(None);
        let unusable = |cause| Failure::unsupported(format!("{ENABLED} is set, and {cause}"));
        let store = Store::find(conf).map_err(unusable)?;
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, trust)) = last.as_ref().filter(|(known, _)| *known == store) {
            return Ok(trust.clone());
        }
        let trust = store.read().map_err(|cause| unusable(format!("{}: {cause}", store.path)))?;
        *last = Some((store, trust.clone()));
        Ok(trust)
    }
}

impl Store {
    fn find(conf: &Conf) -> Result<Store, String> {
        const CLIENT_CERTIFICATES: &str = "hadoop.ssl.require.client.cert";
        const FACTORY: &str = "hadoop.ssl.keystores.factory.class";
        let name = conf.get_or("hadoop.ssl.client.conf", "ssl-client.xml");
        let mut ssl = conf.clone();
        if let Some(file) = conf.site_dir().map(|dir| dir.join(&*name)).filter(|it| it.exists()) {
            ssl.add_resource(&file).map_err(|error| error.to_string())?;
        }
        if ssl.get_bool(CLIENT_CERTIFICATES, false) {
            return Err(format!("stampede does not implement {CLIENT_CERTIFICATES}"));
        }
        if conf.get_trimmed(FACTORY).is_some_and(|class| class != FILE_FACTORY) {
            return Err(format!("stampede does not implement {FACTORY}"));
        }
        Ok(Store {
            path: ssl.get_trimmed(LOCATION).ok_or(format!("{name} has no {LOCATION}"))?,
            kind: ssl.get_or("ssl.client.truststore.type", "jks").into_owned(),
            password: ssl.get("ssl.client.truststore.password").map(|text| text.into_owned()),
        })
    }

    /// Java's own tool knows every kind of store.
    fn read(&self) -> Result<Trust, String> {
        let java_home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
        let program = java_home.map(|home| std::path::Path::new(&home).join("bin/keytool"));
        let mut keytool = Command::new(program.unwrap_or_else(|| "keytool".into()));
        keytool.args(["-J-XX:TieredStopAtLevel=1", "-list", "-rfc"]).stdin(Stdio::null());
        keytool.args(["-keystore", &self.path, "-storetype", &self.kind]);
        if let Some(password) = self.password.as_ref().filter(|password| !password.is_empty()) {
            keytool.args(["-storepass:env", PASSWORD_VARIABLE]).env(PASSWORD_VARIABLE, password);
        }
        let output = keytool.output().map_err(|error| format!("cannot run keytool: {error}"))?;
        let listing = String::from_utf8_lossy(&output.stdout);
        if !output.status.success() {
            return Err(listing.lines().next().unwrap_or("keytool failed").to_owned());
        }
        let certificates = CertificateDer::pem_slice_iter(listing.as_bytes()).flatten();
        let certificates: Vec<_> = certificates.map(|der| der.to_vec()).collect();
        if certificates.is_empty() {
            return Err("it shows no certificate; is its password set?".to_owned());
        }
        Ok(Trust(certificates))
    }
}
