//! Finds where the old numbering breaks. A packed row uses one seq for each chunk in it, so only
//! this layer can tell.

use std::ops::Range;

use foldhash::HashSet;

use super::entry::{Entry, Source};
use super::notes::{Notes, Oddity};
use super::stream::Packing;
use crate::log::{Error, Header, Row};

/// A stretch of rows whose seqs follow one another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub first: u64,
    /// How many seqs just before `first` no row has. `None` if the run goes on from a seq that
    /// was reached before, as a second writer's does.
    pub lost: Option<u64>,
}

impl Run {
    pub fn lost_seqs(self) -> Range<u64> {
        self.first - self.lost.unwrap_or(0)..self.first
    }
}

/// A row's first seq, and how many it uses.
fn extent(row: &Row) -> (Option<u64>, u64) {
    match Packing::of_row(row) {
        Some(packing) => (row.json().get("seq0").count(), row.data().get(packing.list).items().count() as u64),
        None => (row.seq, 1),
    }
}

/// How many seqs a row uses.
pub(super) fn width(row: &Row) -> u64 {
    extent(row).1
}

pub(super) fn read(header: &Header, mut rows: Vec<Row>, notes: &mut Notes) -> Result<(Vec<Entry>, Vec<Run>), Error> {
    drop_repeats(header, &mut rows, notes);
    let (mut entries, mut runs) = (Vec::with_capacity(rows.len()), vec![Run::default()]);
    let (mut expected, mut reached) = (0, 0);
    let mut rows = rows.into_iter().map(|row| (extent(&row), row)).peekable();
    while let Some(((stated, width), row)) = rows.next() {
        let fills_its_place = rows.peek().is_some_and(|((next, _), _)| *next == Some(expected + width));
        let seq = stated.filter(|_| !fills_its_place).unwrap_or(expected);
        if seq != expected {
            runs.push(Run { first: seq, lost: seq.checked_sub(reached).filter(|lost| *lost > 0) });
        }
        let source = if stated.is_some() || fills_its_place { Source::Stored } else { Source::Added };
        if source == Source::Stored {
            expected = seq + width;
            reached = reached.max(expected);
        }
        let mut entry = Entry { row, seq, run: runs.len() as u32 - 1, source };
        if stated != Some(seq) {
            notes.add(Oddity::WrongSeq);
            entry.set("seq", seq)?;
        }
        entries.push(entry);
    }
    Ok((entries, runs))
}

/// A batch that was appended twice has the same bytes both times, but no longer once it is converted.
fn drop_repeats(header: &Header, rows: &mut Vec<Row>, notes: &mut Notes) {
    let first_seq = |row: &Row| row.seq.or_else(|| row.json().get("seq0").count());
    if rows.iter().map(first_seq).is_sorted_by(|a, b| a < b) {
        return;
    }
    let mut seen = HashSet::from_iter([header.0.bytes()]);
    let is_new: Vec<bool> = rows.iter().map(|row| seen.insert(row.bytes())).collect();
    is_new.iter().filter(|is_new| !**is_new).for_each(|_| notes.add(Oddity::RepeatedRow));
    let mut is_new = is_new.into_iter();
    rows.retain(|_| is_new.next() == Some(true));
}
