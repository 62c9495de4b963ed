//! The CQL table that backs one table of the store: its prepared statements, and what is known of its contents.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use scylla::client::session::Session;
use scylla::response::query_result::QueryResult;
use scylla::routing::Token;
use scylla::statement::prepared::PreparedStatement;
use sha2::{Digest, Sha256};
use smallvec::SmallVec;
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::failure::driver_level;
use super::scan::get_token;
use super::statements::{BackingStatement, BackingTableDef, FORM_COUNT, Form, Kind, STATEMENT_COUNT, Values};
use crate::model::consistency::Consistency;
use crate::model::ordered::SmallBytes;
use crate::model::partitioner::Partitioner;
use crate::store::{Result, StoreError, TableId};

/// A page is meant to have about this many bytes, and at most this many CQL rows.
pub(super) const PAGE_BYTES: usize = 4 << 20;
const PAGE_CQL_ROWS: usize = 5000;
/// An index's longer values are hashed. Its reader checks each row that it names.
const MAX_INDEX_KEY_BYTES: usize = 1024;

pub(super) struct BackingTable {
    pub id: TableId,
    pub def: BackingTableDef,
    /// As the cluster names it.
    pub keyspace: Arc<str>,
    pub session: Arc<Session>,
    prepared: [[OnceCell<Box<PreparedStatement>>; FORM_COUNT]; STATEMENT_COUNT],
    /// What the pages so far suggest.
    cql_row_bytes: AtomicUsize,
    pub cql_rows_per_row: AtomicUsize,
    /// A bound on the sizes of its large cells, as the catalog has it, or 0 if it has none.
    pub max_cell_bytes: AtomicUsize,
    /// Of the cells that this gateway has written without a TTL, and with one.
    pub max_plain_timestamp: AtomicI64,
    pub max_expiring_timestamp: AtomicI64,
    /// A name near which a read last passed the cluster's limit of tombstones.
    pub dense_name: Mutex<SmallBytes>,
    /// Of an index: keys, each with the name from which a read passed much garbage.
    pub sweep_requests: Mutex<BTreeSet<(Vec<u8>, SmallBytes)>>,
}

impl BackingTable {
    pub fn new(id: TableId, def: BackingTableDef, session: Arc<Session>) -> Arc<Self> {
        Arc::new(Self {
            id,
            keyspace: def.name.split('.').next().unwrap_or_default().into(),
            def,
            session,
            prepared: Default::default(),
            cql_row_bytes: 4096.into(),
            cql_rows_per_row: 8.into(),
            max_cell_bytes: 0.into(),
            max_plain_timestamp: i64::MIN.into(),
            max_expiring_timestamp: i64::MIN.into(),
            dense_name: Mutex::default(),
            sweep_requests: Mutex::default(),
        })
    }

    /// The partition key of the row with this id.
    pub fn key_of(&self, id: &[u8]) -> Vec<u8> {
        match self.def.kind {
            Kind::Index if id.len() > MAX_INDEX_KEY_BYTES => Sha256::digest(id).to_vec(),
            Kind::Index => id.into(),
            _ => Partitioner::Murmur3.key_of(id).into(),
        }
    }

    /// Returns the host ids of the replicas of `key`, ascending. No keyspace has tablets, so the table does not matter.
    pub fn list_replicas(&self, key: &[u8]) -> SmallVec<Uuid, 3> {
        let token = Token::new(get_token(&Partitioner::Murmur3.decorated_key(key)));
        let replicas = self.session.get_cluster_state().get_token_endpoints(&self.keyspace, "", token);
        let mut host_ids: SmallVec<_, 3> = replicas.iter().map(|(node, _)| node.host_id).collect();
        host_ids.sort_unstable();
        host_ids
    }

    pub fn has_large_cells(&self) -> bool {
        self.max_cell_bytes.load(Relaxed) > 0
    }

    pub async fn prepared(&self, statement: BackingStatement, form: Form) -> Result<&PreparedStatement> {
        let slot = &self.prepared[statement as usize][form as usize];
        let prepare = async || {
            let mut prepared = self.session.prepare(self.def.format_statement(statement, form)).await?;
            // The driver sends again only what is idempotent, or what a node has not acted on.
            prepared.set_is_idempotent(statement != BackingStatement::Add && form != Form::Unstamped);
            prepared.set_use_cached_result_metadata(form != Form::Unstamped);
            Ok::<_, StoreError>(Box::new(prepared))
        };
        // Boxed, to keep the future of each request small.
        Ok(slot.get_or_try_init(|| Box::pin(prepare())).await?)
    }

    pub async fn at_level(
        &self,
        statement: BackingStatement,
        form: Form,
        level: Consistency,
    ) -> Result<PreparedStatement> {
        let mut prepared = self.prepared(statement, form).await?.clone();
        prepared.set_consistency(driver_level(level));
        Ok(prepared)
    }

    pub async fn execute(
        &self,
        statement: BackingStatement,
        form: Form,
        values: Values<'_>,
        level: Consistency,
    ) -> Result<QueryResult> {
        Ok(self.session.execute_unpaged(&self.at_level(statement, form, level).await?, values).await?)
    }

    /// Returns a level that reads every replica. `ALL` never succeeds if the replication factor exceeds the nodes.
    pub async fn find_full_level(&self) -> Result<Consistency> {
        let probe = Values::new([&b"any key"[..]]);
        let node_count = self.session.get_cluster_state().get_nodes_info().len();
        match self.execute(BackingStatement::ReadVersion, Form::Plain, probe, Consistency::All).await {
            Err(StoreError::Unavailable { alive: alive @ 1..=3, .. }) if alive as usize == node_count => {
                Ok([Consistency::One, Consistency::Two, Consistency::Three][node_count - 1])
            }
            result => result.map(|_| Consistency::All),
        }
    }

    /// The cluster limits a page only by its CQL rows.
    pub fn page_cql_rows(&self) -> usize {
        (PAGE_BYTES / self.cql_row_bytes.load(Relaxed)).clamp(1, PAGE_CQL_ROWS)
    }

    pub fn note_page(&self, bytes: usize, cql_rows: usize) {
        if let Some(average) = bytes.checked_div(cql_rows) {
            // It follows large CQL rows at once, and forgets them slowly.
            let before = self.cql_row_bytes.load(Relaxed);
            self.cql_row_bytes.store(average.max(before - before / 4).max(1), Relaxed);
        }
    }
}
