//! Gives every row its V4 seq, and makes the references follow.
//!
//! A break in the old numbering stays a break, for repair to judge: lost rows leave a hole, and a
//! second writer goes on from the row that it had seen.

use std::ops::Range;

use rayon::prelude::*;

use super::entry::{Entry, Source};
use super::runs::Run;
use crate::log::seqs::{self, Numbering, Reference};
use crate::log::{Draft, Error, Json, Origin, Row};

/// New text for a part of a row.
type Patch = (Range<usize>, Vec<u8>);

pub(super) fn rows(mut entries: Vec<Entry>, runs: &[Run]) -> Result<Vec<Row>, Error> {
    let mut map = Map::default();
    let mut patches = Vec::with_capacity(entries.len());
    for entry in &entries {
        map.enter(runs, entry.run as usize);
        patches.push(map.patches(entry));
        map.add(entry, runs.len() > 1);
    }
    entries.par_iter_mut().zip(patches).zip(map.seqs).try_for_each(|((entry, patches), seq)| {
        entry.row = patched(&entry.row, seq, patches)?;
        Ok::<(), Error>(())
    })?;
    Ok(entries.into_iter().map(|entry| entry.row).collect())
}

fn patched(row: &Row, seq: u64, mut patches: Vec<Patch>) -> Result<Row, Error> {
    if row.seq != Some(seq) {
        patches.push((row.json().get("seq").span(), seq.to_string().into()));
    }
    let origin = row.origin.map(|origin| Origin { seq: Some(seq), ..origin });
    let mut row = if patches.is_empty() { row.clone() } else { Row::from_bytes(&spliced(row.bytes(), patches))? };
    (row.origin, row.is_stored) = (origin, false);
    Ok(row)
}

fn spliced(old: &[u8], mut patches: Vec<Patch>) -> Vec<u8> {
    patches.sort_unstable_by_key(|(span, _)| span.start);
    let (mut new, mut copied) = (Vec::with_capacity(old.len()), 0);
    for (span, text) in patches {
        new.extend(&old[copied..span.start]);
        new.extend(text);
        copied = span.end;
    }
    new.extend(&old[copied..]);
    new
}

/// From old seqs to new ones, for the rows so far.
#[derive(Default)]
struct Map {
    /// The new seq at each position.
    seqs: Vec<u64>,
    next: u64,
    run: usize,
    stored: Numbering,
    /// Like `stored`, but an old seq leads to the last row that came of it.
    produced: Numbering,
    prompt: u64,
}

impl Map {
    fn enter(&mut self, runs: &[Run], run: usize) {
        for run in runs.iter().take(run + 1).skip(self.run + 1) {
            self.next = match run.lost {
                Some(lost) => self.next + lost,
                None => run.first.checked_sub(1).map_or(0, |seen| self.after(&self.produced, seen)),
            };
        }
        self.run = self.run.max(run);
    }

    fn add(&mut self, entry: &Entry, has_breaks: bool) {
        match entry.source {
            Source::Stored => self.stored.add(entry.seq, self.seqs.len()),
            Source::Prompt => self.prompt = self.next,
            Source::Added => {}
        }
        if has_breaks {
            self.produced.add(entry.seq, self.seqs.len());
        }
        self.seqs.push(self.next);
        self.next += 1;
    }

    fn after(&self, numbering: &Numbering, old: u64) -> u64 {
        numbering.at_or_before(old).map_or(0, |position| self.seqs[position] + 1)
    }

    /// A seq without a row of its own leads to what took its place: the hole of a lost row, or
    /// the reply that holds a chunk.
    fn seq(&self, old: u64) -> u64 {
        self.stored.position(old).map_or_else(|| self.after(&self.stored, old), |position| self.seqs[position])
    }

    /// `None` for a list that is malformed, which is repair's business.
    fn ranges(&self, list: Json) -> Option<Draft> {
        let ranges: Vec<_> = seqs::ranges(list).collect::<Option<_>>()?;
        let first = *ranges.first()?.start();
        let positions = ranges.into_iter().flat_map(|range| self.stored.positions(range));
        // A list that is longer than the log repeats itself, and could otherwise fill the memory.
        let mut new: Vec<u64> = positions.take(self.seqs.len()).map(|position| self.seqs[position]).collect();
        if new.is_empty() {
            new.push(self.seq(first));
        }
        Some(seqs::encode_ranges(&new))
    }

    fn patches(&self, entry: &Entry) -> Vec<Patch> {
        let mut patches = Vec::new();
        let is_prompt = entry.source == Source::Prompt;
        if self.stored.is_dense() && self.next == self.seqs.len() as u64 && self.next == entry.seq && !is_prompt {
            return patches;
        }
        let one =
            |old: Json| Some(if is_prompt { self.prompt } else { self.seq(old.count()?) }).filter(|_| old.is_present());
        let mut put = |old: Json, new: Option<Draft>| patches.extend(new.map(|new| (old.span(), new.to_bytes())));
        seqs::references(&entry.row, |reference| match reference {
            Reference::Event(old) | Reference::Through(old) => put(old, one(old).map(Draft::from)),
            Reference::Ranges(list) if !is_prompt => put(list, self.ranges(list)),
            Reference::List(list) | Reference::Ranges(list) => {
                list.items().for_each(|old| put(old, one(old).map(Draft::from)));
            }
            // The host leaves these as they are, and V4 accepts any number there.
            Reference::IdSuffix(_) => {}
        });
        patches
    }
}
