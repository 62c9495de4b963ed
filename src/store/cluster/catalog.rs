//! The catalog's one row in the cluster, which all gateways read, and change in turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use serde_json::value::RawValue;

use super::conditional::run_conditional;
use super::dialect::Dialect;
use super::edits::RowEdits;
use super::failure::{fault, one_row};
use super::lease::Lease;
use super::query::{collect_rows, create_shared_table, run_at_quorum_or_one, run_query};
use super::replicas;
use super::statements::Kind;
use super::table::BackingTable;
use super::table_mapping::TableMapping;
use crate::store::{CatalogChange, CatalogJson, Result, StoreError, StoredCatalog, TableId};

/// Of the catalog and of all tables.
pub(super) const FORMAT: i32 = 2;
const COMMENT: &str = "The catalog of ilion";

pub(super) struct CatalogTable {
    pub session: Arc<Session>,
    pub dialect: Dialect,
    pub keyspace: String,
    /// With its keyspace.
    pub name: String,
    known: ArcSwap<Known>,
    pub lease: Lease,
}

/// The columns that a lightweight transaction changes together.
pub(super) struct CatalogRow {
    revision: i64,
    pub format: i32,
    json: String,
    table_mapping: String,
}

impl CatalogRow {
    pub fn parse_mapping(&self) -> Result<TableMapping> {
        serde_json::from_str(&self.table_mapping).map_err(fault)
    }
}

/// The latest revision that this gateway has seen.
#[derive(Default)]
struct Known {
    revision: i64,
    json: Option<CatalogJson>,
    table_mapping: TableMapping,
    tables: HashMap<TableId, Arc<BackingTable>>,
    /// The last revision in which this gateway found a new index.
    last_index_revision: i64,
}

impl CatalogTable {
    pub async fn open(session: Arc<Session>, keyspace: &str) -> Result<Self> {
        let (name, dialect) = (format!("\"{keyspace}\".catalog"), Dialect::detect(&session).await?);
        let query = "SELECT comment FROM system_schema.tables WHERE keyspace_name = ? AND table_name = 'catalog'";
        match one_row::<(String,)>(run_query(&session, query.into(), &(keyspace,)).await?)? {
            Some((comment,)) if comment == COMMENT => {}
            Some(_) => return Err(fault(format_args!("ilion did not make its table {name}; see --cluster-keyspace"))),
            None => create(&session, dialect, keyspace, &name).await?,
        }
        Ok(Self {
            session,
            dialect,
            keyspace: keyspace.into(),
            name,
            known: ArcSwap::default(),
            lease: Lease::default(),
        })
    }

    pub fn table(&self, table_id: TableId) -> Result<Arc<BackingTable>> {
        let gone = || StoreError::InvalidRequest("the column family was dropped or truncated during the call".into());
        self.known.load().tables.get(&table_id).cloned().ok_or_else(gone)
    }

    pub fn list_tables(&self) -> Vec<Arc<BackingTable>> {
        self.known.load().tables.values().cloned().collect()
    }

    /// By their names in the cluster.
    pub fn data_keyspaces(&self) -> Vec<String> {
        self.known.load().table_mapping.keyspace_names().map(String::from).collect()
    }

    pub fn get_revision(&self) -> i64 {
        self.known.load().revision
    }

    pub fn get_last_index_revision(&self) -> i64 {
        self.known.load().last_index_revision
    }

    pub fn get_known_after(&self, revision: i64) -> Option<StoredCatalog> {
        let known = self.known.load();
        let json = known.json.as_ref().filter(|_| known.revision > revision)?;
        Some(StoredCatalog { revision: known.revision, json: json.clone(), origin: self.name.clone().into() })
    }

    async fn select<T: for<'a> DeserializeRow<'a, 'a>>(&self, columns: &str) -> Result<Option<T>> {
        let text = format!("SELECT {columns} FROM {} WHERE id = 0", self.name);
        one_row(run_at_quorum_or_one(&self.session, &text, &()).await?)
    }

    pub async fn read_row(&self) -> Result<Option<CatalogRow>> {
        let row = self.select("revision, format, catalog, placement").await?;
        Ok(row.map(|(revision, format, json, table_mapping)| CatalogRow { revision, format, json, table_mapping }))
    }

    /// Adopts the stored catalog if it is newer, and the index epoch and the sizes of cells.
    pub async fn fetch(&self) -> Result<()> {
        let known_revision = self.get_revision();
        let row = self.select("revision, index_epoch, cell_sizes").await?;
        let (revision, index_epoch, cell_sizes): (_, Option<i64>, Option<HashMap<i64, i32>>) = row.unwrap_or_default();
        match revision {
            Some(revision) if revision > known_revision => self.fetch_revision(revision).await?,
            None if known_revision > 0 => return Err(self.create_stale_error()),
            _ => {}
        }
        self.lease.index_epoch.fetch_max(index_epoch.unwrap_or(0), Relaxed);
        for (table_id, size) in cell_sizes.into_iter().flatten() {
            if let Ok(table) = self.table(table_id.cast_unsigned()) {
                table.max_cell_bytes.fetch_max(size as usize, Relaxed);
            }
        }
        Ok(())
    }

    fn create_stale_error(&self) -> StoreError {
        StoreError::TimedOut(format!("a replica of {} is not up to date", self.name))
    }

    async fn fetch_revision(&self, min_revision: i64) -> Result<()> {
        let row = self.read_row().await?.filter(|row| row.revision >= min_revision);
        let row = row.ok_or_else(|| self.create_stale_error())?;
        if row.format != FORMAT {
            return Err(fault(format_args!("{} has format {}, and this ilion reads {FORMAT}", self.name, row.format)));
        }
        let table_mapping = row.parse_mapping()?;
        if table_mapping.migration.is_some() {
            return Err(self.create_stale_error());
        }
        self.adopt(row.revision, &RawValue::from_string(row.json).map_err(fault)?, &table_mapping);
        // The driver routes by the replication that it knows of.
        let session = self.session.clone();
        tokio::spawn(async move { session.refresh_metadata().await });
        Ok(())
    }

    /// Tells readers that a table has cells as large as those of `row`. Only the size of their pages depends on it.
    pub async fn publish_cell_size(&self, RowEdits { table, max_cell_bytes, .. }: &RowEdits) {
        if *max_cell_bytes <= table.max_cell_bytes.load(Relaxed) {
            return;
        }
        // As the timestamp, the greatest size wins.
        let (name, id, size) = (&self.name, table.id.cast_signed(), max_cell_bytes.next_power_of_two());
        let text = format!("UPDATE {name} USING TIMESTAMP {size} SET cell_sizes[{id}] = {size} WHERE id = 0");
        if Box::pin(run_at_quorum_or_one(&self.session, &text, &())).await.is_ok() {
            table.max_cell_bytes.fetch_max(size, Relaxed);
        }
    }

    /// Removes what [`Self::publish_cell_size`] stored for those of `tables` that the catalog no longer has.
    async fn remove_cell_sizes(&self, tables: &HashMap<TableId, Arc<BackingTable>>) {
        for (id, _) in tables.iter().filter(|(id, table)| table.has_large_cells() && self.table(**id).is_err()) {
            let text = format!("DELETE cell_sizes[{}] FROM {} WHERE id = 0", id.cast_signed(), self.name);
            let _a_stale_size_is_ignored = run_at_quorum_or_one(&self.session, &text, &()).await;
        }
    }

    fn adopt(&self, revision: i64, json: &CatalogJson, table_mapping: &TableMapping) {
        self.known.rcu(|known| {
            if revision <= known.revision {
                return known.clone();
            }
            let tables = table_mapping.tables.iter().map(|(id, def)| {
                let kept = known.tables.get(id).filter(|table| table.def == *def).cloned();
                (*id, kept.unwrap_or_else(|| BackingTable::new(*id, def.clone(), self.session.clone())))
            });
            let has_new_index =
                table_mapping.tables.iter().any(|(id, def)| def.kind == Kind::Index && !known.tables.contains_key(id));
            Arc::new(Known {
                revision,
                json: Some(json.clone()),
                table_mapping: table_mapping.clone(),
                tables: tables.collect(),
                last_index_revision: if has_new_index { revision } else { known.last_index_revision },
            })
        });
    }

    /// Tables are made before the catalog names them, and dropped after it has ceased to.
    pub async fn commit(&self, change: CatalogChange<'_>) -> Result<()> {
        let known = self.known.load_full();
        if known.revision != change.base_revision {
            return Err(StoreError::Conflict);
        }
        let (old, new) = (&known.table_mapping, known.table_mapping.next(&change));
        let made = async {
            for statement in old.statements_for(&new, self.dialect) {
                run_query(&self.session, statement.into(), &()).await?;
            }
            Ok(())
        };
        if let Err(error) = made.await {
            self.drop_unused(&new, old).await;
            return Err(error);
        }
        match self.swap(change.base_revision, FORMAT, change.json.get(), &new).await {
            Ok(()) => {
                self.adopt(change.base_revision + 1, &change.json, &new);
                self.drop_unused(old, &new).await;
                self.remove_cell_sizes(&known.tables).await;
                Ok(())
            }
            Err(StoreError::Conflict) => {
                self.drop_unused(&new, old).await;
                Err(StoreError::Conflict)
            }
            // It may yet take effect, so its tables stay.
            Err(error) => Err(error),
        }
    }

    async fn swap(&self, base_revision: i64, format: i32, json: &str, table_mapping: &TableMapping) -> Result<()> {
        let columns = "revision = ?, format = ?, catalog = ?, placement = ?";
        let text = format!("UPDATE {} SET {columns} WHERE id = 0 IF revision = ?", self.name);
        let table_mapping = serde_json::to_string(table_mapping).map_err(fault)?;
        let values = (base_revision + 1, format, json, table_mapping, (base_revision > 0).then_some(base_revision));
        run_conditional(&self.session, text, &values).await
    }

    /// Stores the catalog of `row` as the next revision, which `row` then names.
    pub async fn replace_row(&self, row: &mut CatalogRow, format: i32, table_mapping: &TableMapping) -> Result<()> {
        self.swap(row.revision, format, &row.json, table_mapping).await.map(|()| row.revision += 1)
    }

    /// What cannot be dropped only takes space, so the log is told and the client is not.
    async fn drop_unused(&self, from: &TableMapping, kept: &TableMapping) {
        let report = |name: &str, outcome: Result<()>| {
            outcome.unwrap_or_else(|error| log::warn!("{name} is no longer used, but was not dropped: {error}"));
        };
        for table in from.tables_not_in(kept) {
            let dropped = run_query(&self.session, format!("DROP TABLE IF EXISTS {table}").into(), &()).await;
            report(table, dropped.map(drop).map_err(Into::into));
        }
        for keyspace in from.keyspaces_not_in(kept) {
            report(keyspace, self.drop_if_empty(keyspace).await);
        }
    }

    pub async fn tables_in(&self, keyspace: &str) -> Result<Vec<String>> {
        let query = "SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?";
        let tables = collect_rows(run_query(&self.session, query.into(), &(keyspace,)).await?)?;
        Ok(tables.into_iter().map(|(table,)| table).collect())
    }

    async fn drop_if_empty(&self, keyspace: &str) -> Result<()> {
        if let Some(table) = self.tables_in(keyspace).await?.first() {
            return Err(fault(format_args!("it still has the table {table:?}")));
        }
        run_query(&self.session, format!("DROP KEYSPACE IF EXISTS {keyspace}").into(), &()).await?;
        Ok(())
    }
}

async fn create(session: &Session, dialect: Dialect, keyspace: &str, table: &str) -> Result<()> {
    let state = session.get_cluster_state();
    let replication = replicas::in_cql(&replicas::get_max_factors(&state));
    // An operator may have made the keyspace, for a user who may not.
    if state.get_keyspace(keyspace).is_none() {
        let creation = dialect.format_keyspace_creation(&format!("\"{keyspace}\""), &replication);
        run_query(session, creation.into(), &()).await?;
    }
    let columns = "id int PRIMARY KEY, revision bigint, format int, catalog text, placement text, index_epoch bigint, \
                   cell_sizes map<bigint, int>";
    let creation = format!("CREATE TABLE IF NOT EXISTS {table} ({columns}) WITH comment = '{COMMENT}'");
    create_shared_table(session, table, &creation).await
}
