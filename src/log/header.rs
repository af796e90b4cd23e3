//! The first line of a log, read leniently.

use std::borrow::Cow;

use camino::Utf8PathBuf;

use super::{Json, Row};

/// The format version that this crate checks and writes.
pub const VERSION: u64 = 4;

/// With the host's own suffix, a longer session folder is too long for file systems.
const MAX_FOLDER_BYTES: usize = 244;

#[derive(Clone, Debug)]
pub struct Header(pub Row);

impl Header {
    /// Takes a log's first row as its header, unless it is an event.
    pub fn of(row: &Row) -> Option<Self> {
        let json = row.json();
        let is_header = json.get("type").is("session") || json.has("version") && json.has("createdAt");
        is_header.then(|| Self(row.detached()))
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

    pub fn is_subagent(&self) -> bool {
        self.get("origin").is("subagent")
    }

    pub fn id(&self) -> Cow<'_, str> {
        self.get("id").text()
    }

    pub fn cwd(&self) -> Option<Cow<'_, str>> {
        self.get("cwd").string()
    }

    /// Where the host files this session, below its store: the project's folder, then the session's.
    pub fn folder(&self) -> Option<Utf8PathBuf> {
        let (id, cwd) = (self.get("id"), self.get("cwd"));
        let project = if cwd.is_present() { project_folder(&cwd.units()) } else { "_no-cwd".into() };
        let session =
            if id.is_any(&[".", ".."]) { "~002E".repeat(id.text().len()) } else { escape_for_path(id.units()) };
        (id.is_name() && session.len() <= MAX_FOLDER_BYTES).then(|| [project, session].iter().collect())
    }

    pub fn created_at(&self) -> Option<i64> {
        self.get("createdAt").integer()
    }
}

fn project_folder(cwd: &[u16]) -> String {
    let is_separator = |unit: &u16| b"/\\:".map(u16::from).contains(unit);
    let mut units = cwd.to_vec();
    units.dedup_by(|next, previous| is_separator(next) && is_separator(previous));
    let escaped = escape_for_path(units.into_iter().map(|unit| if is_separator(&unit) { b'-'.into() } else { unit }));
    let name = Some(escaped.trim_start_matches('-')).filter(|name| !name.is_empty()).unwrap_or("root");
    format!("--{}--", &name[..name.len().min(251)])
}

fn escape_for_path(units: impl IntoIterator<Item = u16>) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_alphanumeric() || b"._-".contains(&byte) => char::from(byte).into(),
        _ => format!("~{unit:04X}"),
    };
    units.into_iter().map(escape).collect()
}
