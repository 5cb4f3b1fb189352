//! The one JVM that runs Hadoop's commands and the tests' Java helpers; see CommandServer.java.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Mutex, PoisonError};

use super::install::{checkout, examples_jar, hadoop_command, hadoop_home, streaming_jar};
use super::run::Run;

/// FsShell insists on every resource that an earlier command declared, so absent ones are empty.
const SITE_FILES: [&str; 7] = [
    "core-site.xml",
    "hdfs-site.xml",
    "mapred-site.xml",
    "yarn-site.xml",
    "hdfs-rbf-default.xml",
    "hdfs-rbf-site.xml",
    "resource-types.xml",
];

/// One run of a main class.
pub struct Request<'a> {
    pub dir: &'a Path,
    pub conf_dir: Option<&'a Path>,
    pub stdin: &'a [u8],
    /// A directory or jar to add to the class path.
    pub classes: Option<&'a Path>,
    /// The main class, then its arguments.
    pub main: Vec<String>,
}

impl Request<'_> {
    pub fn run(self) -> Run {
        static SERVER: Mutex<Option<Server>> = Mutex::new(None);
        let mut slot = SERVER.lock().unwrap_or_else(PoisonError::into_inner);
        // A server that fails is not put back, so the next test gets a new one.
        let mut server = slot.take().unwrap_or_else(Server::start);
        let run = server.serve(&self);
        *slot = Some(server);
        run
    }
}

/// Turns `fs -ls` of the tool `hadoop` into FsShell's class name and `-ls`.
pub fn main_class(tool: &str, args: &[String]) -> Vec<String> {
    let table = include_str!("../hadoop/commands");
    let prefix = format!("{tool} {} ", args[0]);
    let main = table.lines().find_map(|row| row.strip_prefix(&prefix)).unwrap_or(&args[0]);
    main.split(' ').map(String::from).chain(args[1..].iter().cloned()).collect()
}

/// Compiles a Java file of the checkout against Hadoop, and returns the directory of its classes.
pub fn compile(source: &str) -> PathBuf {
    let class_path = format!("{}/lib/*:{}", hadoop_home().display(), streaming_jar().display());
    super::install::compile(source, &class_path)
}

struct Server {
    process: Child,
    /// First on the class path, so the site files here are the configuration. The server deletes it.
    scratch: PathBuf,
}

impl Server {
    fn start() -> Server {
        let scratch = tempfile::tempdir().unwrap().keep();
        for file in ["hadoop/log4j.properties", "harness/harness-site.xml"] {
            let file = checkout("compat-tests").join(file);
            fs::copy(&file, scratch.join(file.file_name().unwrap())).unwrap();
        }
        // With Hadoop's two jars here, their classes are loaded and compiled only once.
        let class_path =
            [compile("compat-tests/harness/CommandServer.java"), streaming_jar(), examples_jar()];
        let options = format!(
            "-Xmx2g -XX:+ExitOnOutOfMemoryError -XX:+DisplayVMOutputToStderr \
             -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Djava.security.manager=allow \
             -Duser.dir=/proc/self/cwd -Djava.io.tmpdir={}",
            scratch.display()
        );
        let mut hadoop = hadoop_command("hadoop");
        hadoop.arg("CommandServer").env("HADOOP_CONF_DIR", &scratch).env("HADOOP_OPTS", options);
        hadoop.env("HADOOP_CLASSPATH", std::env::join_paths(class_path).unwrap());
        hadoop.stdin(Stdio::piped()).stdout(Stdio::piped());
        hadoop.stderr(fs::File::create(scratch.join("stderr")).unwrap());
        Server { process: hadoop.spawn().unwrap(), scratch }
    }

    fn serve(&mut self, request: &Request) -> Run {
        for name in SITE_FILES {
            let site = request.conf_dir.and_then(|dir| fs::read(dir.join(name)).ok());
            fs::write(self.scratch.join(name), site.unwrap_or(b"<configuration/>".into())).unwrap();
        }
        fs::write(self.scratch.join("stdin"), request.stdin).unwrap();

        let paths = [request.dir, request.classes.unwrap_or(&self.scratch)];
        let paths = paths.map(|path| path.to_str().unwrap().to_owned());
        let words = [&paths[..], &request.main].concat();
        let mut message = (words.len() as u32).to_be_bytes().to_vec();
        for word in words {
            message.extend((word.len() as u32).to_be_bytes());
            message.extend(word.bytes());
        }
        let mut code = [0];
        let answered = (self.process.stdin.as_mut().unwrap().write_all(&message))
            .and_then(|()| self.process.stdout.as_mut().unwrap().read_exact(&mut code));

        let stderr = fs::read(self.scratch.join("stderr")).unwrap();
        let stderr = String::from_utf8_lossy(&stderr).into_owned();
        let command = request.main.join(" ");
        assert!(answered.is_ok(), "the JVM died running `{command}`:\n{stderr}");
        let stdout = fs::read(self.scratch.join("stdout")).unwrap();
        Run { command, code: code[0].into(), stdout, stderr }
    }
}
