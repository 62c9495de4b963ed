//! Readers of Cassandra's own files, from 0.7 to 3.11: SSTables, commit logs and the stored schema.
//!
//! Every reader yields the types of [`partition`], opens files read-only, verifies the checksums
//! that its format has, and allocates only for bytes that it has read.

pub mod commit_log;
pub mod compression;
pub mod counter;
pub mod directory;
pub mod error;
pub mod input;
mod legacy_atoms;
pub mod node;
pub mod partition;
pub mod small_table;
pub mod sstable;
pub mod table;
#[cfg(test)]
pub mod test_files;
#[cfg(test)]
mod tests;
mod transaction_log;
mod type_names;
pub mod unfiltered;

pub use error::{Error, Result};
