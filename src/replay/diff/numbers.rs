//! Takes the numbering out of a row: what it is without its seqs, and which events those stand for.

use std::ops::RangeInclusive;

use crate::log::seqs::{self, Reference};
use crate::log::{Digest, Draft, Json, Numbering, Row};

/// For each value of a row that holds seqs: where it starts, and a digest of the events that it names.
pub(super) type Meanings = Vec<(usize, u64)>;

/// The values that renumbering rewrites, the row's own seq first.
fn visit_seqs<'a>(row: &'a Row, mut visit: impl FnMut(Json<'a>, Option<Reference<'a>>)) {
    let own = row.json().get("seq");
    if row.seq.is_some() {
        visit(own, None);
    }
    seqs::references(row, |reference| match reference {
        Reference::Event(value) | Reference::Through(value) if value.count().is_some() => visit(value, Some(reference)),
        Reference::List(list) | Reference::Ranges(list)
            if list.is_array() && seqs::ranges(list).all(|range| range.is_some()) =>
        {
            visit(list, Some(reference))
        }
        Reference::IdSuffix(id) => visit(id, Some(reference)),
        _ => {}
    });
}

pub(super) fn digest_without_seqs(row: &Row) -> Digest {
    let mut blanks = Vec::new();
    visit_seqs(row, |value, _| blanks.push((value.span(), Draft::from(0))));
    Digest::of_bytes(&row.json().spliced(blanks))
}

/// `names` gives each row a number that its counterpart in the other log has too.
pub(super) fn meanings(rows: &[Row], names: impl Iterator<Item = usize>) -> Vec<Meanings> {
    let mut named = Named { numbering: Numbering::default(), sums: vec![0] };
    let of_row = |(row, name): (&Row, usize)| {
        let mut meanings = Meanings::new();
        visit_seqs(row, |value, reference| {
            meanings.push((value.span().start, reference.map_or(0, |reference| named.meaning(reference))))
        });
        named.add(row, name);
        meanings
    };
    rows.iter().zip(names).map(of_row).collect()
}

/// The rows so far. A set of them is the sum of their hashed names, so that a range of any length costs the same.
struct Named {
    numbering: Numbering,
    /// Of the rows before each position.
    sums: Vec<u64>,
}

fn hash(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}

impl Named {
    fn add(&mut self, row: &Row, name: usize) {
        let position = self.sums.len() - 1;
        row.seq.into_iter().for_each(|seq| self.numbering.add(seq, position));
        self.sums.push(self.sums[position].wrapping_add(hash(&name.to_le_bytes())));
    }

    fn meaning(&self, reference: Reference) -> u64 {
        match reference {
            Reference::Event(seq) => seq.count().map_or(0, |seq| self.range(seq..=seq)),
            Reference::Through(seq) => {
                let position = seq.count().and_then(|seq| self.numbering.at_or_before(seq));
                position.map_or(0, |position| self.rows(position, position))
            }
            Reference::List(list) | Reference::Ranges(list) => {
                seqs::ranges(list).flatten().map(|range| self.range(range)).fold(0, u64::wrapping_add)
            }
            Reference::IdSuffix(id) => hash(id.text().trim_end_matches(|c: char| c.is_ascii_digit()).as_bytes()),
        }
    }

    fn rows(&self, first: usize, last: usize) -> u64 {
        self.sums[last + 1].wrapping_sub(self.sums[first])
    }

    /// Seqs that name no event can only be compared as numbers.
    fn range(&self, seqs: RangeInclusive<u64>) -> u64 {
        match [seqs.start(), seqs.end()].map(|&seq| self.numbering.position(seq)) {
            [Some(first), Some(last)] if first <= last => self.rows(first, last),
            _ => hash(format!("{seqs:?}").as_bytes()),
        }
    }
}
