//! Reads a log once, on every core, in bounded memory.
//!
//! Each worker takes the next job, decodes and parses it, waits for its turn, and then hands its
//! own rows to the caller's fold, while they are still in its cache.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use zstd::zstd_safe::DCtx;

use super::chunks::{Chunk, Jobs};
use super::input::Window;
use super::lines::{self, Item, Lines};
use super::{Error, Input, Row};

/// More would only wait for the fold, and each holds a few megabytes.
const MAX_WORKERS: u64 = 8;
const STORED_BYTES_PER_WORKER: u64 = 128 << 10;

/// Calls `prepare` on each row, in parallel, and `fold` on each item, in file order.
/// The fold ends the scan early by returning [`Error::Stopped`].
pub fn scan<T, P>(
    input: &Input,
    prepare: P,
    mut fold: impl FnMut(Item<T>) -> Result<(), Error> + Send,
) -> Result<(), Error>
where
    P: Fn(&Row) -> T + Sync,
{
    let shared = Shared {
        input,
        prepare: &prepare,
        source: Mutex::new((Jobs::new(input), 0)),
        sink: Mutex::new(Sink { lines: Lines::new(&prepare, &mut fold), turn: 0, text_bytes: 0, outcome: Ok(()) }),
        turn_passed: Condvar::new(),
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
    prepare: &'a P,
    /// The jobs, and how many were taken.
    source: Mutex<(Jobs<'a>, u64)>,
    sink: Mutex<Sink<'a, T, P>>,
    turn_passed: Condvar,
}

struct Sink<'a, T, P> {
    lines: Lines<'a, T, P>,
    turn: u64,
    text_bytes: u64,
    outcome: Result<(), Error>,
}

impl<T, P: Fn(&Row) -> T> Shared<'_, T, P> {
    fn work(&self) {
        let (mut decoder, mut window, mut chunk) = (DCtx::create(), Window::new(self.input), Chunk::default());
        while lock(&self.sink).outcome.is_ok() {
            let (job, ticket) = {
                let (jobs, taken) = &mut *lock(&self.source);
                let Some(job) = jobs.next(&mut chunk).transpose() else { return };
                *taken += 1;
                (job, *taken - 1)
            };
            let rows = job
                .and_then(|job| job.run(&mut decoder, &mut window, &mut chunk))
                .and_then(|()| lines::parse_chunk(&chunk, self.prepare));
            let mut sink = self
                .turn_passed
                .wait_while(lock(&self.sink), |sink| sink.turn != ticket)
                .unwrap_or_else(PoisonError::into_inner);
            sink.turn += 1;
            self.turn_passed.notify_all();
            sink.text_bytes += chunk.text.len() as u64;
            if sink.outcome.is_ok() {
                let is_bomb = sink.text_bytes > super::max_text_bytes(self.input);
                sink.outcome = if is_bomb {
                    Err(Error::EXPANDS_TOO_FAR)
                } else {
                    rows.and_then(|rows| sink.lines.push(&mut chunk, rows))
                };
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
