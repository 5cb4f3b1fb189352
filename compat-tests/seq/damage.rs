//! Damaged files, given to the command. The reader's own tests try every byte.

use std::fs;

use stampede::format::Codec;
use stampede::format::sequence::Compression;

use super::{Data, listing, read_with_hadoop};
use crate::harness::Case;

#[test]
fn a_cut_file_fails_every_reader_and_recovers_up_to_the_cut() {
    let mut data = Data::numbered(3000, 1000);
    let case = Case::local();
    data.write_with_hadoop(&case, "whole", Compression::None);
    let (whole, text) = (case.read("whole"), case.stampede("seq cat whole").ok().text());
    let (_, last) = data.records.pop().unwrap();
    let start = whole.len() - 16 - data.types.value.serialized_len(last.len());
    let case = case.file("cut", &whole[..start + 11]);

    let fault = format!("cut: at byte {start}: the file ends 11 bytes into a record");
    let printed = case.stampede("seq cat cut").fails(1, &fault).text();
    assert!(text.starts_with(&printed) && printed.lines().count() == 2999);
    assert_eq!(case.stampede("seq count cut").fails(1, &fault).text(), "");
    case.stampede("seq cat cut --limit 2999").ok();
    let before = listing(&case, ".");
    for output in ["a.seq", "a.parquet", "a.jsonl", "a --to files"] {
        case.stampede(format!("seq convert cut {output}")).fails(1, &fault);
    }
    assert_eq!(listing(&case, "."), before);

    let report = case.stampede("seq recover cut saved").ok().stderr;
    assert!(report.contains(&format!("bytes {start}..{} are lost", start + 11)), "{report}");
    assert!(read_with_hadoop(&case, "saved").text() == data.hex());
}

#[test]
fn verify_names_each_fault_and_recover_keeps_the_other_blocks() {
    let data = Data::numbered(3000, 200);
    let intact = data.file(Compression::Block(Codec::Zlib));
    let blocks: Vec<_> = memchr::memmem::find_iter(&intact, &[0xff; 4]).collect();
    let mut damaged = intact.clone();
    damaged[blocks[1] + 9000] ^= 1;
    damaged[blocks[4] + 9000] ^= 1;
    let case = Case::local().file("in/a", &damaged).file("in/b", "text").file("in/c", &intact);

    let run = case.stampede("seq verify in").fails(1, "in/b: not a SequenceFile");
    for block in [1, 4] {
        let (start, end) = (blocks[block], blocks[block + 1]);
        assert!(run.stderr.contains(&format!("in/a: at byte {start}: in a block's values")));
        assert!(run.stderr.contains(&format!("bytes {start}..{end} are lost")));
    }
    let others = [&intact[..blocks[1]], &intact[blocks[2]..blocks[4]], &intact[blocks[5]..]];
    let case = case.file("others", others.concat());
    let expected = Data::read(&case, &["others"]);
    let kept = expected.records.len();
    assert_eq!(
        run.text(),
        format!("in/a: damaged, {kept} intact records\nin/c: ok, 3000 intact records\n")
    );
    case.stampede("seq recover in/a saved").ok();
    assert!(read_with_hadoop(&case, "saved").text() == expected.hex());
}

#[test]
fn hadoops_checksums_show_damage_that_the_format_cannot() {
    let mut data = Data::numbered(100, 2);
    data.records.iter_mut().for_each(|(_, value)| *value = vec![b'a'; 2000]);
    let case = Case::local();
    data.write_with_hadoop(&case, "in", Compression::None);
    let mut bytes = case.read("in");
    let at = bytes.len() - 2019 - 1000;
    bytes[at] = b'b';
    let case = case.file("in", &bytes[..bytes.len() - 1]);
    case.stampede("seq cat in").fails(1, "checksum mismatch");
    let run =
        case.stampede("seq verify in").fails(1, "the checksums in the .crc file do not match");
    assert_eq!(run.text(), "in: damaged, 98 intact records\n");
    case.stampede("seq recover in saved").ok();
    data.records.truncate(98);
    assert!(Data::read(&case, &["saved"]) == data);
}

#[test]
fn a_sibling_stands_in_for_a_destroyed_header() {
    let (data, compression) = (Data::numbered(1000, 200), Compression::Block(Codec::Snappy));
    let sibling = Data::numbered(0, 1).file(compression);
    let mut damaged = data.file(compression);
    damaged[..sibling.len()].fill(0);
    let case = Case::local().file("a", damaged).file("b", sibling);
    case.stampede("seq recover a saved").fails(1, "a: not a SequenceFile");
    case.stampede("seq recover a saved --header-from b").ok();
    assert!(Data::read(&case, &["saved"]) == data);
}

#[test]
fn any_changed_byte_of_a_parquet_page_fails_cleanly() {
    let case =
        Case::local().file("in.seq", Data::text(&[("a", "b"), ("c", "d")]).file(Compression::None));
    case.stampede("seq convert in.seq a.parquet --codec none").ok();
    let (intact, mut failed_assertions) = (case.read("a.parquet"), 0);
    for at in 4..50 {
        let mut bytes = intact.clone();
        bytes[at] = 0x7e;
        fs::write(case.path("a.parquet"), bytes).unwrap();
        let run = case.stampede("seq convert a.parquet -");
        assert!(run.code <= 1 && !run.stderr.contains("panic"), "byte {at}: {run}");
        failed_assertions += u32::from(run.stderr.contains("the file is damaged"));
    }
    assert!(failed_assertions > 0, "the library never gave way, so the guard went untested");
}

#[test]
fn cut_and_changed_files_of_other_formats_fail_cleanly() {
    let case = Case::local().file("in.seq", Data::numbered(8, 12).file(Compression::None));
    let mut rng = fastrand::Rng::with_seed(8);
    for (name, options) in
        [("a.parquet", "--codec none"), ("a.jsonl", "--metadata a=b"), ("a.csv", "")]
    {
        case.stampede(format!("seq convert in.seq {name} {options}")).ok();
        let (intact, mut failures) = (case.read(name), 0);
        for round in 0..150 {
            let (mut bytes, at) = (intact.clone(), rng.usize(..intact.len()));
            match round % 5 {
                0 => bytes.truncate(at),
                1 => bytes[at] = *rng.choice(b"\"\\{}:,\n\0\x7f\xff").unwrap(),
                _ => bytes[at] ^= rng.u8(1..),
            }
            fs::write(case.path(name), bytes).unwrap();
            let run = case.stampede(["seq", "convert", name, "-"]);
            assert!(!run.stderr.contains("panic"), "byte {at}: {run}");
            if run.code != 0 {
                run.fails(1, name);
                failures += 1;
            }
        }
        assert!(failures > 20, "{name}");
    }
}
