//! Moves files and folders that empty the host's list to their place, or out of the store. Nothing is deleted.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::atomic::{self, Pending};
use super::{At, Error, Lock, Remedy, Store, backup, folder_of, is_same_file, real_path};
use crate::log::{Encoding, Input};

impl Store {
    /// Carries out the remedy for the log at `path`, and returns where that log is now.
    pub fn refile(&self, path: &Path, remedy: &Remedy) -> Result<PathBuf, Error> {
        let _lock = Store::holding(path).map(|_| Lock::session(path)).transpose()?;
        self.refile_locked(path, remedy)
    }

    /// Moves a locked log whose new header no longer fits its folder.
    pub(super) fn refile_after_edit(&self, log: &Path) -> Result<PathBuf, Error> {
        let problem = self.survey().problems.into_iter().find(|problem| is_same_file(&problem.path, log));
        let remedy = problem.and_then(|problem| problem.remedy);
        remedy.map_or_else(|| Ok(log.into()), |(_, remedy)| self.refile_locked(log, &remedy))
    }

    fn refile_locked(&self, path: &Path, remedy: &Remedy) -> Result<PathBuf, Error> {
        let name = path.file_name().unwrap_or_default();
        match remedy {
            Remedy::SetAside(what) if what.is_dir() => Ok(self.set_aside(what)?.join(name)),
            Remedy::SetAside(file) => self.set_aside(file),
            Remedy::MoveFolder(home) => move_to(folder_of(path), home).map(|()| home.join(name)),
            Remedy::FileAt(place) => {
                // The name may be all that is wrong.
                let (wanted, actual) = (Encoding::of_name(place), Input::open(path).at(path)?.actual);
                if wanted == actual || wanted == Encoding::of_name(path) {
                    return move_to(path, place).map(|()| place.clone());
                }
                atomic::create_folders(folder_of(place))?;
                let mut converted = Pending::new(place, Some(&path.metadata().at(path)?))?;
                converted.write(|file| convert(path, wanted, file))?;
                converted.add()?;
                self.set_aside(path).map(|_| place.clone())
            }
        }
    }

    /// Moves something to `<store>-set-aside/<UTC time>/`, under the path that it had in the store.
    fn set_aside(&self, what: &Path) -> Result<PathBuf, Error> {
        let root = real_path(&self.root);
        let from = real_path(folder_of(what)).join(what.file_name().unwrap_or_default());
        let mut shelf = root.as_os_str().to_owned();
        shelf.push("-set-aside");
        let to = Path::new(&shelf)
            .join(backup::timestamp())
            .join(from.strip_prefix(&root).map_err(io::Error::other).at(what)?);
        move_to(what, &to).map(|()| to)
    }
}

fn move_to(from: &Path, to: &Path) -> Result<(), Error> {
    if to.symlink_metadata().is_ok() {
        return Err(Error::Refused(format!("{}: it cannot be moved, because {} exists", from.display(), to.display())));
    }
    atomic::create_folders(folder_of(to))?;
    fs::rename(from, to).at(from)?;
    atomic::sync_folder_of(to);
    atomic::sync_folder_of(from);
    Ok(())
}

/// Changes a log's encoding and nothing else, so that any damage is still there to be repaired.
pub(super) fn convert(path: &Path, wanted: Encoding, out: &mut File) -> io::Result<()> {
    let mut source = BufReader::new(File::open(path)?);
    if wanted == Encoding::Plain {
        return zstd::stream::copy_decode(source, out);
    }
    let mut header = Vec::new();
    source.read_until(b'\n', &mut header)?;
    for mut part in [&mut &header[..] as &mut dyn Read, &mut source] {
        let mut frame = zstd::Encoder::new(&mut *out, 0)?;
        frame.include_checksum(true)?;
        io::copy(&mut part, &mut frame)?;
        frame.finish()?;
    }
    Ok(())
}
