//! A sandboxed dsh home, a runner, and a builder of logs.

mod session;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde_json::{Value, json};
pub use session::Session;
use tempfile::TempDir;

pub fn testdata(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata").join(name)
}

/// The names in a folder, sorted.
pub fn files_in(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

/// An empty folder that is both the working directory and `$DSH_HOME`.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, with the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Files a session where the host would.
    pub fn store(&self, session: &Session) -> PathBuf {
        self.write(Path::new("sessions").join(session.folder()).join("session.v4.jsonl.zstd"), session.zstd())
    }

    /// Writes the host's list of workspaces, with one that holds these sessions.
    pub fn workspace(&self, ids: &[&str]) {
        let workspace = json!({ "path": "/tmp/demo", "title": "demo", "sessionIds": ids, "colour": "teal" });
        let file = json!({ "unit": { "version": 2 }, "tables": { "workspaces": { "w1": workspace } } });
        self.write("storages/workspace.json", format!("{file:#}"));
    }

    /// The sessions of that workspace.
    pub fn listed(&self) -> Value {
        let file: Value = serde_json::from_slice(&self.read("storages/workspace.json")).unwrap();
        file["tables"]["workspaces"]["w1"]["sessionIds"].clone()
    }

    /// The host's cache entry for a session.
    pub fn cache(&self, id: &str) -> Value {
        serde_json::from_slice(&self.read(format!("storages/session_projcache/sessions/{id}.json"))).unwrap()
    }

    /// Writes a ZIP of plain logs, as the host exports them.
    pub fn export(&self, name: &str, logs: &[(&str, Session)]) {
        let mut zip = zip::ZipWriter::new(fs::File::create(self.path(name)).unwrap());
        for (entry, session) in logs {
            zip.start_file(*entry, zip::write::SimpleFileOptions::default()).unwrap();
            std::io::Write::write_all(&mut zip, session.text().as_bytes()).unwrap();
        }
        zip.finish().unwrap();
    }

    pub fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_dsh-session"));
        command.args(args).current_dir(self.0.path()).env("DSH_HOME", self.0.path()).env("NO_COLOR", "1");
        command.env_remove("COLUMNS").env("TZ", "UTC");
        command
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.pipe(args, [])
    }

    pub fn pipe(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Run {
        assert_cmd::Command::from_std(self.command(args)).write_stdin(stdin).output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output holds this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} in:\n{}", self.stdout);
        self
    }

    /// Asserts that standard error holds this text.
    #[track_caller]
    pub fn hints(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
