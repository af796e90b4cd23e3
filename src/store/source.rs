//! Somewhere that one log can be read from.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;
use zip::ZipArchive;

use super::layout::has_log_ending;
use super::{Generation, Store, backup, folder_of};
use crate::check::{self, Finding, Host, Options, Report, Rule};
use crate::log::{Error, Header, Input, Log};
use crate::upgrade::{Rescued, rescue};

const MAX_ARCHIVE_ENTRIES: usize = 100_000;

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    Stdin,
    /// An entry of an export. It is never unpacked to disk.
    Archived {
        archive: PathBuf,
        zip: ZipArchive<SharedFile>,
        entry: Utf8PathBuf,
        index: usize,
    },
}

impl Source {
    /// The logs in an export, the exported session's first.
    pub(super) fn all_in_archive(path: &Path) -> Result<Vec<Self>, Error> {
        let zip = ZipArchive::new(SharedFile::open(path)?).map_err(io::Error::from)?;
        if zip.len() > MAX_ARCHIVE_ENTRIES {
            return Err(Error::Limit("an archive may have at most 100,000 entries"));
        }
        let mut logs = Vec::new();
        for (index, name) in zip.file_names().enumerate() {
            let entry = Utf8PathBuf::from(&*name.map_err(io::Error::from)?);
            // An export also holds the files that were attached to messages.
            if has_log_ending(entry.as_std_path()) && !entry.starts_with("files") {
                logs.push((entry, index));
            }
        }
        logs.sort_by_key(|(entry, _)| entry.components().count());
        Ok(logs
            .into_iter()
            .map(|(entry, index)| Self::Archived { archive: path.into(), zip: zip.clone(), entry, index })
            .collect())
    }

    /// The path as it was given; `-` for standard input, and `archive.zip/entry` inside an archive.
    pub fn label(&self) -> String {
        match self {
            Self::File(path) => path.to_string_lossy().into_owned(),
            Self::Stdin => "-".into(),
            Self::Archived { archive, entry, .. } => format!("{}/{entry}", archive.display()),
        }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Whether it can be changed in place. A backup never is.
    pub fn is_editable(&self) -> bool {
        self.path().is_some_and(|path| path.is_file() && !backup::is_named_so(path))
    }

    /// The header of a file. Any other source can be read only once.
    pub fn peek_header(&self) -> Option<Header> {
        header_of(self.path().filter(|path| path.is_file())?)
    }

    /// What its place in a store tells of its header.
    pub fn options(&self, host: Host) -> Options {
        let options = Options { host, ..Options::default() };
        let Some((log, store)) = self.path().and_then(|log| Some((log, Store::holding(log)?))) else { return options };
        let folder = std::path::absolute(folder_of(log)).unwrap_or_default();
        let likely_id = folder.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains('~'));
        let is_in_doubt = header_of(log).is_none_or(|header| !store.is_place_of(&header, log));
        let cached = || store.cached_cwd(likely_id?);
        Options {
            likely_id: likely_id.map(String::from),
            likely_cwd: is_in_doubt.then(|| cached().or_else(|| cwd_of_project(folder_of(&folder)))).flatten(),
            likely_version: Generation::of(log).map(|generation| generation.version),
            ..options
        }
    }

    pub fn open(&self) -> Result<Input, Error> {
        match self {
            Self::File(path) => Input::open(path),
            Self::Stdin => Input::from_reader(io::stdin().lock(), 0),
            Self::Archived { zip, index, .. } => {
                let mut zip = zip.clone();
                let entry = zip.by_index(*index).map_err(io::Error::from)?;
                let size = entry.size();
                Input::from_reader(entry, size)
            }
        }
    }

    /// Checks the log. What stops it from being read is a finding too.
    pub fn check(&self, host: Host) -> Report {
        self.check_and_keep_open(host).0
    }

    /// Also returns the input, since standard input can be opened only once.
    pub fn check_and_keep_open(&self, host: Host) -> (Report, Option<Input>) {
        let check = |input: Input| {
            let mut report = check::check(&input, &Options { host, ..Options::default() })?;
            // Only a log without a version needs a look at its place.
            if self.path().is_some() && report.header.as_ref().and_then(Header::version).is_none() {
                report = check::check(&input, &self.options(host))?;
            }
            Ok((report, Some(input)))
        };
        let checked = self.open().and_then(check);
        checked.unwrap_or_else(|error| (Report::of(Finding::from(&error)), None))
    }

    /// If its check found an older format, the log as `upgrade` would make it, without its subagents.
    pub fn rescue_if_older(
        &self,
        report: &Report,
        input: Option<&Input>,
        host: Host,
    ) -> Option<Result<Rescued, Error>> {
        let input = input.filter(|_| report.has(Rule::OlderFormat))?;
        Some(rescue(input, report.header.as_ref(), &[], &self.options(host)))
    }
}

pub(super) fn header_of(log: &Path) -> Option<Header> {
    Log::read_header(&Input::open(log).ok()?).ok()?
}

/// The working directory of the sessions in a project folder.
fn cwd_of_project(project: &Path) -> Option<String> {
    const ASKED: usize = 16;
    let sessions = std::fs::read_dir(project).ok()?.flatten().take(ASKED);
    let mut headers = sessions.filter_map(|session| header_of(&Generation::current_in(&session.path())?));
    let is_filed_here = |header: &Header| {
        header.folder().is_some_and(|place| place.parent().is_some_and(|name| project.ends_with(name)))
    };
    headers.find(is_filed_here)?.cwd().map(String::from)
}

/// A file whose clones each have their own position, so that entries can be read in parallel.
#[derive(Debug)]
pub struct SharedFile {
    path: PathBuf,
    file: Option<File>,
}

impl SharedFile {
    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), file: Some(File::open(path)?) })
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| File::open(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }
}

impl Clone for SharedFile {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), file: None }
    }
}

impl io::Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file()?.read(buffer)
    }
}

impl io::Seek for SharedFile {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.file()?.seek(to)
    }
}
