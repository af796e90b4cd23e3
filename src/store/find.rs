//! Turns what a user names (a file, a folder, an export, an id, a title) into logs.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::layout::{has_log_ending, is_project};
use super::source::header_of;
use super::{Error, Generation, Problem, Source, Store, folder_of, real_path};
use crate::check::Host;
use crate::log::Header;

/// What some targets stand for.
#[derive(Debug, Default)]
pub struct Found {
    pub logs: Vec<Source>,
    pub problems: Vec<Problem>,
    /// The targets that hold nothing.
    pub empty: Vec<PathBuf>,
}

#[derive(Default)]
struct Search {
    found: Found,
    /// For each store that had to be surveyed for one of its logs, its problems by their real folder.
    surveyed: HashMap<PathBuf, HashMap<PathBuf, Vec<Problem>>>,
}

/// The logs of these targets, each once, or with no target those of the whole store.
pub fn find_logs(targets: &[PathBuf], store: &Store) -> Result<Found, Error> {
    let mut search = Search::default();
    if targets.is_empty() {
        search.add_store(store);
    }
    for target in targets {
        let count = |found: &Found| found.logs.len() + found.problems.len();
        let before = count(&search.found);
        match locate(target, store) {
            Ok(path) if path.as_os_str() == "-" => search.found.logs.push(Source::Stdin),
            Ok(path) if path.is_dir() => search.add_folder(&path),
            Ok(path) => search.add_file(path),
            Err(error) if targets.len() == 1 => return Err(error),
            Err(error) => search.add_unreadable(target, std::io::Error::other(error.to_string())),
        }
        let is_empty = count(&search.found) == before;
        search.found.empty.extend(is_empty.then(|| target.clone()));
    }
    let mut found = search.found;
    let mut seen = HashSet::new();
    found.logs.retain(|source| seen.insert(source.label()));
    let mut seen = HashSet::new();
    found.problems.retain(|problem| seen.insert((problem.path.clone(), problem.finding.rule)));
    Ok(found)
}

/// The one log that a user means.
pub fn find_session(name: &Path, store: &Store) -> Result<Source, Error> {
    let path = locate(name, store)?;
    if let Some(log) = Generation::current_in(&path) {
        return Ok(Source::File(log));
    }
    let Found { mut logs, problems, .. } = find_logs(std::slice::from_ref(&path), store)?;
    match logs.len() {
        0 => {
            let cause = problems.first().map_or("it holds no session log", |problem| &problem.finding.message);
            Err(Error::Refused(format!("{}: {cause}", path.display())))
        }
        count if count > 1 && path.is_dir() => {
            Err(Error::Refused(format!("{} holds {count} logs; name one of them", path.display())))
        }
        _ => Ok(logs.swap_remove(0)),
    }
}

impl Search {
    fn add_unreadable(&mut self, path: &Path, error: impl Into<crate::log::Error>) {
        self.found.problems.push(Problem::unreadable(path, error));
    }

    fn add_store(&mut self, store: &Store) {
        let survey = store.survey();
        self.found.logs.extend(survey.logs.into_iter().map(Source::File));
        self.found.problems.extend(survey.problems);
    }

    fn add_file(&mut self, path: PathBuf) {
        let Some(archive) = archive_in(&path) else {
            self.add_problems_of(&path);
            return self.found.logs.push(Source::File(path));
        };
        match Source::all_in_archive(archive) {
            Ok(logs) => {
                self.found.logs.extend(logs.into_iter().filter(|log| Path::new(&log.label()).starts_with(&path)))
            }
            Err(error) => self.add_unreadable(&path, error),
        }
    }

    /// Adds what is out of place about a stray file, or in the folder of a session's log.
    fn add_problems_of(&mut self, file: &Path) {
        let (folder, holding) = (folder_of(file), Store::holding(file));
        let store = match &holding {
            Some(store) => Some(store.clone()).filter(|store| !store.is_plainly_in_place(file)),
            None => Store::above(folder, 1).filter(|_| has_log_ending(file)),
        };
        let Some(store) = store else { return };
        let by_folder = self.surveyed.entry(store.root.clone()).or_insert_with(|| {
            let mut by_folder = HashMap::<_, Vec<_>>::new();
            for problem in store.survey().problems {
                by_folder.entry(real_path(folder_of(&problem.path))).or_default().push(problem);
            }
            by_folder
        });
        for problem in by_folder.get(&real_path(folder)).into_iter().flatten() {
            let name = problem.path.file_name().filter(|&name| holding.is_some() || Some(name) == file.file_name());
            self.found.problems.extend(name.map(|name| Problem { path: file.with_file_name(name), ..problem.clone() }));
        }
    }

    fn add_folder(&mut self, folder: &Path) {
        let (mut walk, mut stores) = (WalkDir::new(folder).sort_by_file_name().into_iter(), HashSet::new());
        while let Some(entry) = walk.next() {
            let (path, is_dir) = match entry {
                Ok(entry) => (entry.path().to_owned(), entry.file_type().is_dir() || entry.depth() == 0),
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    self.add_unreadable(&path, std::io::Error::from(error));
                    continue;
                }
            };
            if is_dir && is_project(&path) && stores.contains(folder_of(&path)) {
                walk.skip_current_dir();
            } else if is_dir && let Some(store) = Store::at(&path) {
                self.add_store(&store);
                stores.insert(path);
            } else if !is_dir && has_log_ending(&path) && path.is_file() {
                if is_log(&path) { self.add_file(path) } else { self.add_problems_of(&path) }
            }
        }
    }
}

/// The export that a path names, whole or as in `export.zip/entry`.
fn archive_in(path: &Path) -> Option<&Path> {
    path.ancestors()
        .find(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip")) && path.is_file())
}

fn is_log(path: &Path) -> bool {
    if Store::holding(path).is_some() {
        return Generation::current_in(folder_of(path)).is_some_and(|current| current == path);
    }
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"session")) || header_of(path).is_some()
}

/// A path as it is; otherwise the log in the store with this id, start of an id, or title.
fn locate(name: &Path, store: &Store) -> Result<PathBuf, Error> {
    let text = name.to_string_lossy();
    if text == "-"
        || archive_in(name).is_some()
        || !matches!(name.try_exists(), Ok(false)) && name.as_os_str().len() < 4096
    {
        return Ok(name.into());
    }
    let sessions = store.sessions();
    let with =
        |test: &dyn Fn(&str) -> bool| sessions.iter().filter(|(id, _)| test(id) || test(short(id))).collect::<Vec<_>>();
    let mut matches = with(&|id| id == text);
    if matches.is_empty() && !text.is_empty() {
        matches = with(&|id| id.starts_with(&*text));
    }
    if matches.is_empty() && !has_log_ending(name) {
        let wanted = text.trim().to_lowercase();
        matches = sessions
            .par_iter()
            .filter(|(_, log)| !wanted.is_empty() && title_of(log).to_lowercase() == wanted)
            .collect();
    }
    match matches[..] {
        [(_, log)] => Ok(log.clone()),
        [] => Err(Error::Refused(format!(
            "there is no file \"{text}\", and no session in {} has that id or title",
            store.root.display()
        ))),
        _ => Err(Error::Ambiguous {
            name: text.into(),
            candidates: matches.iter().take(20).map(|(id, log)| (id.clone(), title_of(log))).collect(),
        }),
    }
}

fn title_of(log: &Path) -> String {
    let source = Source::File(log.into());
    let (mut report, input) = source.check_and_keep_open(Host::Auto);
    if let Some(Ok(rescued)) = source.rescue_if_older(&report, input.as_ref(), Host::Auto) {
        report = rescued.repair.report;
    }
    report.state.outline.name().unwrap_or_default().into()
}

fn short(id: &str) -> &str {
    id.strip_prefix("session-").unwrap_or(id)
}

impl Store {
    /// Each session's folder name, which is its id, with its newest log.
    fn sessions(&self) -> Vec<(String, PathBuf)> {
        let session = |folder: PathBuf| {
            Some((folder.file_name()?.to_string_lossy().into_owned(), Generation::current_in(&folder)?))
        };
        self.session_folders().into_iter().filter_map(session).collect()
    }

    /// The logs of subagents, by the id of their parent.
    pub fn subagents(&self) -> HashMap<String, Vec<PathBuf>> {
        let mut families = HashMap::<_, Vec<_>>::new();
        for (_, log) in self.sessions() {
            if let Some(header) = header_of(&log).filter(Header::is_subagent) {
                families.entry(header.get("parentSession").text().into_owned()).or_default().push(log);
            }
        }
        families
    }

    pub fn short_ids(&self) -> ShortIds {
        let name = |folder: PathBuf| Some(short(folder.file_name()?.to_str()?).to_owned());
        let mut ids: Vec<String> = self.session_folders().into_iter().filter_map(name).collect();
        ids.sort_unstable();
        ShortIds(ids)
    }
}

/// The ids in a store, sorted, without `session-`.
#[derive(Debug, Default)]
pub struct ShortIds(Vec<String>);

impl ShortIds {
    /// The first 8 characters of the id of a log in the store, or as many as it takes to name no other.
    pub fn of(&self, log: &Path) -> Option<&str> {
        let id = short(log.parent()?.file_name()?.to_str()?);
        let at = self.0.binary_search_by(|other| other.as_str().cmp(id)).ok()?;
        let neighbours = [at.checked_sub(1), Some(at + 1)].into_iter().flatten().filter_map(|at| self.0.get(at));
        let shared = neighbours
            .clone()
            .map(|other| other.bytes().zip(id.bytes()).take_while(|(a, b)| a == b).count())
            .max()
            .unwrap_or(0);
        let is_plain = id.starts_with(char::is_alphanumeric)
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        (is_plain && neighbours.into_iter().all(|other| other != id))
            .then(|| &self.0[at][..id.len().min((shared + 1).max(8))])
    }
}
