//! The one way in which a log is written: lock, read, plan, write a temporary file, sync, check the
//! written bytes, account for every row, back up, confirm that the source is unchanged, rename,
//! and refresh the host's cache.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::thread;

use super::atomic::{self, Pending};
use super::{At, Error, Lock, Source, Store, backup, folder_of, guard, refile};
use crate::check::{self, Host, Options, Report, Rule};
use crate::log::{Encoding, Header, Input, Log, Row};

/// A log that is open for an edit. The planners work on `log`; nothing is written until a commit.
#[derive(Debug)]
pub struct Edit {
    pub log: Log,
    /// The check of the log as it was read.
    pub report: Report,
    pub options: Options,
    input: Input,
    /// The file and its state when it was read, if it is locked.
    held: Option<(PathBuf, Metadata, Lock)>,
}

/// A log that was written.
#[derive(Debug)]
pub struct Committed {
    pub path: PathBuf,
    /// Whether its new header made it move to another folder.
    pub has_moved: bool,
    pub backup: Option<PathBuf>,
    /// The check of the bytes that were written.
    pub report: Report,
    /// Why the host's cache could not be refreshed. The log is written all the same.
    pub cache_error: Option<Error>,
}

impl Committed {
    fn new(path: PathBuf, backup: Option<PathBuf>, report: Report) -> Self {
        let cache_error = Store::holding(&path).and_then(|store| store.refresh_cache(&report).err());
        Self { path, has_moved: false, backup, report, cache_error }
    }
}

/// A backup that was put back.
#[derive(Debug)]
pub struct Restored {
    pub committed: Committed,
    pub from: PathBuf,
    /// How many more turns the replaced log had.
    pub turns_added: usize,
}

impl Edit {
    /// Reads a log without locking it, for a preview or a copy.
    pub fn read(source: &Source, host: Host) -> Result<Self, Error> {
        Self::read_some(source, host, |_| true)
    }

    /// Like [`Edit::read`], and keeps only the `wanted` rows.
    pub fn read_some(source: &Source, host: Host, wanted: impl FnMut(&Row) -> bool + Send) -> Result<Self, Error> {
        let label = PathBuf::from(source.label());
        let options = source.options(host);
        let input = source.open().at(&label)?;
        let (log, report) = check::check_and_keep_some(&input, &options, wanted).at(&label)?;
        Ok(Self { log, report, options, input, held: None })
    }

    /// Locks a log and reads it, to change it in place.
    pub fn lock(source: &Source, host: Host) -> Result<Self, Error> {
        Self::lock_some(source, host, |_| true)
    }

    fn lock_some(source: &Source, host: Host, wanted: fn(&Row) -> bool) -> Result<Self, Error> {
        let path = source.path().filter(|_| source.is_editable()).ok_or_else(|| {
            let what = if source.path().is_some_and(backup::is_named_so) { "a backup" } else { "no file" };
            Error::Refused(format!("{} is {what}, so it is not changed in place; use --output", source.label()))
        })?;
        // A link into a store must not get round that session's lock.
        let in_store = || path.canonicalize().ok().filter(|real| Store::holding(real).is_some());
        let path = Store::holding(path).is_none().then(in_store).flatten().unwrap_or_else(|| path.into());
        let lock = Lock::session(&path)?;
        if Store::holding(&path).is_some() {
            atomic::remove_leftovers(folder_of(&path));
        }
        let state = path.metadata().at(&path)?;
        let edit = Self::read_some(&Source::File(path.clone()), host, wanted)?;
        Ok(Self { held: Some((path, state, lock)), ..edit })
    }

    /// The bytes that were read.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// Replaces the locked log with the edited rows.
    pub fn commit(self) -> Result<Committed, Error> {
        let Self { log, options, input, held, .. } = self;
        let write = |file: &mut File, input: &Input| log.write(input.named, Some(input), file);
        replace(held, input, write, |written| verify(written, &log, &options))
    }

    /// Replaces a log with the very bytes of a backup: by default the latest, else a path or a name beside it.
    pub fn restore(source: &Source, host: Host, from: Option<&Path>) -> Result<Restored, Error> {
        let Self { report: current, options, input, held, .. } = Self::lock_some(source, host, |_| false)?;
        let log = held.as_ref().map_or(Path::new(""), |(path, ..)| path);
        let from = match from {
            Some(from) if from.exists() => from.into(),
            Some(name) => log.with_file_name(name),
            None => backup::latest(log)?.ok_or_else(|| Error::Refused(format!("{} has no backup", log.display())))?,
        };
        // A backup beside the log is this session's, however damaged it is.
        let (bytes, is_own) = (Input::open_as(&from, Some(input.named)).at(&from)?, backup::is_of(log, &from));
        let earlier = check::check(&bytes, &options).at(&from)?;
        let fits = |header: &Header| match (&current.header, Store::holding(log)) {
            (_, Some(store)) if store.is_place_of(header, log) => true,
            (Some(own), _) => (own.folder(), own.version()) == (header.folder(), header.version()),
            (None, store) => store.is_none(),
        };
        if !is_own && !earlier.header.as_ref().is_some_and(fits) {
            return Err(Error::Refused(format!("{} is no backup of this session", from.display())));
        }
        let turns_added = current.state.outline.turns.len().saturating_sub(earlier.state.outline.turns.len());
        let is_converted = !is_own && earlier.has(Rule::WrongEncoding);
        let write = |file: &mut File, input: &Input| match is_converted {
            true => refile::convert(&from, input.named, file),
            false => bytes.copy(0..bytes.size(), file),
        };
        let verify = |written: &Input| check::check(written, &options).map_err(unreadable);
        Ok(Restored { committed: replace(held, input, write, verify)?, from, turns_added })
    }

    /// Writes the edited rows as a new file, in the encoding of its name.
    pub fn commit_to(&self, path: &Path) -> Result<Committed, Error> {
        guard::check_new_file(path, self.log.header.as_ref())?;
        let mut pending = Pending::new(path, None)?;
        pending.write(|file| self.log.write(Encoding::of_name(path), Some(&self.input), file))?;
        let written = Input::open_as(pending.path(), Some(Encoding::of_name(path))).at(path)?;
        let (report, ()) = both(|| verify(&written, &self.log, &self.options), || pending.sync())?;
        drop(written);
        pending.add()?;
        Ok(Committed::new(path.into(), None, report))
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
    write: impl FnOnce(&mut File, &Input) -> std::io::Result<()>,
    verify: impl FnOnce(&Input) -> Result<Report, Error>,
) -> Result<Committed, Error> {
    let (path, state, _lock) = held.ok_or_else(|| Error::Refused("the log was not locked".into()))?;
    let mut pending = Pending::new(&path, Some(&state))?;
    pending.write(|file| write(file, &input))?;
    let written = Input::open_as(pending.path(), Some(input.named)).at(&path)?;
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
    let is_misfiled = |store: &Store| report.header.as_ref().is_some_and(|header| !store.is_place_of(header, &path));
    let Some(store) = Store::holding(&path).filter(is_misfiled) else {
        return Ok(Committed::new(path, Some(backup), report));
    };
    // Left here, it would empty the host's list.
    let moved = store.refile_after_edit(&path)?;
    let backup = if backup.exists() { backup } else { moved.with_file_name(backup.file_name().unwrap_or_default()) };
    Ok(Committed { has_moved: moved != path, ..Committed::new(moved, Some(backup), report) })
}

fn unreadable(error: crate::log::Error) -> Error {
    Error::Unsound(format!("cannot be read: {error}"))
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
    let report = report.map_err(unreadable)?;
    if !is_same || planned.next().is_some() {
        return Err(Error::Unsound("is not what was planned; the source may have changed meanwhile".into()));
    }
    let fault = report.errors().next().map(|error| format!("has an error: {}", error.message));
    fault.map_or(Ok(report), |fault| Err(Error::Unsound(fault)))
}
