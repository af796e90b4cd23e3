//! A set of row changes, all addressed by the positions that the rows have before any is made.

use std::collections::BTreeMap;

use crate::check::{Change, Finding, FollowUp, Gap, Rule, set_aside_event};
use crate::log::{Draft, Error, Header, Log, Row};

#[derive(Debug, Default)]
pub(super) struct Plan(Vec<FollowUp>);

enum Arrival {
    New(Row),
    From(usize),
}

impl Plan {
    pub fn add(&mut self, rule: Rule, position: usize, change: Change) {
        self.0.push(FollowUp { rule, position, change });
    }

    pub fn add_fix(&mut self, finding: &mut Finding) {
        for change in finding.fix.iter_mut().flat_map(|fix| fix.changes.drain(..)) {
            self.add(finding.rule, finding.place.position, change);
        }
    }

    /// Makes the changes. Seqs are left as they were stated, for renumbering to map.
    pub fn apply(self, log: &mut Log) -> Result<(), Error> {
        let (mut edits, mut arrivals) =
            (BTreeMap::<usize, Vec<(Rule, Change)>>::new(), BTreeMap::<_, Vec<Arrival>>::new());
        let mut removed = Vec::new();
        let order = |gap| match gap {
            Gap::After(position) => (position + 1, false),
            Gap::Before(position) => (position, true),
        };
        for FollowUp { rule, position, change } in self.0 {
            match change {
                Change::SetInHeader(path, value) => {
                    let header = log.header.as_ref().map(|header| header.0.draft()).unwrap_or_default();
                    log.header = Some(Header(Row::new(&header.with(path, value))?));
                }
                Change::Insert(gap, row) => arrivals.entry(order(gap)).or_default().push(Arrival::New(Row::new(&row)?)),
                Change::MoveTo(gap) => arrivals.entry(order(gap)).or_default().push(Arrival::From(position)),
                Change::Remove => removed.push(position),
                change => edits.entry(position).or_default().push((rule, change)),
            }
        }
        for (position, changes) in edits {
            log.rows[position] = edited(&log.rows, position, changes)?;
        }
        if arrivals.is_empty() && removed.is_empty() {
            return Ok(());
        }
        let mut staying: Vec<Option<Row>> = std::mem::take(&mut log.rows).into_iter().map(Some).collect();
        log.discard(removed.into_iter().filter_map(|position| staying[position].take()));
        let take = |arrival| match arrival {
            Arrival::New(row) => Some(row),
            Arrival::From(position) => Option::take(&mut staying[position]),
        };
        let gaps: Vec<usize> = arrivals.iter().flat_map(|((gap, _), rows)| rows.iter().map(|_| *gap)).collect();
        let arriving: Vec<Option<Row>> = arrivals.into_values().flatten().map(take).collect();
        let mut arriving = gaps.into_iter().zip(arriving).peekable();
        for (position, row) in staying.into_iter().chain([None]).enumerate() {
            log.rows.extend(
                std::iter::from_fn(|| arriving.next_if(|(gap, _)| *gap == position)).filter_map(|(_, row)| row),
            );
            log.rows.extend(row);
        }
        Ok(())
    }
}

fn edited(rows: &[Row], position: usize, changes: Vec<(Rule, Change)>) -> Result<Row, Error> {
    let row = &rows[position];
    let nearby_time = || {
        rows[..=position].iter().rev().take(64).chain(rows[position..].iter().take(64)).find_map(Row::time).unwrap_or(0)
    };
    let mut draft = row.draft();
    for (rule, change) in changes {
        match change {
            Change::Set(path, value) => draft.set(&path, value),
            Change::BorrowTime => draft.set("time", nearby_time()),
            Change::CopyResult(original) => draft
                .set("data", Draft::from(rows[original].data()).with("message.content", row.message().get("content"))),
            Change::SetAside => {
                let seq = row.seq.map_or_else(Draft::null, Draft::from);
                return row
                    .rewritten(&set_aside_event(rule, nearby_time(), row.json().into()).with("seq", seq).to_bytes());
            }
            Change::SetInHeader(..) | Change::Insert(..) | Change::MoveTo(_) | Change::Remove => {}
        }
    }
    row.rewritten(&draft.to_bytes())
}
