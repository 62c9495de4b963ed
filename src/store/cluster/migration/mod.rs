//! Brings a cluster's tables from format 1 to format 2, at a gateway's start.
//!
//! Tables of cells are changed in place, because a copy through CQL would lose their tombstones. Every step can be run
//! again. The catalog's row 1 has a lock in `revision`, which spares other gateways the work, and a checkpoint in
//! `placement`.

mod cells;

use std::collections::BTreeMap;
use std::time::Duration;

use scylla::statement::Consistency as Level;
use serde::{Deserialize, Serialize};

use self::cells::TableMigration;
pub(super) use self::cells::decode_format_1;
use super::catalog::{CatalogRow, CatalogTable, FORMAT};
use super::conditional::run_conditional;
use super::failure::{fault, one_row};
use super::query::{create_shared_table, list_columns, read_cluster_time, run_at, run_query};
use super::statements::{BackingTableDef, Kind};
use super::table::BackingTable;
use super::table_mapping::TableMapping;
use crate::model::clock::Clock;
use crate::model::ordered::SmallBytes;
use crate::store::{Result, StoreError, TableId};

const LOCK_TTL_SECONDS: i32 = 10;
const LOCK_RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// Long enough for a gateway of format 1 to read the catalog, and for its last writes to end.
const FENCE_DURATION: Duration = Duration::from_secs(4);

/// The table mapping has this in place of its tables until they are migrated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct PendingMigration {
    tables: BTreeMap<TableId, BackingTableDef>,
    /// The cluster's microsecond after the last write of format 1.
    timestamp: i64,
}

/// Every row of the table before this decorated key has been migrated.
type Checkpoint = (TableId, Vec<u8>);

struct Migration<'a> {
    catalog: &'a CatalogTable,
    clock: &'a dyn Clock,
}

/// Returns when the catalog has no format below [`FORMAT`].
pub(super) async fn migrate(catalog: &CatalogTable, clock: &dyn Clock) -> Result<()> {
    let (migration, owner) = (Migration { catalog, clock }, fastrand::i64(..));
    while migration.is_needed().await? {
        let result = match migration.swap_lock(None, owner).await {
            Ok(()) => tokio::select! {
                result = migration.run() => migration.release_lock(owner).await.and(result),
                result = migration.renew_lock(owner) => result,
            },
            conflict => conflict,
        };
        if let Err(StoreError::Conflict) = result {
            log::info!("waiting for another gateway to migrate the cluster's tables to format {FORMAT}");
            tokio::time::sleep(LOCK_RENEWAL_INTERVAL).await;
        } else {
            result?;
        }
    }
    Ok(())
}

impl Migration<'_> {
    async fn is_needed(&self) -> Result<bool> {
        Ok(match self.catalog.read_row().await? {
            Some(row) => row.format < FORMAT || row.format == FORMAT && row.parse_mapping()?.migration.is_some(),
            None => !self.has_column(&self.catalog.name, "index_epoch").await?,
        })
    }

    async fn swap_lock(&self, old_owner: Option<i64>, owner: i64) -> Result<()> {
        let text = format!("UPDATE {} USING TTL ? SET revision = ? WHERE id = 1 IF revision = ?", self.catalog.name);
        run_conditional(&self.catalog.session, text, &(LOCK_TTL_SECONDS, owner, old_owner)).await
    }

    /// Returns only if the lock is lost.
    async fn renew_lock(&self, owner: i64) -> Result<()> {
        loop {
            tokio::time::sleep(LOCK_RENEWAL_INTERVAL).await;
            if let conflict @ Err(StoreError::Conflict) = self.swap_lock(Some(owner), owner).await {
                return conflict;
            }
        }
    }

    async fn release_lock(&self, owner: i64) -> Result<()> {
        let text = format!("DELETE revision FROM {} WHERE id = 1 IF revision = ?", self.catalog.name);
        run_conditional(&self.catalog.session, text, &(owner,)).await
    }

    async fn has_column(&self, table: &str, column: &str) -> Result<bool> {
        Ok(list_columns(&self.catalog.session, table).await?.iter().any(|name| name == column))
    }

    async fn run_ddl(&self, text: String) -> Result<()> {
        run_query(&self.catalog.session, text.into(), &()).await?;
        Ok(())
    }

    async fn run(&self) -> Result<()> {
        let CatalogTable { session, name, .. } = self.catalog;
        session.await_schema_agreement().await.map_err(fault)?;
        let row = self.catalog.read_row().await?;
        if row.as_ref().is_some_and(|row| row.format < FORMAT)
            && let Some(node) = session.get_cluster_state().get_nodes_info().iter().find(|node| !node.is_connected())
        {
            return Err(fault(format_args!(
                "the migration to format {FORMAT} needs every node, and {} is down",
                node.address
            )));
        }
        if !self.has_column(name, "index_epoch").await? {
            self.run_ddl(format!("ALTER TABLE {name} ADD (index_epoch bigint, cell_sizes map<bigint, int>)")).await?;
        }
        let Some(mut row) = row else { return Ok(()) };
        let mut mapping = row.parse_mapping()?;
        if row.format < FORMAT {
            self.fence_old_gateways(&mut row, &mut mapping).await?;
        }
        let Some(PendingMigration { tables, timestamp }) = mapping.migration.take() else { return Ok(()) };
        for (index, (&id, def)) in tables.iter().enumerate() {
            log::info!("migrating table {} of {} to format {FORMAT}: {}", index + 1, tables.len(), def.name);
            mapping.tables.insert(id, self.migrate_table(id, def, timestamp).await?);
        }
        self.catalog.replace_row(&mut row, FORMAT, &mapping).await
    }

    /// A gateway of format 1 that cannot read the catalog goes on with the one it has, and its writes would be lost. So
    /// it is first given one without tables.
    async fn fence_old_gateways(&self, row: &mut CatalogRow, mapping: &mut TableMapping) -> Result<()> {
        let tables =
            mapping.migration.take().map_or_else(|| std::mem::take(&mut mapping.tables), |pending| pending.tables);
        mapping.migration = Some(PendingMigration { tables: tables.clone(), timestamp: 0 });
        self.catalog.replace_row(row, row.format, mapping).await?;
        tokio::time::sleep(FENCE_DURATION).await;
        mapping.migration =
            Some(PendingMigration { tables, timestamp: read_cluster_time(&self.catalog.session).await? });
        self.catalog.replace_row(row, FORMAT, mapping).await
    }

    /// Returns the table's definition in format 2.
    async fn migrate_table(&self, id: TableId, old: &BackingTableDef, timestamp: i64) -> Result<BackingTableDef> {
        let (CatalogTable { session, dialect, .. }, name) = (self.catalog, &old.name);
        let mut new = old.clone();
        if let (Kind::Index, Some((stem, suffix))) = (old.kind, name.rsplit_once("_index_")) {
            new.name = format!("{stem}_idx_{suffix}");
        }
        if old.kind == Kind::Counters {
            self.run_ddl(new.format_alteration(*dialect)).await?;
        } else if self.has_column(name, "expiring").await? {
            if old.kind == Kind::Index {
                create_shared_table(session, &new.name, &new.format_creation(*dialect)).await?;
            } else if !self.has_column(name, "expiring_cell").await? {
                self.run_ddl(format!("ALTER TABLE {name} ADD (expiring_cell blob, size int)")).await?;
            }
            let source = BackingTable::new(id, BackingTableDef { kind: Kind::Format1, ..old.clone() }, session.clone());
            let target = BackingTable::new(id, new.clone(), session.clone());
            let level = target.find_full_level().await?;
            TableMigration { migration: self, source, target, level, timestamp }.migrate_rows().await?;
            self.run_ddl(match old.kind {
                Kind::Index => format!("DROP TABLE IF EXISTS {name}"),
                _ => format!("ALTER TABLE {name} DROP (expiring, version)"),
            })
            .await?;
        }
        Ok(new)
    }

    /// Returns the decorated key from which the table is to be migrated.
    async fn load_checkpoint(&self, id: TableId) -> Result<SmallBytes> {
        let text = format!("SELECT placement FROM {} WHERE id = 1", self.catalog.name);
        let row = one_row(run_at(&self.catalog.session, Level::Quorum, &text, &()).await?)?;
        let Some((Some::<String>(json),)) = row else { return Ok(SmallBytes::new()) };
        let (table_id, start): Checkpoint = serde_json::from_str(&json).map_err(fault)?;
        Ok(if table_id == id { start.into() } else { SmallBytes::new() })
    }

    async fn save_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        let text = format!("UPDATE {} SET placement = ? WHERE id = 1", self.catalog.name);
        let json = serde_json::to_string(&checkpoint).map_err(fault)?;
        run_at(&self.catalog.session, Level::Quorum, &text, &(json,)).await.map(drop)
    }
}
