//! The host's own lock on a session: `flock` on `session.lock`, or on Windows a named semaphore.

use std::path::Path;

use super::{Error, Store, folder_of};

const LOCK_FILE: &str = "session.lock";

/// Held until it is dropped, or the process ends.
#[derive(Debug)]
pub(super) struct Lock(#[expect(dead_code, reason = "held for its drop")] platform::Held);

impl Lock {
    /// Locks the session that a log belongs to. Outside a store, only other runs of this tool can be in the way.
    pub fn session(log: &Path) -> Result<Self, Error> {
        let lock_file = folder_of(log).join(LOCK_FILE);
        Self::take(if Store::holding(log).is_some() || lock_file.exists() { &lock_file } else { log }, log)
    }

    /// Locks a file against other runs of this tool.
    pub(super) fn file(path: &Path) -> Result<Self, Error> {
        Self::take(path, path)
    }

    fn take(path: &Path, subject: &Path) -> Result<Self, Error> {
        match platform::try_hold(path, path != subject) {
            Ok(Some(held)) => Ok(Self(held)),
            Ok(None) => Err(Error::InUse(subject.into())),
            Err(cause) => Err(Error::Io { path: path.into(), cause }),
        }
    }
}

impl Store {
    /// Whether some session is held, which proves that dsh is running. A fresh dsh holds none.
    pub fn has_running_host(&self) -> bool {
        self.session_folders()
            .iter()
            .any(|folder| matches!(platform::try_hold(&folder.join(LOCK_FILE), false), Ok(None)))
    }
}

#[cfg(unix)]
mod platform {
    use std::fs::{File, TryLockError};
    use std::io;
    use std::os::unix::fs::{MetadataExt, fchown};
    use std::path::Path;

    pub type Held = File;

    pub fn try_hold(path: &Path, may_create: bool) -> io::Result<Option<Held>> {
        loop {
            let file = File::options().read(true).append(may_create).create(may_create).open(path)?;
            if may_create {
                // Under sudo, a lock file that root owns would shut the user's dsh out.
                let folder = crate::store::folder_of(path).metadata()?;
                let _ = fchown(&file, Some(folder.uid()), Some(folder.gid()));
            }
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                outcome => outcome?,
            }
            // The lock counts only if the path still names the file that was locked.
            let (held, named) = (file.metadata()?, path.metadata()?);
            if (held.dev(), held.ino()) == (named.dev(), named.ino()) {
                return Ok(Some(file));
            }
        }
    }
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "the standard library has no named semaphores")]
mod platform {
    use std::collections::BTreeSet;
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::path::{self, Path};
    use std::{io, ptr};

    use sha2::{Digest, Sha256};
    use windows_sys::Win32::Foundation::{WAIT_OBJECT_0, WAIT_TIMEOUT};
    use windows_sys::Win32::System::Threading::{CreateSemaphoreW, ReleaseSemaphore, WaitForSingleObject};

    use crate::store::{Store, folder_of, is_same_file, real_path};

    pub type Held = Vec<Semaphore>;

    #[derive(Debug)]
    pub struct Semaphore(OwnedHandle);

    /// The host names its semaphore after the path as it spells it, which through a junction or a
    /// substituted drive is not as the user does. So this takes one for each likely spelling.
    pub fn try_hold(path: &Path, _may_create: bool) -> io::Result<Option<Held>> {
        let (folder, name) = (folder_of(path), path.file_name().unwrap_or_default());
        let real = real_path(folder);
        let in_own_store =
            || Some(Store::of_user().ok()?.root.join(real.parent()?.file_name()?).join(real.file_name()?));
        let own = in_own_store().filter(|own| is_same_file(own, folder));
        let mut spellings = BTreeSet::new();
        for folder in [Some(folder), Some(&real), own.as_deref()].into_iter().flatten() {
            let absolute = path::absolute(folder.join(name))?.to_string_lossy().to_lowercase();
            // The host has the plain form of the path, not the verbatim one.
            spellings.insert(absolute.replacen(r"\\?\unc\", r"\\", 1).replacen(r"\\?\", "", 1));
        }
        spellings.iter().map(|spelling| try_take(spelling)).collect()
    }

    fn try_take(path: &str) -> io::Result<Option<Semaphore>> {
        let hash: String = Sha256::digest(path).iter().map(|byte| format!("{byte:02x}")).collect();
        let name: Vec<u16> = format!("Local\\dsh-session-lock-{hash}\0").encode_utf16().collect();
        // SAFETY: the name ends in a zero and outlives the call.
        let raw = unsafe { CreateSemaphoreW(ptr::null(), 1, 1, name.as_ptr()) };
        if raw.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is open, and nothing else owns it.
        let handle = unsafe { OwnedHandle::from_raw_handle(raw) };
        // SAFETY: the handle is open.
        match unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) } {
            WAIT_OBJECT_0 => Ok(Some(Semaphore(handle))),
            WAIT_TIMEOUT => Ok(None),
            _ => Err(io::Error::last_os_error()),
        }
    }

    impl Drop for Semaphore {
        fn drop(&mut self) {
            // SAFETY: the handle is open until this function has returned.
            unsafe { ReleaseSemaphore(self.0.as_raw_handle(), 1, ptr::null_mut()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_has_one_holder_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("--tmp-demo--").join("a");
        std::fs::create_dir_all(&folder).unwrap();
        let (log, store) = (folder.join("session.v4.jsonl"), Store { root: root.path().into() });
        let held = Lock::session(&log).unwrap();
        assert!(matches!(Lock::session(&log), Err(Error::InUse(_))) && store.has_running_host());
        drop(held);
        assert!(!store.has_running_host() && Lock::session(&log).is_ok());
    }
}
