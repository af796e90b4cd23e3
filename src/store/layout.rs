//! Where the host keeps things: `<store>/<project>/<session>/session.v4.jsonl.zstd`.

use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{self, Path, PathBuf};

use super::{Error, folder_of, is_same_file};
use crate::log::{Encoding, Header};

/// A file name that the host takes for a session's log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation {
    pub version: u64,
    pub encoding: Encoding,
}

impl Generation {
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let number = name.strip_prefix("session.v").and_then(|rest| rest.split('.').next()?.parse().ok());
        let generation = Self { version: number.unwrap_or(0), encoding: Encoding::of_name(path) };
        (generation.file_name() == name).then_some(generation)
    }

    pub fn file_name(self) -> String {
        let version = if self.version == 0 { String::new() } else { format!(".v{}", self.version) };
        format!("session{version}.jsonl{}", if self.encoding == Encoding::Zstd { ".zstd" } else { "" })
    }

    /// The logs in a session folder, newest first, and of equals the compressed one.
    pub(super) fn all_in(folder: &Path) -> io::Result<Vec<(PathBuf, Self)>> {
        let paths = entries(folder)?.into_iter().map(|entry| entry.path());
        let mut logs: Vec<_> = paths.filter_map(|path| Self::of(&path).map(|generation| (path, generation))).collect();
        logs.sort_by_key(|(_, generation)| {
            (std::cmp::Reverse(generation.version), generation.encoding == Encoding::Plain)
        });
        Ok(logs)
    }

    /// The log of a session folder: the newest, and of two such the one in its store's encoding.
    pub(super) fn current_in(folder: &Path) -> Option<PathBuf> {
        let mut logs = Self::all_in(folder).ok()?;
        let has_twin = matches!(&logs[..], [(_, first), (_, second), ..] if first.version == second.version);
        let is_plain = has_twin && Store::above(folder, 2).is_some_and(|store| store.encoding() == Encoding::Plain);
        (!logs.is_empty()).then(|| logs.swap_remove(usize::from(is_plain)).0)
    }
}

/// A folder of project folders.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store {
    pub root: PathBuf,
}

impl Store {
    /// `$DSH_HOME/sessions`, or else `~/.dsh/sessions`.
    pub fn of_user() -> Result<Self, Error> {
        let home = || {
            std::env::home_dir()
                .ok_or_else(|| Error::Refused("there is no home folder; name the store with --root".into()))
        };
        let stated =
            std::env::var_os("DSH_HOME").filter(|value| !value.to_string_lossy().trim().is_empty()).map(PathBuf::from);
        let dsh_home = match stated {
            None => home()?.join(".dsh"),
            Some(path) => {
                path.strip_prefix("~").map_or_else(|_| Ok(path.clone()), |rest| home().map(|home| home.join(rest)))?
            }
        };
        Ok(Self { root: dsh_home.join("sessions") })
    }

    /// The store that a user named. dsh's home stands for the store in it.
    pub fn named(root: PathBuf) -> Result<Self, Error> {
        let outer =
            Self::above(&root, 1).or_else(|| Self::above(&root, 2).filter(|_| Generation::current_in(&root).is_some()));
        if let Some(store) = outer {
            let (inner, outer) = (root.display(), store.root.display());
            return Err(Error::Refused(format!("{inner} is no store, but a folder in the store {outer}")));
        }
        let inner = root.join("sessions");
        let is_home = Self::at(&inner).is_some() || inner.is_dir() && root.join("storages").is_dir();
        Ok(Self { root: if is_home { inner } else { root } })
    }

    /// The store that `folder` is, if it holds a project folder with a session in it.
    pub(super) fn at(folder: &Path) -> Option<Self> {
        let has_log = |session: PathBuf| Generation::all_in(&session).is_ok_and(|logs| !logs.is_empty());
        let has_session = |project: PathBuf| subfolders(&project).is_ok_and(|mut sessions| sessions.any(has_log));
        let is_store =
            subfolders(folder).is_ok_and(|projects| projects.filter(|project| is_project(project)).any(has_session));
        is_store.then(|| Self { root: folder.into() })
    }

    /// The store that lies `levels` folders above `folder`.
    pub(super) fn above(folder: &Path, levels: usize) -> Option<Self> {
        let folder = if folder.components().any(|part| part == path::Component::ParentDir) {
            folder.canonicalize()
        } else {
            path::absolute(folder)
        }
        .ok()?;
        let (project, root) = (folder.ancestors().nth(levels - 1)?, folder.ancestors().nth(levels)?);
        Some(Self { root: root.into() }).filter(|store| is_project(project) || store.is_dedicated())
    }

    /// Whether the whole folder is surely dsh's, and not some other that holds a copy of a project.
    pub(super) fn is_dedicated(&self) -> bool {
        Self::of_user().is_ok_and(|own| own.is(self))
            || self.root.ends_with("sessions") && Self::at(&self.root).is_some()
    }

    /// The store in which the host would take this file for a session's log.
    pub fn holding(log: &Path) -> Option<Self> {
        Generation::of(log).and_then(|_| Self::above(folder_of(log), 2))
    }

    pub fn is(&self, other: &Self) -> bool {
        is_same_file(&self.root, &other.root)
    }

    /// Where a log with this header belongs.
    pub(super) fn place_of(&self, header: &Header, encoding: Encoding) -> Option<PathBuf> {
        Some(self.root.join(header.folder()?).join(Generation { version: header.version()?, encoding }.file_name()))
    }

    /// Whether a log with this header may have this path, its encoding aside.
    pub(super) fn is_place_of(&self, header: &Header, log: &Path) -> bool {
        self.place_of(header, Encoding::of_name(log)).is_some_and(|place| {
            is_same_file(folder_of(&place), folder_of(log)) && place.file_name() == log.file_name()
        })
    }

    /// Every session folder that can be read.
    pub fn session_folders(&self) -> Vec<PathBuf> {
        subfolders(&self.root)
            .into_iter()
            .flatten()
            .flat_map(|project| subfolders(&project).into_iter().flatten())
            .collect()
    }

    /// The host takes one encoding for a whole store. It is zstd unless the store is plainly that of a
    /// profile that writes text, which also keeps no `storages`.
    pub fn encoding(&self) -> Encoding {
        let logs =
            self.session_folders().into_iter().flat_map(|folder| Generation::all_in(&folder).unwrap_or_default());
        let (plain, packed): (Vec<_>, Vec<_>) =
            logs.partition(|(_, generation)| generation.encoding == Encoding::Plain);
        let is_plain = plain.len() > packed.len() && (packed.is_empty() || !self.beside("storages").exists());
        if is_plain { Encoding::Plain } else { Encoding::Zstd }
    }

    /// A path next to the store, in dsh's home.
    pub(super) fn beside(&self, name: impl AsRef<Path>) -> PathBuf {
        let root = if self.root.file_name().is_some() { path::absolute(&self.root) } else { self.root.canonicalize() };
        root.unwrap_or_else(|_| self.root.clone()).with_file_name(name.as_ref())
    }
}

pub(super) fn is_project(folder: &Path) -> bool {
    folder
        .file_name()
        .and_then(OsStr::to_str)
        .is_some_and(|name| name == "_no-cwd" || name.len() > 4 && name.starts_with("--") && name.ends_with("--"))
}

/// Whether the host would take a file of this name for a log of some kind.
pub(super) fn has_log_ending(path: &Path) -> bool {
    [&b".jsonl"[..], b".jsonl.zstd"].iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending))
}

pub(super) fn entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

/// Like the host, this follows no links.
pub(super) fn subfolders(folder: &Path) -> io::Result<impl Iterator<Item = PathBuf> + use<>> {
    Ok(entries(folder)?
        .into_iter()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path()))
}
