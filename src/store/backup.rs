//! Backups: exact copies beside the log, named `<log>.bak-<UTC time>-<n>`, which the host ignores.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::atomic::Pending;
use super::layout::entries;
use super::{At, Error, folder_of};
use crate::log::Input;

const MARK: &str = ".bak-";

pub(super) fn timestamp() -> String {
    Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// The backups of a log with their numbers, oldest first. The number decides, since clocks get set back.
fn numbered(log: &Path) -> Result<Vec<(u64, PathBuf)>, Error> {
    let prefix = [log.file_name().unwrap_or_default().as_encoded_bytes(), MARK.as_bytes()].concat();
    let number = |path: &Path| number_in(path.file_name()?.as_encoded_bytes().strip_prefix(&prefix[..])?);
    let paths =
        entries(folder_of(log)).at(folder_of(log))?.into_iter().map(|entry| log.with_file_name(entry.file_name()));
    let mut backups: Vec<_> = paths.filter_map(|path| Some((number(&path)?, path))).collect();
    backups.sort();
    Ok(backups)
}

/// The latest backup of a log.
pub fn latest(log: &Path) -> Result<Option<PathBuf>, Error> {
    Ok(numbered(log)?.pop().map(|(_, path)| path))
}

/// Copies the log's bytes and syncs them. The backup gets its name when the caller adds it.
pub(super) fn prepare(log: &Path, bytes: &Input, like: &Metadata) -> Result<(Pending, PathBuf), Error> {
    let mut name = log.as_os_str().to_owned();
    name.push(format!("{MARK}{}-{}", timestamp(), numbered(log)?.last().map_or(1, |(number, _)| number + 1)));
    let mut copy = Pending::new(name.as_ref(), Some(like))?;
    copy.write(|file| bytes.copy(0..bytes.size(), file))?;
    copy.sync()?;
    Ok((copy, name.into()))
}

/// Whether `path` is one of the log's backups.
pub(super) fn is_of(log: &Path, path: &Path) -> bool {
    numbered(log).is_ok_and(|backups| backups.iter().any(|(_, backup)| super::is_same_file(backup, path)))
}

/// Whether a file has the name of a backup.
pub(super) fn is_named_so(path: &Path) -> bool {
    path.extension()
        .and_then(|ending| number_in(ending.as_encoded_bytes().strip_prefix(&MARK.as_bytes()[1..])?))
        .is_some()
}

/// The `n` of `<UTC time>-<n>`.
fn number_in(ending: &[u8]) -> Option<u64> {
    str::from_utf8(ending).ok()?.split_once("Z-")?.1.parse::<u32>().ok().map(u64::from)
}
