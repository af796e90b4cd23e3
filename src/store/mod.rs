//! The host's folders: finding sessions, its lock, backups, the one commit routine, and its
//! cache and workspace files.

mod atomic;
pub mod backup;
mod commit;
mod find;
mod guard;
mod layout;
mod lock;
mod refile;
pub mod sidebar;
mod source;
mod survey;

use std::io;
use std::path::{Path, PathBuf};

pub use commit::{Committed, Edit, Restored};
pub use find::{Found, ShortIds, find_logs, find_session};
pub use layout::{Generation, Store};
use lock::Lock;
pub use source::Source;
pub use survey::{Problem, Remedy};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: the session is in use. Quit dsh and try again; closing its tab is not enough", .0.display())]
    InUse(PathBuf),
    #[error("{}: {cause}", path.display())]
    Log { path: PathBuf, cause: crate::log::Error },
    /// The candidates are ids with their titles.
    #[error("\"{name}\" fits several sessions: {}", candidates.iter().map(|(id, _)| &**id).collect::<Vec<_>>().join(", "))]
    Ambiguous { name: String, candidates: Vec<(String, String)> },
    /// A request that cannot or must not be carried out.
    #[error("{0}")]
    Refused(String),
    /// The result of an edit did not pass its check, so nothing was written.
    #[error("nothing was written, because the result {0}")]
    Unsound(String),
}

/// Names the path that an operation failed on.
trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.into(), cause })
    }
}

impl<T> At<T> for Result<T, crate::log::Error> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Log { path: path.into(), cause })
    }
}

/// The folder that holds `path`, which for a bare file name is the current one.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path without links, as far as that can be had. Some of Windows's virtual drives cannot tell.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || real_path(a) == real_path(b)
}
