//! Copies data between servers and files, for `ilion import` and `ilion export`.
//!
//! An [`import_source::ImportSource`] is a running server, an export, Cassandra's directories or
//! files from sstable2json. Each gives its cells in chunks, which are written to the target, compared with it,
//! or exported.

pub(crate) mod archive;
mod checkpoint;
mod chunk;
pub(crate) mod compare;
pub mod convert;
pub(crate) mod copy;
mod cql;
mod create;
pub(crate) mod directory;
pub(crate) mod exact_scan;
pub(crate) mod filter;
pub(crate) mod import_source;
mod input;
pub(crate) mod output;
pub(crate) mod progress;
pub(crate) mod scan;
pub(crate) mod schema;
pub(crate) mod server;
pub(crate) mod sstable;
pub(crate) mod system_tables;
pub(crate) mod target;
pub(crate) mod users;
mod wire;
