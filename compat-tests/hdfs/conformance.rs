//! What every `FileSystem` must do. Each check runs on local files and on HDFS.

use std::io::{Read, Seek, SeekFrom, Write};

use stampede::fs::{self, CreateOptions, ErrorKind};

use super::{Store, blocks, kind, noise};

macro_rules! on_both {
    ($($check:ident),* $(,)?) => {
        mod local {
            $(#[test] fn $check() { super::$check(&super::Store::local()) })*
        }
        mod hdfs {
            $(#[test] fn $check() { super::$check(&super::Store::hdfs()) })*
        }
    };
}

on_both!(
    files_of_any_length_come_back,
    any_range_can_be_read_and_overrun,
    a_sync_shows_the_data_to_new_readers,
    creating_never_replaces_unless_asked,
    renaming_never_replaces,
    deleting_needs_recursion_for_content,
    missing_paths_are_not_found,
    listings_are_whole_and_sorted,
    odd_names_stay_as_they_are,
    permissions_are_masked_only_by_default,
    globs_match_as_in_hadoop,
);

fn files_of_any_length_come_back(store: &Store) {
    // Around the edges of a chunk, a packet and a block.
    for len in [0, 1, 511, 512, 513, 262_143, 262_144, 262_145, 600_064, 600_065, 1_200_128] {
        let (path, content) = (store.path(&format!("new/{len}")), noise(len));
        store.fs.write(&path, &content, &blocks(1, 600_064)).unwrap();
        assert!(store.fs.read(&path).unwrap() == content, "{path}");
        let status = store.fs.status(&path).unwrap();
        assert_eq!((status.len, status.is_dir), (len as u64, false));
        let located = store.fs.block_locations(&status).unwrap();
        assert_eq!(located.iter().map(|block| block.len).sum::<u64>(), status.len);
    }
}

fn any_range_can_be_read_and_overrun(store: &Store) {
    let (path, content) = (store.path("file"), noise(1_500_000));
    store.fs.write(&path, &content, &blocks(1, 400_384)).unwrap();
    check_ranges(store, "file", &content);
}

/// Reads seeded ranges with seeded buffer sizes and seeks, some of them past the file's end.
pub fn check_ranges(store: &Store, name: &str, content: &[u8]) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut size = |limit: usize| {
        let scale = random.u32(0..21);
        random.usize(0..=limit.min(2 << scale))
    };
    for _ in 0..30 {
        let mut position = content.len() + 10 - size(content.len());
        let range = position as u64..(position + size(content.len())) as u64;
        let mut reader = store.fs.open_range(&store.path(name), range).unwrap();
        assert_eq!(reader.file_len(), content.len() as u64);
        for _ in 0..6 {
            let rest = content.get(position..).unwrap_or_default();
            let mut buf = vec![0; size(rest.len())];
            reader.read_exact(&mut buf).unwrap();
            assert!(buf == rest[..buf.len()], "{} bytes at {position}", buf.len());
            position += buf.len();
            assert_eq!(reader.stream_position().unwrap(), position as u64);
            position = position - size(position) + size(content.len());
            reader.seek(SeekFrom::Start(position as u64)).unwrap();
        }
        reader.seek(SeekFrom::End(0)).unwrap();
        assert_eq!(reader.read(&mut [0]).unwrap(), 0);
    }
}

fn a_sync_shows_the_data_to_new_readers(store: &Store) {
    let (path, content) = (store.path("journal"), noise(5000));
    let mut writer = store.fs.create(&path, &blocks(2, 2048)).unwrap();
    let mut written = 0;
    // Nothing, parts of one chunk, nothing new, a chunk's end, a block's end, and a block further.
    for end in [0, 3, 10, 10, 512, 512, 700, 2048, 2048, 4500] {
        writer.write_all(&content[written..end]).unwrap();
        writer.sync().unwrap();
        assert!(store.fs.read(&path).unwrap() == content[..end], "after {end} bytes");
        written = end;
    }
    writer.write_all(&content[written..]).unwrap();
    writer.close().unwrap();
    assert!(store.fs.read(&path).unwrap() == content);

    let mut abandoned = store.fs.create(&path, &CreateOptions::OVERWRITE).unwrap();
    abandoned.write_all(b"last words").unwrap();
    abandoned.sync().unwrap();
    drop(abandoned);
    assert_eq!(store.fs.read(&path).unwrap(), b"last words");
}

fn creating_never_replaces_unless_asked(store: &Store) {
    let (file, new) = (store.put("dir/file", b"the first"), CreateOptions::default());
    assert_eq!(kind(store.fs.create(&file, &new)), ErrorKind::AlreadyExists);
    assert_eq!(store.fs.read(&file).unwrap(), b"the first");
    store.fs.write(&file, b"second", &CreateOptions::OVERWRITE).unwrap();
    assert_eq!(store.fs.read(&file).unwrap(), b"second");
    let dir = store.path("dir");
    assert_eq!(kind(store.fs.create(&dir, &CreateOptions::OVERWRITE)), ErrorKind::AlreadyExists);
    assert_eq!(kind(store.fs.create(&file.join("below"), &new)), ErrorKind::NotADirectory);
    assert_eq!(kind(store.fs.mkdirs(&file)), ErrorKind::AlreadyExists);
    assert_eq!(kind(store.fs.mkdirs(&file.join("below"))), ErrorKind::NotADirectory);
    assert_eq!(kind(store.fs.open(&dir)), ErrorKind::IsADirectory);
    store.fs.mkdirs(&dir).unwrap();
}

fn renaming_never_replaces(store: &Store) {
    let (a, b) = (store.put("from/a", b"a"), store.put("from/b", b"b"));
    let (from, empty) = (store.path("from"), store.path("empty"));
    store.fs.mkdirs(&empty).unwrap();
    for (old, taken) in [(&a, &b), (&a, &a), (&from, &empty)] {
        assert_eq!(kind(store.fs.rename(old, taken)), ErrorKind::AlreadyExists);
    }
    assert_eq!(kind(store.fs.rename(&a, &empty)), ErrorKind::AlreadyExists);
    assert_eq!(kind(store.fs.rename(&a, &store.path("no/parent"))), ErrorKind::NotFound);
    assert_eq!(kind(store.fs.rename(&store.path("none"), &store.path("x"))), ErrorKind::NotFound);
    let elsewhere = fs::Path::new("hdfs", "127.0.0.1:1", store.path("x").path());
    assert_eq!(kind(store.fs.rename(&a, &elsewhere)), ErrorKind::Invalid);
    store.fs.rename(&from, &store.path("to")).unwrap();
    assert_eq!(store.fs.read(&store.path("to/b")).unwrap(), b"b");
    assert!(!store.fs.exists(&from).unwrap());
}

fn deleting_needs_recursion_for_content(store: &Store) {
    let (file, dir) = (store.put("dir/sub/file", b""), store.path("dir"));
    assert_eq!(kind(store.fs.delete(&dir, false)), ErrorKind::NotEmpty);
    assert!(store.fs.delete(&file, false).unwrap());
    assert!(!store.fs.delete(&file, false).unwrap());
    assert!(store.fs.delete(&dir, true).unwrap());
    assert!(store.fs.list(&store.dir).unwrap().is_empty());
}

fn missing_paths_are_not_found(store: &Store) {
    for path in [store.path("none"), store.put("file", b"").join("below")] {
        assert_eq!(
            store.fs.status(&path).unwrap_err().to_string(),
            format!("{path}: No such file or directory")
        );
        assert_eq!(kind(store.fs.list(&path)), ErrorKind::NotFound);
        assert_eq!(kind(store.fs.open(&path)), ErrorKind::NotFound);
        assert!(!store.fs.delete(&path, true).unwrap());
    }
    assert_eq!(kind(store.fs.set_permission(&store.path("none"), 0o600)), ErrorKind::NotFound);
    assert_eq!(kind(store.fs.set_replication(&store.path("none"), 2)), ErrorKind::NotFound);
}

fn listings_are_whole_and_sorted(store: &Store) {
    // The NameNode lists a thousand entries at a time.
    let mut paths: Vec<_> = (0..1010).map(|number| store.path(&number.to_string())).collect();
    let file_system = &store.fs;
    fs::in_parallel(&paths, |path| file_system.mkdirs(path)).unwrap();
    let file = store.put("file", b"content");
    paths.push(file.clone());
    paths.sort();
    let listing = store.fs.list_located(&store.dir).unwrap();
    assert!(listing.iter().map(|entry| &entry.status.path).eq(&paths));
    assert_eq!((listing[0].blocks.len(), listing[1010].blocks[0].len), (0, 7));
    assert_eq!(store.fs.list(&file).unwrap(), [store.fs.status(&file).unwrap()]);
}

fn odd_names_stay_as_they_are(store: &Store) {
    let mut names = vec![" a b ", "#?&", "100%", "a%20b", "données", "日本語😀"];
    if store.dir.is_local() {
        names.insert(3, "12:30");
    } else {
        assert_eq!(kind(store.fs.mkdirs(&store.path("12:30"))), ErrorKind::Invalid);
    }
    for name in &names {
        assert_eq!(store.fs.read(&store.put(name, name.as_bytes())).unwrap(), name.as_bytes());
    }
    let listing = store.fs.list(&store.dir).unwrap();
    assert_eq!(listing.iter().map(|entry| entry.path.name()).collect::<Vec<_>>(), names);
}

fn permissions_are_masked_only_by_default(store: &Store) {
    let permission = |name| store.fs.status(&store.path(name)).unwrap().permission;
    store.put("dir/plain", b"");
    assert_eq!((permission("dir") & 0o722, permission("dir/plain") & 0o733), (0o700, 0o600));
    let shared = CreateOptions { permission: Some(0o770), ..Default::default() };
    store.fs.write(&store.path("shared"), b"", &shared).unwrap();
    store.fs.mkdirs_with_permission(&store.path("private"), 0o700).unwrap();
    store.fs.set_permission(&store.path("dir"), 0o1777).unwrap();
    assert_eq!(["shared", "private", "dir"].map(permission), [0o770, 0o700, 0o1777]);
}

fn globs_match_as_in_hadoop(store: &Store) {
    for name in ["a/1", "a/2", "a/_x", "ab/1", "b/c/3", "file", "s*r", ".dot/1", "x,y", "q+(r)"] {
        store.put(name, b"");
    }
    let patterns = [
        "*",
        "*/*",
        "*/1",
        "a?/*",
        "[a-b]",
        "[^a]",
        "[!a]*/?",
        "{a,b}/*",
        "{a/1,b/c/{3,4}}",
        "{a,a}",
        "{a/1,a/1}",
        r"s\*r",
        r"s\**",
        "x,*",
        "q+(*)",
        "*/c/../c/*",
        "file/*",
        "z*",
        "{y/1,z/2}",
        "**",
    ];
    for pattern in patterns {
        let ours = fs::glob(&*store.fs, &store.path(pattern)).unwrap();
        let ours: Vec<_> = ours.iter().map(|status| status.path.path()).collect();
        let hadoops =
            store.case.hadoop(["fs", "-ls", "-d", "-C", store.path(pattern).path()]).text();
        assert_eq!(ours, hadoops.lines().collect::<Vec<_>>(), "{pattern}");
    }
    assert_eq!(kind(fs::glob(&*store.fs, &store.path("none"))), ErrorKind::NotFound);
    assert_eq!(kind(fs::glob(&*store.fs, &store.path("{a"))), ErrorKind::Invalid);
    assert_eq!(kind(fs::glob(&*store.fs, &store.path("[z-a]"))), ErrorKind::Invalid);
}
