use std::io::{self, Read};
use std::ops::Range;

use super::*;
use crate::format::{Codec, RecordTypes, WritableType};

type Record = (Vec<u8>, Vec<u8>);

const SMALL_BLOCK: usize = 150;
const LAYOUTS: [Compression; 4] = [
    Compression::None,
    Compression::Record(Codec::Zlib),
    Compression::Block(Codec::Zlib),
    Compression::Block(Codec::Snappy),
];

fn opaque() -> RecordTypes {
    let class = WritableType::Other("com.example.Point".into());
    RecordTypes::new(class.clone(), class)
}

fn records(count: usize, max_len: usize) -> Vec<Record> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    let mut value = || (0..rng.usize(..max_len)).map(|_| rng.alphabetic() as u8).collect();
    (0..count).map(|index| (format!("key{index}").into_bytes(), value())).collect()
}

/// A file with a sync before every tenth record, and where each record or block ends in it.
fn file(types: RecordTypes, compression: Compression, records: &[Record]) -> (Vec<u8>, Vec<usize>) {
    let header = Header { marker: Some(*b"0123456789abcdef"), ..Header::new(types, compression) };
    let mut encoder = Encoder::new(&header, SMALL_BLOCK).unwrap();
    let (mut bytes, mut ends) = (header.to_bytes(), Vec::new());
    for (index, (key, value)) in records.iter().enumerate() {
        let before = bytes.len();
        encoder.push(key, value, &mut bytes).unwrap();
        if index % 10 == 9 || index + 1 == records.len() {
            encoder.end_run(&mut bytes).unwrap();
        }
        if bytes.len() > before {
            ends.resize(index + 1, bytes.len());
        }
    }
    (bytes, ends)
}

fn drain(mut reader: Reader<impl Read>, out: &mut Vec<Record>) -> io::Result<()> {
    while let Some(batch) = reader.next_batch()? {
        out.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
    }
    Ok(())
}

fn read(bytes: &[u8]) -> (Vec<Record>, io::Result<()>) {
    let mut out = Vec::new();
    let result = Reader::new(bytes).and_then(|reader| drain(reader, &mut out));
    (out, result)
}

fn read_splits(bytes: &[u8], size: usize) -> Vec<Record> {
    let (header, mut out) = (Header::read(&mut &bytes[..]).unwrap(), Vec::new());
    for start in (0..bytes.len()).step_by(size) {
        let input = &bytes[start.max(header.end as usize)..];
        let split = start as u64..(start + size).min(bytes.len()) as u64;
        drain(Reader::for_split(header.clone(), input, split), &mut out).unwrap();
    }
    out
}

fn salvage(mut bytes: &[u8]) -> io::Result<(Vec<Record>, Vec<Range<u64>>)> {
    let mut salvager = Salvager::new(&Header::read(&mut bytes)?, bytes);
    let (mut kept, mut lost) = (Vec::new(), Vec::new());
    while let Some(step) = salvager.advance()? {
        match step {
            Salvaged::Records(batch, _) => {
                kept.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
            }
            Salvaged::Lost(loss) => lost.push(loss.range),
        }
    }
    Ok((kept, lost))
}

#[test]
fn splits_of_any_size_add_up_to_the_file() {
    let records = records(60, 30);
    for compression in LAYOUTS {
        let (bytes, _) = file(RecordTypes::TEXT, compression, &records);
        for size in (1..40).chain((40..bytes.len() + 20).step_by(17)) {
            assert_eq!(read_splits(&bytes, size), records, "{compression:?} in splits of {size}");
        }
    }
}

#[test]
fn records_larger_than_the_buffer_survive_reading_splitting_and_salvage() {
    let mut records = records(2000, 300);
    records[700].1 = vec![b'x'; 1_500_000];
    for compression in [Compression::None, Compression::Block(Codec::Lz4)] {
        let header = Header::new(RecordTypes::TEXT, compression);
        let mut writer = Writer::new(Vec::new(), &header, 100_000).unwrap();
        records.iter().for_each(|(key, value)| writer.append(key, value).unwrap());
        let bytes = writer.finish().unwrap();
        for size in [70_001, 300_000, bytes.len()] {
            assert!(read_splits(&bytes, size) == records);
        }
        assert!(salvage(&bytes).unwrap() == (records.clone(), vec![]));
    }
}

#[test]
fn reads_every_older_version() {
    let records = records(8, 20);
    for (version, compression) in [
        (1, Compression::None),
        (2, Compression::None),
        (3, Compression::Record(Codec::Zlib)),
        (4, Compression::Block(Codec::Zlib)),
        (5, Compression::Block(Codec::Bzip2)),
    ] {
        let (modern, _) = file(RecordTypes::TEXT, compression, &records);
        let header = Header::read(&mut &modern[..]).unwrap();
        let mut bytes = vec![b'S', b'E', b'Q', version];
        let string = if version < 4 { WritableType::Utf8 } else { WritableType::Text };
        (0..2).for_each(|_| string.serialize(b"org.apache.hadoop.io.Text", &mut bytes));
        bytes.extend([3, 4].iter().filter(|&&since| version >= since).map(|_| 1));
        if version == 5 {
            string.serialize(Codec::Bzip2.class_name().as_bytes(), &mut bytes);
        }
        bytes.extend(header.marker.filter(|_| version > 1).iter().flatten());
        bytes.extend(&modern[header.end as usize..]);
        assert_eq!(read_splits(&bytes, 50), records, "version {version}");
    }
}

#[test]
fn a_cut_inside_a_frame_is_an_error_after_the_whole_records() {
    let records = records(25, 20);
    for compression in LAYOUTS {
        let (bytes, ends) = file(RecordTypes::TEXT, compression, &records);
        let header_end = Header::read(&mut &bytes[..]).unwrap().end as usize;
        for cut in 1..bytes.len() {
            let (kept, result) = read(&bytes[..cut]);
            assert_eq!(kept, records[..ends.partition_point(|&end| end <= cut)]);
            let follows_sync = !matches!(compression, Compression::Block(_))
                && bytes[..cut].ends_with(b"0123456789abcdef");
            match result {
                Ok(()) => assert!(cut == header_end || ends.contains(&cut) || follows_sync),
                Err(error) => assert!(Fault::within(&error).unwrap().offset <= cut as u64),
            }
            if cut >= header_end {
                assert_eq!(salvage(&bytes[..cut]).unwrap().0, kept);
            }
        }
    }
}

#[test]
fn a_changed_byte_costs_only_its_own_frame() {
    let records = records(25, 20);
    let mut rng = fastrand::Rng::with_seed(4);
    for compression in LAYOUTS {
        let (intact, ends) = file(RecordTypes::TEXT, compression, &records);
        let marker_start = Header::read(&mut &intact[..]).unwrap().end as usize - 16;
        for at in 0..intact.len() {
            let mut bytes = intact.clone();
            bytes[at] ^= rng.u8(1..);
            let (read, result) = read(&bytes);
            let salvaged = salvage(&bytes);
            if at < marker_start {
                continue;
            }
            let (kept, lost) = salvaged.unwrap();
            assert_eq!(result.is_ok(), lost.is_empty(), "{compression:?}, byte {at}");
            if compression == Compression::Block(Codec::Zlib) {
                assert!(result.is_err() || read == records, "byte {at}");
            }
            let hit = ends[ends.partition_point(|&end| end <= at)];
            for (record, _) in records.iter().zip(&ends).filter(|&(_, &end)| end != hit) {
                assert!(kept.contains(record), "{compression:?}, byte {at}");
            }
            assert!(kept.len() <= records.len());
        }
    }
}

#[test]
fn salvage_invents_no_records_from_zeros_or_noise() {
    let records = records(100, 40);
    let mut rng = fastrand::Rng::with_seed(5);
    for types in [RecordTypes::TEXT, opaque()] {
        let (intact, ends) = file(types, Compression::None, &records);
        for round in 0..300 {
            let first = rng.usize(..90);
            let hole = ends[first]..ends[first] + rng.usize(8..200);
            let mut bytes = intact.clone();
            bytes[hole.clone()].fill_with(|| [0, 0xff, rng.u8(..)][round % 3]);
            let (kept, lost) = salvage(&bytes).unwrap();
            assert!(kept.iter().all(|record| records.contains(record)), "{hole:?}");
            assert_eq!(lost[0].start, hole.start as u64);
            let touched = ends.partition_point(|&end| end < hole.end) - first;
            assert!(kept.len() + touched + 1 >= records.len(), "{hole:?}");
        }
    }
}

#[test]
fn salvage_drops_an_opaque_record_whose_length_grew() {
    let mut records = records(30, 20);
    let (mut bytes, ends) = file(opaque(), Compression::None, &records);
    bytes[ends[2] + 3] += 11;
    let (kept, lost) = salvage(&bytes).unwrap();
    assert_eq!(lost, vec![ends[2] as u64..ends[4] as u64]);
    records.drain(3..5);
    assert_eq!(kept, records);
}

#[test]
fn a_huge_length_reads_no_further_than_the_next_sync() {
    let (mut bytes, ends) = file(opaque(), Compression::None, &records(30, 20));
    bytes[ends[0]] = 0x7f;
    let mut endless = bytes.chain(io::repeat(0)).take(u64::MAX);
    let error = drain(Reader::new(&mut endless).unwrap(), &mut Vec::new()).unwrap_err();
    let expected = format!("at byte {}: a record's length runs over the next sync marker", ends[0]);
    assert_eq!(error.to_string(), expected);
    assert!(u64::MAX - endless.limit() < 2 << 20);
}

#[test]
fn random_damage_never_panics() {
    let records = records(30, 60);
    let mut rng = fastrand::Rng::with_seed(6);
    for codec in Codec::ALL.into_iter().filter(|codec| codec.is_writable()) {
        for compression in
            [Compression::None, Compression::Record(codec), Compression::Block(codec)]
        {
            let types = if rng.bool() { RecordTypes::TEXT } else { opaque() };
            let (intact, _) = file(types, compression, &records);
            assert_eq!(read(&intact).0, records);
            for _ in 0..60 {
                let mut bytes = intact.clone();
                for _ in 0..rng.usize(1..5) {
                    let at = rng.usize(..bytes.len() - 30);
                    let noise = vec![[0, 0x7f, 0xff, rng.u8(..)][rng.usize(..4)]; rng.usize(..30)];
                    bytes.splice(at..at + rng.usize(..30), noise);
                }
                if let ((read, _), Ok((kept, _))) = (read(&bytes), salvage(&bytes)) {
                    assert!(!kept.is_empty() || read.len() < records.len());
                }
            }
        }
    }
}

#[test]
fn names_other_formats() {
    let old_rcfile = b"SEQ\x06\x2dorg.apache.hadoop.hive.ql.io.RCFile$KeyBuffer";
    for (start, expected) in [
        (&old_rcfile[..], "it is an RCFile"),
        (b"RCF\x01", "it is an RCFile"),
        (b"Obj\x01\x04", "it is an Avro file"),
        (b"ORC\x11", "it is an ORC file"),
        (b"\x1f\x8b\x08", "it is a gzip file"),
        (b"SEQUEL\n", "at byte 0 it has \"SEQUEL\\n\""),
        (b"", "it is empty"),
    ] {
        let error = Header::read(&mut &start[..]).unwrap_err();
        assert_eq!(error.to_string(), format!("not a SequenceFile: {expected}"));
    }
}
