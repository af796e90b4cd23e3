//! The two files from which dsh draws its sidebar: a session's cached title, and the workspaces.
//! Members that are unknown here are kept, and a file of an unknown version is left alone.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use jiff::Timestamp;

use super::atomic::{self, Pending};
use super::{At, Error, Lock, Store, folder_of};
use crate::check::Report;
use crate::log::{Document, Draft, Header, Json, VERSION, object};

const CACHE_VERSION: u64 = 7;
const WORKSPACE_VERSION: u64 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attached {
    /// It was added to the workspace of this title.
    Added(String),
    Already(String),
    /// No workspace holds its parent or has its directory, so dsh shows it as ungrouped.
    NoWorkspace,
    /// dsh shows it under the session that started it, and in no workspace.
    Subagent,
}

/// The host's file at `path`, if there is one.
fn read(path: &Path, version_at: &str, version: u64) -> Result<Option<Document>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        outcome => outcome.at(path)?,
    };
    let known = Document::parse(&bytes).ok().filter(|document| document.root().at(version_at).count() == Some(version));
    known.map(Some).ok_or_else(|| {
        Error::Refused(format!("{} is not in version {version} of its format, so it was left alone", path.display()))
    })
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    atomic::create_folders(folder_of(path))?;
    let mut pending = Pending::new(path, path.metadata().ok().as_ref())?;
    pending.write(|file| file.write_all(bytes).and_then(|()| file.write_all(b"\n")))?;
    pending.replace()
}

impl Store {
    /// A store that a profile has moved out of dsh's home has none.
    fn storages(&self) -> Option<PathBuf> {
        Some(self.beside("storages")).filter(|storages| storages.is_dir() || self.root.ends_with("sessions"))
    }

    /// The host caches only ids that are safe as file names.
    fn cache_of(&self, id: &str) -> Option<PathBuf> {
        let is_safe = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        Some(self.storages().filter(|_| is_safe)?.join("session_projcache").join("sessions").join(format!("{id}.json")))
    }

    pub(super) fn cached_cwd(&self, id: &str) -> Option<String> {
        let cache = read(&self.cache_of(id)?, "version", CACHE_VERSION).ok()??;
        cache.root().at("record.identity.cwd").string().map(String::from)
    }

    /// Leaves only the title and list entry in a session's cache, since the rest may hold old seqs.
    /// dsh rebuilds the rest when the session is opened.
    pub fn refresh_cache(&self, report: &Report) -> Result<(), Error> {
        let path = report.header.as_ref().and_then(|header| self.cache_of(&header.id()));
        let (Some(path), Some(header), Some(events)) = (path, &report.header, report.events) else { return Ok(()) };
        let mut cache = read(&path, "version", CACHE_VERSION)?
            .map_or(object! { "version": CACHE_VERSION }, |cache| cache.root().into());
        let outline = &report.state.outline;
        cache.set("record.identity.formatVersion", VERSION);
        for name in ["createdAt", "cwd", "isSeeded"] {
            cache.set(&format!("record.identity.{name}"), header.get(name));
        }
        cache.set("record.identity.inheritedEventCount", outline.fork_point.unwrap_or(0));
        let row = |value: Draft| object! { "ver": 1, "seq": events as i64 - 1, "val": value };
        let title = outline.title.as_deref().filter(|title| !title.is_empty()).map_or_else(Draft::null, Draft::from);
        let entry = object! { "blank": outline.turns.is_empty(), "lastPromptAt": outline.last_prompt_at.map_or_else(Draft::null, Draft::from) };
        cache.set("record.rows", object! { "title": row(title), "sessionListMetadata": row(entry) });
        write(&path, &cache.to_bytes())
    }

    /// Puts a session at the front of its parent's workspace, or else of the one for its directory.
    pub fn attach(&self, header: &Header) -> Result<Attached, Error> {
        if header.get("origin").is_present() {
            return Ok(Attached::Subagent);
        }
        let Some(path) = self.storages().map(|storages| storages.join("workspace.json")).filter(|path| path.exists())
        else {
            return Ok(Attached::NoWorkspace);
        };
        let _lock = lock_patiently(&path)?;
        let Some(document) = read(&path, "unit.version", WORKSPACE_VERSION)? else { return Ok(Attached::NoWorkspace) };
        let workspaces: Vec<Json> =
            document.root().at("tables.workspaces").entries().into_iter().map(|(_, workspace)| workspace).collect();
        let listing = |id: Json| {
            workspaces.iter().find(|workspace| workspace.get("sessionIds").items().any(|listed| listed.same(id)))
        };
        let title = |workspace: &Json| workspace.get("title").text().into_owned();
        if let Some(workspace) = listing(header.get("id")) {
            return Ok(Attached::Already(title(workspace)));
        }
        let cwd = header.cwd().unwrap_or_default();
        let by_directory = || {
            workspaces.iter().find(|workspace| {
                workspace
                    .get("path")
                    .string()
                    .is_some_and(|path| super::is_same_file(Path::new(&*path), Path::new(&*cwd)))
            })
        };
        let home = listing(header.get("parentSession"))
            .or_else(by_directory)
            .filter(|workspace| workspace.get("sessionIds").is_array());
        let Some(workspace) = home else { return Ok(Attached::NoWorkspace) };
        let (ids, updated) = (workspace.get("sessionIds"), workspace.get("updatedAt"));
        let mut changes = vec![(ids.span(), [header.get("id")].into_iter().chain(ids.items()).collect())];
        changes.extend(updated.is_present().then(|| (updated.span(), format!("{:.3}", Timestamp::now()).into())));
        write(&path, &document.root().spliced(changes)).map(|()| Attached::Added(title(workspace)))
    }
}

/// Another run holds this lock for a few milliseconds.
fn lock_patiently(path: &Path) -> Result<Lock, Error> {
    for _ in 0..500 {
        match Lock::file(path) {
            Err(Error::InUse(_)) => thread::sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
    Lock::file(path)
}
