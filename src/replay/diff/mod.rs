//! Compares two logs event by event. An event is the same if it says the same and refers to the same
//! events, whatever their seqs are, and however its JSON is spelled.

mod align;
mod members;
mod numbers;

use align::Partner;
pub use members::MemberChange;
use numbers::Meanings;
use serde::Serialize;

use crate::log::{Json, Log, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Changed,
    /// It may have changed too.
    Moved,
    Added,
    Removed,
}

/// An event, or the header, that is not the same in both logs.
pub struct Difference<'a> {
    pub kind: DifferenceKind,
    pub before: Option<&'a Row>,
    pub after: Option<&'a Row>,
    /// For a row that both logs have.
    pub members: Vec<MemberChange<'a>>,
}

#[derive(Default)]
pub struct Diff<'a> {
    /// In the order of the logs.
    pub differences: Vec<Difference<'a>>,
    /// How many events are the same.
    pub same: usize,
    /// How many of those have another seq.
    pub renumbered: usize,
}

impl<'a> Diff<'a> {
    pub fn between(before: &'a Log, after: &'a Log) -> Self {
        let mut diff = Self::default();
        diff.compare_headers([before, after].map(|log| log.header.as_ref().map(|header| &header.0)));
        let (before, after) = (&before.rows[..], &after.rows[..]);
        let partners = align::partners(before, after);
        // An event goes by its position in the first log. One that only the second has gets a name beyond those.
        let name = |(position, partner): (usize, &Option<Partner>)| {
            partner.map_or(before.len() + position, |partner| partner.position)
        };
        let meanings = rayon::join(
            || numbers::meanings(before, 0..before.len()),
            || numbers::meanings(after, partners.iter().enumerate().map(name)),
        );
        let mut is_kept = vec![false; before.len()];
        partners.iter().flatten().for_each(|partner| is_kept[partner.position] = true);
        let mut removed = (0..before.len()).filter(|&position| !is_kept[position]).peekable();
        let mut anchors = partners.iter().flatten().filter(|partner| !partner.is_moved).peekable();
        for ((row, partner), new_meanings) in after.iter().zip(&partners).zip(&meanings.1) {
            let anchor = anchors.peek().map_or(before.len(), |anchor| anchor.position);
            while let Some(position) = removed.next_if(|&position| position < anchor) {
                diff.add_lone(Some(&before[position]), None);
            }
            match *partner {
                Some(partner) => {
                    anchors.next_if(|_| !partner.is_moved);
                    let position = partner.position;
                    diff.compare([&before[position], row], [&meanings.0[position], new_meanings], partner);
                }
                None => diff.add_lone(None, Some(row)),
            }
        }
        removed.for_each(|position| diff.add_lone(Some(&before[position]), None));
        diff
    }

    pub fn count(&self, kind: DifferenceKind) -> usize {
        self.differences.iter().filter(|difference| difference.kind == kind).count()
    }

    fn add_lone(&mut self, before: Option<&'a Row>, after: Option<&'a Row>) {
        let kind = if before.is_some() { DifferenceKind::Removed } else { DifferenceKind::Added };
        self.differences.push(Difference { kind, before, after, members: Vec::new() });
    }

    fn compare_headers(&mut self, headers: [Option<&'a Row>; 2]) {
        let values = headers.map(|header| header.map_or_else(Json::default, Row::json));
        let members = members::changes(values, [&Meanings::new(); 2]);
        match headers {
            _ if members.is_empty() => {}
            [before @ Some(_), after @ Some(_)] => {
                self.differences.push(Difference { kind: DifferenceKind::Changed, before, after, members })
            }
            [before, after] => self.add_lone(before, after),
        }
    }

    fn compare(&mut self, rows: [&'a Row; 2], meanings: [&Meanings; 2], partner: Partner) {
        let [old, new] = meanings.map(|meanings| meanings.iter().map(|(_, meaning)| meaning));
        let is_same = partner.is_spelled_alike && old.eq(new);
        let members = if is_same { Vec::new() } else { members::changes(rows.map(Row::json), meanings) };
        if members.is_empty() && !partner.is_moved {
            self.same += 1;
            self.renumbered += usize::from(rows[0].seq != rows[1].seq);
        } else {
            let kind = if partner.is_moved { DifferenceKind::Moved } else { DifferenceKind::Changed };
            self.differences.push(Difference { kind, before: Some(rows[0]), after: Some(rows[1]), members });
        }
    }
}
