//! Old hosts could start a turn for a new prompt without ending the one that a restart had cut off.

use super::entry::{self, Entry};
use crate::log::{Error, Kind, Row, object};

pub(super) fn close_turns(entries: &mut Vec<Entry>) -> Result<(), Error> {
    let (mut open_turn, mut is_in_step, mut ends) = (None, false, Vec::new());
    for (at, entry) in entries.iter().enumerate() {
        match entry.row.kind {
            Kind::TurnStart => {
                let turn = entry.row.data().get("turn").count();
                if let Some(open) = open_turn.filter(|open| turn == Some(open + 1))
                    && !is_in_step
                    && queues_a_turn(&entries[at - 1].row)
                {
                    let data = object! { "turn": open, "reason": object! { "kind": "interrupted" } };
                    ends.push((at, entry.event(Kind::TurnEnd.name(), data)?));
                }
                (open_turn, is_in_step) = (turn, false);
            }
            Kind::TurnEnd => open_turn = None,
            Kind::StepStart => is_in_step = true,
            Kind::StepEnd => is_in_step = false,
            _ => {}
        }
    }
    entry::insert_all(entries, ends);
    Ok(())
}

fn queues_a_turn(row: &Row) -> bool {
    let data = row.data();
    row.kind == Kind::InboxSpliced && data.get("target").is("next-turn") && data.get("inserted").items().count() > 0
}
