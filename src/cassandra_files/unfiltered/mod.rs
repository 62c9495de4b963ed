//! The storage format of Cassandra 3.0 to 3.11, converted to Thrift's layout.
//!
//! A partition there is a sequence of CQL rows and range tombstone markers, which Cassandra calls unfiltereds.
//! As in Cassandra, one CQL row or super column is in memory at a time.

mod dense_rows;
mod header;
mod mutation;
mod names;
mod partition;
mod row;
mod sstable;
#[cfg(test)]
mod tests;

pub use header::RowSchema;
pub use mutation::decode_mutation;
pub use sstable::UnfilteredReader;
