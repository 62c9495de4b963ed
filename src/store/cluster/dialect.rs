//! Where the DDL for ScyllaDB differs from Cassandra's.

use scylla::client::session::Session;

use super::query::list_columns;
use crate::store::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Cassandra,
    Scylla { has_tablets: bool },
}

impl Dialect {
    pub async fn detect(session: &Session) -> Result<Self> {
        let columns = list_columns(session, "system_schema.scylla_keyspaces").await?;
        let has_tablets = columns.iter().any(|column| column == "initial_tablets");
        let is_sharded = session.get_cluster_state().get_nodes_info().iter().any(|node| node.sharder().is_some());
        Ok(if is_sharded || has_tablets { Self::Scylla { has_tablets } } else { Self::Cassandra })
    }

    /// Some releases refuse counters and lightweight transactions in a keyspace with tablets.
    pub fn format_keyspace_creation(self, name: &str, replication: &str) -> String {
        let tablets =
            if self == (Self::Scylla { has_tablets: true }) { " AND tablets = {'enabled': false}" } else { "" };
        format!("CREATE KEYSPACE IF NOT EXISTS {name} WITH replication = {replication}{tablets}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tablets_are_disabled_only_where_the_option_exists() {
        let dialects =
            [Dialect::Cassandra, Dialect::Scylla { has_tablets: false }, Dialect::Scylla { has_tablets: true }];
        let creations = dialects.map(|dialect| dialect.format_keyspace_creation("k", "{}"));
        assert_eq!(creations.map(|text| text.ends_with("{} AND tablets = {'enabled': false}")), [false, false, true]);
    }
}
