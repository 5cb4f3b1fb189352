//! Runs a conversion on several threads, in order and in bounded memory.
//!
//! ```text
//! reader ── units ──► workers ── parts, on a channel for each unit ──► this thread
//!    └──────────────── those channels, in order ──────────────────────────┘
//! ```
//!
//! Every channel is bounded, and units are taken in order, so the one being waited for is always
//! being worked on. An error travels as a part does, and so arrives after all that precedes it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, select};

use super::Session;
use super::input::{Inputs, Piece, Scratch};
use super::output::{Encoder, Output, Part};
use crate::format::Batch;

/// A worker hands over its output when it has this much, or when its unit ends.
const PART_BYTES: usize = 4 << 20;
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// Buffers that have been used, which cost no page faults to use again.
pub(super) struct Pool<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Pool<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default> Pool<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn take(&self) -> T {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }

    pub fn give(&self, buffer: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(buffer);
    }
}

/// Consecutive pieces that one worker encodes.
struct Unit {
    pieces: Vec<Piece>,
    /// What kept the reader from going on after these pieces.
    failure: Option<anyhow::Error>,
    is_first: bool,
    parts: Sender<Result<Part>>,
}

/// Encodes the first `limit` records of `inputs`, and passes each part to `write` in order.
pub(super) fn run(
    inputs: Inputs,
    output: &dyn Output,
    limit: Option<u64>,
    session: &Session,
    write: &mut dyn FnMut(&mut Part) -> Result<()>,
) -> Result<()> {
    // Only a lone worker knows how many records precede its own.
    let threads = if limit.is_some() { 1 } else { session.threads };
    let encoders = (0..threads).map(|_| output.encoder()).collect::<Result<Vec<_>>>()?;
    let unit_bytes = output.unit_bytes();
    let backlog = if unit_bytes < PART_BYTES { 4 * threads } else { threads };
    let (unit_sender, units) = bounded(backlog);
    let (order_sender, order) = bounded(backlog);
    // The reader is not waited for, since after a failure it may be blocked on a pipe.
    thread::Builder::new().spawn(move || read(inputs, unit_bytes, &unit_sender, &order_sender))?;
    let buffers = Pool::new();
    thread::scope(|scope| {
        // Leaving this closure, however that happens, stops the workers.
        let (_running, stopped) = bounded::<()>(0);
        for encoder in encoders {
            let remaining = limit.unwrap_or(u64::MAX);
            let worker = Worker { encoder, buffers: &buffers, stopped: stopped.clone(), remaining };
            thread::Builder::new().spawn_scoped(scope, || worker.run(&units))?;
        }
        let mut records = 0;
        while let Some(parts) = receive(&order, session)? {
            while let Some(part) = receive(&parts, session)? {
                let mut part = part?;
                write(&mut part)?;
                records += part.records;
                if limit == Some(records) {
                    return Ok(());
                }
                part.bytes.clear();
                buffers.give(part.bytes);
            }
        }
        Ok(())
    })
}

/// A thread that died would look to the others like one with nothing more to send.
fn contain_panic<T>(work: &mut dyn FnMut() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| bail!("a panic ended the work"))
}

/// The next message, or `None` once there will be no more.
fn receive<T>(channel: &Receiver<T>, session: &Session) -> Result<Option<T>> {
    loop {
        session.check_cancelled()?;
        match channel.recv_timeout(CANCEL_CHECK_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {}
            message => return Ok(message.ok()),
        }
    }
}

fn read(
    mut inputs: Inputs,
    unit_bytes: usize,
    units: &Sender<Unit>,
    order: &Sender<Receiver<Result<Part>>>,
) {
    let (mut is_first, mut is_last) = (true, false);
    while !is_last {
        let (parts, receiver) = bounded(1);
        let mut unit = Unit { pieces: Vec::new(), failure: None, is_first, parts };
        let mut bytes = 0;
        while bytes < unit_bytes && !is_last {
            match contain_panic(&mut || inputs.next_piece()) {
                Ok(Some(piece)) => {
                    bytes += piece.weight();
                    unit.pieces.push(piece);
                }
                end => (unit.failure, is_last) = (end.err(), true),
            }
        }
        if order.send(receiver).is_err() || units.send(unit).is_err() {
            return;
        }
        is_first = false;
    }
}

struct Worker<'a> {
    encoder: Box<dyn Encoder>,
    buffers: &'a Pool<Vec<u8>>,
    stopped: Receiver<()>,
    /// How many more records are wanted.
    remaining: u64,
}

impl Worker<'_> {
    fn run(mut self, units: &Receiver<Unit>) {
        let mut scratch = Scratch::default();
        while let Some(mut unit) = select! {
            recv(units) -> unit => unit.ok(),
            recv(self.stopped) -> _ => None,
        } {
            let outcome = contain_panic(&mut || self.encode_unit(&mut unit, &mut scratch));
            if let Some(failure) = outcome.err().or(unit.failure.take()) {
                let _ = self.send(&unit, Err(failure));
                return;
            }
        }
    }

    fn encode_unit(&mut self, unit: &mut Unit, scratch: &mut Scratch) -> Result<()> {
        let mut part = self.new_part();
        if unit.is_first {
            self.encoder.begin_output();
        }
        let mut pieces = std::mem::take(&mut unit.pieces).into_iter();
        let encoded = pieces.try_for_each(|piece| self.encode(piece, scratch, &mut part, unit));
        // Even before a failure, so that `cat` prints all that was intact.
        encoded.and(self.encoder.end_unit(&mut part).and_then(|()| self.send(unit, Ok(part))))
    }

    fn encode(
        &mut self,
        piece: Piece,
        scratch: &mut Scratch,
        part: &mut Part,
        unit: &Unit,
    ) -> Result<()> {
        piece.decode(scratch, &mut |types, batch| {
            let wanted = self.remaining.min(batch.len() as u64);
            self.encoder.push(
                types,
                Batch { spans: &batch.spans[..wanted as usize], ..batch },
                part,
            )?;
            self.remaining -= wanted;
            part.records += wanted;
            if part.bytes.len() >= PART_BYTES || part.row_group.is_some() {
                self.send(unit, Ok(std::mem::replace(part, self.new_part())))?;
            }
            Ok(())
        })
    }

    fn new_part(&self) -> Part {
        Part { bytes: self.buffers.take(), ..Part::default() }
    }

    fn send(&self, unit: &Unit, part: Result<Part>) -> Result<()> {
        select! {
            send(unit.parts, part) -> sent => if sent.is_ok() { return Ok(()) },
            recv(self.stopped) -> _ => {}
        }
        bail!("the output is no longer wanted")
    }
}
