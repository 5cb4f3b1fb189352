use std::time::Duration;

use super::*;
use crate::conf::Conf;
use crate::fs::FileSystems;
use crate::job::{Counter, Counters, Job, JobId, TaskKind};
use crate::planner;
use crate::runtime::chronicle::Place;
use crate::schedule::{Ending, Event, WorkerId};
use crate::task::{AttemptReport, HotKey};
use crate::yarn::NodeId;

const ID: JobId = JobId { local: false, stamp: 1_700_000_000_000, number: 7 };

fn job(maps: u32, reduces: u32, name: &str) -> Job {
    let mut conf = Conf::from_iter([
        ("mapreduce.job.name", name),
        (
            "mapred.input.format.class",
            "org.apache.hadoop.examples.terasort.TeraGen$RangeInputFormat",
        ),
        ("mapreduce.output.fileoutputformat.outputdir", "/nowhere/out"),
    ]);
    conf.set("mapreduce.job.reduces", reduces);
    let file_systems = FileSystems::new(&conf, "ann");
    let mut job = planner::plan(&conf, &crate::operator::registry(), &file_systems).unwrap();
    job.splits = vec![job.splits[0].clone(); maps as usize];
    job
}

/// A job on nodes of four slots, in which one attempt in 200 fails. `text` is in all that the
/// job's own code can choose.
fn chronicle(maps: u32, reduces: u32, nodes: u32, text: &str) -> Chronicle {
    let job = job(maps, reduces, text);
    let (chronicle, mut rng) = (Chronicle::new(ID, &job), fastrand::Rng::with_seed(1));
    let host = |node: u32| format!("node{node}.example.com");
    for node in 0..nodes {
        let container = format!("container_1700000000000_0007_01_{node:06}").parse().unwrap();
        let node_id = NodeId { host: host(node), port: 8041 };
        let place = Place { container, node: node_id, http_port: 8042 };
        chronicle.story().master.get_or_insert(place.clone());
        chronicle.placed(place);
        let worker = WorkerId(node.into());
        chronicle.observe(&Event::WorkerJoined { worker, host: host(node), slots: 4 });
    }
    let launched = chronicle.story().launched;
    let mut free_at = vec![launched; nodes as usize * 4];
    let mut counters = Counters::default();
    counters.add_named(text, text, 1);
    let tasks = (0..maps).map(|index| ID.task(TaskKind::Map, index));
    for (turn, task) in tasks.chain((0..reduces).map(|r| ID.task(TaskKind::Reduce, r))).enumerate()
    {
        let (attempt, slot) = (task.attempt(0), turn % free_at.len());
        let split = (task.kind == TaskKind::Map).then(|| &job.splits[0]);
        chronicle.launched(attempt, WorkerId(slot as u64 / 4), split);
        let mut report = AttemptReport { status: text.to_owned(), ..AttemptReport::default() };
        report.counters.add(Counter::ReduceInputRecords, rng.u64(1000..2000));
        report.hot_keys.push(HotKey { key: text.to_owned(), records: 9 });
        let failure =
            (turn % 200 == 1).then(|| Failure::user(text).with_details([text.to_owned()]));
        let (host, started, finished) = (String::new(), Duration::ZERO, Duration::ZERO);
        let ending = Ending { attempt, host, locality: None, started, finished, failure };
        chronicle.ended(&ending, Some(&report));

        let mut story = chronicle.story();
        let stay = &mut story.ended.last_mut().unwrap().stay;
        (stay.started, stay.fetched) = (free_at[slot], free_at[slot]);
        free_at[slot] += rng.u64(2000..9000);
        stay.finished = Some(free_at[slot]);
    }
    chronicle.finish(&Outcome::Failed(Failure::user(text)), &counters);
    chronicle.story().end.as_mut().unwrap().0 = free_at.into_iter().max().unwrap();
    chronicle
}

#[test]
fn the_page_stays_small_whatever_the_shape_of_the_job() {
    for (maps, reduces, nodes) in [(100_000, 2000, 5000), (100_000, 2000, 3), (900, 100, 24)] {
        let page = render(&chronicle(maps, reduces, nodes, "a name").story(), Reader::Owner);
        assert!(page.len() < 400_000, "{} bytes for {maps} maps on {nodes} nodes", page.len());
        assert!(page.contains(&format!("of {} done", text::number(maps))));
        assert!(page.contains(r#"<rect class="failed""#), "no failure is drawn on {nodes} nodes");
        assert_eq!(page.contains("24 of 5,000 nodes"), nodes == 5000);
    }
}

#[test]
fn a_straggler_among_many_short_attempts_keeps_its_own_bar() {
    let chronicle = chronicle(20_000, 0, 1, "a name");
    let mut story = chronicle.story();
    let end = story.now() * 2 - story.launched;
    let last = story.ended.iter_mut().max_by_key(|entry| entry.stay.started).unwrap();
    last.stay.finished = Some(end);
    let title = format!("<title>{}: ", text::attempt(last.attempt));
    story.end.as_mut().unwrap().0 = end;
    assert!(render(&story, Reader::Owner).contains(&title));
}

#[test]
fn what_a_job_says_stays_text() {
    let page = render(&chronicle(4, 2, 1, "\"></title><img src=x>").story(), Reader::Owner);
    assert!(!page.contains("<img"), "{page}");
    assert!(page.matches("&quot;&gt;&lt;/title&gt;&lt;img src=x&gt;").count() >= 10);
}

#[test]
fn a_job_that_has_done_nothing_has_a_page() {
    let page = render(&Chronicle::new(ID, &job(0, 0, "")).story(), Reader::Owner);
    assert!(page.contains("Running") && !page.contains("NaN"), "{page}");
}

#[test]
fn numbers_and_times_read_well() {
    let numbers = [0, 999, -1000, -100, 1_234_567].map(text::number);
    assert_eq!(numbers, ["0", "999", "-1,000", "-100", "1,234,567"]);
    let spans = [0, 1000, 59_999, 61_000, 7_500_000].map(text::span);
    assert_eq!(spans, ["0 ms", "1 s", "59.9 s", "1 min 01 s", "2 h 05 min"]);
}

#[test]
fn only_the_owner_is_shown_keys() {
    let story = chronicle(4, 2, 1, "jo@example.com");
    let shows_key =
        |reader| render(&story.story(), reader).contains("<code>jo@example.com</code> 9");
    assert!(shows_key(Reader::Owner) && !shows_key(Reader::Anyone));
}
