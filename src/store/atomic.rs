//! Files that appear whole or not at all, whenever the process dies or the disk fills up.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{At, Error, folder_of, real_path};

/// The host ignores files with this ending, in every folder.
const TEMPORARY: &str = ".dsh-session-tmp";

/// A file that is being written, under a temporary name in its final folder.
pub(super) struct Pending {
    file: NamedTempFile,
    destination: PathBuf,
    /// The destination without links, so that one stays a link, and in the form that Windows takes at any length.
    real: PathBuf,
}

impl Pending {
    /// The file gets the mode and owner of `like`. Without one, it is private to the folder's owner.
    pub fn new(destination: &Path, like: Option<&Metadata>) -> Result<Self, Error> {
        let folder = folder_of(destination);
        let name = destination.file_name().unwrap_or_default();
        let real = if destination.is_symlink() { real_path(destination) } else { real_path(folder).join(name) };
        let file = tempfile::Builder::new().prefix(".").suffix(TEMPORARY).tempfile_in(folder_of(&real));
        // The error would name the temporary file, which means nothing to the user.
        let file = file.map_err(|error| io::Error::from(error.kind())).at(folder)?;
        if let Some(like) = like {
            file.as_file().set_permissions(like.permissions()).at(destination)?;
        }
        give_to_owner(file.path(), like.or(folder.metadata().ok().as_ref()));
        Ok(Self { file, destination: destination.into(), real })
    }

    pub fn write(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), Error> {
        write(self.file.as_file_mut()).at(&self.destination)
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.file.as_file().sync_all().at(&self.destination)
    }

    /// Puts the file in the place of the one that is there.
    pub fn replace(self) -> Result<(), Error> {
        self.sync()?;
        self.file.persist(&self.real).map_err(io::Error::from).at(&self.destination)?;
        sync_folder_of(&self.real);
        Ok(())
    }

    /// Gives the file its name, unless something has it.
    pub fn add(self) -> Result<(), Error> {
        self.sync()?;
        self.file.persist_noclobber(&self.real).map_err(io::Error::from).at(&self.destination)?;
        sync_folder_of(&self.real);
        Ok(())
    }
}

/// Makes a rename durable where that can be asked for. Elsewhere, a power cut may leave the old file, whole.
pub(super) fn sync_folder_of(path: &Path) {
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
}

/// Creates a folder and those above it, as private as the host makes them.
pub(super) fn create_folders(folder: &Path) -> Result<(), Error> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folders(folder_of(folder))?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).at(folder)?;
    give_to_owner(folder, folder_of(folder).metadata().ok().as_ref());
    sync_folder_of(folder);
    Ok(())
}

/// Removes what a killed run left in a session folder. The caller holds that session's lock.
pub(super) fn remove_leftovers(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    for leftover in files.filter(|entry| entry.file_name().as_encoded_bytes().ends_with(TEMPORARY.as_bytes())) {
        let _ = fs::remove_file(leftover.path());
    }
}

/// Keeps a run under sudo from leaving files that the user's dsh cannot open. Others may not, and need not.
#[cfg(unix)]
fn give_to_owner(path: &Path, like: Option<&Metadata>) {
    use std::os::unix::fs::{MetadataExt, chown};
    let _ = like.map(|like| chown(path, Some(like.uid()), Some(like.gid())));
}

#[cfg(not(unix))]
fn give_to_owner(_: &Path, _: Option<&Metadata>) {}
