//! Reads a log once, on every core, in bounded memory.
//!
//! Each worker takes the next job, decodes it and parses it. If its turn has come, it hands its own rows
//! to the caller's fold, while they are still in its cache. If not, it leaves them for the worker ahead.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use zstd::zstd_safe::DCtx;

use super::chunks::{Chunk, Jobs};
use super::input::Window;
use super::lines::{self, Item, Lines, Parsed};
use super::{Error, Input, Row};

/// More would only wait for the fold.
const MAX_WORKERS: u64 = 8;
const STORED_BYTES_PER_WORKER: u64 = 128 << 10;
/// How many chunks may wait for their turn before the workers do.
const MAX_WAITING: usize = 4;

/// What the fold does with its rows. Either works for any fold; the right one saves time and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// They share the text that they were read with.
    Passing,
    /// Each is [detached](Row::detached) in advance, in parallel.
    Kept,
}

/// Calls `prepare` on each row, in parallel, and `fold` on each item, in file order.
/// The fold ends the scan early by returning [`Error::Stopped`].
pub fn scan<T: Send, P>(
    input: &Input,
    rows: Rows,
    prepare: P,
    mut fold: impl FnMut(Item<T>) -> Result<(), Error> + Send,
) -> Result<(), Error>
where
    P: Fn(&Row) -> T + Sync,
{
    let shared = Shared {
        input,
        rows,
        prepare: &prepare,
        source: Mutex::new((Jobs::new(input), 0)),
        queue: Mutex::new(Queue { ready: BTreeMap::new(), turn: 0, spare: Vec::new(), has_ended: false }),
        turn_passed: Condvar::new(),
        sink: Mutex::new(Sink { lines: Lines::new(&prepare, &mut fold), text_bytes: 0, outcome: Ok(()) }),
    };
    let workers = (input.size() / STORED_BYTES_PER_WORKER).min(MAX_WORKERS) as usize;
    if workers < 2 {
        shared.work();
    } else {
        // When the pool is busy with other logs, the helpers start late or find nothing left.
        rayon::in_place_scope(|scope| {
            for _ in 1..workers.min(rayon::current_num_threads()) {
                scope.spawn(|_| shared.work());
            }
            shared.work();
        });
    }
    let Sink { mut lines, outcome, .. } = shared.sink.into_inner().unwrap_or_else(PoisonError::into_inner);
    match outcome.and_then(|()| lines.finish()) {
        Err(Error::Stopped) => Ok(()),
        outcome => outcome,
    }
}

struct Shared<'a, T, P> {
    input: &'a Input,
    rows: Rows,
    prepare: &'a P,
    /// The jobs, and how many were taken.
    source: Mutex<(Jobs<'a>, u64)>,
    queue: Mutex<Queue<T>>,
    turn_passed: Condvar,
    sink: Mutex<Sink<'a, T, P>>,
}

struct Queue<T> {
    /// By the number of their job, each with the length of its text.
    ready: BTreeMap<u64, Result<(usize, Parsed<T>), Error>>,
    /// The job that is being folded, or is next.
    turn: u64,
    spare: Vec<Chunk>,
    has_ended: bool,
}

struct Sink<'a, T, P> {
    lines: Lines<'a, T, P>,
    text_bytes: u64,
    outcome: Result<(), Error>,
}

impl<T, P: Fn(&Row) -> T> Shared<'_, T, P> {
    fn work(&self) {
        let (mut decoder, mut window) = (DCtx::create(), Window::new(self.input));
        while let Some(mut chunk) = self.free_chunk() {
            let (job, number) = {
                let (jobs, taken) = &mut *lock(&self.source);
                let Some(job) = jobs.next(&mut chunk).transpose() else { return };
                *taken += 1;
                (job, *taken - 1)
            };
            let parsed = job
                .and_then(|job| job.run(&mut decoder, &mut window, &mut chunk))
                .and_then(|()| Ok((chunk.batch.text.len(), lines::parse_chunk(chunk, self.rows, self.prepare)?)));
            lock(&self.queue).ready.insert(number, parsed);
            self.fold_what_is_due();
        }
    }

    /// Waits until the fold has caught up. `None` once it has ended.
    fn free_chunk(&self) -> Option<Chunk> {
        let is_full = |queue: &mut Queue<T>| queue.ready.len() >= MAX_WAITING && !queue.has_ended;
        let mut queue = self.turn_passed.wait_while(lock(&self.queue), is_full).unwrap_or_else(PoisonError::into_inner);
        (!queue.has_ended).then(|| queue.spare.pop().unwrap_or_default())
    }

    fn fold_what_is_due(&self) {
        let take_due = |queue: &mut Queue<T>| queue.ready.remove(&queue.turn).filter(|_| !queue.has_ended);
        let mut queue = lock(&self.queue);
        while let Some(parsed) = take_due(&mut queue) {
            drop(queue);
            let sink = &mut *lock(&self.sink);
            let folded = parsed.and_then(|(length, parsed)| {
                sink.text_bytes += length as u64;
                let is_bomb = sink.text_bytes > super::max_text_bytes(self.input);
                if is_bomb { Err(Error::EXPANDS_TOO_FAR) } else { sink.lines.push(parsed) }
            });
            queue = lock(&self.queue);
            sink.outcome = folded.map(|spare| queue.spare.extend(spare));
            (queue.turn, queue.has_ended) = (queue.turn + 1, sink.outcome.is_err());
            self.turn_passed.notify_all();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
