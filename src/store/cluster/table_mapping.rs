//! Where in the cluster each keyspace and table is, and the statements that lead from one table mapping to the next.
//!
//! Each name ends in a random number and is never used again. So no statement here can reach a
//! table that ilion did not make, or one that another gateway has made in the place of ours.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::dialect::Dialect;
use super::migration::PendingMigration;
use super::statements::{BackingTableDef, Kind};
use crate::model::schema::{KeyspaceDef, Strategy};
use crate::store::{CatalogChange, TableDefinition, TableHandle};

/// A removed entry that comes back does no harm, so an index keeps tombstones only as long as the cluster keeps hints.
const INDEX_GRACE_SECONDS: i32 = 3 * 3600;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct TableMapping {
    /// By the name that clients use.
    keyspaces: BTreeMap<String, Keyspace>,
    /// By the table's id.
    pub tables: BTreeMap<u64, BackingTableDef>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub migration: Option<PendingMigration>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Keyspace {
    name: String,
    replication: String,
}

/// A map of replication settings, in CQL. Every part is quoted, for data centres are named by clients.
pub(super) fn replication(
    class: Strategy,
    options: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
    let options = options.map(|(name, value)| format!(", {}: {}", quoted(name.as_ref()), quoted(value.as_ref())));
    format!("{{'class': '{}'{}}}", class.simple_name(), options.collect::<String>())
}

fn replication_of(def: &KeyspaceDef) -> String {
    let options = def.strategy_options.iter();
    match def.strategy {
        Strategy::NetworkTopology => replication(def.strategy, options),
        // Cassandra has dropped OldNetworkTopologyStrategy, and refuses options that it used to ignore.
        _ => replication(Strategy::Simple, options.filter(|(name, _)| *name == "replication_factor")),
    }
}

/// The start of a client's name, for people who look at the cluster, where a name has at most 48 letters.
fn stem(name: &str, max_length: usize) -> String {
    name.chars()
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
        .take(max_length)
        .collect::<String>()
        .to_lowercase()
}

impl TableMapping {
    /// Keeps the places that this one has given.
    pub fn next(&self, change: &CatalogChange<'_>) -> Self {
        let keyspace = |def: &&KeyspaceDef| {
            let new_name = || format!("ilion_{}_{:016x}", stem(&def.name, 25), fastrand::u64(..));
            let name = self.keyspaces.get(&def.name).map_or_else(new_name, |known| known.name.clone());
            (def.name.clone(), Keyspace { name, replication: replication_of(def) })
        };
        let keyspaces: BTreeMap<_, _> = change.keyspaces.iter().map(keyspace).collect();
        let table = |&(table, TableDefinition { family, is_index }): &(&TableHandle, TableDefinition<'_>)| {
            let grace = family.gc_grace_seconds.max(0);
            let (kind, grace_seconds) = match (is_index, family.is_counter()) {
                (true, _) => (Kind::Index, grace.min(INDEX_GRACE_SECONDS)),
                (false, true) => (Kind::Counters, grace),
                (false, false) => (Kind::Cells, grace),
            };
            let (keyspace, infix) = (&keyspaces[&family.keyspace].name, if is_index { "_idx" } else { "" });
            let name = format!("{keyspace}.\"{}{infix}_{:016x}\"", stem(&family.name, 25), table.get_id());
            (table.get_id(), BackingTableDef { name, kind, grace_seconds })
        };
        Self { tables: change.tables.iter().map(table).collect(), keyspaces, migration: None }
    }

    /// The statements that give the cluster all that `next` needs.
    pub fn statements_for(&self, next: &Self, dialect: Dialect) -> Vec<String> {
        let keyspaces = next.keyspaces.iter().filter_map(|(known_as, new @ Keyspace { name, replication })| match self
            .keyspaces
            .get(known_as)
        {
            None => Some(dialect.format_keyspace_creation(name, replication)),
            Some(old) if old == new => None,
            Some(_) => Some(format!("ALTER KEYSPACE {name} WITH replication = {replication}")),
        });
        let tables = next.tables.iter().filter_map(|(id, new)| match self.tables.get(id) {
            None => Some(new.format_creation(dialect)),
            Some(old) if old == new => None,
            Some(_) => Some(new.format_alteration(dialect)),
        });
        keyspaces.chain(tables).collect()
    }

    pub fn tables_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> + Send {
        self.tables.iter().filter(|(id, _)| !other.tables.contains_key(id)).map(|(_, table)| &*table.name)
    }

    pub fn keyspace_names(&self) -> impl Iterator<Item = &str> {
        self.keyspaces.values().map(|keyspace| &*keyspace.name)
    }

    pub fn keyspaces_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a str> + Send {
        self.keyspaces.iter().filter(|(name, _)| !other.keyspaces.contains_key(*name)).map(|(_, ours)| &*ours.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_data_centres_name_stays_text() {
        let text = replication(Strategy::NetworkTopology, [("a'} AND x = {'", "3")].into_iter());
        assert_eq!(text, "{'class': 'NetworkTopologyStrategy', 'a''} AND x = {''': '3'}");
    }
}
