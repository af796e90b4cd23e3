//! The one way in which a log is written: lock, read, plan, write a temporary file, sync, check the
//! written bytes, account for every row, back up, confirm that the source is unchanged, rename.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::thread;

use super::atomic::{self, Pending};
use super::layout::has_log_ending;
use super::source::{header_of, options_for};
use super::{At, Error, Generation, Lock, Source, Store, backup, folder_of, is_same_file};
use crate::check::{self, Host, Options, Report};
use crate::log::{Encoding, Header, Input, Log, Row};

/// A log that is open for an edit. The planners work on `log`; nothing is written until a commit.
#[derive(Debug)]
pub struct Edit {
    pub log: Log,
    pub report: Report,
    pub options: Options,
    input: Input,
    /// The file and its state when it was read, if it is locked.
    held: Option<(PathBuf, Metadata, Lock)>,
}

#[derive(Debug)]
pub struct Committed {
    pub path: PathBuf,
    pub backup: Option<PathBuf>,
    /// The check of the bytes that were written.
    pub report: Report,
}

impl Edit {
    /// Reads a log without locking it, for a preview or a copy.
    pub fn read(source: &Source, host: Host) -> Result<Self, Error> {
        Self::read_some(source, host, |_| true)
    }

    /// Checks all of a log, and keeps only the `wanted` rows. Such an edit can only become a new file.
    pub fn read_some(source: &Source, host: Host, wanted: impl FnMut(&Row) -> bool + Send) -> Result<Self, Error> {
        let label = PathBuf::from(source.label());
        let options = source.path().map_or(Options { host, ..Options::default() }, |path| options_for(path, host));
        let input = source.open().at(&label)?;
        let (log, report) = check::check_and_keep_some(&input, &options, wanted).at(&label)?;
        Ok(Self { log, report, options, input, held: None })
    }

    /// Locks a log and reads it, to change it in place.
    pub fn lock(source: &Source, host: Host) -> Result<Self, Error> {
        let path = source.path().filter(|path| path.is_file());
        let path = path.ok_or_else(|| {
            Error::Refused(format!("{} is no file that can be changed in place; use --output", source.label()))
        })?;
        // A link into a store must not get round that session's lock.
        let in_store = || path.canonicalize().ok().filter(|real| Store::holding(real).is_some());
        let path = Store::holding(path).is_none().then(in_store).flatten().unwrap_or_else(|| path.into());
        let lock = Lock::session(&path)?;
        if Store::holding(&path).is_some() {
            atomic::remove_leftovers(folder_of(&path));
        }
        let state = path.metadata().at(&path)?;
        let edit = Self::read(&Source::File(path.clone()), host)?;
        Ok(Self { held: Some((path, state, lock)), ..edit })
    }

    /// The log that is locked.
    pub fn path(&self) -> Option<&Path> {
        self.held.as_ref().map(|(path, ..)| &**path)
    }

    /// The bytes that were read.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Replaces the locked log with the edited rows.
    pub fn commit(self) -> Result<Committed, Error> {
        let Self { log, options, input, held, .. } = self;
        let write = |file: &mut std::fs::File, input: &Input| log.write(input.named, Some(input), file);
        replace(held, input, write, |written| verify(written, &log, &options))
    }

    /// Replaces the locked log with these very bytes, whatever they hold.
    pub fn commit_bytes(self, bytes: &Input) -> Result<Committed, Error> {
        let options = self.options;
        let write = |file: &mut std::fs::File, _: &Input| bytes.copy(0..bytes.size(), file);
        replace(self.held, self.input, write, |written| {
            check::check(written, &options).map_err(|error| Error::Unsound(format!("cannot be read: {error}")))
        })
    }

    /// Writes the edited rows as a new file, in the encoding of its name.
    pub fn commit_to(&self, path: &Path) -> Result<Committed, Error> {
        guard(path, self.log.header.as_ref())?;
        let mut pending = Pending::new(path, None)?;
        pending.write(|file| self.log.write(Encoding::of_name(path), Some(&self.input), file))?;
        let written = Input::open_as(pending.path(), Encoding::of_name(path)).at(path)?;
        let (report, ()) = both(|| verify(&written, &self.log, &self.options), || pending.sync())?;
        drop(written);
        pending.add()?;
        Ok(Committed { path: path.into(), backup: None, report })
    }

    /// Writes the edited rows as a new session of a store, in a folder of its own.
    pub fn commit_into(&self, store: &Store) -> Result<Committed, Error> {
        let place = self.log.header.as_ref().and_then(|header| store.place_of(header, store.encoding()));
        let path = place.ok_or_else(|| Error::Unsound("has a header that names no folder".into()))?;
        atomic::create_folders(folder_of(&path))?;
        self.commit_to(&path).inspect_err(|_| drop(std::fs::remove_dir(folder_of(&path))))
    }
}

fn replace(
    held: Option<(PathBuf, Metadata, Lock)>,
    input: Input,
    write: impl FnOnce(&mut std::fs::File, &Input) -> std::io::Result<()>,
    verify: impl FnOnce(&Input) -> Result<Report, Error>,
) -> Result<Committed, Error> {
    let (path, state, _lock) = held.ok_or_else(|| Error::Refused("the log was not locked".into()))?;
    // A link stays a link: the file that it names is replaced.
    let target = if path.is_symlink() { path.canonicalize().at(&path)? } else { path.clone() };
    let mut pending = Pending::new(&target, Some(&state))?;
    pending.write(|file| write(file, &input))?;
    let written = Input::open_as(pending.path(), input.named).at(&path)?;
    let (report, (copy, backup)) =
        both(|| verify(&written), || pending.sync().and_then(|()| backup::prepare(&path, &input, &state)))?;
    // Windows replaces no file that is open.
    drop((written, input));
    copy.add()?;
    let now = path.metadata().at(&path)?;
    if (now.len(), now.modified().ok()) != (state.len(), state.modified().ok()) {
        return Err(Error::InUse(path));
    }
    pending.replace()?;
    Ok(Committed { path, backup: Some(backup), report })
}

/// Keeps the processors busy while the disk is.
fn both<A, B: Send>(
    compute: impl FnOnce() -> Result<A, Error>,
    wait: impl FnOnce() -> Result<B, Error> + Send,
) -> Result<(A, B), Error> {
    thread::scope(|scope| {
        let waiting = scope.spawn(wait);
        Ok((compute()?, waiting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}

/// Reads back what was written: it must be exactly the planned rows, and free of errors.
fn verify(written: &Input, log: &Log, options: &Options) -> Result<Report, Error> {
    if !log.accounts_for_every_row() {
        return Err(Error::Unsound("lacks a row that no fix removed".into()));
    }
    let (mut planned, mut is_same) = (log.header.iter().map(|header| &header.0).chain(&log.rows), true);
    let report = check::check_watching(written, options, |row| {
        is_same &= planned.next().is_some_and(|planned| planned.bytes() == row.bytes())
    });
    let report = report.map_err(|error| Error::Unsound(format!("cannot be read: {error}")))?;
    if !is_same || planned.next().is_some() {
        return Err(Error::Unsound("is not what was planned; the source may have changed meanwhile".into()));
    }
    let fault = report.errors().next().map(|error| format!("has an error: {}", error.message));
    fault.map_or(Ok(report), |fault| Err(Error::Unsound(fault)))
}

/// Refuses a new file that exists already, or that would empty the host's list.
fn guard(path: &Path, header: Option<&Header>) -> Result<(), Error> {
    let refuse = |why: &str| Err(Error::Refused(format!("{}: {why}", path.display())));
    if path.symlink_metadata().is_ok() {
        return refuse("it exists already, and is never overwritten");
    }
    let folder = folder_of(path).canonicalize().at(folder_of(path))?;
    if has_log_ending(path) && Store::above(&folder, 1).is_some() {
        return refuse(
            "a log directly in a project folder would empty dsh's list of sessions; write it outside the store",
        );
    }
    let Some(store) = Generation::of(path).and_then(|_| Store::above(&folder, 2)) else { return Ok(()) };
    let place = header.and_then(|header| store.place_of(header, store.encoding()));
    let is_its_place =
        place.is_some_and(|place| is_same_file(folder_of(&place), &folder) && place.file_name() == path.file_name());
    let is_twin = |other: &PathBuf| {
        other.file_name() == folder.file_name()
            && !is_same_file(other, &folder)
            && Generation::all_in(other).is_ok_and(|logs| logs.iter().any(|(log, _)| header_of(log).is_some()))
    };
    if !is_its_place || store.session_folders().iter().any(is_twin) {
        return refuse(
            "this log does not belong there, and would empty dsh's list of sessions; write it outside the store",
        );
    }
    Ok(())
}
