//! Faults of the shuffle, injected by a stand-in for the ShuffleHandler. The real one serves every
//! job with reducers in the cluster's tests.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use hmac::Hmac;
use tempfile::TempDir;

use super::*;
use crate::format::vint;
use crate::sort::{KeyOrder, Merger, RunWriter};

const JOB: JobId = JobId { local: false, stamp: 1, number: 1 };
const SECRET: &[u8] = b"secret";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Status(u16),
    Unsigned,
    CutShort,
    /// What Hadoop 3.3 sends for a missing index.
    ErrorPageAsBody,
    ChangedByte,
    /// The connection stays open with nothing more after this many bytes.
    Silence(usize),
}

struct TwoNodes {
    mapper: Shuffle,
    reducer: Shuffle,
    log: CompletionLog,
    requests: Arc<AtomicUsize>,
    dir: TempDir,
}

impl TwoNodes {
    /// The mapper's handler answers its first requests with `faults`, and later ones properly.
    fn new(faults: Vec<Fault>) -> TwoNodes {
        let (dir, listener) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let conf = Conf::from_iter([
            ("mapreduce.reduce.shuffle.fetch.retry.enabled", "true"),
            ("mapreduce.reduce.shuffle.fetch.retry.timeout-ms", "1000"),
            ("mapreduce.reduce.shuffle.read.timeout", "1000"),
        ]);
        let shuffle_port = listener.local_addr().unwrap().port();
        let [mapper, reducer] = ["mapper", "reducer"].map(|id| {
            let (host, local_dirs) = ("127.0.0.1".into(), vec![dir.path().join(id)]);
            let node = Node { host, id: id.into(), shuffle_port, local_dirs };
            Shuffle::yarn(node, SECRET.to_vec(), None, &conf, 0).unwrap()
        });
        let requests = Arc::new(AtomicUsize::new(0));
        let (count, output) = (requests.clone(), dir.path().join("mapper/output"));
        thread::spawn(move || {
            let mut held_open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let fault = faults.get(count.fetch_add(1, Relaxed)).copied();
                let reply = reply(&head, &output, fault);
                if let Some(Fault::Silence(after)) = fault {
                    stream.write_all(&reply[..after]).unwrap();
                    held_open.push(stream);
                } else {
                    let _ = stream.write_all(&reply);
                }
            }
        });
        TwoNodes { mapper, reducer, log: CompletionLog::default(), requests, dir }
    }

    /// A map whose one record, in partition 1 of 2, has the value `value`.
    fn publish(&self, map: u32, attempt: u32, value: u8) -> MapOutput {
        let attempt = JOB.task(TaskKind::Map, map).attempt(attempt);
        let mut run = RunWriter::new(self.mapper.create_store(attempt, 0, 0), false);
        run.start_partition(1).unwrap();
        run.push(b"key", &[value]).unwrap();
        let output = self.mapper.publish(attempt, vec![run.finish().unwrap()], 2).unwrap();
        self.log.push(map, Some(output.clone()));
        output
    }

    fn values(&self, on: &Shuffle, partition: u32, maps: u32) -> Result<Vec<u8>, Failure> {
        let reducer = JOB.task(TaskKind::Reduce, partition).attempt(0);
        let fetched = on.fetch(reducer, maps, &self.log, 100, &Unobserved)?;
        let mut merger = Merger::new(fetched.segments, KeyOrder::Bytes);
        let mut values = Vec::new();
        while merger.advance().map_err(|error| blame(JOB, error))? {
            values.extend(merger.record().1);
        }
        Ok(values)
    }
}

fn reply(head: &[String], output: &Path, fault: Option<Fault>) -> Vec<u8> {
    let query = head[0].split(' ').nth(1).unwrap();
    let (partition, runs) = query.split_once("&reduce=").unwrap().1.split_once("&map=").unwrap();
    let partition: u32 = partition.parse().unwrap();
    let mut body = Vec::new();
    for run in runs.split(',') {
        let extent = index::read(&output.join(run), partition).unwrap();
        vint::write(run.len() as i64, &mut body);
        body.extend(run.as_bytes());
        for number in [extent.len, extent.footprint, partition.into()] {
            vint::write(number as i64, &mut body);
        }
        let file = std::fs::read(output.join(run).join(index::DATA_FILE)).unwrap();
        body.extend(&file[extent.offset as usize..][..extent.len as usize]);
    }
    let url_hash = head.iter().find_map(|line| line.strip_prefix("urlhash: ")).unwrap();
    let (mut status, mut hash) = (200, handler::sign::<Hmac<sha1::Sha1>>(SECRET, url_hash));
    match fault {
        Some(Fault::Status(code)) => status = code,
        Some(Fault::Unsigned) => hash = "x".into(),
        Some(Fault::CutShort) => body.truncate(body.len() - 3),
        Some(Fault::ErrorPageAsBody) => body = b"HTTP/1.1 500 Internal Server Error\r\n\r\n".into(),
        Some(Fault::ChangedByte) => *body.last_mut().unwrap() ^= 1,
        Some(Fault::Silence(_)) | None => {}
    }
    [format!("HTTP/1.1 {status} X\r\nRetry-After: 1\r\nReplyHash: {hash}\r\n\r\n").into(), body]
        .concat()
}

struct Unobserved;

impl FetchObserver for Unobserved {
    fn alive(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn fetched(&self, _: f32) {}
}

#[test]
fn values_come_in_map_order_whatever_order_the_maps_finished_in() {
    let nodes = TwoNodes::new(vec![]);
    (0..130u8)
        .rev()
        .filter(|&map| map != 7)
        .for_each(|map| drop(nodes.publish(map.into(), 0, map)));
    nodes.log.push(7, None);
    let expected: Vec<u8> = (0..130).filter(|&map| map != 7).collect();
    assert_eq!(nodes.values(&nodes.mapper, 1, 130).unwrap(), expected);
    assert_eq!(nodes.requests.load(Relaxed), 0, "a node's own output is read in place");
    assert_eq!(nodes.values(&nodes.reducer, 1, 130).unwrap(), expected);
    assert_eq!(nodes.requests.load(Relaxed), 3);
    assert_eq!(nodes.values(&nodes.reducer, 0, 130).unwrap(), b"");
    assert_eq!(nodes.dir.path().join("reducer/output").read_dir().unwrap().count(), 0);
}

#[test]
fn a_passing_fault_of_the_handler_is_retried() {
    use Fault::*;
    for fault in [Status(429), Status(500), Unsigned, CutShort, ErrorPageAsBody] {
        let nodes = TwoNodes::new(vec![fault]);
        (0..2).for_each(|map| drop(nodes.publish(map.into(), 0, map)));
        assert_eq!(nodes.values(&nodes.reducer, 1, 2).unwrap(), [0, 1], "{fault:?}");
        assert!(nodes.requests.load(Relaxed) > 1, "{fault:?} did not fire");
    }
}

#[test]
fn a_lasting_fault_or_a_changed_byte_is_blamed_on_the_map() {
    for (fault, cause) in [(Fault::Status(500), "status 500"), (Fault::ChangedByte, "checksum")] {
        let nodes = TwoNodes::new(vec![fault; 100]);
        let map = nodes.publish(0, 1002, 0).attempt;
        let failure = nodes.values(&nodes.reducer, 1, 1).unwrap_err();
        assert_eq!(failure.kind, FailureKind::MapOutputLost(map));
        assert!(failure.message.contains(cause), "{failure}");
    }
}

#[test]
fn a_silent_node_costs_one_timeout_and_not_one_for_each_of_its_maps() {
    for bytes_sent in [0, 200] {
        let nodes = TwoNodes::new(vec![Fault::Silence(bytes_sent); 100]);
        (0..20).for_each(|map| drop(nodes.publish(map.into(), 0, map)));
        let failure = nodes.values(&nodes.reducer, 1, 20).unwrap_err();
        assert!(matches!(failure.kind, FailureKind::MapOutputLost(_)), "{failure}");
        assert_eq!(nodes.requests.load(Relaxed), 1, "{failure}");
    }
}

#[test]
fn a_reducer_waits_for_the_rerun_of_a_retracted_map() {
    let nodes = TwoNodes::new(vec![]);
    nodes.publish(0, 0, 10);
    nodes.log.retract(0);
    nodes.publish(1, 0, 11);
    thread::scope(|scope| {
        let reducer = scope.spawn(|| nodes.values(&nodes.reducer, 1, 2));
        while nodes.requests.load(Relaxed) == 0 && !reducer.is_finished() {
            thread::yield_now();
        }
        nodes.publish(0, 1, 20);
        assert_eq!(reducer.join().unwrap().unwrap(), [20, 11]);
    });
}

#[test]
fn published_files_are_closed_to_other_users() {
    let nodes = TwoNodes::new(vec![]);
    let files = nodes.publish(0, 0, 0).served.unwrap().runs[0].read_dir().unwrap();
    let modes = files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o640, 0o640]);
}
