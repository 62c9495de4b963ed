use std::io;
use std::path::PathBuf;

use crate::model::consistency::Consistency;

/// A fault of the disk, the stored bytes or the cluster. Only [`Self::InvalidRequest`] is the client's fault.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {detail}", path.display())]
    Corruption { path: PathBuf, detail: String },
    /// The directory is not ours to use, and was left as it is.
    #[error("{}: {reason}", path.display())]
    DirectoryRejected { path: PathBuf, reason: String },
    #[error("writes are refused until the server is restarted: {0}")]
    ReadOnly(String),
    /// Holds the error that suspended writes.
    #[error("writes are refused until the disk has free space: {0}")]
    DiskFull(String),
    #[error("the write may not be durable: {0}")]
    SyncFailed(String),
    #[error("the server is stopping")]
    Closed,
    #[error("the {0} thread panicked")]
    Panicked(&'static str),
    #[error("the cluster: {0}")]
    Cluster(String),
    #[error("the cluster has {alive} of the {required} replicas that {} needs", level.name())]
    Unavailable { level: Consistency, required: i32, alive: i32 },
    /// A write may have been applied, in whole or in part.
    #[error("the cluster did not answer in time: {0}")]
    TimedOut(String),
    #[error("{0}")]
    InvalidRequest(String),
    /// Nothing was changed, and the call may be made again.
    #[error("other gateways kept changing the same row or the schema")]
    Conflict,
    /// The write used a catalog that lacks a new index. See [`super::Store::apply`].
    #[error("an index was added during the write")]
    StaleCatalog,
}

impl StoreError {
    /// Returns whether the cause is a full disk or an exceeded quota, so that freeing space cures it.
    pub fn is_out_of_space(&self) -> bool {
        match self {
            Self::Io { cause, .. } => matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded),
            other => matches!(other, Self::DiskFull(_)),
        }
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;
