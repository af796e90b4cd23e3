//! The meaning of a seq in a log that is not dense.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// Rows that follow each other and state seqs that do.
#[derive(Clone, Debug, Default)]
struct Run {
    seqs: Range<u64>,
    position: usize,
}

impl Run {
    fn within(&self, seqs: Range<u64>) -> Option<Self> {
        let seqs = seqs.start.max(self.seqs.start)..seqs.end.min(self.seqs.end);
        (!seqs.is_empty()).then(|| Self { position: self.position + (seqs.start - self.seqs.start) as usize, seqs })
    }

    fn positions(&self) -> Range<usize> {
        self.position..self.position + (self.seqs.end - self.seqs.start) as usize
    }
}

/// Resolves stated seqs to positions, row by row. Where a seq was used twice, a reference means
/// the latest row before it.
#[derive(Clone, Debug, Default)]
pub struct Numbering {
    /// The run that the last row is in. It hides the same seqs of earlier runs.
    latest: Run,
    /// By the end of their seqs, which do not overlap.
    earlier: BTreeMap<u64, Run>,
}

impl Numbering {
    pub fn add(&mut self, seq: u64, position: usize) {
        if (seq, position) != (self.latest.seqs.end, self.latest.positions().end) {
            let ended = std::mem::replace(&mut self.latest, Run { seqs: seq..seq, position });
            let hidden: Vec<Run> = self.overlapping(ended.seqs.clone()).cloned().collect();
            let mut kept = vec![ended.within(0..u64::MAX)];
            for run in hidden {
                self.earlier.remove(&run.seqs.end);
                kept.extend([run.within(0..ended.seqs.start), run.within(ended.seqs.end..u64::MAX)]);
            }
            self.earlier.extend(kept.into_iter().flatten().map(|run| (run.seqs.end, run)));
        }
        self.latest.seqs.end += 1;
    }

    fn overlapping(&self, seqs: Range<u64>) -> impl Iterator<Item = &Run> {
        self.earlier.range(seqs.start + 1..).map(|(_, run)| run).take_while(move |run| run.seqs.start < seqs.end)
    }

    pub fn position(&self, seq: u64) -> Option<usize> {
        let run = self.latest.within(seq..seq + 1);
        Some(run.or_else(|| self.overlapping(seq..seq + 1).next()?.within(seq..seq + 1))?.position)
    }

    /// The positions of those seqs in `range` that a row has, unexpanded.
    pub fn positions(&self, range: RangeInclusive<u64>) -> impl Iterator<Item = Range<usize>> {
        let (start, end, latest) = (*range.start(), range.end() + 1, &self.latest.seqs);
        let earlier = |seqs: Range<u64>| self.overlapping(seqs.clone()).filter_map(move |run| run.within(seqs.clone()));
        let (below, above) = (earlier(start..end.min(latest.start)), earlier(start.max(latest.end)..end));
        below.chain(self.latest.within(start..end)).chain(above).map(|run| run.positions())
    }

    /// The position of `seq`, or of the nearest seq below it that a row has.
    pub fn at_or_before(&self, seq: u64) -> Option<usize> {
        let below = self.earlier.range(..=seq).next_back().map(|(_, run)| run);
        let candidates = below.into_iter().chain(self.overlapping(seq..seq + 1)).chain([&self.latest]);
        let nearest = candidates.filter_map(|run| run.within(0..seq + 1)).max_by_key(|run| run.seqs.end)?;
        nearest.positions().last()
    }

    /// Whether every row so far states its own position.
    pub fn is_dense(&self) -> bool {
        self.earlier.is_empty() && self.latest.seqs.start == 0 && self.latest.position == 0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_map_of_every_seq(runs in prop::collection::vec((0..30u64, 1..8u64), 0..8), from in 0..40u64) {
            let (mut numbering, mut map) = (Numbering::default(), BTreeMap::new());
            for (position, seq) in runs.into_iter().flat_map(|(first, count)| first..first + count).enumerate() {
                numbering.add(seq, position);
                map.insert(seq, position);
            }
            for seq in from..40 {
                prop_assert_eq!(numbering.position(seq), map.get(&seq).copied());
                prop_assert_eq!(numbering.at_or_before(seq), map.range(..=seq).next_back().map(|(_, at)| *at));
                prop_assert!(numbering.positions(from..=seq).flatten().eq(map.range(from..=seq).map(|(_, at)| *at)));
            }
        }
    }
}
