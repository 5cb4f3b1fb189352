//! Jobs of extreme shapes.

use crate::harness::Case;

#[test]
#[ignore = "long: sorts a record of 100 MB"]
fn a_record_of_100_mb() {
    let case = Case::local().file("in/a", format!("c\t1\nb\t{}\na\t2\n", "x".repeat(100_000_000)));
    case.compare("streaming -input in -output out -mapper cat -reducer cat");
}

#[test]
#[ignore = "long: sorts 100 million records"]
fn one_key_with_100_million_values() {
    let case = Case::local().file("in", "\n").script("m.sh", "yes 'k\tv' | head -n 100000000");
    case.stampede("streaming -D stampede.memory.mb=128 -input in -output out -mapper ./m.sh -reducer 'uniq -c'").ok();
    assert_eq!(case.read("out/part-00000"), b"100000000 k\tv\n");
}

#[test]
#[ignore = "long: runs 5,000 maps"]
fn a_reducer_with_5000_segments() {
    let lines: Vec<String> = (0..5000).map(|line| format!("{line:04}\tvalue\n")).collect();
    let write = |case: Case<'static>, line: &String| case.file(&format!("in/{}", &line[..4]), line);
    let case = lines.iter().fold(Case::local(), write);
    let run = case.stampede("streaming -input in -output out -mapper cat -reducer cat").ok();
    assert_eq!(run.counter("Shuffled Maps "), 5000);
    assert!(case.read("out/part-00000") == lines.concat().as_bytes());
}
