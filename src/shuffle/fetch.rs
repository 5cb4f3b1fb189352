//! A reducer's side of the shuffle: one partition of every map, taken as the maps finish.
//!
//! Nothing is merged until everything has come. So the segments can be put in map order, and equal
//! keys reach the reducer in the same order on every run.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::handler::{Client, MAX_RUNS_PER_REQUEST, Refusal, Response};
use super::log::{Completion, Cursor};
use super::{CompletionLog, MapOutput, Served, Shuffle, Transport, index, lost, origin};
use crate::job::{AttemptId, Failure};
use crate::sort::{Budget, Extent, Segment, Store, StoreWriter};

/// How often a reducer that waits for maps shows that it is alive.
const HEARTBEAT: Duration = Duration::from_millis(500);

pub trait FetchObserver: Sync {
    /// Called often. An error stops the fetch.
    fn alive(&self) -> Result<(), Failure>;

    fn fetched(&self, fraction_of_maps: f32);
}

pub struct Fetched {
    /// In map order, then in each map's own order.
    pub segments: Vec<Segment>,
    /// How many maps had an output.
    pub maps: u64,
    pub failures: u64,
    /// The time taken, without the waits for maps.
    pub busy: Duration,
}

/// An output that has been announced and not yet fetched.
struct Wanted {
    output: Arc<MapOutput>,
    first_failure: Option<Instant>,
    not_before: Instant,
}

/// The segments of one map, or why they did not come.
type Outcome = (AttemptId, Result<Vec<Segment>, Refusal>);

impl Shuffle {
    /// Returns once it has `reducer`'s partition of all `maps`. What it copies from other nodes
    /// stays in memory up to `memory` bytes and goes to files after that.
    pub fn fetch(
        &self,
        reducer: AttemptId,
        maps: u32,
        log: &CompletionLog,
        memory: usize,
        observer: &dyn FetchObserver,
    ) -> Result<Fetched, Failure> {
        let memory = Budget::new(memory);
        let fetcher = Fetcher { shuffle: self, reducer, memory, observer, copies: 0.into() };
        let mut done: BTreeMap<u32, Option<Vec<Segment>>> = BTreeMap::new();
        let mut wanted: BTreeMap<u32, Wanted> = BTreeMap::new();
        let (mut cursor, mut failures, mut busy) = (Cursor::default(), 0, Duration::ZERO);
        while done.len() < maps as usize {
            observer.alive()?;
            let next_try = wanted.values().map(|wanted| wanted.not_before).min();
            let patience = next_try.map_or(HEARTBEAT, |at| HEARTBEAT.min(at - Instant::now()));
            for (map, completion) in log.read(&mut cursor, patience) {
                wanted.remove(&map);
                match completion {
                    Completion::Output(output) if !done.contains_key(&map) => {
                        let not_before = Instant::now();
                        wanted.insert(map, Wanted { output, first_failure: None, not_before });
                    }
                    Completion::NoOutput => drop(done.entry(map).or_insert(None)),
                    Completion::Output(_) | Completion::Retracted => {}
                }
            }

            let started = Instant::now();
            let due = wanted.values().filter(|wanted| wanted.not_before <= started);
            for (attempt, outcome) in fetcher.fetch_all(due)? {
                let map = attempt.task.index;
                match (outcome, wanted.get_mut(&map)) {
                    (Ok(segments), _) => {
                        wanted.remove(&map);
                        done.insert(map, Some(segments));
                    }
                    (Err(refusal), Some(wanted)) => {
                        failures += u64::from(matches!(refusal, Refusal::Failed(_)));
                        wanted.put_off(refusal, self.retry_period())?;
                    }
                    (Err(_), None) => unreachable!("only wanted outputs are fetched"),
                }
            }
            busy += started.elapsed();
            observer.fetched(done.len() as f32 / maps as f32);
        }
        let maps = done.values().flatten().count() as u64;
        Ok(Fetched {
            segments: done.into_values().flatten().flatten().collect(),
            maps,
            failures,
            busy,
        })
    }

    fn retry_period(&self) -> Duration {
        match &self.transport {
            Transport::InProcess(_) => Duration::ZERO,
            Transport::Handler(_, client) => client.retry_period,
        }
    }
}

impl Wanted {
    /// Sets the time of the next try, or gives up. The pause is as long as the trouble has lasted.
    fn put_off(&mut self, refusal: Refusal, retry_period: Duration) -> Result<(), Failure> {
        let now = Instant::now();
        let pause = match refusal {
            Refusal::Busy(pause) => pause,
            Refusal::Silent(cause) => return Err(lost(self.output.attempt, cause)),
            Refusal::Failed(cause) => {
                let failing = now - *self.first_failure.get_or_insert(now);
                if failing >= retry_period {
                    return Err(lost(self.output.attempt, cause));
                }
                failing.clamp(Duration::from_millis(100), Duration::from_secs(2))
            }
        };
        self.not_before = now + pause;
        Ok(())
    }
}

struct Fetcher<'a> {
    shuffle: &'a Shuffle,
    reducer: AttemptId,
    memory: Budget,
    observer: &'a dyn FetchObserver,
    /// How many segments it has begun to copy, which names their files.
    copies: AtomicUsize,
}

/// Maps of one node, to be asked for together.
type Request<'a> = Vec<(AttemptId, &'a Served)>;

impl Fetcher<'_> {
    fn fetch_all<'a>(
        &self,
        due: impl Iterator<Item = &'a Wanted>,
    ) -> Result<Vec<Outcome>, Failure> {
        let partition = self.reducer.task.index;
        let (node, client) = match &self.shuffle.transport {
            Transport::Handler(node, client) => (node, client),
            Transport::InProcess(published) => {
                let published = published.read().unwrap_or_else(PoisonError::into_inner);
                let outcomes = due.map(|Wanted { output, .. }| {
                    let runs = published.get(&output.attempt);
                    let segments = runs.map(|runs| {
                        let segments = runs.iter().filter_map(|run| run.segment(partition));
                        let (origin, read_once) =
                            (origin(output.attempt), self.shuffle.reducers_run_once);
                        segments.map(|it| Segment { origin, read_once, ..it }).collect()
                    });
                    (output.attempt, segments.ok_or_else(never_published))
                });
                return Ok(outcomes.collect());
            }
        };

        let (mut outcomes, mut requests) = (Vec::new(), Vec::<Request>::new());
        // For each node, its request that still has room, and the runs in it.
        let mut open: HashMap<&str, (usize, usize)> = HashMap::new();
        for Wanted { output, first_failure, .. } in due {
            let Some(served) = &output.served else {
                outcomes.push((output.attempt, Err(never_published())));
                continue;
            };
            if !served.filled.may_hold(partition) {
                outcomes.push((output.attempt, Ok(Vec::new())));
                continue;
            }
            if served.node_id == node.id
                && let Ok(segments) = read_in_place(output.attempt, served, partition)
            {
                outcomes.push((output.attempt, Ok(segments)));
                continue;
            }
            // One bad map fails a whole request, so one that has failed is asked for alone.
            match open.get_mut(&*served.node_id).filter(|_| first_failure.is_none()) {
                Some((at, runs)) if *runs + served.runs.len() <= MAX_RUNS_PER_REQUEST => {
                    *runs += served.runs.len();
                    requests[*at].push((output.attempt, served));
                }
                _ => {
                    if first_failure.is_none() {
                        open.insert(&served.node_id, (requests.len(), served.runs.len()));
                    }
                    requests.push(vec![(output.attempt, served)]);
                }
            }
        }
        // Reducers that all began with the same node would queue there.
        fastrand::shuffle(&mut requests);
        outcomes.extend(self.send_all(client, &requests)?);
        Ok(outcomes)
    }

    fn send_all(&self, client: &Client, requests: &[Request]) -> Result<Vec<Outcome>, Failure> {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut outcomes = Vec::new();
            while let Some(request) = requests.get(next.fetch_add(1, Relaxed)) {
                self.observer.alive()?;
                self.send(client, request, &mut outcomes)?;
            }
            Ok::<_, Failure>(outcomes)
        };
        thread::scope(|scope| {
            let threads = client.parallel_copies.min(requests.len());
            let helpers: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut outcomes = work()?;
            for helper in helpers {
                outcomes.extend(
                    helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(outcomes)
        })
    }

    /// Adds an outcome for each map of the request. An error ends the whole fetch.
    fn send(
        &self,
        client: &Client,
        request: &Request,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Failure> {
        let address = &request[0].1.address;
        let runs: Vec<&str> = request.iter().flat_map(|(_, served)| served.run_ids()).collect();
        let explain =
            |cause: &str| format!("the ShuffleHandler at {}:{}: {cause}", address.0, address.1);
        let task = self.reducer.task;
        let mut response = client.request(address, task.job, task.index, &runs);
        for &(map, served) in request {
            let mut segments = Vec::new();
            for run in served.run_ids() {
                let Ok(reply) = &mut response else { break };
                match self.copy(reply, map, run)? {
                    Ok(segment) => segments.extend(segment),
                    Err(error) => response = Err(error.into()),
                }
            }
            outcomes.push(match &response {
                Ok(_) => (map, Ok(segments)),
                Err(Refusal::Busy(pause)) => (map, Err(Refusal::Busy(*pause))),
                Err(Refusal::Failed(cause)) => (map, Err(Refusal::Failed(explain(cause)))),
                Err(Refusal::Silent(cause)) => return Err(lost(map, explain(cause))),
            });
        }
        Ok(())
    }

    /// Copies one segment, unless it has no records. The inner error is the sender's. The blocks'
    /// checksums are verified when they are merged.
    fn copy(
        &self,
        reply: &mut Response,
        map: AttemptId,
        run: &str,
    ) -> Result<std::io::Result<Option<Segment>>, Failure> {
        let (len, footprint) = match reply.next_segment(run) {
            Ok(header) => header,
            Err(error) => return Ok(Err(error)),
        };
        let number = self.copies.fetch_add(1, Relaxed);
        let path = self.shuffle.dir(number).join(format!("{}_fetched_{number}", self.reducer));
        let bytes = len as usize;
        let reservation =
            self.memory.try_reserve(bytes).or_else(|| self.shuffle.run_cache.try_reserve(bytes));
        let mut store = StoreWriter::new(path, reservation);
        let mut buffer = vec![0; bytes.min(256 << 10)];
        let mut left = bytes;
        while left > 0 {
            let chunk = &mut buffer[..left.min(256 << 10)];
            if let Err(error) = reply.body.read_exact(chunk) {
                return Ok(Err(error));
            }
            if footprint > 0 {
                store.append(chunk)?;
            }
            left -= chunk.len();
            self.observer.alive()?;
        }
        Ok(Ok(segment(store.finish(), Extent { offset: 0, len, footprint }, map)))
    }
}

impl Served {
    fn run_ids(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().filter_map(|dir| dir.file_name()?.to_str())
    }
}

fn read_in_place(map: AttemptId, served: &Served, partition: u32) -> std::io::Result<Vec<Segment>> {
    let read = |dir: &Path| {
        let extent = index::read(dir, partition)?;
        Ok(segment(Store::existing(dir.join(index::DATA_FILE)), extent, map))
    };
    served.runs.iter().filter_map(|dir| read(dir).transpose()).collect()
}

fn segment(store: Store, extent: Extent, map: AttemptId) -> Option<Segment> {
    let store = Arc::new(store);
    (extent.footprint > 0).then(|| Segment { store, extent, origin: origin(map), read_once: true })
}

fn never_published() -> Refusal {
    Refusal::Failed("it was not published to this shuffle".into())
}
