//! The error of every reader. It names the file, and the offset where one applies.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// In the contents of a compressed file, `offset` counts uncompressed bytes.
    #[error("{} is corrupt at offset {offset}: {reason}", path.display())]
    Corruption { path: PathBuf, offset: u64, reason: String },
    /// The file or directory may be valid, but no reader implements what it contains.
    #[error("cannot convert {}: {reason}", path.display())]
    Unsupported { path: PathBuf, reason: String },
}

impl Error {
    /// Returns an argument for `map_err` that attaches `path` to an I/O error.
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    pub fn corruption(path: &Path, offset: u64, reason: impl Into<String>) -> Self {
        Self::Corruption { path: path.into(), offset, reason: reason.into() }
    }

    pub fn unsupported(path: &Path, reason: impl Into<String>) -> Self {
        Self::Unsupported { path: path.into(), reason: reason.into() }
    }
}
