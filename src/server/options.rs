//! The flags of `ilion serve`.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::config::Given;
use super::{Gateway, Limits, Security};
use crate::cassandra_files::directory::CassandraDirectories;
use crate::db::{Config, Node};
use crate::model::partitioner::Partitioner;
use crate::store::lsm::fs::{Directory, Disk, Memory};
use crate::store::lsm::{self, SyncMode};

pub(super) const DEFAULT_THRIFT_PORT: u16 = 9160;

#[derive(Debug, Clone, clap::Parser)]
// The last of two flags counts, so that a wrapper's flags can be overridden.
#[command(args_override_self = true)]
pub struct ServerOptions {
    #[command(flatten)]
    pub(super) given: Given,
    #[arg(skip)]
    pub(super) is_resolved: bool,
    /// Set by [`Self::resolve`] if `start_rpc` is false and neither `--port` nor `--free-ports` is given.
    #[arg(skip)]
    pub(super) no_thrift: bool,
    /// Set by [`Self::resolve`] if the directories of cassandra.yaml hold Cassandra's files.
    #[arg(skip)]
    pub cassandra_directories: Option<CassandraDirectories>,
    /// Set with `cassandra_directories`. A running Cassandra listens on it.
    #[arg(skip)]
    pub cassandra_storage_port: Option<u16>,
    /// Take the settings that no flag gives from this cassandra.yaml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A system property of Cassandra's, such as -Dpasswd.properties=FILE
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub properties: Vec<String>,
    /// Where the data is kept
    #[arg(long, value_name = "DIR", default_value = "ilion-data")]
    pub data_dir: PathBuf,
    /// Keep the data in memory, and lose it at exit
    #[arg(long, conflicts_with = "data_dir")]
    pub ephemeral: bool,
    /// The address or host name to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    pub listen: String,
    /// The Thrift port; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = DEFAULT_THRIFT_PORT)]
    pub port: u16,
    /// The port of CQL's native protocol [default: 9042, or a free one with --port]
    #[arg(long, value_name = "N")]
    pub native_port: Option<u16>,
    /// Use a free port where no flag, property or setting names one, and serve Thrift even if start_rpc is false
    #[arg(long)]
    pub free_ports: bool,
    /// Do not serve the native protocol
    #[arg(long, conflicts_with = "native_port")]
    pub no_native: bool,
    /// Serve Prometheus metrics and a health check over HTTP on this port
    #[arg(long, value_name = "N")]
    pub metrics_port: Option<u16>,
    /// Let clients take checkpoints, roll back to them and move the clock
    #[arg(long)]
    pub test_controls: bool,
    /// The order of rows. A data directory keeps its first one [default: Murmur3Partitioner]
    #[arg(long, value_name = "NAME")]
    pub partitioner: Option<Partitioner>,
    /// When a write is synced: before it is acknowledged, or within a second after
    #[arg(long, value_name = "MODE", default_value = "batch", value_parser = sync_mode())]
    pub commitlog_sync: SyncMode,
    /// Keep a snapshot of what a truncate or a drop discards [default: true, unless --ephemeral]
    #[arg(long, value_name = "BOOL")]
    pub auto_snapshot: Option<bool>,
    /// How much is written before a flush. Writes take up to 2.5 times this in memory. With --ephemeral the default is
    /// 16MiB
    #[arg(long, value_name = "BYTES", default_value = "32MiB", default_value_if("ephemeral", "true", "16MiB"))]
    pub memtable_size: ByteSize,
    /// Memory for blocks of table files. With --ephemeral the default is 32MiB
    #[arg(long, value_name = "BYTES", default_value = "96MiB", default_value_if("ephemeral", "true", "32MiB"))]
    pub cache_size: ByteSize,

    /// Append the log to this file, in place of stderr
    #[arg(long, value_name = "FILE", help_heading = "Process")]
    pub log_file: Option<PathBuf>,
    /// Keep the process id in this file while serving
    #[arg(long, value_name = "FILE", help_heading = "Process")]
    pub pid_file: Option<PathBuf>,
    /// Stop when the process that started this one ends
    #[arg(long, help_heading = "Process")]
    pub exit_with_parent: bool,

    /// The name that clients are told
    #[arg(long, value_name = "NAME", default_value_t = Node::default().cluster_name, help_heading = "Ring")]
    pub cluster_name: String,
    /// The data centre that this node is in. A gateway sends its requests there
    #[arg(long, value_name = "NAME", default_value_t = Node::default().datacenter, help_heading = "Ring")]
    pub datacenter: String,
    /// The address that clients are told to dial [default: the one that each connected to]
    #[arg(long, value_name = "ADDRESS", help_heading = "Ring")]
    pub broadcast_address: Option<IpAddr>,
    /// Convert a Cassandra node's files even if other nodes of its ring have rows that it lacks
    #[arg(long, help_heading = "Ring")]
    pub allow_partial_ring: bool,
    /// Meet every consistency level with this one node, whatever the replication factor
    #[arg(long = "stand-in-for-cluster", help_heading = "Ring")]
    pub skip_replica_check: bool,

    #[command(flatten)]
    pub gateway: Gateway,
    #[command(flatten)]
    pub security: Security,
    #[command(flatten)]
    pub limits: Limits,
}

fn sync_mode() -> impl TypedValueParser<Value = SyncMode> {
    PossibleValuesParser::new(["batch", "periodic"])
        .map(|mode| if mode == "batch" { SyncMode::Batch } else { SyncMode::Periodic })
}

impl ServerOptions {
    pub(super) fn address(&self) -> anyhow::Result<SocketAddr> {
        let unknown = || format!("cannot find the address of {:?}", self.listen);
        // Old clients know only IPv4, so `localhost` means that.
        let addresses = (self.listen.as_str(), self.port).to_socket_addrs().with_context(unknown)?;
        addresses.min_by_key(SocketAddr::is_ipv6).with_context(unknown)
    }

    pub fn directory(&self) -> Directory {
        if self.ephemeral {
            Directory::new(Arc::new(Memory::without_log()), "/ephemeral")
        } else {
            Directory::new(Arc::new(Disk), &self.data_dir)
        }
    }

    pub fn get_store_options(&self) -> anyhow::Result<lsm::LsmOptions> {
        Ok(lsm::LsmOptions {
            memtable_bytes: usize::try_from(self.memtable_size.as_u64())?.max(1),
            cache_bytes: usize::try_from(self.cache_size.as_u64())?,
            // In memory a sync does nothing, so there is no reason to wait for one.
            sync: if self.ephemeral { SyncMode::Periodic } else { self.commitlog_sync },
            is_ephemeral: self.ephemeral,
            ..lsm::LsmOptions::default()
        })
    }

    pub fn db_config(&self) -> anyhow::Result<Config> {
        let node = Node {
            cluster_name: self.cluster_name.clone(),
            datacenter: self.datacenter.clone(),
            skip_replica_check: self.skip_replica_check,
            serves_thrift: !self.no_thrift,
            serves_native_protocol: !self.no_native,
            ..Node::default()
        };
        let auto_snapshot = self.auto_snapshot.unwrap_or(!self.ephemeral);
        Ok(Config {
            partitioner: self.partitioner,
            node,
            auto_snapshot,
            test_controls: self.test_controls,
            logins: self.security.logins()?,
            ..Config::default()
        })
    }
}
