//! A V4 parent lists its subagents. An old one may not, so the list is made from their logs.

use foldhash::HashSet;

use super::entry::{self, Entry};
use super::v1;
use crate::log::{Draft, Error, Header, Json, Kind, Log, Row, object};

/// A subagent's session, as its parent lists it.
#[derive(Clone, Debug)]
pub struct Child {
    id: String,
    created_at: u64,
    listing: Draft,
}

impl Child {
    /// `None` unless the log, of any version, is a subagent's.
    pub fn of(log: &Log) -> Option<Self> {
        let header = log.header.as_ref()?;
        if !header.is_subagent() || !header.get("parentSession").is_string() {
            return None;
        }
        let (id, created_at) = (header.get("id").string()?.into_owned(), header.get("createdAt").count()?);
        let listing = object! { "version": 1, "childId": &*id, "childCreatedAt": created_at, "mode": "unknown" };
        let listing = match descriptor(header, &log.rows).and_then(|data| Some((mode(header, data)?, data))) {
            Some((mode, data)) => listing.with("version", 0).with("mode", mode).with("label", data.get("label")),
            None => listing,
        };
        Some(Self { id, created_at, listing })
    }
}

/// What a subagent says about itself, if it does so exactly once.
fn descriptor<'a>(header: &Header, rows: &'a [Row]) -> Option<Json<'a>> {
    let inherited = v1::seed_length(header).unwrap_or(0);
    let own = rows.iter().rev().take_while(|row| !row.is_fork_marker());
    let mut found = own.filter(|row| row.kind == Kind::SubagentDescriptor && row.seq >= Some(inherited));
    found.next().filter(|_| found.next().is_none()).map(Row::data)
}

fn mode(header: &Header, descriptor: Json) -> Option<&'static str> {
    let (mode, label) = (descriptor.get("mode"), descriptor.get("label"));
    match descriptor.get("version").count()? {
        // The host takes no older descriptor from a V0 log.
        ..3 if header.version() == Some(0) => None,
        1 if label.is_string() => Some("continuable"),
        2 | 3 if mode.is("continuable") && label.is_string() => Some("continuable"),
        2 | 3 if mode.is("one-shot") && (label.is_string() || !label.is_present()) => Some("one-shot"),
        _ => None,
    }
}

pub(super) fn append(header: &Header, entries: &mut Vec<Entry>, children: &[Child]) -> Result<(), Error> {
    let own = entries.iter().rev().map(|entry| &entry.row).take_while(|row| !row.is_fork_marker());
    let catalog = own.filter(|row| row.kind == Kind::SubagentCatalog);
    let mut listed: HashSet<String> = catalog.map(|row| row.data().get("childId").text().into()).collect();
    let mut unlisted: Vec<&Child> = children.iter().filter(|child| listed.insert(child.id.clone())).collect();
    unlisted.sort_by_key(|child| (child.created_at, &child.id));
    unlisted
        .iter()
        .try_for_each(|child| entry::append(header, entries, Kind::SubagentCatalog.name(), child.listing.clone()))
}
