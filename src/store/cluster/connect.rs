//! Finds the cluster, and refuses one that cannot work.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use tokio_rustls::rustls::ClientConfig;

use super::failure::{fault, one_row};
use super::query::run_query;
use super::retry::StaleSchemaRetryPolicy;
use crate::model::partitioner::Partitioner;
use crate::store::Result;

pub struct ClusterOptions {
    /// Each is a host, with or without a port.
    pub nodes: Vec<String>,
    /// The only one whose nodes are sent requests.
    pub datacenter: String,
    /// The keyspace of the catalog.
    pub keyspace: String,
    /// A user and a password.
    pub credentials: Option<(String, String)>,
    pub tls: Option<Arc<ClientConfig>>,
}

pub(super) async fn connect(options: &ClusterOptions) -> Result<Arc<Session>> {
    let profile = ExecutionProfile::builder().retry_policy(Arc::new(StaleSchemaRetryPolicy)).build();
    let mut builder = SessionBuilder::new()
        .default_execution_profile_handle(profile.into_handle())
        .known_nodes(&options.nodes)
        .prefer_datacenter(options.datacenter.clone())
        // Routing needs only keyspaces, and the driver cannot parse every table that others may have made.
        .fetch_full_schema_metadata(false)
        .schema_agreement_interval(Duration::from_millis(25))
        // A node that stops answering without closing its connections is left out after this long.
        .keepalive_interval(Duration::from_secs(3))
        .keepalive_timeout(Duration::from_secs(10))
        .tls_context(options.tls.clone());
    if let Some((user, password)) = &options.credentials {
        builder = builder.user(user, password);
    }
    let nodes = options.nodes.join(", ");
    let session = builder.build().await.map_err(|error| fault(format_args!("cannot connect to {nodes}: {error}")))?;
    check_datacenter(&session, &options.datacenter)?;
    check_partitioner(&session).await?;
    Ok(session.into())
}

fn check_datacenter(session: &Session, requested: &str) -> Result<()> {
    let state = session.get_cluster_state();
    let known: BTreeSet<_> = state.get_nodes_info().iter().filter_map(|node| node.datacenter.as_deref()).collect();
    if known.contains(requested) {
        return Ok(());
    }
    let known = Vec::from_iter(known).join(", ");
    Err(fault(format_args!("it has no data centre {requested:?}; give --datacenter one of: {known}")))
}

async fn check_partitioner(session: &Session) -> Result<()> {
    let local = run_query(session, "SELECT partitioner FROM system.local WHERE key = 'local'".into(), &()).await?;
    let (name,): (String,) = one_row(local)?.unwrap_or_default();
    if name.parse() == Ok(Partitioner::Murmur3) {
        return Ok(());
    }
    Err(fault(format_args!("its partitioner is {name}; a gateway finds and orders rows only by Murmur3Partitioner")))
}
