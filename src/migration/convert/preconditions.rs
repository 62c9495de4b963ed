//! The checks that pass before a conversion writes anything.

use anyhow::{Context, Result, anyhow, ensure};

use super::ConversionOptions;
use crate::cassandra_files::directory::NodeFiles;
use crate::cassandra_files::node::Node;
use crate::cassandra_files::sstable::read_statistics;
use crate::logging::WithSteps;
use crate::model::partitioner::Partitioner;

pub fn check_preconditions(options: &ConversionOptions, files: &NodeFiles, node: &Node) -> Result<()> {
    ensure!(
        files.list_tables().any(|(keyspace, _)| keyspace == "system"),
        "data_file_directories have no SSTable of the system keyspace, and so no schema"
    );
    if !node.unsupported.is_empty() {
        let problem = "ilion cannot represent these definitions. Drop or alter each in Cassandra:".into();
        return Err(WithSteps { problem, steps: node.unsupported.iter().map(ToString::to_string).collect() }.into());
    }
    check_ring(options, node)?;
    if let Some(stored_name) = node.cluster_name.as_ref().filter(|&name| *name != options.cluster_name) {
        log::warn!("the stored cluster name is {stored_name:?}, but clients will get {:?}", options.cluster_name);
    }
    Ok(())
}

fn check_ring(options: &ConversionOptions, node: &Node) -> Result<()> {
    if node.ring.peers.is_empty() {
        return Ok(());
    }
    let (node_count, partial_keyspaces) =
        (node.ring.peers.len() + 1, node.list_partial_keyspaces(options.uses_accounts));
    ensure!(
        partial_keyspaces.is_empty() || options.allows_partial_ring,
        "this node is one of {node_count} in its ring, and holds only part of the rows of {}. Give every node's files to \
         `ilion import --from-directory`, or give --allow-partial-ring to convert this node's rows alone",
        partial_keyspaces.join(", ")
    );
    log::warn!(
        "only this node's replicas are converted, of a ring of {node_count} nodes; \
         consistency levels that need several replicas need --stand-in-for-cluster"
    );
    Ok(())
}

/// Returns the partitioner that the files name, or else that of the configuration. They must agree.
pub fn choose_partitioner(options: &ConversionOptions, files: &NodeFiles, node: &Node) -> Result<Partitioner> {
    let mut class_name = node.partitioner.clone();
    for (_, descriptor) in files.list_sstables().filter(|(keyspace, _)| *keyspace == "system") {
        if class_name.is_none() {
            class_name = read_statistics(descriptor)?.partitioner;
        }
    }
    let stored = class_name.map(|name| name.parse::<Partitioner>()).transpose().map_err(|reason| anyhow!(reason))?;
    if let Some((stored, configured)) = stored.zip(options.partitioner) {
        ensure!(stored == configured, "they were written with {stored}, but the configuration has {configured}");
    }
    stored.or(options.partitioner).context("neither they nor the configuration name the partitioner")
}
