//! Finds for each event of one log the event of another that it once was.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::numbers;
use crate::log::{Digest, Row};

#[derive(Clone, Copy, Debug)]
pub(super) struct Partner {
    /// In the first log.
    pub position: usize,
    pub is_moved: bool,
    /// Whether the two rows have the same bytes, their seqs aside.
    pub is_spelled_alike: bool,
}

/// Ways to know an event again, from the surest down: by its bytes, and by its type and time.
type Keys = [Digest; 2];

struct Alignment<'a> {
    rows: [&'a [Row]; 2],
    keys: [Vec<Keys>; 2],
    partners: Vec<Option<Partner>>,
    is_taken: Vec<bool>,
}

/// One entry for each row of `after`.
pub(super) fn partners(before: &[Row], after: &[Row]) -> Vec<Option<Partner>> {
    let keys = |row: &Row| {
        [numbers::digest_without_seqs(row), row.json().get("type").digest().and(row.json().get("time").digest())]
    };
    let mut alignment = Alignment {
        rows: [before, after],
        keys: [before, after].map(|rows| rows.par_iter().with_min_len(256).map(keys).collect()),
        partners: vec![None; after.len()],
        is_taken: vec![false; before.len()],
    };
    let gaps = alignment.pair_in_order([0..before.len(), 0..after.len()], 0);
    alignment.pair_moved(0);
    let gaps: Vec<_> = gaps.into_iter().flat_map(|gap| alignment.pair_in_order(gap, 1)).collect();
    alignment.pair_moved(1);
    gaps.into_iter().for_each(|gap| alignment.pair_lone_twins(gap));
    alignment.partners
}

impl Alignment<'_> {
    fn pair(&mut self, old: usize, new: usize, is_moved: bool) {
        let is_spelled_alike = self.keys[0][old][0] == self.keys[1][new][0];
        self.partners[new] = Some(Partner { position: old, is_moved, is_spelled_alike });
        self.is_taken[old] = true;
    }

    fn unpaired(&self, [old, new]: [Range<usize>; 2]) -> [Vec<usize>; 2] {
        [old.filter(|&at| !self.is_taken[at]).collect(), new.filter(|&at| self.partners[at].is_none()).collect()]
    }

    /// Pairs as many rows with equal keys as keep their order, and returns the stretches between them.
    fn pair_in_order(&mut self, within: [Range<usize>; 2], level: usize) -> Vec<[Range<usize>; 2]> {
        let mut free = self.unpaired(within.clone());
        let key = |side: usize, at: usize| self.keys[side][at][level];
        // Rows that only one log has would make the search slow, and cannot be paired anyway.
        for side in 0..2 {
            let others: HashSet<Digest> = free[1 - side].iter().map(|&at| key(1 - side, at)).collect();
            free[side].retain(|&at| others.contains(&key(side, at)));
        }
        let [old, new] = [0, 1].map(|side| free[side].iter().map(|&at| key(side, at)).collect::<Vec<_>>());
        let (mut gaps, mut next) = (Vec::new(), [within[0].start, within[1].start]);
        for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
            let DiffOp::Equal { old_index, new_index, len } = operation else { continue };
            for (&old, &new) in free[0][old_index..].iter().zip(&free[1][new_index..]).take(len) {
                self.pair(old, new, false);
                gaps.extend((next[0] < old && next[1] < new).then(|| [next[0]..old, next[1]..new]));
                next = [old + 1, new + 1];
            }
        }
        gaps.push([next[0]..within[0].end, next[1]..within[1].end]);
        gaps
    }

    fn pair_moved(&mut self, level: usize) {
        let [old, new] = self.unpaired(self.rows.map(|rows| 0..rows.len()));
        let mut waiting = HashMap::<Digest, VecDeque<usize>>::default();
        old.into_iter().for_each(|at| waiting.entry(self.keys[0][at][level]).or_default().push_back(at));
        for new in new {
            if let Some(old) = waiting.get_mut(&self.keys[1][new][level]).and_then(VecDeque::pop_front) {
                self.pair(old, new, true);
            }
        }
    }

    /// One row in the place of one other is the same event if only its type or its time changed.
    fn pair_lone_twins(&mut self, gap: [Range<usize>; 2]) {
        let [old, new] = self.unpaired(gap);
        let (&[old], &[new]) = (&old[..], &new[..]) else { return };
        if self.rows[0][old].data().digest() == self.rows[1][new].data().digest() {
            self.pair(old, new, false);
        }
    }
}
