//! A user's shell on a secured cluster. Each Hadoop command has a JVM of its own, since the
//! harness's has no login.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Case, Cluster, Run, RunExt, Words, hadoop_home};

pub struct Session<'c> {
    /// The local directory. `{dir}` stands for it in command lines.
    pub case: Case<'static>,
    pub cluster: &'c Cluster,
    /// The ticket cache.
    cache: PathBuf,
    token_file: Option<PathBuf>,
}

impl<'c> Session<'c> {
    /// With no ticket.
    pub fn new(cluster: &'c Cluster) -> Self {
        let case = Case::local();
        Session { cache: case.path("tickets"), case, cluster, token_file: None }
    }

    /// After `kinit` with these words, which end with a principal of the profile's.
    pub fn kinit(cluster: &'c Cluster, words: &str) -> Self {
        let session = Session::new(cluster);
        let keytab = session.secret("users.keytab");
        session.command("kinit", format!("-kt {} {words}", keytab.display())).run().ok();
        session
    }

    pub fn superuser(cluster: &'c Cluster) -> Self {
        let session = Session::new(cluster);
        Session { cache: session.secret("superuser.cache"), ..session }
    }

    pub fn inheriting(self, token_file: PathBuf) -> Self {
        Session { token_file: Some(token_file), ..self }
    }

    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        Session { case: self.case.script(name, contents), ..self }
    }

    /// A file of the profile's.
    pub fn secret(&self, name: &str) -> PathBuf {
        self.cluster.dir().join("kerberos").join(name)
    }

    pub fn log(&self, daemon: &str) -> String {
        fs::read_to_string(self.cluster.dir().join(format!("logs/{daemon}.log"))).unwrap()
    }

    /// Runs stampede, which can find no stock Hadoop.
    pub fn stampede(&self, args: impl Words) -> Run {
        self.command(env!("CARGO_BIN_EXE_stampede"), args).run()
    }

    pub fn hadoop(&self, args: impl Words) -> Run {
        self.tool("hadoop", args)
    }

    pub fn tool(&self, tool: &str, args: impl Words) -> Run {
        self.command(hadoop_home().join("bin").join(tool), args).run()
    }

    pub fn command(&self, program: impl Into<PathBuf>, args: impl Words) -> Command {
        let krb5 = self.secret("krb5.conf");
        let java = format!("-XX:TieredStopAtLevel=1 -Djava.security.krb5.conf={}", krb5.display());
        let mut command = self.case.command(program.into(), args);
        command.env("HADOOP_CONF_DIR", self.cluster.conf_dir()).env("HADOOP_OPTS", java);
        command
            .env("KRB5_CONFIG", krb5)
            .env("KRB5CCNAME", format!("FILE:{}", self.cache.display()));
        command.envs(self.token_file.iter().map(|file| ("HADOOP_TOKEN_FILE_LOCATION", file)));
        command
    }
}
