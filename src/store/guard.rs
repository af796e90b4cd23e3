//! Keeps a new file from a place where it would empty the host's list of sessions.

use std::path::{Path, PathBuf};

use super::layout::has_log_ending;
use super::source::header_of;
use super::{Error, Generation, Store, folder_of, is_same_file, real_path};
use crate::log::{Encoding, Header};

/// Also refuses a file that exists already.
pub(super) fn check_new_file(path: &Path, header: Option<&Header>) -> Result<(), Error> {
    let refuse = |why: &str| Err(Error::Refused(format!("{}: {why}", path.display())));
    if path.symlink_metadata().is_ok() {
        return refuse("it exists already, and is never overwritten");
    }
    let folder = real_path(folder_of(path));
    let store_above = |levels| Store::above(&folder, levels).or_else(|| Store::at(folder.ancestors().nth(levels)?));
    let holding = Generation::of(path).and_then(|_| store_above(2));
    if holding.as_ref().is_some_and(|store| !header.is_some_and(|header| may_hold(store, header, path, &folder))) {
        refuse("this log does not belong there, and would empty dsh's list of sessions; write it outside the store")
    } else if holding.is_none() && has_log_ending(path) && store_above(1).is_some() {
        refuse("a log directly in a project folder would empty dsh's list of sessions; write it outside the store")
    } else {
        Ok(())
    }
}

fn may_hold(store: &Store, header: &Header, path: &Path, folder: &Path) -> bool {
    let listed_log = |folder: &Path| Generation::current_in(folder).filter(|log| header_of(log).is_some());
    let is_twin = |other: &PathBuf| {
        other.file_name() == folder.file_name() && !is_same_file(other, folder) && listed_log(other).is_some()
    };
    store.is_place_of(header, path)
        && match listed_log(folder) {
            // A later generation changes nothing about the rest of the store, which is costly to look over.
            Some(earlier) => Encoding::of_name(&earlier) == Encoding::of_name(path),
            None => store.encoding() == Encoding::of_name(path) && !store.session_folders().iter().any(is_twin),
        }
}
