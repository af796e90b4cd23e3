//! Gives every row its V4 seq, and makes the references follow.
//!
//! A break in the old numbering stays a break, for repair to judge: lost rows leave a hole, and a
//! second writer goes on from the row that it had seen.

use std::ops::Range;

use super::citation::Citation;
use super::entry::{Entry, Source};
use super::patches::Patches;
use super::runs::Run;
use crate::log::seqs::{self, Reference};
use crate::log::{Draft, Json, Numbering};

/// Ranges that hold more seqs than this are not expanded, or the work could be quadratic.
const MAX_EXPANDED: u64 = 1_000;

/// Sets the seq in each row's origin, and returns for each row what else has to change.
pub(super) fn plan(entries: &mut [Entry], runs: &[Run]) -> Vec<Patches> {
    let mut map = Map::default();
    let plan_one = |entry: &mut Entry| {
        map.enter(runs, entry.run as usize);
        let patches = map.patches(entry);
        if let Some(origin) = &mut entry.row.origin {
            origin.seq = Some(map.next);
        }
        map.add(entry, runs.len() > 1);
        patches
    };
    entries.iter_mut().map(plan_one).collect()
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
            Source::Added | Source::Chunks(_) => {}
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
        let in_ranges = ranges.iter().map(|range| range.end() - range.start()).fold(0, u64::saturating_add);
        if in_ranges > MAX_EXPANDED {
            let ends = |old: Range<u64>| (self.seq(old.start), self.after(&self.stored, old.end - 1));
            let spans = Citation::of(list).0.into_iter().map(ends).filter(|(first, end)| first < end);
            return Some(spans.map(|(first, end)| [first, end - 1]).collect());
        }
        let positions = ranges.into_iter().flat_map(|range| self.stored.positions(range)).flatten();
        let mut new: Vec<u64> = positions.map(|position| self.seqs[position]).collect();
        if new.is_empty() {
            new.push(self.seq(first));
        }
        Some(seqs::encode_ranges(new.into_iter().map(|seq| seq..seq + 1)))
    }

    fn patches(&self, entry: &Entry) -> Patches {
        let mut patches = Patches::default();
        if entry.row.seq != Some(self.next) {
            patches.put(entry.row.json().get("seq"), self.next);
        } else if self.stored.is_dense() && self.run == 0 {
            return patches;
        }
        let is_prompt = entry.source == Source::Prompt;
        let one = |old: Json| old.count().map(|old| if is_prompt { self.prompt } else { self.seq(old) });
        seqs::references(&entry.row, |reference| match reference {
            Reference::Event(old) | Reference::Through(old) => patches.put(old, one(old)),
            Reference::Ranges(list) if !is_prompt => patches.put(list, self.ranges(list)),
            Reference::List(list) | Reference::Ranges(list) => list.items().for_each(|old| patches.put(old, one(old))),
            // The host leaves these as they are, and V4 accepts any number there.
            Reference::IdSuffix(_) => {}
        });
        patches
    }
}
