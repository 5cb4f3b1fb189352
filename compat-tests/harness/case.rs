//! A test's own directory, and the commands that it runs there.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cluster::Cluster;
use super::compare::{self, Order};
use super::install::{examples_jar, hadoop_home, isolate, streaming_jar};
use super::jvm::{self, Request};
use super::run::{Run, RunExt, wait_until};

/// A command line: a string to split as a shell would, or the words themselves.
pub trait Words {
    fn words(self) -> Vec<String>;
}

impl Words for &str {
    fn words(self) -> Vec<String> {
        shlex::split(self).expect("an unclosed quote")
    }
}

impl Words for String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl Words for &String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<S: AsRef<str>> Words for &[S] {
    fn words(self) -> Vec<String> {
        self.iter().map(|word| word.as_ref().to_owned()).collect()
    }
}

impl<S: AsRef<str>, const N: usize> Words for [S; N] {
    fn words(self) -> Vec<String> {
        self.as_slice().words()
    }
}

/// One engine's run of a job.
pub struct Outcome {
    pub run: Run,
    /// The output's files by relative path, without `.crc` files. Those that Hadoop's
    /// `fs -text` decodes (compressed files and SequenceFiles) hold what it prints.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Outcome {
    /// The part files, joined in order.
    pub fn text(&self) -> String {
        let parts = self.files.iter().filter(|(name, _)| name.starts_with("part-"));
        parts.map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect()
    }
}

/// Two runs that were found to agree.
pub struct Compared {
    pub hadoop: Outcome,
    pub stampede: Outcome,
}

/// A working directory, with a directory in HDFS if the case is on a cluster. Both go when the
/// test passes.
///
/// In command lines `{data}` is the directory for inputs and outputs: the one in HDFS on a
/// cluster, else the working directory. `{dir}` is the working directory, and `{streaming.jar}`
/// and `{examples.jar}` are Hadoop's jars.
pub struct Case<'c> {
    dir: PathBuf,
    cluster: Option<&'c Cluster>,
    stdin: Vec<u8>,
    output: String,
    order: Order,
    ignored_counters: Vec<String>,
    beside_hadoop: bool,
}

impl<'c> Case<'c> {
    /// A case on local files, with no Hadoop configuration.
    pub fn local() -> Self {
        let dir = tempfile::Builder::new().prefix("stampede-case-").tempdir().unwrap().keep();
        Case {
            dir: dir.canonicalize().unwrap(),
            cluster: None,
            stdin: Vec::new(),
            output: "out".into(),
            order: Order::Exact,
            ignored_counters: Vec::new(),
            beside_hadoop: false,
        }
    }

    /// A case on the shared cluster.
    pub fn on_yarn() -> Self {
        Case::on(Cluster::shared())
    }

    pub fn on(cluster: &'c Cluster) -> Self {
        let mut case = Case::local();
        case.cluster = Some(cluster);
        case
    }

    /// Writes a file under `{data}`, so into HDFS on a cluster.
    pub fn input(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        self.input_with("", name, contents)
    }

    /// Like [`Case::input`], with options for the upload such as `-D dfs.blocksize=1024`.
    pub fn input_with(self, options: &str, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let case = self.file(name, contents);
        if case.cluster.is_some() {
            let target = format!("{}/{name}", case.data());
            case.hadoop(["fs", "-mkdir", "-p", target.rsplit_once('/').unwrap().0]).ok();
            let put = ["-put".into(), name.replace(' ', "%20"), target];
            case.hadoop(&[&["fs".into()], &options.words()[..], &put].concat()[..]).ok();
        }
        case
    }

    /// Writes a file in the working directory.
    pub fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes an executable file in the working directory.
    pub fn script(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let case = self.file(name, contents);
        fs::set_permissions(case.path(name), fs::Permissions::from_mode(0o755)).unwrap();
        case
    }

    /// Lets stampede find Hadoop, under which it runs Java drivers.
    pub fn beside_hadoop(mut self) -> Self {
        self.beside_hadoop = true;
        self
    }

    /// Sets the standard input of every command.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Names the directory under `{data}` that jobs write, in place of `out`.
    pub fn output(mut self, name: &str) -> Self {
        self.output = name.into();
        self
    }

    /// Says what two valid runs of the job may differ in. By default nothing.
    pub fn order(mut self, order: Order) -> Self {
        self.order = order;
        self
    }

    /// Leaves out of comparisons a counter that two valid runs of the job may differ in.
    pub fn ignore_counter(mut self, name: &str) -> Self {
        self.ignored_counters.push(name.into());
        self
    }

    pub fn cluster(&self) -> &'c Cluster {
        self.cluster.expect("the case is a local one")
    }

    /// A path in the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// What `{data}` stands for: an absolute path with no scheme.
    pub fn data(&self) -> String {
        match self.cluster {
            Some(_) => format!("/cases/{}", self.dir.file_name().unwrap().display()),
            None => self.dir.display().to_string(),
        }
    }

    /// The bytes of a file under `{data}`; Hadoop reads those in HDFS.
    pub fn read(&self, name: &str) -> Vec<u8> {
        match self.cluster {
            Some(_) => self.hadoop(["fs", "-cat", &format!("{{data}}/{name}")]).ok().stdout,
            None => fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}")),
        }
    }

    /// Whether a path under `{data}` exists.
    pub fn exists(&self, name: &str) -> bool {
        match self.cluster {
            Some(_) => self.hadoop(["fs", "-test", "-e", &format!("{{data}}/{name}")]).code == 0,
            None => self.path(name).exists(),
        }
    }

    /// Has Hadoop check an erasure-coded file under `{data}`. A file may close before the NameNode
    /// has heard of its parity blocks.
    #[track_caller]
    pub fn assert_parity(&self, name: &str) {
        let verify =
            format!("org.apache.hadoop.hdfs.tools.DebugAdmin verifyEC -file {{data}}/{name}");
        wait_until(&format!("the parity of {name} is right"), || {
            self.tool("hdfs", &verify)
                .text()
                .contains("All EC block group status: OK")
                .then_some(())
        });
    }

    /// Runs stampede.
    pub fn stampede(&self, args: impl Words) -> Run {
        self.stampede_command(args).run()
    }

    /// stampede, yet to be run. It can find no stock Hadoop, unless the case says so.
    pub fn stampede_command(&self, args: impl Words) -> Command {
        self.command(env!("CARGO_BIN_EXE_stampede"), args)
    }

    /// Any program, yet to be run, with this case's directory, input and configuration.
    pub fn command(&self, program: impl AsRef<Path>, args: impl Words) -> Command {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(&self.stdin).and_then(|()| stdin.rewind()).unwrap();
        let mut command = Command::new(program.as_ref());
        isolate(&mut command).args(self.expand(args)).current_dir(&self.dir).stdin(stdin);
        command.envs(self.cluster.map(|cluster| ("HADOOP_CONF_DIR", cluster.conf_dir())));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        if self.beside_hadoop {
            command.env("HADOOP_HOME", hadoop_home());
            command.env("HADOOP_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        }
        command
    }

    /// Runs `hadoop` in the shared JVM. It also takes stampede's `streaming` and `examples`.
    pub fn hadoop(&self, args: impl Words) -> Run {
        let mut args = args.words();
        if let "streaming" | "examples" = args[0].as_str() {
            let jar = format!("{{{}.jar}}", args[0]);
            args.splice(..1, ["jar".into(), jar]);
        }
        self.tool("hadoop", &args[..])
    }

    /// Runs `hdfs`, `mapred` or `yarn` in the shared JVM.
    pub fn tool(&self, tool: &str, args: impl Words) -> Run {
        self.in_jvm(None, jvm::main_class(tool, &self.expand(args)))
    }

    /// Runs a Java file of the checkout, in the default package, in the shared JVM.
    pub fn java(&self, source: &str, args: impl Words) -> Run {
        let class = Path::new(source).file_stem().unwrap().to_str().unwrap();
        self.in_jvm(Some(&jvm::compile(source)), [vec![class.into()], self.expand(args)].concat())
    }

    fn in_jvm(&self, classes: Option<&Path>, main: Vec<String>) -> Run {
        let conf_dir = self.cluster.map(Cluster::conf_dir);
        Request { dir: &self.dir, conf_dir: conf_dir.as_deref(), stdin: &self.stdin, classes, main }
            .run()
    }

    fn expand(&self, args: impl Words) -> Vec<String> {
        let expand = |word: String| match word.as_str() {
            "{streaming.jar}" => streaming_jar().display().to_string(),
            "{examples.jar}" => examples_jar().display().to_string(),
            _ => word.replace("{data}", &self.data()).replace("{dir}", self.dir.to_str().unwrap()),
        };
        args.words().into_iter().map(expand).collect()
    }

    /// Runs a job on both engines, and asserts that both succeed with the same files and counters.
    /// The outputs are then `{data}/out.hadoop` and `{data}/out.stampede`.
    #[track_caller]
    pub fn compare(&self, args: impl Words) -> Compared {
        let both = self.agree(args);
        assert!(both.hadoop.run.code == 0, "both engines failed: {}", both.hadoop.run);
        assert!(!both.hadoop.files.is_empty(), "the job wrote nothing in {}", self.output);
        both
    }

    /// Asserts that a job fails on both engines with the same exit code, and leaves no `_SUCCESS`.
    #[track_caller]
    pub fn compare_failure(&self, args: impl Words) -> Compared {
        let both = self.agree(args);
        assert!(both.hadoop.run.code != 0, "both engines succeeded: {}", both.stampede.run);
        assert!(!both.stampede.files.contains_key("_SUCCESS"), "{}", both.stampede.run);
        both
    }

    /// Asserts that the engines agree, whether on success or on failure.
    #[track_caller]
    pub fn agree(&self, args: impl Words) -> Compared {
        let args = args.words();
        let both = Compared {
            hadoop: self.outcome("hadoop", || self.hadoop(&args[..])),
            stampede: self.outcome("stampede", || self.stampede(&args[..])),
        };
        if let Err(difference) = compare::check(&both, &self.order, &self.ignored_counters) {
            let Compared { hadoop, stampede } = both;
            panic!("{}\n{}\nThe engines differ in {difference}", hadoop.run, stampede.run);
        }
        both
    }

    /// Runs `job`, and moves the output that it made to `{data}/OUTPUT.SUFFIX`.
    pub fn outcome(&self, suffix: &str, job: impl FnOnce() -> Run) -> Outcome {
        let existed = self.exists(&self.output);
        let run = job();
        if existed || !self.exists(&self.output) {
            return Outcome { run, files: BTreeMap::new() };
        }
        let kept = format!("{}.{suffix}", self.output);
        let _ = fs::remove_dir_all(self.path(&kept));
        if self.cluster.is_some() {
            let [from, to] = [&self.output, &kept].map(|name| format!("{{data}}/{name}"));
            self.hadoop(["fs", "-rm", "-r", "-f", &to]).ok();
            self.hadoop(["fs", "-mv", &from, &to]).ok();
            self.hadoop(["fs", "-get", &to, &kept]).ok();
        } else {
            fs::rename(self.path(&self.output), self.path(&kept)).unwrap();
        }
        let mut files = BTreeMap::new();
        self.collect(&self.path(&kept), "", &mut files);
        Outcome { run, files }
    }

    fn collect(&self, dir: &Path, prefix: &str, files: &mut BTreeMap<String, Vec<u8>>) {
        for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
            let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().display()));
            if path.is_dir() {
                self.collect(&path, &format!("{name}/"), files);
            } else if !name.ends_with(".crc") {
                let mut bytes = fs::read(&path).unwrap();
                if let Some(header) = compare::encoding(&name, &bytes) {
                    files.insert(format!("header of {name}"), header.to_vec());
                    bytes = self
                        .hadoop(["fs", "-text", &format!("file:{}", path.display())])
                        .ok()
                        .stdout;
                }
                files.insert(name, bytes);
            }
        }
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The case's files are kept in {}", self.dir.display());
            return;
        }
        if self.cluster.is_some() {
            self.hadoop("fs -rm -r -f {data}");
        }
        fs::remove_dir_all(&self.dir).unwrap();
    }
}
