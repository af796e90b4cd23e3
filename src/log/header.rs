//! The first line of a log, read leniently.

use std::borrow::Cow;

use super::{Json, Row};

/// The format version that this crate checks and writes.
pub const VERSION: u64 = 4;

#[derive(Clone, Debug)]
pub struct Header(pub Row);

impl Header {
    /// Takes a log's first row as its header, unless it is an event.
    pub fn of(row: &Row) -> Option<Self> {
        let json = row.json();
        let is_header = json.get("type").is("session") || json.has("version") && json.has("createdAt");
        is_header.then(|| Self(row.clone()))
    }

    pub fn get(&self, name: &str) -> Json<'_> {
        self.0.json().get(name)
    }

    pub fn version(&self) -> Option<u64> {
        self.get("version").count()
    }

    /// Whether the log has a format from before V4.
    pub fn is_older(&self) -> bool {
        self.version().is_some_and(|version| version < VERSION)
    }

    pub fn id(&self) -> Cow<'_, str> {
        self.get("id").text()
    }

    pub fn cwd(&self) -> Option<Cow<'_, str>> {
        self.get("cwd").string()
    }

    pub fn created_at(&self) -> Option<i64> {
        self.get("createdAt").integer()
    }
}
