//! The flags of cluster mode, and a gateway's start.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
#[cfg(feature = "cluster")]
use anyhow::{Context, bail};

#[cfg(feature = "cluster")]
use super::client_config;
use super::connection::Shared;
use crate::db::{Config, Db, DbError};
#[cfg(feature = "cluster")]
use crate::model::partitioner::Partitioner;
#[cfg(feature = "cluster")]
use crate::store::cluster::{self, Cluster};

/// Not a flag, which every user of the machine could read.
#[cfg(feature = "cluster")]
const PASSWORD_VARIABLE: &str = "ILION_CLUSTER_PASSWORD";
/// Well within the catalog's lease, so that requests seldom have to renew it.
const CATALOG_POLL_INTERVAL: Duration = Duration::from_millis(400);
const START_RETRIES: usize = 5;
const START_RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Cluster mode")]
pub struct Gateway {
    /// Keep all data in the Cassandra or ScyllaDB cluster that has these nodes, separated by commas
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    #[arg(conflicts_with_all = ["data_dir", "ephemeral", "test_controls", "skip_replica_check"])]
    pub cluster: Vec<String>,
    /// The cluster's keyspace for the catalog. Gateways with the same one serve the same data
    #[arg(long, value_name = "NAME", default_value = "ilion", requires = "cluster", value_parser = keyspace)]
    pub cluster_keyspace: String,
    /// Log in to the cluster as this user, with the password in ILION_CLUSTER_PASSWORD
    #[arg(long, value_name = "NAME", requires = "cluster")]
    pub cluster_username: Option<String>,
    /// Use TLS to the cluster, and trust the certificates in this PEM file
    #[arg(long, value_name = "FILE", requires = "cluster")]
    pub cluster_tls_ca: Option<PathBuf>,
    /// Present this client certificate chain in PEM to the cluster
    #[arg(long, value_name = "FILE", requires_all = ["cluster_tls_ca", "cluster_tls_key"])]
    pub cluster_tls_cert: Option<PathBuf>,
    /// That certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "cluster_tls_cert")]
    pub cluster_tls_key: Option<PathBuf>,
}

fn keyspace(name: &str) -> anyhow::Result<String> {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    ensure!(is_word && (1..=48).contains(&name.len()), "it must be 1 to 48 letters, digits or underscores");
    Ok(name.into())
}

impl Gateway {
    pub fn is_enabled(&self) -> bool {
        !self.cluster.is_empty()
    }

    /// Beside a node, a gateway takes half of the cores. Fewer threads send more requests in each system call.
    pub(super) fn choose_worker_count(&self) -> Option<usize> {
        let is_loopback = |node: &String| ["127.", "localhost", "[::1]"].iter().any(|prefix| node.starts_with(prefix));
        let core_count = std::thread::available_parallelism().ok()?.get();
        self.cluster.iter().any(is_loopback).then(|| core_count.div_ceil(2))
    }

    pub(super) async fn connect(&self, config: Config) -> anyhow::Result<Arc<Db>> {
        // In a cluster that has just formed, a node may not yet have the tables that the first gateway makes.
        for _ in 0..START_RETRIES {
            match self.join(config.clone()).await {
                Err(error) if matches!(error.downcast_ref(), Some(DbError::Invalid(_) | DbError::TimedOut(_))) => {
                    log::warn!("{error}; trying again");
                    tokio::time::sleep(START_RETRY_DELAY).await;
                }
                outcome => return outcome,
            }
        }
        self.join(config).await
    }

    #[cfg(not(feature = "cluster"))]
    async fn join(&self, _config: Config) -> anyhow::Result<Arc<Db>> {
        Err(super::DisabledFeature { setting: "--cluster", feature: "cluster" }.into())
    }

    #[cfg(feature = "cluster")]
    async fn join(&self, mut config: Config) -> anyhow::Result<Arc<Db>> {
        if let Some(requested) = config.partitioner.filter(|&requested| requested != Partitioner::Murmur3) {
            bail!(
                "a gateway cannot serve {requested}: its rows come in the cluster's order, which is Murmur3Partitioner's"
            );
        }
        let credentials = self.cluster_username.clone().map(|user| {
            let unset = || format!("--cluster-username needs the password in {PASSWORD_VARIABLE}");
            std::env::var(PASSWORD_VARIABLE).map(|password| (user, password)).with_context(unset)
        });
        let identity = self.cluster_tls_cert.as_deref().zip(self.cluster_tls_key.as_deref());
        let tls = self.cluster_tls_ca.as_deref().map(|authorities| client_config(authorities, identity));
        let options = cluster::ClusterOptions {
            nodes: self.cluster.clone(),
            datacenter: config.node.datacenter.clone(),
            keyspace: self.cluster_keyspace.clone(),
            credentials: credentials.transpose()?,
            tls: tls.transpose()?.map(Arc::new),
        };
        let cluster = Cluster::connect(&options, config.clock.clone()).await.map_err(DbError::from)?;
        // The cluster knows which replicas are there, and takes its own snapshots.
        (config.node.skip_replica_check, config.auto_snapshot) = (true, false);
        Ok(Db::open(cluster.into(), config).await?)
    }
}

pub(super) async fn follow_catalog(shared: Arc<Shared>) {
    while shared.stopping.run_until_cancelled(tokio::time::sleep(CATALOG_POLL_INTERVAL)).await.is_some() {
        shared.db.refresh_catalog().await;
    }
}
