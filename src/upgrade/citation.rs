//! The seqs in a `sourceEventSeqs` list, without expanding its ranges.

use std::ops::{Range, RangeInclusive};

use super::entry::Entry;
use crate::log::{Json, seqs};

/// Sorted ranges that do not touch.
pub(super) struct Citation(pub Vec<Range<u64>>);

impl Citation {
    pub fn of(list: Json) -> Self {
        let mut cited: Vec<RangeInclusive<u64>> = seqs::ranges(list).flatten().collect();
        cited.sort_unstable_by_key(|range| *range.start());
        let mut merged: Vec<Range<u64>> = Vec::new();
        for range in cited {
            match merged.last_mut() {
                Some(last) if *range.start() <= last.end => last.end = last.end.max(range.end() + 1),
                _ => merged.push(*range.start()..range.end() + 1),
            }
        }
        Self(merged)
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn covers(&self, seqs: Range<u64>) -> bool {
        let at = self.0.partition_point(|range| range.end <= seqs.start);
        self.0.get(at).is_some_and(|range| range.start <= seqs.start && seqs.end <= range.end)
    }

    pub fn has(&self, chunk: &Entry) -> bool {
        self.covers(chunk.seq..chunk.seq + 1)
    }

    pub fn is_exactly(&self, chunks: &[Entry]) -> bool {
        chunks.iter().all(|chunk| self.has(chunk))
            && self.count() == chunks.iter().map(|chunk| chunk.source.width()).sum::<u64>()
    }
}
