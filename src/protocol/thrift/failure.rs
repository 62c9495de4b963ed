//! Why a call failed, and the one place where that becomes a Thrift exception.

use super::wire::{Header, Malformed, Writer, kind, message};
use crate::db::DbError;
use crate::store::StoreError;

/// Boxed, to keep the results of the decoder's many small steps small.
#[derive(Debug)]
pub struct Failure(Box<Cause>);

#[derive(Debug)]
pub enum Cause {
    Db(DbError),
    NotFound,
    Malformed(Malformed),
    UnknownMethod,
    NotACall,
}

/// The exceptions that a call declares, in the order of their field ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Throws {
    InvalidRequest,
    NotFound,
    Unavailable,
    TimedOut,
    Authentication,
}

/// Types of `TApplicationException`.
const UNKNOWN_METHOD: i32 = 1;
const INVALID_MESSAGE_TYPE: i32 = 2;
const INTERNAL_ERROR: i32 = 6;
const PROTOCOL_ERROR: i32 = 7;

pub type Outcome<T> = Result<T, Failure>;

impl From<Cause> for Failure {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<DbError> for Failure {
    fn from(error: DbError) -> Self {
        Cause::Db(error).into()
    }
}

impl From<Malformed> for Failure {
    fn from(error: Malformed) -> Self {
        Cause::Malformed(error).into()
    }
}

/// From generated code, which fails on a missing field or on what our reader refuses.
impl From<thrift::Error> for Failure {
    fn from(error: thrift::Error) -> Self {
        let cause = match error {
            thrift::Error::Protocol(error) => error.message,
            other => other.to_string(),
        };
        DbError::Invalid(cause).into()
    }
}

impl Failure {
    pub fn is_rejection(&self) -> bool {
        matches!(&*self.0, Cause::Db(error) if error.is_rejection())
    }

    /// Writes the whole reply. A fault of the server's is never an `InvalidRequestException`:
    /// clients take that for their own mistake, or for a missing keyspace.
    pub fn write(self, out: &mut Writer, call: Header<'_>, throws: &[Throws]) {
        let (declared, fallback, why) = match *self.0 {
            // Thrift's calls declare no other exception for these.
            Cause::Db(
                error @ (DbError::Invalid(_)
                | DbError::Configuration(_)
                | DbError::Syntax(_)
                | DbError::Unauthorized(_)
                | DbError::AlreadyExists { .. }
                | DbError::Unprepared(_)),
            ) => (Some(Throws::InvalidRequest), PROTOCOL_ERROR, error.to_string()),
            Cause::Db(error @ DbError::Unavailable { .. }) => {
                (Some(Throws::Unavailable), INTERNAL_ERROR, error.to_string())
            }
            Cause::Db(error @ (DbError::TimedOut(_) | DbError::Store(StoreError::Conflict))) => {
                (Some(Throws::TimedOut), INTERNAL_ERROR, error.to_string())
            }
            Cause::Db(DbError::Authentication(why)) => (Some(Throws::Authentication), INTERNAL_ERROR, why),
            Cause::Db(DbError::Overloaded(why)) => (None, INTERNAL_ERROR, why),
            Cause::Db(DbError::Store(error)) => {
                crate::log_limited!(Error, "{} failed: {error}", call.method);
                (None, INTERNAL_ERROR, error.to_string())
            }
            Cause::NotFound => (Some(Throws::NotFound), INTERNAL_ERROR, String::new()),
            Cause::Malformed(cause) => {
                (Some(Throws::InvalidRequest), PROTOCOL_ERROR, format!("malformed call: {cause}"))
            }
            Cause::UnknownMethod => (None, UNKNOWN_METHOD, format!("Invalid method name: '{}'", call.method)),
            Cause::NotACall => (None, INVALID_MESSAGE_TYPE, "the message is not a call".to_owned()),
        };
        if let Some(position) = throws.iter().position(|&exception| Some(exception) == declared) {
            out.header(call.method, message::REPLY, call.sequence);
            out.field(position as i16 + 1, kind::STRUCT);
            if !matches!(declared, Some(Throws::NotFound | Throws::Unavailable | Throws::TimedOut)) {
                out.field(1, kind::BINARY).binary(why.as_bytes());
            }
            out.stop();
        } else {
            out.header(call.method, message::EXCEPTION, call.sequence);
            out.field(1, kind::BINARY).binary(why.as_bytes());
            out.field(2, kind::I32).i32(fallback);
        }
        out.stop();
    }
}
