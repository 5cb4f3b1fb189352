//! Our splits, and the records in each, against those of Hadoop's input formats.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::Write as _;

use fastrand::Rng;
use stampede::conf::Conf;
use stampede::format::sequence::{Compression, Header, Writer};
use stampede::format::{Codec, RecordTypes, WritableType};
use stampede::fs::FileSystems;
use stampede::input;
use stampede::job::{Failure, InputFormat, Split};

use super::{compress, lines};
use crate::harness::{Case, Cluster};

const OLD: &str = "org.apache.hadoop.mapred";
const NEW: &str = "org.apache.hadoop.mapreduce.lib.input";
const SPLIT: &str = "mapreduce.input.fileinputformat.split";

/// One use of an input format.
struct Query<'a> {
    case: &'a Case<'a>,
    /// The cluster whose HDFS holds the case's files. With one, hosts are compared, not records.
    cluster: Option<&'a Cluster>,
    class: String,
    paths: &'a str,
    settings: Vec<String>,
}

impl<'a> Query<'a> {
    fn new(case: &'a Case<'a>, class: String, paths: &'a str) -> Self {
        Self { case, cluster: None, class, paths, settings: Vec::new() }
    }

    fn set(mut self, key: &str, value: impl ToString) -> Self {
        self.settings.push(format!("{key}={}", value.to_string()));
        self
    }

    /// Asks either API for splits of about `size` bytes, out of `total`.
    fn in_splits_of(self, size: usize, total: usize) -> Self {
        self.set(&format!("{SPLIT}.maxsize"), size).set("mapreduce.job.maps", total / size)
    }

    fn paths(&self) -> Vec<String> {
        self.paths.split(' ').map(|path| format!("{}/{path}", self.case.data())).collect()
    }

    fn hadoop(&self) -> crate::harness::Run {
        let detail = if self.cluster.is_some() { "hosts" } else { "records" };
        let args = [detail.to_owned(), self.class.clone(), self.paths().join(",")];
        self.case
            .java("compat-tests/formats/Splits.java", &[&args[..], &self.settings].concat()[..])
    }

    /// The splits, and their description in the words of `Splits.java`.
    fn stampede(&self) -> Result<(Vec<Split>, String), Failure> {
        let mut conf = Conf::load(self.cluster.map(Cluster::conf_dir).as_deref())?;
        for (key, value) in self.settings.iter().filter_map(|setting| setting.split_once('=')) {
            conf.set(key, value);
        }
        let file_systems = FileSystems::new(&conf, &stampede::conf::user_name());
        let (format, api) = InputFormat::from_class(&self.class).unwrap();
        let paths: Vec<_> =
            self.paths().iter().map(|path| file_systems.qualify(path).unwrap()).collect();
        let splits = input::plan_splits(format, api, &paths, &conf, &file_systems)?;
        let mut text = String::new();
        for split in &splits {
            split.files().iter().for_each(|range| write!(text, "{range} ").unwrap());
            text.push('\n');
            if self.cluster.is_some() {
                let hosts = BTreeSet::from_iter(split.hosts.clone());
                writeln!(text, "[{}]", Vec::from_iter(hosts).join(", ")).unwrap();
                continue;
            }
            let mut reader = input::open(&format, split, &conf, &file_systems)?;
            let types = reader.types();
            let hex = |class: &WritableType, payload: &[u8]| {
                let mut serialized = Vec::new();
                class.serialize(payload, &mut serialized);
                hex::encode(serialized)
            };
            while let Some(batch) = reader.next_batch()? {
                for (key, value) in batch.iter() {
                    writeln!(text, "{} {}", hex(&types.key, key), hex(&types.value, value))
                        .unwrap();
                }
            }
        }
        Ok((splits, text))
    }

    #[track_caller]
    fn compare(&self) -> Vec<Split> {
        let (theirs, (splits, ours)) = (self.hadoop().ok().text(), self.stampede().unwrap());
        let context = format!("{} {} {:?}", self.class, self.paths, self.settings);
        for (number, (ours, theirs)) in ours.lines().zip(theirs.lines()).enumerate() {
            assert_eq!(ours, theirs, "line {number} of {context}");
        }
        assert_eq!(ours.len(), theirs.len(), "{context}");
        splits
    }

    /// Both must fail with `message`.
    #[track_caller]
    fn compare_failure(&self, message: &str) {
        let message = message.replace("{data}", &self.case.data());
        let (theirs, ours) = (self.hadoop(), self.stampede().unwrap_err());
        assert!(theirs.code != 0 && theirs.to_string().contains(&message), "{theirs}");
        assert!(ours.message.contains(&message), "{ours}");
    }
}

fn both_apis(name: &str) -> [String; 2] {
    let lib = if name.starts_with("NLine") || name.starts_with("Combine") { ".lib" } else { "" };
    [format!("{OLD}{lib}.{name}"), format!("{NEW}.{name}")]
}

#[test]
fn text_is_cut_and_read_as_hadoop_does() {
    let mut rng = Rng::with_seed(1);
    let mut text = b"\xef\xbb\xbfx".to_vec();
    text.extend((0..300).map(|_| rng.choice(b"aaab\t\xff\r\n\n").unwrap()));
    let case = Case::local()
        .input("a", &text)
        .input("empty", "")
        .input("b.gz", compress(Codec::Gzip, &text));
    for size in [1, 2, 7, 100, 1000] {
        for class in both_apis("TextInputFormat") {
            let query =
                || Query::new(&case, class.clone(), "a empty b.gz").in_splits_of(size, text.len());
            query().compare();
            query().set("textinputformat.record.delimiter", "ab").compare();
        }
        for class in both_apis("KeyValueTextInputFormat") {
            Query::new(&case, class, "a").in_splits_of(size, text.len()).compare();
        }
        for class in both_apis("NLineInputFormat") {
            Query::new(&case, class, "a empty")
                .set("mapreduce.input.lineinputformat.linespermap", size)
                .compare();
        }
    }
    Query::new(&case, format!("{OLD}.TextInputFormat"), "b.gz")
        .set("mapreduce.input.linerecordreader.line.maxlength", 4)
        .compare();
}

#[test]
fn bzip2_is_cut_and_read_as_hadoop_does() {
    let mut file = Vec::new();
    for text in [lines(20_000), lines(8000).replace('\n', "\r\n")] {
        let mut encoder = bzip2::write::BzEncoder::new(file, bzip2::Compression::new(1));
        encoder.write_all(text.as_bytes()).unwrap();
        file = encoder.finish().unwrap();
    }
    let case = Case::local().input("a.bz2", &file);
    for (class, size) in both_apis("TextInputFormat").into_iter().zip([25_000, 70_000]) {
        assert!(
            Query::new(&case, class, "a.bz2").in_splits_of(size, file.len()).compare().len() > 2
        );
    }
}

#[test]
fn combined_splits_are_packed_as_hadoop_does() {
    let case = Case::local().input("in/a", lines(100)).input("in/b", lines(3)).input("in/c", "");
    let case = case.input("in/d.gz", compress(Codec::Gzip, lines(90))).input("in/e", lines(30));
    for class in both_apis("CombineTextInputFormat") {
        // A glob, since Hadoop lists a local directory in no set order.
        let query = || Query::new(&case, class.clone(), "in/*");
        assert_eq!(query().compare().len(), 1);
        for size in [50, 300, 500, 700] {
            let query = || query().set(&format!("{SPLIT}.maxsize"), size);
            query().compare();
            query().set(&format!("{SPLIT}.minsize.per.node"), 40).compare();
        }
    }
}

#[test]
fn fixed_length_records_are_read_as_hadoop_does() {
    let bytes = &lines(100).into_bytes()[..700];
    let case = Case::local().input("a", bytes).input("b.bz2", compress(Codec::Bzip2, bytes));
    for class in both_apis("FixedLengthInputFormat") {
        let query = |len| {
            Query::new(&case, class.clone(), "a b.bz2")
                .set("fixedlengthinputformat.record.length", len)
        };
        query(7).in_splits_of(5, 700).compare();
        query(100).in_splits_of(150, 700).compare();
        query(9).compare_failure("Partial record");
        query(0).compare_failure("Fixed record length 0 is invalid");
    }
}

#[test]
fn sequence_files_are_cut_and_read_as_hadoop_does() {
    let file = |compression| {
        let types = RecordTypes::new(WritableType::VLong, WritableType::Bytes);
        let mut writer = Writer::new(Vec::new(), &Header::new(types, compression), 30_000).unwrap();
        let mut rng = Rng::with_seed(2);
        for key in 0..=127 {
            writer.append(&[key], &(0..3000).map(|_| rng.u8(..)).collect::<Vec<_>>()).unwrap();
        }
        writer.finish().unwrap()
    };
    let case = Case::local()
        .input("in/plain", file(Compression::None))
        .input("in/map-file/data", file(Compression::Block(Codec::Snappy)));
    for name in ["SequenceFile", "SequenceFileAsText", "SequenceFileAsBinary"] {
        for class in both_apis(&format!("{name}InputFormat")) {
            let query = Query::new(&case, class, "in").in_splits_of(1000, 800_000);
            // Splits of one length keep the order of the listing.
            let query = Query { paths: "in/plain in/map-file/data", ..query };
            assert_eq!(query.compare().len(), 8);
        }
    }
    Query::new(&case, format!("{OLD}.SequenceFileInputFormat"), "in")
        .set(&format!("{SPLIT}.minsize"), 1 << 20)
        .compare();
}

#[test]
fn input_is_listed_as_hadoop_does() {
    let names = ["d/a", "d/b.txt", "d/_hidden", "d/.dot", "d/_dir/c", "t/e", "t/sub/f", "t/sub/_g"];
    let add = |case: Case<'static>, (n, name)| case.input(name, lines(n));
    let case = (1..).zip(names).fold(Case::local(), add);
    std::fs::create_dir(case.path("none")).unwrap();
    let dir = "mapreduce.input.fileinputformat.input.dir";
    for class in both_apis("TextInputFormat") {
        let query = |paths| Query::new(&case, class.clone(), paths).set("mapreduce.job.maps", 1);
        for (paths, files) in
            [("d", 2), ("d d/a", 3), ("d/*/*", 1), ("d/{a,z}", 1), ("t/*", 2), ("none", 0)]
        {
            assert_eq!(query(paths).compare().len(), files, "{paths}");
        }
        assert_eq!(query("t").set(&format!("{dir}.recursive"), true).compare().len(), 2);
        assert_eq!(
            query("t").set(&format!("{dir}.nonrecursive.ignore.subdirs"), true).compare().len(),
            1
        );
        query("d z").compare_failure("Input path does not exist: file:{data}/z");
        query("d/_hidden").compare_failure("Input path does not exist: file:{data}/d/_hidden");
        query("d/_h*").compare_failure("Input Pattern file:{data}/d/_h* matches 0 files");
    }
    Query::new(&case, format!("{OLD}.TextInputFormat"), "t")
        .compare_failure("Not a file: file:{data}/t/sub");
}

#[test]
fn hdfs_splits_have_hadoops_ranges_and_hosts() {
    const BLOCK: usize = 4096;
    let mut case = Case::on_yarn();
    for (name, len) in
        [("a", 20 * BLOCK), ("b", BLOCK + 409), ("c", BLOCK + 410), ("d", 1), ("e", 0)]
    {
        case = case.input_with(
            &format!("-D dfs.blocksize={BLOCK}"),
            &format!("in/{name}"),
            vec![b'\n'; len],
        );
    }
    let on_hdfs =
        |class| Query { cluster: Some(Cluster::shared()), ..Query::new(&case, class, "in/[acde]") };
    for class in both_apis("TextInputFormat") {
        let splits = on_hdfs(class.clone()).compare();
        let racks: BTreeSet<_> = splits.iter().flat_map(|split| &split.racks).collect();
        assert!(
            !racks.is_empty() && racks.iter().all(|rack| rack.starts_with("/rack")),
            "{racks:?}"
        );
        // One split of two blocks lies where the larger does. Hadoop's old API would give the host's
        // address, which all the test cluster's DataNodes share, so it is the new one that judges.
        let query = |class| Query { paths: "in/b", ..on_hdfs(class) }.set("mapreduce.job.maps", 1);
        let splits = query(format!("{NEW}.TextInputFormat")).compare();
        assert_eq!((query(class.clone()).stampede().unwrap().0, 1), (splits.clone(), splits.len()));
        on_hdfs(class)
            .in_splits_of(1024, 99 * BLOCK)
            .set(&format!("{SPLIT}.minsize"), 1024)
            .compare();
    }
}

#[test]
fn three_whole_blocks_of_128_mb_are_three_splits() {
    let case = Case::on_yarn();
    std::fs::File::create(case.path("big")).unwrap().set_len(3 * (128 << 20)).unwrap();
    case.hadoop("fs -mkdir -p {data}").ok();
    case.hadoop("fs -put big {data}/big").ok();
    for class in both_apis("TextInputFormat") {
        let splits =
            Query { cluster: Some(Cluster::shared()), ..Query::new(&case, class, "big") }.compare();
        assert_eq!(splits.iter().map(Split::len).collect::<Vec<_>>(), [128 << 20; 3]);
    }
}
