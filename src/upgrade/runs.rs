//! Finds where the old numbering breaks. A packed row uses one seq for each chunk in it, so only
//! this layer can tell.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;

use super::entry::{Entry, Source};
use super::notes::{Notes, Oddity};
use super::stream::Packing;
use crate::log::{Error, Header, Kind, Row};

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

/// A row's first seq, and what kind of row it is.
fn classify(row: &Row, may_be_chunks: bool) -> (Option<u64>, Source) {
    if !may_be_chunks || row.kind != Kind::Unknown {
        (row.seq, Source::Stored)
    } else if let Some(packing) = Packing::of_row(row) {
        (row.json().get("seq0").count(), Source::Chunks(row.data().get(packing.list).items().count() as u32))
    } else {
        (row.seq, if row.json().get("type").is("assistant/chunk") { Source::Chunks(1) } else { Source::Stored })
    }
}

pub(super) fn read(header: &Header, mut rows: Vec<Row>, notes: &mut Notes) -> Result<(Vec<Entry>, Vec<Run>), Error> {
    let may_be_chunks = header.version() <= Some(1);
    let classify_all = |rows: &[Row]| rows.par_iter().map(|row| classify(row, may_be_chunks)).collect::<Vec<_>>();
    let mut classes = classify_all(&rows);
    if !classes.is_sorted_by(|a, b| a.0 < b.0) {
        drop_repeats(header, &mut rows, notes);
        classes = classify_all(&rows);
    }
    let (mut entries, mut runs) = (Vec::with_capacity(rows.len()), vec![Run::default()]);
    let (mut expected, mut reached) = (0, 0);
    for (at, row) in rows.into_iter().enumerate() {
        let (stated, mut source) = classes[at];
        let fills_its_place = classes.get(at + 1).is_some_and(|(next, _)| *next == Some(expected + source.width()));
        let seq = stated.filter(|_| !fills_its_place).unwrap_or(expected);
        if seq != expected {
            runs.push(Run { first: seq, lost: seq.checked_sub(reached).filter(|lost| *lost > 0) });
        }
        if stated.is_none() && !fills_its_place && source == Source::Stored {
            source = Source::Added;
        }
        expected = seq + source.width();
        reached = reached.max(expected);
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
    let mut seen = HashSet::from_iter([header.0.bytes()]);
    let is_new: Vec<bool> = rows.iter().map(|row| seen.insert(row.bytes())).collect();
    is_new.iter().filter(|is_new| !**is_new).for_each(|_| notes.add(Oddity::RepeatedRow));
    let mut is_new = is_new.into_iter();
    rows.retain(|_| is_new.next() == Some(true));
}
