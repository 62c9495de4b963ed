//! ilion serves Cassandra's Thrift API from its own LSM engine. docs/architecture.md gives the
//! layers, which import only downward: `tools`, `migration`, `client`, `server`, `protocol`, `cql`, `db`, `store`,
//! `cassandra_files`, `model`.

pub mod cassandra_files;
pub mod client;
pub mod cql;
pub mod db;
pub mod logging;
#[cfg(feature = "tools")]
pub mod migration;
pub mod model;
pub mod protocol;
pub mod server;
pub mod store;
pub mod tools;
