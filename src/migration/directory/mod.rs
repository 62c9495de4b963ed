//! Imports the files of Cassandra nodes: data directories, snapshots, backups or plain SSTables.

mod definitions;
mod discovery;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::definitions::{DescribedNode, merge_definitions};
pub use self::discovery::FileSelection;
use self::discovery::discover_node;
use super::chunk::full_name;
use super::convert::{Replica, ReplicaMerger, log_unused_sstables};
use super::copy::Job;
use super::filter::Filter;
use super::schema::Schema;
use super::target::Target;
use super::users::convert_users;
use crate::cassandra_files::node::{Node, read_merged_users};
use crate::cassandra_files::sstable::read_statistics;
use crate::db::auth::Roles;
use crate::db::replication_factor;
use crate::model::partitioner::Partitioner;
use crate::model::schema::KeyspaceDef;

pub struct DirectoryImport<'a> {
    /// One for each node.
    pub directories: &'a [PathBuf],
    pub selection: &'a FileSelection,
    pub filter: &'a Filter,
    pub allows_partial_ring: bool,
    pub allows_other_partitioner: bool,
    pub merge: bool,
}

impl DirectoryImport<'_> {
    /// Reads and checks all the files, and writes nothing to `target`.
    pub fn prepare_job(&self, mut target: Target) -> Result<Job> {
        let read_directory = |directory: &PathBuf| {
            let name = directory.display().to_string();
            let discovered = discover_node(directory, self.selection);
            discovered.and_then(|discovered| DescribedNode::read(name.clone(), discovered)).context(name)
        };
        let nodes = self.directories.iter().map(read_directory).collect::<Result<Vec<_>>>()?;
        check_distinct_commit_logs(&nodes)?;
        let partitioner = find_stored_partitioner(&nodes)?;
        if let Some(partitioner) = partitioner.filter(|_| !self.allows_other_partitioner) {
            target.check_partitioner(&partitioner.class_name())?;
        }

        let target_schema = Schema::describe(&mut target.server)?;
        let (merged, tables_by_node) = merge_definitions(&nodes, &target_schema);
        let mut schema = Schema::from_node(&merged);
        let is_target_only = |name: &String| {
            merged.keyspaces.iter().all(|keyspace| keyspace.name != *name)
                && merged.tables.iter().any(|table| table.definition.keyspace == *name)
        };
        schema.keyspaces.extend(target_schema.keyspaces.into_iter().filter(|keyspace| is_target_only(&keyspace.name)));
        schema.accept_existing_keyspaces(&mut target)?;
        let schema = schema.select(self.filter)?;
        self.check_ring(&nodes, &merged)?;
        let users = if self.filter.selects_users() { read_users(&nodes)? } else { Roles::new() };

        let selected_names: BTreeSet<_> = schema.families.iter().map(|family| full_name(family)).collect();
        let mut replicas = Vec::new();
        for (DescribedNode { name, discovered, stored, has_own_schema }, mut tables) in
            nodes.into_iter().zip(tables_by_node)
        {
            if let Some(stored) = stored.filter(|_| has_own_schema) {
                log_unused_sstables(&discovered.files, &stored)?;
            }
            tables.retain(|table| selected_names.contains(&full_name(&table.definition)));
            replicas.push(Replica {
                name,
                files: discovered.files,
                tables,
                is_data_directory: discovered.is_data_directory,
            });
        }
        let merger = ReplicaMerger::open(replicas, partitioner, &schema.families).context("nothing was written")?;
        let source = format!("files {:08x}", merger.compute_fingerprint()?);
        Ok(Job { import_source: Box::new(merger), source, schema, users, target, merge: self.merge })
    }

    /// Every row is in the directories if its keyspace has more replicas than the ring has other nodes.
    fn check_ring(&self, nodes: &[DescribedNode], merged: &Node) -> Result<()> {
        let rings = || nodes.iter().filter_map(|node| Some(&node.stored.as_ref()?.ring));
        let ring_size = rings().map(|ring| ring.peers.len() + 1).max().unwrap_or_default();
        // A node's peers are all the others, so two copies of one node have the same peers.
        let peer_sets: BTreeSet<Vec<_>> =
            rings().filter(|ring| !ring.is_bootstrapping).map(|ring| ring.peers.keys().collect()).collect();
        let given_count = peer_sets.len() + nodes.len() - rings().count();
        let missing_count = ring_size.saturating_sub(given_count);
        let is_partial = |keyspace: &&KeyspaceDef| {
            missing_count > 0
                && self.filter.wants(&keyspace.name, None)
                && replication_factor(keyspace) as usize <= missing_count
        };
        let partial_names: Vec<_> =
            merged.keyspaces.iter().filter(is_partial).map(|keyspace| &*keyspace.name).collect();
        ensure!(
            partial_names.is_empty() || self.allows_partial_ring,
            "the directories are of {given_count} of the {ring_size} nodes of a ring, and may hold only part of the rows \
             of {}. Give the other nodes' directories too, or pass --allow-partial-ring",
            partial_names.join(", ")
        );
        let mut auth_keyspaces = nodes
            .iter()
            .filter(|node| node.has_own_schema)
            .flat_map(|node| &node.stored)
            .flat_map(|node| &node.auth_keyspace);
        if auth_keyspaces.any(|keyspace| is_partial(&keyspace)) {
            log::warn!(
                "{missing_count} of the {ring_size} nodes are not given, so users that only they have are missing"
            );
        }
        Ok(())
    }
}

/// Each data directory of one node has only part of its schema and of its counters.
fn check_distinct_commit_logs(nodes: &[DescribedNode]) -> Result<()> {
    let list_data_paths = |node: &DescribedNode| {
        node.discovered.files.list_sstables().map(|(_, descriptor)| descriptor.get_data_path()).collect::<Vec<_>>()
    };
    for (index, node) in nodes.iter().enumerate() {
        let Some(commit_log) = &node.discovered.commit_log_directory else { continue };
        let is_other_part = |other: &&DescribedNode| {
            other.discovered.commit_log_directory.as_ref() == Some(commit_log)
                && list_data_paths(other) != list_data_paths(node)
        };
        if let Some(other) = nodes[..index].iter().find(is_other_part) {
            bail!(
                "{} and {} both have the commit log {}. If they are one node's, join them with a comma",
                other.name,
                node.name,
                commit_log.display()
            );
        }
    }
    Ok(())
}

/// Returns `None` for SSTables from before 1.0.4 without their system tables.
fn find_stored_partitioner(nodes: &[DescribedNode]) -> Result<Option<Partitioner>> {
    let mut found: Option<(Partitioner, &str)> = None;
    for node in nodes {
        let mut class_name = node.stored.as_ref().and_then(|stored| stored.partitioner.clone());
        for (_, descriptor) in node.discovered.files.list_sstables() {
            if class_name.is_none() {
                class_name = read_statistics(descriptor)?.partitioner;
            }
        }
        let Some(class_name) = class_name else { continue };
        let partitioner = class_name.parse().map_err(|reason: String| anyhow!("{}: {reason}", node.name))?;
        let (first_partitioner, first_name) = *found.get_or_insert((partitioner, &node.name));
        ensure!(
            partitioner == first_partitioner,
            "{first_name} has {first_partitioner} and {} has {partitioner}; import them one at a time",
            node.name
        );
    }
    Ok(found.map(|(partitioner, _)| partitioner))
}

fn read_users(nodes: &[DescribedNode]) -> Result<Roles> {
    let files: Vec<_> = nodes.iter().filter(|node| node.has_own_schema).map(|node| &node.discovered.files).collect();
    Ok(convert_users(&read_merged_users(&files)?))
}
