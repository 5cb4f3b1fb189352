use tempfile::TempDir;

use super::*;
use crate::conf::Conf;
use crate::format::{BatchBuffer, RecordTypes, WritableType};
use crate::fs::{FileSystems, Path};
use crate::job::{Api, AttemptId, Failure, JobId, Output, OutputFormat, TaskKind};

struct Fixture {
    _temp: TempDir,
    out: Path,
    file_systems: FileSystems,
}

fn attempt(task: u32, number: u32) -> AttemptId {
    JobId { local: false, stamp: 1, number: 1 }.task(TaskKind::Reduce, task).attempt(number)
}

impl Fixture {
    fn new() -> Self {
        let temp = TempDir::new().unwrap();
        let out = Path::local(temp.path().join("out"));
        Self { _temp: temp, out, file_systems: FileSystems::new(&Conf::default(), "alice") }
    }

    fn committer(&self, app_attempt: u32) -> FileCommitter {
        let committer =
            FileCommitter::new(self.out.clone(), app_attempt, &Conf::default(), &self.file_systems)
                .unwrap();
        committer.setup_job().unwrap();
        committer
    }

    fn put(&self, dir: &Path, name: &str, content: &str) {
        let fs = self.file_systems.get(dir).unwrap();
        fs.write(&dir.join(name), content.as_bytes(), &Default::default()).unwrap();
    }

    fn commit(&self, committer: &FileCommitter, attempt: AttemptId, files: &[(&str, &str)]) {
        assert!(!committer.needs_commit(attempt).unwrap());
        files
            .iter()
            .for_each(|(name, content)| self.put(&committer.attempt_dir(attempt), name, content));
        assert!(committer.needs_commit(attempt).unwrap());
        committer.commit_attempt(attempt).unwrap();
    }

    /// Each file under `dir`, as `name=content`.
    fn files(&self, dir: &Path) -> Vec<String> {
        let fs = self.file_systems.get(dir).unwrap();
        let describe = |entry: crate::fs::FileStatus| {
            if entry.is_dir {
                return self.files(&entry.path);
            }
            let content = fs.read(&entry.path).unwrap();
            vec![format!(
                "{}={}",
                entry.path.strip_prefix(&self.out).unwrap(),
                content.escape_ascii()
            )]
        };
        fs.list(dir).unwrap().into_iter().flat_map(describe).collect()
    }

    fn write(
        &self,
        format: OutputFormat,
        types: RecordTypes,
        task: u32,
        records: &[(&[u8], &[u8])],
    ) -> Result<u64, Failure> {
        let output = Output { dir: self.out.clone(), format, api: Api::New, lazy: true };
        let task = attempt(task, 0).task;
        let mut writer =
            create(&output, &types, &self.out, task, &Conf::default(), &self.file_systems)?;
        let mut batch = BatchBuffer::default();
        records.iter().for_each(|(key, value)| batch.push(key, value));
        writer.write(batch.batch())?;
        writer.close()
    }
}

#[test]
fn only_committed_attempts_are_published() {
    let fixture = Fixture::new();
    let committer = fixture.committer(0);
    fixture.commit(&committer, attempt(0, 0), &[("a", "lost"), ("stale", "")]);
    fixture.commit(&committer, attempt(0, 1), &[("a", "0"), ("side/x", "0"), ("both", "0")]);
    fixture.commit(&committer, attempt(1, 0), &[("b", "1"), ("side/y", "1"), ("both", "1")]);
    fixture.put(&committer.attempt_dir(attempt(1, 1)), "speculative", "");
    assert!(committer.commit_attempt(attempt(1, 2)).is_err(), "it wrote nothing");
    for _ in 0..2 {
        committer.commit_job().unwrap();
        let expected = ["_SUCCESS=", "a=0", "b=1", "both=1", "side/x=0", "side/y=1"];
        assert_eq!(fixture.files(&fixture.out), expected);
    }
}

#[test]
fn a_job_whose_temporary_files_were_removed_does_not_succeed() {
    let fixture = Fixture::new();
    let committer = fixture.committer(0);
    fixture.commit(&committer, attempt(0, 0), &[("a", "0")]);
    fixture.committer(0).abort_job().unwrap();
    assert!(committer.commit_job().is_err());
    assert_eq!(fixture.files(&fixture.out), [""; 0]);
}

#[test]
fn a_job_that_lost_a_committed_task_does_not_succeed() {
    let fixture = Fixture::new();
    let committer = fixture.committer(0);
    fixture.commit(&committer, attempt(0, 0), &[("a", "0")]);
    std::fs::remove_dir_all(fixture.out.path()).unwrap();
    fixture.commit(&committer, attempt(1, 0), &[("b", "1")]);
    let failure = committer.commit_job().unwrap_err();
    assert!(failure.message.contains("r_000000: this task's output was removed"), "{failure}");
    committer.abort_job().unwrap();
    assert_eq!(fixture.files(&fixture.out), [""; 0]);
}

#[test]
fn a_later_master_recovers_tasks_and_resumes_a_commit() {
    let fixture = Fixture::new();
    let first = fixture.committer(1);
    fixture.commit(&first, attempt(0, 0), &[("a", "0")]);
    fixture.commit(&first, attempt(1, 0), &[("b", "not recovered")]);
    let third = fixture.committer(3);
    assert!(third.recover_task(attempt(0, 0).task).unwrap());
    assert!(!third.recover_task(attempt(2, 0).task).unwrap());
    fixture.commit(&third, attempt(1, 2000), &[("b", "1")]);
    for app_attempt in [4, 5] {
        fixture.committer(app_attempt).resume_job_commit(3).unwrap();
        assert_eq!(fixture.files(&fixture.out), ["_SUCCESS=", "a=0", "b=1"]);
    }
}

#[test]
fn a_null_side_drops_itself_and_the_separator() {
    use WritableType::{Bytes, Int, Null, Text};
    let fixture = Fixture::new();
    let write = |task, key, value, records| {
        fixture.write(OutputFormat::Text, RecordTypes::new(key, value), task, records).unwrap()
    };
    assert_eq!(write(0, Text, Text, &[(b"\xff", b"")]), 3);
    write(1, Null, Int, &[(b"", b"\0\0\0\x07")]);
    write(2, Bytes, Null, &[(b"ab", b"")]);
    write(3, Null, Null, &[(b"", b"")]);
    write(4, Text, Text, &[]);
    let expected =
        [r"part-r-00000=\xff\t\n", r"part-r-00001=7\n", r"part-r-00002=61 62\n", "part-r-00003="];
    assert_eq!(fixture.files(&fixture.out), expected);
}

#[test]
fn a_field_larger_than_the_buffer_keeps_its_place() {
    let (fixture, long) = (Fixture::new(), vec![b'x'; 1 << 20]);
    fixture
        .write(OutputFormat::Text, RecordTypes::TEXT, 0, &[(b"a", &long), (&long, b"b")])
        .unwrap();
    let written = std::fs::read(fixture.out.join("part-r-00000").path()).unwrap();
    assert!(written == [b"a\t", &long[..], b"\n", &long, b"\tb\n"].concat());
}

#[test]
fn a_map_file_takes_keys_in_their_own_order_only() {
    let types = RecordTypes::new(WritableType::Byte, WritableType::Null);
    let write = |records| Fixture::new().write(OutputFormat::MapFile, types.clone(), 0, records);
    write(&[(b"\xff", b""), (b"\x01", b""), (b"\x01", b"")]).unwrap();
    assert!(
        write(&[(b"\x01", b""), (b"\xff", b"")]).unwrap_err().message.contains("key out of order")
    );
}
