//! V1 to V2: chunks move into the replies, a goal's changes become events, and a fork's
//! inherited history ends at a marker instead of a count in the header.

use super::entry::{self, Entry};
use super::notes::Notes;
use super::runs::Run;
use super::{attempts, restarts};
use crate::log::{Error, Header, Kind, object};

pub(super) fn step(
    header: &Header,
    entries: Vec<Entry>,
    runs: &mut [Run],
    notes: &mut Notes,
) -> Result<Vec<Entry>, Error> {
    let mut entries = attempts::fold(entries, runs, notes)?;
    restarts::close_turns(&mut entries)?;
    split_goal_changes(&mut entries)?;
    if let Some(length) = seed_length(header) {
        mark_seed(header, &mut entries, length)?;
    }
    Ok(entries)
}

/// How many events a V0 or V1 fork inherited.
pub(super) fn seed_length(header: &Header) -> Option<u64> {
    header.get("seedLength").count()
}

fn split_goal_changes(entries: &mut Vec<Entry>) -> Result<(), Error> {
    let mut changes = Vec::new();
    for (at, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| entry.row.kind == Kind::UserMessage) {
        let source = entry.row.data().get("source");
        if source.get("kind").is("goal") && source.has("change") {
            changes.push((at, entry.event("goal/change", source.get("change").into())?));
            entry.set("data.source", object! { "kind": "plugin", "plugin": "goal" })?;
        }
    }
    entry::insert_all(entries, changes);
    Ok(())
}

fn mark_seed(header: &Header, entries: &mut Vec<Entry>, length: u64) -> Result<(), Error> {
    let (name, data) = (Kind::EndSeed.name(), object! { "inherited": true });
    let Some(at) = entries.iter().position(|entry| entry.seq >= length) else {
        return entry::append(header, entries, name, data);
    };
    let first_own = &mut entries[at];
    if first_own.seq == length && first_own.row.kind == Kind::EndSeed {
        return first_own.set("data.inherited", true);
    }
    let marker = first_own.event(name, data)?;
    entries.insert(at, marker);
    Ok(())
}
