use std::cmp::Reverse;

use super::shape::Shape;
use super::*;
use crate::sort::KeyOrder;

fn words(_: i64, line: &str, out: &mut Out<&str, i64>) -> Result<()> {
    line.split(' ').try_for_each(|word| out.emit(word, 1))
}

fn error_of(test: Test) -> String {
    test.run().unwrap_err().to_string()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

#[test]
fn tuples_sort_as_rusts_do_and_come_back_whole() {
    type Key<'a> = (&'a str, Reverse<(Text<'a>, i32)>, bool, &'a [u8], (), i8);
    let mut rng = fastrand::Rng::with_seed(1);
    let long = "a".repeat(200);
    let texts = ["", "\0", "\0\0", "\0a", "a", "a\0", "a\u{1}", "é", &long];
    let bytes: [&[u8]; 6] = [b"", b"\0", b"\0\xff", b"\xff", b"\xff\0", b"\x01"];
    let mut key = || -> Key {
        let inner = (Text(rng.choice(bytes).unwrap()), rng.choice([i32::MIN, -1, 0, 256]).unwrap());
        (
            rng.choice(texts).unwrap(),
            Reverse(inner),
            rng.bool(),
            rng.choice(bytes).unwrap(),
            (),
            rng.i8(-1..2),
        )
    };
    let order = KeyOrder::Tuple(Shape::of::<Key>().fields);
    let normal = |key: Key| {
        key.with_payload(&mut Vec::new(), |payload| {
            assert_eq!(Key::decode(payload), Some(key));
            assert_eq!(Key::decode(&payload[..payload.len() - 1]), None);
            order.normalize(payload, &mut Vec::new()).to_vec()
        })
    };
    for _ in 0..20_000 {
        let (a, b) = (key(), key());
        assert_eq!(normal(a).cmp(&normal(b)), a.cmp(&b), "{a:?} and {b:?}");
    }
}

#[test]
fn a_combiner_sees_whole_keys_and_the_reducer_their_first_halves() {
    type Key<'a> = (&'a str, i64);
    fn pass(key: Key, value: i64, out: &mut Out<Key, i64>) -> Result<()> {
        out.emit(key, value)
    }
    fn greatest(key: Key, values: &mut Values<Key, i64>, out: &mut Out<Key, i64>) -> Result<()> {
        let mut greatest = i64::MIN;
        while let Some(value) = values.next()? {
            greatest = greatest.max(value);
        }
        out.emit(key, greatest)
    }
    fn list(key: Key, values: &mut Values<Key, i64>, out: &mut Out<&str, &str>) -> Result<()> {
        let mut all = Vec::new();
        while let Some(((_, second), value)) = values.next_with_key()? {
            all.push((second, value));
        }
        out.emit(key.0, &format!("{all:?}"))
    }
    let job = Job::named("j").map(Files::Sequence, pass).map(Files::Sequence, pass);
    let job = job.combine(greatest).secondary_sort().reduce(list);
    let first = [(("b", 2i64), 1i64), (("a", 5), 2), (("b", -1), 3), (("b", 2), 4)];
    let tested = job.test().input(first).input([(("b", 2i64), 0i64)]).reducers(2).run().unwrap();
    let lists = [("a", "[(5, 2)]"), ("b", "[(-1, 3), (2, 4), (2, 0)]")];
    assert_eq!(tested.output::<&str, &str>(), lists);
    assert_eq!(tested.counter("Map-Reduce Framework", "Combine output records"), 4);
    assert_eq!(tested.counter("Map-Reduce Framework", "Map input records"), 5);
}

#[test]
fn records_that_are_counted_reach_the_reducer_whole_and_in_order() {
    fn pass(key: &str, value: i64, out: &mut Out<&str, i64>) -> Result<()> {
        out.emit(key, value)
    }
    fn all(key: &str, values: &mut Values<&str, i64>, out: &mut Out<&str, i64>) -> Result<()> {
        while let Some(value) = values.next()? {
            out.emit(key, value)?;
        }
        Ok(())
    }
    let job = Job::named("j").map(Files::Sequence, pass).reduce(all);
    // A table holds keys of these lengths in its slots, beside them, and not at all.
    let word = |n: usize| format!("{n:0width$}", width = [1, 1, 20, 5000][n % 1000 / 333]);
    let words: Vec<_> = (0..3000).map(word).collect();
    let values: [fn(i64) -> i64; 3] = [|_| 1, |n| (n == 70_000).into(), |n| n / 30_000];
    for (value, memory) in values.into_iter().zip([1000, 1000, 36]) {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut records: Vec<_> =
            (0..100_000).map(|n| (&*words[rng.usize(..3000)], value(n))).collect();
        let test = job.test().input(records.clone()).set("stampede.memory.mb", memory);
        let tested = test.run().unwrap();
        records.sort_by_key(|&(key, _)| key);
        assert!(tested.output::<&str, i64>() == records);
        let count = |name| tested.counter("Map-Reduce Framework", name);
        assert_eq!(count("Reduce input records"), 100_000);
        assert!(count("Map output materialized bytes") < count("Map output bytes"));
    }
}

#[test]
fn tiny_files_share_tasks_and_each_still_has_a_mapper_a_name_and_a_number() {
    struct Lines(i64);
    impl Mapper<(), &str, &str, i64> for Lines {
        fn map(&mut self, (): (), line: &str, out: &mut Out<&str, i64>) -> Result<()> {
            let (file, index) = (out.task().input_file().unwrap(), out.task().index());
            anyhow::ensure!(file.ends_with(&format!("/{index:04}")) && line.parse() == Ok(index));
            self.0 += 1;
            if index > 2997 { out.emit_to("last", line, ()) } else { Ok(()) }
        }

        fn clean_up(&mut self, out: &mut Out<&str, i64>) -> Result<()> {
            out.emit(&format!("{} lines", self.0), 1)
        }
    }
    let job = Job::named("j").map_with(Files::Lines, |_: &Task| Ok(Lines(0))).reduce(Sum);
    let dir = tempfile::tempdir().unwrap();
    let path = |name: &str| dir.path().join(name).display().to_string();
    let write = |n: u32, text: String| std::fs::write(path(&format!("in/{n:04}")), text).unwrap();
    std::fs::create_dir(path("in")).unwrap();
    (0..3000).for_each(|n| write(n, format!("{n:04}\n{n:04}\n")));
    let driver = testing::driver(&[&job]).unwrap();
    let run = |output| driver.job(&job).input(path("in")).output(path(output)).run();
    assert_eq!(run("out").unwrap().counter("Job Counters", "Launched map tasks"), 500);
    let read = |name| std::fs::read_to_string(path(name)).unwrap();
    assert_eq!(read("out/part-r-00000"), "2 lines\t3000\n");
    assert_eq!(read("out/last-m-02998") + &read("out/last-m-02999"), "2998\n2998\n2999\n2999\n");
    write(4, "0004\nfour\n".into());
    assert_has(
        &run("failed").unwrap_err().to_string(),
        &["in record 2 of", "in/0004:0+10, at byte 5"],
    );
}

#[test]
fn a_partitioner_chooses_among_the_reducers() {
    let job = Job::named("j").map(Files::Lines, words).combine(Sum);
    let job = job.partition_by(|word, _| word.len() as u32 - 1).reduce(Sum);
    let tested = job.test().lines("aa z aa b").reducers(2).run().unwrap();
    assert_eq!(tested.output::<&str, i64>(), [("b", 1), ("z", 1), ("aa", 2)]);
    assert_has(
        &error_of(job.test().lines("ccc").reducers(2)),
        &[r#"the partitioner failed: it chose reducer 2 of 2 (at the key "ccc")"#],
    );
}

#[test]
fn settings_side_files_counters_and_named_outputs_reach_their_places() {
    struct Sorter(String);
    impl Mapper<(), &str, &str, ()> for Sorter {
        fn map(&mut self, (): (), line: &str, out: &mut Out<&str, ()>) -> Result<()> {
            out.count("Lines", "All", 1);
            match line.split_once(&self.0) {
                Some((name, rest)) => out.emit_to(name, rest.len() as i32, (rest, true)),
                None => out.emit(line, ()),
            }
        }
    }
    let set_up = |task: &Task| {
        let name: String = task.settings().get("file")?;
        Ok(Sorter(std::fs::read_to_string(task.side_file(&name)?)?))
    };
    let job = Job::named("j").map_with(Files::Lines, set_up).map_only();
    // The side file wins over the entry of its name in the current directory.
    let test = |text| job.test().side_file("Cargo.toml", ":").set("file", "Cargo.toml").lines(text);
    let tested = test("plain\nday=1/a-b:xyz\nother:\nday=1/a-b:x").run().unwrap();
    assert_eq!(tested.output::<&str, ()>(), [("plain", ())]);
    assert_eq!(
        tested.named::<i32, (&str, bool)>("day=1/a-b"),
        [(3, ("xyz", true)), (1, ("x", true))]
    );
    assert_eq!((tested.counter("Lines", "All"), tested.counter("Lines", "None")), (4, 0));
    for line in ["../up:x", "/root:x", "_hidden:x", "part:x", ":x", "a//b:x", "${x}:x"] {
        assert_has(&error_of(test(line)), &["cannot name an output"]);
    }
    assert_has(&error_of(job.test().lines("")), &["set-up failed: file is not set"]);
    assert_has(&error_of(job.test().set("file", "x").lines("")), &["no side file x"]);
}

#[test]
fn a_failure_has_its_message_and_its_position() {
    fn parse(_: (), line: &str, out: &mut Out<(&str, i32), ()>) -> Result<()> {
        assert!(line != "boom", "no {line} here");
        out.emit(("n", line.parse()?), ())
    }
    fn divide(
        key: (&str, i32),
        _: &mut Values<(&str, i32), ()>,
        out: &mut Out<i32, ()>,
    ) -> Result<()> {
        out.emit(1 / key.1, ())
    }
    let job = Job::named("j").map(Files::Lines, parse).reduce(divide);
    let late = "1\n".repeat(30_000) + "boom";
    let panicked =
        ["mapper panicked at src/api/tests.rs:", "no boom here (in record 30001 of input 1)"];
    assert_has(&error_of(job.test().lines(&late)), &panicked);
    assert_has(
        &error_of(job.test().lines("1\nx")),
        &["mapper failed: invalid digit", "record 2 of"],
    );
    assert_has(
        &error_of(job.test().lines("1\n0")),
        &["reducer panicked", r#"zero (at the key "n, 0")"#],
    );
    assert_has(&error_of(job.test().input([((), Text(b"\xff"))])), &["not UTF-8", "record 1 of"]);
    assert_has(
        &error_of(job.test().input([((), 1)])),
        &["values are org.apache.hadoop.io.IntWritable"],
    );
    assert_has(&error_of(job.test()), &["has 1 inputs, but the test gives 0"]);
}

#[test]
fn what_would_make_a_wrong_result_fails_even_if_the_job_ignores_the_error() {
    fn rename(_: &str, _: &mut Values<&str, i64>, out: &mut Out<&str, i64>) -> Result<()> {
        let _ = out.emit("other", 1);
        Ok(())
    }
    let job = Job::named("j").map(Files::Lines, words).combine(rename).reduce(Sum);
    assert_has(&error_of(job.test().lines("a")), &["must emit only the key"]);

    fn mix(_: (), line: &str, out: &mut Out<(), ()>) -> Result<()> {
        out.count("Lines", line, 1);
        let _ = if line == "number" { out.emit_to("x", 1, ()) } else { out.emit_to("x", line, ()) };
        Ok(())
    }
    let job = Job::named("j").map(Files::Lines, mix).map_only();
    assert_has(&error_of(job.test().lines("a\nnumber")), &["got (&str, ()), then (i32, ())"]);
    let distinct: String = (0..100_000).map(|line| format!("{line}\n")).collect();
    assert_has(&error_of(job.test().lines(&distinct)), &["Too many counters"]);
}

#[test]
fn a_slow_mapper_is_alive_between_its_records() {
    fn slow(_: (), _: (), _: &mut Out<(), ()>) -> Result<()> {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Ok(())
    }
    let job = Job::named("j").map(Files::Lines, slow).map_only();
    job.test().input([((), ()); 200]).set("mapreduce.task.timeout", 3000).run().unwrap();
}

#[test]
fn a_slow_reducer_is_alive_between_its_values() {
    fn slow(_: &str, values: &mut Values<&str, i64>, _: &mut Out<(), ()>) -> Result<()> {
        while values.next()?.is_some() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        Ok(())
    }
    let job = Job::named("j").map(Files::Lines, words).reduce(slow);
    job.test().lines(&"a\n".repeat(200)).set("mapreduce.task.timeout", 3000).run().unwrap();
}

#[test]
fn one_tuple_is_not_read_as_another_of_its_size() {
    fn write(_: (), _: (), out: &mut Out<(i64, f64), ()>) -> Result<()> {
        out.emit_to("swapped", (1.5, 1i64), ())?;
        out.emit((1, 1.5), ())
    }
    fn read(key: (f64, i64), _: (), out: &mut Out<f64, ()>) -> Result<()> {
        out.emit(key.0, ())
    }
    let writer = Job::named("w").map(Files::Lines, write).map_only();
    let reader = Job::named("r").map(Files::Sequence, read).map_only();
    let refusal = ["LongWritable,org.apache.hadoop.io.DoubleWritable)", "as (f64, i64)"];
    assert_has(&error_of(reader.test().input([((1i64, 1.5), ())])), &refusal);

    let dir = tempfile::tempdir().unwrap();
    let path = |name| dir.path().join(name).display().to_string();
    std::fs::write(path("in"), "line\n").unwrap();
    let driver = testing::driver(&[&writer, &reader]).unwrap();
    driver.job(&writer).input(path("in")).sequence_output(path("mid")).run().unwrap();
    let read = |input| driver.job(&reader).input(path(input)).output(path("out")).run();
    assert_has(&read("mid").unwrap_err().to_string(), &refusal);
    read("mid/swapped-*").unwrap();
    assert_eq!(std::fs::read_to_string(path("out/part-m-00000")).unwrap(), "1.5\n");
}

#[test]
fn a_program_must_list_each_job_once() {
    let job = Job::named("j").map(Files::Lines, words).map_only();
    assert_has(&registry_of(&[&job, &job]).err().unwrap().to_string(), &["two jobs are named"]);
    let driver =
        Driver::new(Default::default(), Vec::new(), Default::default(), |_, _| unreachable!());
    assert_has(&driver.job(&job).run().unwrap_err().to_string(), &["not among those"]);
}
