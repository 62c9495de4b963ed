//! The real binary, driven over its socket by the `thrift` crate's stock client and by raw bytes.

mod access;
mod api;
mod certificates;
mod cli;
mod client;
mod concurrency;
mod config;
mod controls;
mod cql;
mod faults;
mod fixture;
mod generations;
mod idl;
mod invalid_input;
mod kills;
mod lifecycle;
mod metrics;
mod migration;
mod multicall;
mod native_only;
mod nodetool;
mod process;
mod queries;
mod snapshots;
mod stress;
mod table_options;
mod tls;

/// A count that an environment variable can raise for a long run.
fn get_iteration_count(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |count| count.parse().expect("a number"))
}
