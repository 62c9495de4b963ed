//! The kinds of file in a data directory: their names, and the header that each starts with.

use super::fs::Handle;
use crate::store::{Result, StoreError};

pub const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Manifest,
    Log,
    SsTable,
}

impl Kind {
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Manifest => b"ilionMAN",
            Self::Log => b"ilionLOG",
            Self::SsTable => b"ilionTAB",
        }
    }

    pub fn header(self) -> Vec<u8> {
        [&self.magic()[..], &VERSION.to_le_bytes()].concat()
    }

    /// Checks the header at the start of a file's bytes, and returns what follows it.
    pub fn after_header<'a>(self, bytes: &'a [u8], file: &Handle) -> Result<&'a [u8]> {
        match bytes.strip_prefix(self.magic()).and_then(<[u8]>::split_first_chunk) {
            Some((&version, rest)) if u32::from_le_bytes(version) == VERSION => Ok(rest),
            Some((&version, _)) => Err(StoreError::DirectoryRejected {
                path: file.path().to_owned(),
                reason: format!("its format is {}, and this ilion reads format {VERSION}", u32::from_le_bytes(version)),
            }),
            None => Err(file.corruption_error("its header is not ilion's")),
        }
    }
}

pub fn log_name(number: u64) -> String {
    format!("{number:08}.log")
}

pub fn sstable_name(number: u64) -> String {
    format!("{number:08}.table")
}

/// The kind and number of a name that [`log_name`] or [`sstable_name`] gives.
pub fn parse_name(name: &str) -> Option<(Kind, u64)> {
    let number = name.split_once('.')?.0.parse().ok()?;
    [(Kind::Log, log_name(number)), (Kind::SsTable, sstable_name(number))]
        .into_iter()
        .find_map(|(kind, expected)| (name == expected).then_some((kind, number)))
}

/// Appends a checksum of `bytes[start..]`. The `seed` ties it to the place where it belongs.
pub fn append_checksum(bytes: &mut Vec<u8>, start: usize, seed: u64) {
    let sum = checksum(&bytes[start..], seed);
    bytes.extend_from_slice(&sum);
}

/// The bytes before the checksum, if it is right.
pub fn strip_checksum(bytes: &[u8], seed: u64) -> Option<&[u8]> {
    let (body, sum) = bytes.split_last_chunk()?;
    (*sum == checksum(body, seed)).then_some(body)
}

pub fn checksum(bytes: &[u8], seed: u64) -> [u8; 4] {
    if cfg!(fuzzing) {
        // A fuzzer cannot guess checksums, and would never reach the parsers behind them.
        return [0xc5; 4];
    }
    let mut hasher = crc32fast::Hasher::new_with_initial(seed as u32 ^ (seed >> 32) as u32);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}
