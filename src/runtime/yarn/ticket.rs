//! What a container needs before it can reach anything else. It rides in the job's Credentials,
//! which YARN keeps from other users and out of its logs.

use serde::{Deserialize, Serialize};

use super::channel::{JobKey, encode};
use crate::conf::Conf;
use crate::fs::{FileSystems, Path};
use crate::job::Failure;
use crate::yarn::Credentials;

const ALIAS: &str = "stampede.ticket";
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Ticket {
    pub key: JobKey,
    /// Signs requests to the ShuffleHandler. One secret serves every ApplicationMaster of a job.
    pub shuffle_secret: Vec<u8>,
    pub user: String,
    pub staging: Path,
    /// The settings that reach the cluster's daemons.
    pub cluster_conf: Conf,
    /// For a worker, where its ApplicationMaster listens.
    pub master: Option<(String, u16)>,
}

impl Ticket {
    pub fn new(conf: &Conf, user: &str, staging: Path) -> Result<Ticket, Failure> {
        let mut shuffle_secret = vec![0; 32];
        getrandom::fill(&mut shuffle_secret).map_err(Failure::node)?;
        // The job's own settings can be large, and the ResourceManager stores every ticket.
        let of_cluster = |key: &str| {
            ["fs.", "dfs.", "hadoop.", "ipc.", "yarn.", "ssl."].iter().any(|p| key.starts_with(p))
        };
        Ok(Ticket {
            key: JobKey::generate().map_err(Failure::node)?,
            shuffle_secret,
            user: user.to_owned(),
            staging,
            cluster_conf: conf.iter().filter(|(key, _)| of_cluster(key)).collect(),
            master: None,
        })
    }

    pub fn put_in(&self, credentials: &mut Credentials) {
        credentials.add_secret_key(ALIAS, encode(&(VERSION, self)).into());
    }

    pub fn find_in(credentials: &Credentials) -> Result<Ticket, Failure> {
        let unreadable = |_| Failure::bad_job("the container's credentials hold no job of ours");
        let bytes = credentials.secret_key(ALIAS).unwrap_or_default();
        match postcard::take_from_bytes(bytes).map_err(unreadable)? {
            (VERSION, ticket) => postcard::from_bytes(ticket).map_err(unreadable),
            (other, _) => Err(Failure::bad_job(format!(
                "stampede.binary is version {VERSION}, but version {other} submitted the job"
            ))),
        }
    }

    /// The file systems as a container sees them: it waits out a restart of the NameNode.
    pub fn file_systems(&self, conf: &Conf) -> FileSystems {
        FileSystems::new(conf, &self.user).patient()
    }
}
