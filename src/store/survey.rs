//! Looks over a store for its logs, and for whatever empties the host's list of sessions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::layout::{entries, has_log_ending, is_project, subfolders};
use super::source::header_of;
use super::{Generation, Source, Store, folder_of, is_same_file};
use crate::check::{Finding, Host, Rule};
use crate::log::{Encoding, Header};

/// What puts a log where it does no harm.
#[derive(Clone, Debug)]
pub enum Remedy {
    /// Moves the log to this path, converting it if the encodings differ.
    FileAt(PathBuf),
    /// Moves the log's whole folder to this one.
    MoveFolder(PathBuf),
    /// Moves this file or folder out of the store.
    SetAside(PathBuf),
}

/// A file or folder that is out of place, or could not be read.
#[derive(Clone, Debug)]
pub struct Problem {
    pub path: PathBuf,
    pub finding: Finding,
    pub remedy: Option<(Store, Remedy)>,
}

impl Problem {
    pub(super) fn unreadable(path: &Path, error: impl Into<crate::log::Error>) -> Self {
        Self { path: path.into(), finding: Finding::from(&error.into()), remedy: None }
    }
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    /// The newest generation of each session.
    pub logs: Vec<PathBuf>,
    pub problems: Vec<Problem>,
}

/// A log that claims to be a session.
struct Claim {
    path: PathBuf,
    is_stray: bool,
    header: Option<Header>,
    /// Where it belongs.
    place: Option<PathBuf>,
}

impl Store {
    pub(super) fn survey(&self) -> Survey {
        let (mut survey, mut strays, encoding) = (Survey::default(), Vec::new(), self.encoding());
        let mut note = |path: &Path, error: io::Error| survey.problems.push(Problem::unreadable(path, error));
        let mut sessions = Vec::new();
        for project in subfolders(&self.root).map_err(|error| note(&self.root, error)).into_iter().flatten() {
            for entry in entries(&project).map_err(|error| note(&project, error)).into_iter().flatten() {
                match (entry.path(), entry.file_type()) {
                    (path, Ok(kind)) if kind.is_dir() => {
                        sessions.extend(Generation::all_in(&path).map_err(|error| note(&path, error)))
                    }
                    (path, Ok(kind)) if kind.is_file() && has_log_ending(&path) => strays.push(path),
                    _ => {}
                }
            }
        }
        // Elsewhere than in dsh's own folders, a file that is no log is somebody else's.
        let is_dedicated = self.is_dedicated();
        strays.retain(|path| is_dedicated || is_project(folder_of(path)) || header_of(path).is_some());
        for mut logs in sessions.into_iter().filter(|logs| !logs.is_empty()) {
            logs.sort_by_key(|(_, generation)| (Reverse(generation.version), generation.encoding != encoding));
            let current = &logs[0].0;
            for (path, _) in logs[1..].iter().filter(|(_, generation)| generation.encoding != encoding) {
                let finding = Finding::new(Rule::MixedEncodings, mixed(encoding));
                survey.problems.push(self.problem(path, finding, Remedy::SetAside(path.clone()), Some(current)));
            }
            survey.logs.push(current.clone());
        }
        let paths = survey.logs.par_iter().map(|path| (path, false)).chain(strays.par_iter().map(|path| (path, true)));
        let claim = |(path, is_stray): (&PathBuf, bool)| {
            let header = header_of(path);
            Claim {
                path: path.clone(),
                is_stray,
                place: header.as_ref().and_then(|header| self.place_of(header, encoding)),
                header,
            }
        };
        survey.problems.extend(self.settle(paths.map(claim).collect(), encoding));
        survey
    }

    /// Gives each id to one log: the one that is in its place, or else the largest.
    fn settle(&self, mut claims: Vec<Claim>, encoding: Encoding) -> Vec<Problem> {
        let is_in_folder = |claim: &Claim| {
            claim.place.as_ref().is_some_and(|place| is_same_file(folder_of(place), folder_of(&claim.path)))
        };
        claims.sort_by_cached_key(|claim| {
            (!is_in_folder(claim), claim.is_stray, Reverse(claim.path.metadata().map_or(0, |metadata| metadata.len())))
        });
        let (mut ids, mut problems) = (HashMap::new(), Vec::new());
        for claim in &claims {
            let (path, folder) = (&claim.path, folder_of(&claim.path));
            let holder = claim.header.as_ref().map(|header| *ids.entry(header.get("id").digest()).or_insert(path));
            let is_first = holder == Some(path);
            let is_free = |place: &&PathBuf| {
                if is_in_folder(claim) {
                    !place.exists()
                } else {
                    Generation::all_in(folder_of(place)).map_or(true, |logs| logs.is_empty())
                }
            };
            let free_place = claim.place.as_ref().filter(|_| is_first).filter(is_free).cloned();
            let file_or_set_aside =
                || free_place.clone().map_or_else(|| Remedy::SetAside(path.clone()), Remedy::FileAt);
            let is_misfiled = claim.place.is_some() && !is_in_folder(claim);
            let (rule, message, remedy) = if claim.is_stray {
                (Rule::StrayLog, "a log lies directly in a project folder".into(), file_or_set_aside())
            } else if claim.place.is_some() && !is_first || is_misfiled && free_place.is_none() {
                (
                    Rule::DuplicateSession,
                    "another folder holds the same session".into(),
                    Remedy::SetAside(folder.into()),
                )
            } else if let Some(place) = free_place.as_deref().filter(|_| is_misfiled) {
                let home = folder_of(place);
                let message = format!(
                    "its header says that it belongs in {}",
                    home.strip_prefix(&self.root).unwrap_or(home).display()
                );
                (
                    Rule::Misfiled,
                    message,
                    if home.exists() { Remedy::FileAt(place.into()) } else { Remedy::MoveFolder(home.into()) },
                )
            } else if Encoding::of_name(path) != encoding {
                let converted = Generation::of(path)
                    .map(|generation| folder.join(Generation { encoding, ..generation }.file_name()));
                (Rule::MixedEncodings, mixed(encoding), converted.map_or_else(file_or_set_aside, Remedy::FileAt))
            } else if claim.place.as_ref().is_some_and(|place| place.file_name() != path.file_name()) {
                (Rule::Misfiled, "its name and its header give different format versions".into(), file_or_set_aside())
            } else {
                continue;
            };
            problems.push(self.problem(path, Finding::new(rule, message), remedy, holder.filter(|_| !is_first)));
        }
        problems
    }

    /// `rival` is the log of the same session that stays.
    fn problem(&self, path: &Path, mut finding: Finding, remedy: Remedy, rival: Option<&PathBuf>) -> Problem {
        let summary = match &remedy {
            Remedy::FileAt(place) if Encoding::of_name(place) != Encoding::of_name(path) => {
                "convert it, and move the original out of the store"
            }
            Remedy::FileAt(_) | Remedy::MoveFolder(_) => "move it to its place",
            Remedy::SetAside(_) => "move it out of the store",
        };
        let turns = |log: &Path| Source::File(log.into()).check(Host::Auto).state.outline.turns.len();
        let finding = match rival.map(|rival| (turns(path), turns(rival))).filter(|(own, kept)| own > kept) {
            Some((own, kept)) => {
                finding.message += &format!("; this copy has {own} turns, and the one that dsh would use has {kept}");
                finding.lossy("move it out of the store, from where `restore --from` can take it", [])
            }
            None => finding.safe(summary, []),
        };
        Problem { path: path.into(), finding, remedy: Some((self.clone(), remedy)) }
    }

    /// Whether one look at a session's log shows that it is not among the problems.
    pub(super) fn is_plainly_in_place(&self, log: &Path) -> bool {
        let is_all_compressed = Generation::all_in(folder_of(log))
            .is_ok_and(|logs| logs.iter().all(|(_, generation)| generation.encoding == Encoding::Zstd));
        is_all_compressed && header_of(log).is_none_or(|header| self.is_place_of(&header, log))
    }
}

fn mixed(encoding: Encoding) -> String {
    match encoding {
        Encoding::Zstd => "a plain log lies in a store of compressed ones".into(),
        Encoding::Plain => "a compressed log lies in a store of plain ones".into(),
    }
}
