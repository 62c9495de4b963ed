use crate::store::StoreError;

/// Sorted by what the client can do about it.
#[derive(Debug, thiserror::Error)]
pub enum DbError {
    /// The request is at fault, and nothing was written.
    #[error("{0}")]
    Invalid(String),
    /// The next five are kinds of that, which the native protocol tells apart.
    #[error("{0}")]
    Configuration(String),
    #[error("{0}")]
    Syntax(String),
    #[error("{0}")]
    Unauthorized(String),
    /// With the keyspace and the table, which is empty if the keyspace is what exists.
    #[error("{why}")]
    AlreadyExists { why: String, subject: Option<Box<[String; 2]>> },
    #[error("no statement is prepared under the id {}", hex::encode(.0))]
    Unprepared(Vec<u8>),
    #[error("{0}")]
    Authentication(String),
    #[error("the consistency level needs more replicas than there are")]
    Unavailable { level: super::Consistency, required: i32, alive: i32 },
    /// The server is at a limit, and the same request may succeed later.
    #[error("{0}")]
    Overloaded(String),
    /// A write may have been applied, in whole or in part.
    #[error("{0}")]
    TimedOut(String),
    #[error(transparent)]
    Store(StoreError),
}

impl From<StoreError> for DbError {
    #[cold]
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::InvalidRequest(why) => Self::Invalid(why),
            StoreError::Unavailable { level, required, alive } => Self::Unavailable { level, required, alive },
            StoreError::TimedOut(_) => {
                // Thrift's exception has no room for the reason.
                crate::log_limited!(Warn, "{error}");
                Self::TimedOut(error.to_string())
            }
            _ => Self::Store(error),
        }
    }
}

pub type Result<T> = std::result::Result<T, DbError>;

/// Returns [`DbError::Invalid`] with a formatted message.
#[macro_export]
macro_rules! bail_invalid {
    ($($message:tt)*) => {
        return Err($crate::db::DbError::Invalid(format!($($message)*)).into())
    };
}

/// Returns [`DbError::Configuration`] with a formatted message, where Cassandra throws `ConfigurationException`.
#[macro_export]
macro_rules! bail_configuration {
    ($($message:tt)*) => {
        return Err($crate::db::DbError::Configuration(format!($($message)*)).into())
    };
}
