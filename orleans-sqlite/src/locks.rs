//! The lock files beside the database. The system frees a lock when its process dies, however it
//! dies, so an incarnation's file that exists and is not locked proves that incarnation dead.
//!
//! Everything here is a short cut: where a file can't be made or locked, the lease decides.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::IncarnationId;

pub(crate) struct LockDirectory {
    path: PathBuf,
    cluster: i64,
    held: Mutex<HashMap<IncarnationId, File>>,
}

impl LockDirectory {
    /// `database` is canonical, so that every silo finds the same directory.
    pub(crate) fn beside(database: &Path, cluster: i64) -> Self {
        let mut path = database.as_os_str().to_owned();
        path.push("-locks");
        let held = Mutex::new(HashMap::new(), &Contentions::default());
        Self {
            path: path.into(),
            cluster,
            held,
        }
    }

    /// The file that writers queue at, opened anew so that its lock is the caller's own.
    pub(crate) fn turnstile(&self) -> Option<File> {
        self.create(&self.path.join("writers")).ok()
    }

    /// Shows that `id` is alive, until it is forgotten or this is dropped. Call this before anyone
    /// can see the incarnation's row.
    pub(crate) fn hold(&self, id: IncarnationId) {
        let path = self.file_of(id);
        let cause = match self.create(&path).map(|file| (file.try_lock(), file)) {
            Ok((Ok(()), file)) => return drop(self.held.lock().insert(id, file)),
            // The join is being repeated.
            Ok((Err(TryLockError::WouldBlock), _)) => return,
            Ok((Err(TryLockError::Error(cause)), _)) | Err(cause) => cause,
        };
        // Left there unlocked, it would be false proof.
        let _ = fs::remove_file(&path);
        tracing::warn!(?path, %cause, "can't lock the file, so a restart will wait out the lease");
    }

    pub(crate) fn proves_dead(&self, id: IncarnationId) -> bool {
        // Shared, so that one onlooker does not take another for the owner.
        File::open(self.file_of(id)).is_ok_and(|file| file.try_lock_shared().is_ok())
    }

    /// Tidies up after an incarnation that has ended.
    pub(crate) fn forget(&self, id: IncarnationId) {
        let _ = fs::remove_file(self.file_of(id));
        self.held.lock().remove(&id);
    }

    fn file_of(&self, id: IncarnationId) -> PathBuf {
        self.path.join(format!("{}-{id}", self.cluster))
    }

    fn create(&self, path: &Path) -> io::Result<File> {
        match fs::create_dir(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => File::options().create(true).append(true).open(path),
        }
    }
}
