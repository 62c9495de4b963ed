//! The protocols that clients speak.

pub mod framing;
pub mod memory;
pub mod native;
pub mod thrift;

use bytesize::ByteSize;

use crate::db::{Db, DbError};

/// Decoding and applying a larger request takes long enough to stall other connections.
const LARGE_REQUEST_BYTES: usize = 512 << 10;
/// A login can wait long for its turn, so it must not hold the memory that other requests wait for.
const MAX_LOGIN_BYTES: usize = 8 << 10;

/// All but light requests take a thread of their own. Each class has its own concurrency limit, so
/// requests wait only for others of their class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cost {
    Light,
    /// It takes much memory or computing.
    Heavy,
    /// It runs or waits for the disk for a long time.
    Slow,
    /// It waits for the schema lock, as schema changes, truncates and changes of users do.
    SchemaChange,
    /// It computes a bcrypt hash for a client that has not logged in.
    PasswordCheck,
}

impl Cost {
    fn for_login(db: &Db, user: &str, password: &str) -> Self {
        if db.needs_bcrypt(user, password) { Self::PasswordCheck } else { Self::Light }
    }
}

fn check_login_size(request_bytes: usize) -> crate::db::Result<()> {
    if request_bytes > MAX_LOGIN_BYTES {
        return Err(DbError::Authentication("a login request may have at most 8 KiB".into()));
    }
    Ok(())
}

pub fn too_large(bytes: usize, limit: ByteSize) -> DbError {
    let size = ByteSize::b(bytes as u64);
    DbError::Invalid(format!("a request of {size} exceeds the frame size limit of {limit} (--max-frame)"))
}
