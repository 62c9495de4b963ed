//! CQL's native protocol, versions 1 to 4: frames, their bodies, and one connection's state.

mod codes;
mod connection_state;
mod error;
mod frame;
mod request;
mod response;
pub mod wire;

pub use codes::{error_code, metadata_flag, query_flag, result_kind};
pub use connection_state::{ConnectionState, Response};
pub use error::TimeoutDetails;
pub use frame::{Frame, FrameDecoder, FrameHeader, flag, opcode};

use crate::db::DbError;

pub const VERSIONS: std::ops::RangeInclusive<u8> = 1..=4;

/// Why a request failed.
#[derive(Debug)]
pub enum Failure {
    /// The client broke the protocol's rules.
    Protocol(String),
    Db(DbError),
}

impl From<DbError> for Failure {
    fn from(error: DbError) -> Self {
        Self::Db(error)
    }
}

fn violation<T>(why: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Protocol(why.into()))
}
