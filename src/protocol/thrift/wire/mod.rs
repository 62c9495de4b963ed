//! Thrift's binary protocol, over byte slices.
//!
//! The `thrift` crate's own reader allocates for every value and trusts the lengths it is sent.
//! [`Reader`] borrows from the message and checks each length against the bytes that remain. It
//! and [`Writer`] also implement the crate's protocol traits, so generated code runs on them.

mod generated_io;
mod reader;
mod skip;
mod writer;

pub use reader::{Header, Reader};
pub use skip::Skipper;
pub use writer::{Slot, Writer};

/// Type codes.
pub mod kind {
    pub const STOP: u8 = 0;
    pub const BOOL: u8 = 2;
    pub const BYTE: u8 = 3;
    pub const DOUBLE: u8 = 4;
    pub const I16: u8 = 6;
    pub const I32: u8 = 8;
    pub const I64: u8 = 10;
    /// Strings too.
    pub const BINARY: u8 = 11;
    pub const STRUCT: u8 = 12;
    pub const MAP: u8 = 13;
    pub const SET: u8 = 14;
    pub const LIST: u8 = 15;
    pub const UUID: u8 = 16;
}

/// Message types.
pub mod message {
    pub const CALL: u8 = 1;
    pub const REPLY: u8 = 2;
    pub const EXCEPTION: u8 = 3;
}

const VERSION_1: u32 = 0x8001_0000;

/// The API itself nests nine deep, in `batch_mutate`.
pub const MAX_NESTING: usize = 64;

/// Generated code reserves room for the elements that a list claims, so its lists are limited.
pub const MAX_SCHEMA_LIST: usize = 65_535;

/// Bytes that are not the message they should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("a value runs past the end of the message")]
    Truncated,
    #[error("a length is negative")]
    NegativeLength,
    #[error("unknown type code {0}")]
    UnknownType(u8),
    #[error("a list or map has elements of type code {0}, which the call does not take")]
    ElementType(u8),
    #[error("values nest deeper than the limit of {MAX_NESTING}")]
    TooDeep,
    #[error("a list is longer than the limit of {MAX_SCHEMA_LIST} elements")]
    ListTooLong,
    #[error("a string is not UTF-8")]
    NotUtf8,
    #[error("the message is not in Thrift's binary protocol")]
    BadVersion,
}

pub type Result<T> = std::result::Result<T, Malformed>;
