//! Rewind plugins withdrew messages by replacing them with an assistant message. In V4 an
//! assistant message cannot replace anything, so an empty user message takes over that job.

use super::entry::{self, Entry};
use super::notes::{Notes, Oddity};
use crate::log::{Draft, Error, Kind, object};

pub(super) fn convert(entries: &mut Vec<Entry>, notes: &mut Notes) -> Result<(), Error> {
    let mut markers = Vec::new();
    for (at, entry) in entries.iter_mut().enumerate() {
        if entry.row.kind != Kind::AssistantMessage || !entry.row.is_replacement() {
            continue;
        }
        notes.add(Oddity::Rewind);
        let message = entry.row.message();
        let author =
            ["source.plugin", "source.provider"].map(|path| message.at(path)).into_iter().find(|name| name.is_name());
        let source = object! { "kind": "plugin", "plugin": author.map_or("rewind".into(), Draft::from) };
        let data = object! { "id": message.get("id"), "role": "user", "content": Draft::EMPTY_ARRAY, "source": source };
        let marker = entry.row.draft().with("type", Kind::UserMessage.name()).with("data", data);
        if message.get("content").items().next().is_none() {
            entry.replace(&marker)?;
            continue;
        }
        // What the assistant says stays the assistant's, and follows the marker.
        let marker = entry.beside(&marker.with("data.id", entry.row.json().digest().uuid()))?;
        markers.push((at, marker));
        entry.replace(&entry.row.draft().with("surfaceOp", "append").without("sourceEventSeqs"))?;
    }
    entry::insert_all(entries, markers);
    Ok(())
}
