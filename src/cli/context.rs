//! The global options, and how sessions are named in the commands that the output suggests.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, anyhow, bail};
use dsh_session::check::Host;
use dsh_session::store::{self, Found, ShortIds, Source, Store};

use super::term;

pub struct Context {
    pub store: Store,
    /// Whether `--root` named the store.
    pub has_root: bool,
    pub host: Host,
    short_ids: OnceLock<ShortIds>,
    has_running_host: OnceLock<bool>,
}

impl Context {
    pub fn new(root: Option<PathBuf>, host: Host) -> Result<Self> {
        let has_root = root.is_some();
        let store = root.map_or_else(Store::of_user, Store::named)?;
        Ok(Self { store, has_root, host, short_ids: OnceLock::new(), has_running_host: OnceLock::new() })
    }

    /// The logs of these targets, or of the whole store.
    pub fn logs(&self, targets: &[PathBuf]) -> Result<Found> {
        if targets.is_empty() && !self.store.root.exists() {
            bail!(
                "there are no sessions in {}; name a log or a folder, or the store with --root",
                self.store.root.display()
            );
        }
        let found = store::find_logs(targets, &self.store)?;
        if found.logs.is_empty() && found.problems.is_empty() {
            bail!("no session logs were found in {}", targets.first().unwrap_or(&self.store.root).display());
        }
        found.empty.iter().for_each(|target| term::warn(format!("no session logs were found in {}", target.display())));
        Ok(found)
    }

    pub fn session(&self, name: &Path) -> Result<Source> {
        store::find_session(name, &self.store).map_err(|error| match error {
            store::Error::Refused(why) if !name.exists() && name.extension().is_none() => {
                let words = format!("--title {}", term::shell_word(&name.to_string_lossy()));
                anyhow!("{why}. To search the titles: {}", self.command_on("list", &[], &words))
            }
            error => error.into(),
        })
    }

    /// Asked once in a run, since asking takes each session's lock for a moment.
    pub fn has_running_host(&self, store: &Store) -> bool {
        *self.has_running_host.get_or_init(|| store.has_running_host())
    }

    /// The start of the id of a log that the store knows by it.
    pub fn short_id(&self, source: &Source) -> Option<&str> {
        let log = source.path().filter(|log| Store::holding(log).is_some_and(|store| store.is(&self.store)))?;
        self.short_ids.get_or_init(|| self.store.short_ids()).of(log)
    }

    /// A command on one session, ready to paste. `words` follow the session's name.
    pub fn command(&self, name: &str, source: &Source, words: &str) -> String {
        let session = match self.short_id(source) {
            Some(id) => format!("{id}{}", self.root_option()),
            None => term::shell_word(&source.label()),
        };
        format!("dsh-session {name} {session}{} {words}", self.host_option()).trim_end().into()
    }

    /// A command on the same targets as this run, ready to paste.
    pub fn command_on(&self, name: &str, targets: &[PathBuf], words: &str) -> String {
        let targets: String =
            targets.iter().map(|target| format!(" {}", term::shell_word(&target.to_string_lossy()))).collect();
        format!("dsh-session {name}{targets}{}{} {words}", self.root_option(), self.host_option()).trim_end().into()
    }

    fn root_option(&self) -> String {
        if self.has_root {
            format!(" --root {}", term::shell_word(&self.store.root.to_string_lossy()))
        } else {
            String::new()
        }
    }

    fn host_option(&self) -> &'static str {
        match self.host {
            Host::Auto => "",
            Host::Stock => " --host stock",
            Host::Recovery => " --host recovery",
        }
    }
}
