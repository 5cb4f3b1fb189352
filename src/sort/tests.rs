//! Random records through every stage, against a plain stable sort.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::FileExt;

use fastrand::Rng;
use tempfile::TempDir;

use super::*;

type Record = (Vec<u8>, Vec<u8>);

struct Scratch {
    dir: TempDir,
    budget: Budget,
    files: usize,
}

impl Scratch {
    fn new(memory: usize) -> Scratch {
        Scratch { dir: TempDir::new().unwrap(), budget: Budget::new(memory), files: 0 }
    }

    fn writer(&mut self, expected: usize, compress: bool) -> RunWriter {
        self.files += 1;
        let path = self.dir.path().join(self.files.to_string());
        RunWriter::new(StoreWriter::new(path, self.budget.try_reserve(expected)), compress)
    }

    fn run(&mut self, records: &[Record], compress: bool) -> Run {
        let mut run = self.writer(0, compress);
        records.iter().for_each(|(key, value)| run.push(key, value).unwrap());
        run.finish().unwrap()
    }
}

fn read_all(mut merger: Merger) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    while merger.advance()? {
        let (key, value) = merger.record();
        records.push((key.to_vec(), value.to_vec()));
    }
    assert!(!merger.advance()?);
    Ok(records)
}

/// Few distinct bytes and shared stems, so that keys tie, nest and differ only in trailing zeros.
fn awkward_key(rng: &mut Rng) -> Vec<u8> {
    let mut key = vec![b'k'; [0, 0, 7, 9, 10, 11, 22, 200][rng.usize(..8)]];
    key.extend((0..rng.usize(..6)).map(|_| [0, 0, 1, 0x80, 0xff][rng.usize(..5)]));
    key
}

#[test]
fn spilled_and_merged_records_equal_a_stable_sort() {
    let (mut in_memory, mut on_disk, mut narrowed) = (0, 0, 0);
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let integers = seed % 4 == 0;
        let order = if integers { KeyOrder::SignedInteger } else { KeyOrder::Bytes };
        let partitions = [1, 2, 3, 17, 5000, MAX_PARTITIONS][rng.usize(..6)];
        let used = [0, partitions / 2, partitions - 1];
        let shared_by_all = b"http://".repeat([0, 0, 1, 5][rng.usize(..4)]);
        let records: Vec<(u32, Record)> = (0..rng.u32(..4000))
            .map(|serial| {
                let key = match integers {
                    true => rng.i64(-50..50).to_be_bytes().to_vec(),
                    false => [shared_by_all.clone(), awkward_key(&mut rng)].concat(),
                };
                (used[rng.usize(..3)], (key, serial.to_be_bytes().repeat(rng.usize(..60))))
            })
            .collect();

        let memory = [0, 100_000, 1 << 30][rng.usize(..3)];
        let (mut scratch, compress) = (Scratch::new(memory), rng.bool());
        let mut runs = Vec::new();
        let mut spill = |buffer: SortBuffer| {
            let sorted = buffer.sort();
            let mut run = scratch.writer(sorted.run_bytes(), compress);
            if runs.len() % 2 == 0 {
                sorted.write_to(&mut run).unwrap();
            } else {
                for (partition, merger) in sorted.partitions() {
                    run.start_partition(partition).unwrap();
                    read_all(merger).unwrap().iter().for_each(|(k, v)| run.push(k, v).unwrap());
                }
            }
            let run = run.finish().unwrap();
            assert!(run.bytes() <= sorted.run_bytes() as u64);
            runs.push(run);
            sorted.recycle().unwrap()
        };
        let bytes = [4000, 60_000, 2 << 20][rng.usize(..3)];
        let mut buffer = SortBuffer::new(bytes, partitions, order.clone()).unwrap();
        for (partition, (key, value)) in &records {
            if !buffer.push(*partition, key, value) {
                buffer = spill(buffer);
                assert!(buffer.push(*partition, key, value));
            }
        }
        spill(buffer);
        in_memory += runs.iter().filter(|run| run.store().is_in_memory()).count();
        on_disk += runs.iter().filter(|run| !run.store().is_in_memory()).count();

        for partition in BTreeSet::from(used) {
            let mut expected: Vec<Record> =
                records.iter().filter(|(p, _)| *p == partition).map(|(_, r)| r.clone()).collect();
            match integers {
                true => {
                    expected.sort_by_key(|(key, _)| i64::from_be_bytes(key[..].try_into().unwrap()))
                }
                false => expected.sort_by(|a, b| a.0.cmp(&b.0)),
            }
            let segments = runs.iter().filter_map(|run| run.segment(partition)).collect();
            let segments = narrow(segments, [1, 30_000, 1 << 30][rng.usize(..3)], |group| {
                narrowed += 1;
                let merged = read_all(Merger::new(group, order.clone()))?;
                Ok::<_, Error>(scratch.run(&merged, compress).segment(0).unwrap())
            });
            let merged = read_all(Merger::new(segments.unwrap(), order.clone())).unwrap();
            assert!(merged == expected, "seed {seed}, partition {partition}");
        }
        drop(runs);
        assert_eq!(scratch.budget.free(), memory, "seed {seed} kept memory");
        assert_eq!(scratch.dir.path().read_dir().unwrap().count(), 0, "seed {seed} kept files");
    }
    assert!(in_memory > 0 && on_disk > 0 && narrowed > 0);
}

#[test]
fn helpers_change_nothing_of_a_merge_and_pass_its_errors_on() {
    let (mut rng, mut scratch) = (Rng::with_seed(1), Scratch::new(0));
    let mut expected = Vec::new();
    let runs = (0..11u8).map(|number| {
        let mut keys: Vec<_> = (0..900).map(|_| awkward_key(&mut rng)).collect();
        keys.sort();
        let mut run = scratch.writer(0, number == 3);
        for key in keys {
            let len = if rng.u16(..2000) == 0 { 300_000 } else { rng.usize(..2000) };
            let (value, repeats) = (vec![number; len], [0, 0, 0, 2][rng.usize(..4)]);
            run.push_repeated(&key, &value, repeats).unwrap();
            expected.extend(vec![(key, value); 1 + repeats]);
        }
        run.finish().unwrap()
    });
    let runs: Vec<Run> = runs.collect();
    expected.sort_by(|a, b| a.0.cmp(&b.0));
    let merger = |threads, memory| {
        let segments =
            runs.iter().map(|run| Segment { origin: Some(7), ..run.segment(0).unwrap() });
        Merger::with_helpers(segments.collect(), KeyOrder::Bytes, threads, memory).unwrap()
    };
    for (threads, memory, streams) in
        [(0, 1 << 30, 11), (1, 1 << 30, 1), (64, 1 << 30, 3), (64, 0, 11)]
    {
        let merger = merger(threads, memory);
        assert_eq!(merger.streams(), streams);
        assert!(read_all(merger).unwrap() == expected, "{threads} threads");
    }
    let file = std::fs::File::options().write(true).open(runs[9].store().path()).unwrap();
    file.set_len(runs[9].bytes() - 1).unwrap();
    assert!(matches!(read_all(merger(2, 1 << 30)), Err(Error::Read { origin: Some(7), .. })));
}

#[test]
fn narrowing_rewrites_only_what_it_must() {
    let mut scratch = Scratch::new(0);
    let records = [(vec![1], vec![0; block::TARGET_BYTES])];
    let segments = (0..12).map(|_| scratch.run(&records, false).segment(0).unwrap()).collect();
    let mut rewritten = Vec::new();
    let narrowed = narrow(segments, block::TARGET_BYTES * 21 / 2, |group| {
        rewritten.push(group.len());
        Ok::<_, Error>(group[0].clone())
    });
    assert_eq!((narrowed.unwrap().len(), rewritten), (10, vec![3]));
}

#[test]
fn any_changed_or_missing_byte_of_a_segment_is_an_error_that_names_its_origin() {
    let records: Vec<Record> = (0..40u8).map(|n| (vec![n], vec![n / 8; 9])).collect();
    for compress in [false, true] {
        let mut scratch = Scratch::new(0);
        let run = scratch.run(&records, compress);
        let segment = Segment { origin: Some(7), ..run.segment(0).unwrap() };
        let read = || read_all(Merger::new([segment.clone()], KeyOrder::Bytes));
        let original = std::fs::read(run.store().path()).unwrap();
        let file = std::fs::File::options().write(true).open(run.store().path()).unwrap();
        for (at, byte) in original.iter().enumerate() {
            file.write_all_at(&[byte ^ 0x41], at as u64).unwrap();
            assert!(matches!(read(), Err(Error::Read { origin: Some(7), .. })), "changed {at}");
            file.set_len(at as u64).unwrap();
            assert!(matches!(read(), Err(Error::Read { origin: Some(7), .. })), "cut at {at}");
            file.write_all_at(&original, 0).unwrap();
        }
        assert_eq!(read().unwrap(), records);
    }
}

#[test]
fn a_store_that_outgrows_its_reservation_moves_to_its_file() {
    let mut scratch = Scratch::new(3 << 20);
    let records: Vec<Record> = (0..40u8).map(|n| (vec![n], vec![n; 100_000])).collect();
    let mut run = scratch.writer(3 << 20, false);
    assert_eq!(scratch.budget.free(), 0);
    records.iter().for_each(|(key, value)| run.push(key, value).unwrap());
    let run = run.finish().unwrap();
    assert_eq!((run.store().is_in_memory(), scratch.budget.free()), (false, 3 << 20));
    assert!(read_all(Merger::new(run.segment(0), KeyOrder::Bytes)).unwrap() == records);
}

#[test]
fn memory_goes_back_as_the_last_reader_of_each_part_moves_on() {
    let mut scratch = Scratch::new(32 << 20);
    let records: Vec<Record> = (0..100u8).map(|n| (vec![n], vec![n; 100_000])).collect();
    let mut run = scratch.writer(32 << 20, false);
    for partition in 0..2 {
        run.start_partition(partition).unwrap();
        records.iter().for_each(|(key, value)| run.push(key, value).unwrap());
    }
    let run = run.finish().unwrap();
    let read = |partition, read_once| {
        let segment = Segment { read_once, ..run.segment(partition).unwrap() };
        read_all(Merger::new([segment], KeyOrder::Bytes)).map(|read| read == records)
    };
    assert!(read(0, false).unwrap() && scratch.budget.free() == 12 << 20);
    assert!(read(0, true).unwrap() && scratch.budget.free() == 20 << 20);
    assert!(read(1, true).unwrap() && scratch.budget.free() == 32 << 20);
    assert!(matches!(read(0, true), Err(Error::Read { .. })));
}

#[test]
fn the_fold_table_sums_as_a_map_does_through_growth_and_drains() {
    for (seed, bytes, must_fill) in [(1, 0, true), (2, 400_000, true), (3, 64 << 20, false)] {
        let mut rng = Rng::with_seed(seed);
        let mut table = FoldTable::new(bytes, usize::MAX).unwrap();
        let (mut expected, mut actual) = (BTreeMap::new(), BTreeMap::new());
        let add = |sums: &mut BTreeMap<Vec<u8>, i32>, key: &[u8], amount: u64| {
            let value = Fold::SumInt.encode(&amount.to_be_bytes()).to_vec();
            let sum = sums.entry(key.to_vec()).or_default();
            *sum = sum.wrapping_add(i32::from_be_bytes(value.try_into().unwrap()));
            Ok::<_, ()>(())
        };
        let mut filled = false;
        for _ in 0..60_000 {
            let mut key = vec![0; rng.usize(..20)];
            for _ in 0..key.len().min(2) {
                let at = rng.usize(..key.len());
                key[at] = rng.u8(..5);
            }
            let amount = Fold::SumInt.decode(&rng.i32(..).to_be_bytes()).unwrap();
            add(&mut expected, &key, amount).unwrap();
            if table.add(&key, amount).unwrap() {
                filled = true;
                table.drain(|key, value| add(&mut actual, key, value)).unwrap();
            }
        }
        let last = table.drain(|key, value| add(&mut actual, key, value)).unwrap();
        assert!(actual == expected && filled == must_fill, "seed {seed}");
        assert!(filled || (last.records, last.keys) == (60_000, expected.len() as u64));
    }
}

#[test]
fn a_table_on_trial_stops_growing_unless_its_keys_repeat() {
    let keys_until_full = |times: u32| {
        let mut table = FoldTable::new(64 << 20, 10_000).unwrap();
        (0..100_000 * times).position(|n| table.add(&(n / times).to_be_bytes(), 1).unwrap())
    };
    assert_eq!([keys_until_full(1), keys_until_full(2)], [Some(16_383), None]);
}
