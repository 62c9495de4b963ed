//! Cassandra's rules, once: validation, the catalog, counters, indexes and conditional writes.
//! A protocol reaches all of it through a [`Session`].

pub mod activity;
pub mod admin;
pub mod auth;
mod backoff;
mod bulk_load;
mod cas;
mod catalog;
mod consistency;
mod controls;
mod cql_rows;
mod ddl;
mod drop_column;
mod error;
mod exact;
mod family_rules;
mod filter;
mod index;
mod keyspace_rules;
mod names;
mod read;
mod refresh;
mod request;
mod roles;
mod scan;
mod schema_events;
mod schema_load;
mod selection;
mod session;
mod snapshots;
mod splits;
pub mod status;
mod timestamps;
mod trace;
mod user_import;
mod user_types;
mod users;
mod virtual_table;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, broadcast};
use uuid::Uuid;

use self::activity::Calls;
use self::auth::{AccessLevel, Logins, RequiredPermission};
pub use self::backoff::ConflictBackoff;
pub use self::bulk_load::check_family_definition;
pub use self::cas::Cas;
pub use self::catalog::{Catalog, ColumnFamily, Keyspace, SYSTEM_KEYSPACES};
use self::controls::Controls;
pub use self::cql_rows::*;
pub use self::error::{DbError, Result};
pub use self::exact::*;
pub use self::keyspace_rules::{KeyspaceRequest, replication_factor};
pub use self::names::{ColumnParent, Encoded};
pub use self::read::Read;
pub use self::refresh::StaleCatalogRetry;
pub use self::request::*;
pub use self::roles::{RoleManager, RoleOptions, RoleSummary};
pub use self::schema_events::{SchemaChangeType, SchemaEvent, SchemaTarget};
pub use self::schema_load::SchemaLoadStart;
pub use self::selection::{Count, Output};
pub use self::session::Session;
pub use self::snapshots::SnapshotSummary;
pub use self::splits::Split;
use self::timestamps::TimestampUnitChecker;
use self::trace::Traces;
pub use self::trace::{Trace, Tracer};
pub use self::user_import::UserImportReport;
pub use self::users::{CreatorGrants, FIRST_SUPERUSER, STOCK_PASSWORD};
pub use self::virtual_table::{VirtualTable, VirtualTableBuilder};
pub use self::write::{RowWrite, Write};
use crate::bail_invalid;
use crate::model::clock::{Clock, SystemClock, UniqueClock};
pub use crate::model::consistency::Consistency;
use crate::model::partitioner::Partitioner;
use crate::store::{AnyStore, CommitToken, LocalAdmin, Store};

#[derive(Clone)]
pub struct Config {
    pub clock: Arc<dyn Clock>,
    /// `None` takes the data directory's, or the default for a new one.
    pub partitioner: Option<Partitioner>,
    pub node: Node,
    /// Whether data is kept in a snapshot before it is truncated, dropped or replaced.
    pub auto_snapshot: bool,
    /// Whether clients may take checkpoints, roll back and move the clock.
    pub test_controls: bool,
    /// `None` lets anyone do anything.
    pub logins: Option<Arc<Logins>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            partitioner: None,
            node: Node::default(),
            auto_snapshot: false,
            test_controls: false,
            logins: None,
        }
    }
}

/// How this server describes itself.
#[derive(Debug, Clone)]
pub struct Node {
    pub cluster_name: String,
    pub datacenter: String,
    pub rack: String,
    /// Whether it meets every consistency level, whatever the replication factor.
    pub skip_replica_check: bool,
    pub serves_thrift: bool,
    pub serves_native_protocol: bool,
}

impl Default for Node {
    fn default() -> Self {
        Self {
            cluster_name: "Test Cluster".into(),
            datacenter: "datacenter1".into(),
            rack: "rack1".into(),
            skip_replica_check: false,
            serves_thrift: true,
            serves_native_protocol: false,
        }
    }
}

pub struct Db {
    pub node: Node,
    pub partitioner: Partitioner,
    /// Each protocol counts its calls here.
    pub calls: Calls,
    pub start_second: i64,
    auto_snapshot: bool,
    logins: Option<Arc<Logins>>,
    /// Dropped before the store, whose lock covers the checkpoints' files.
    controls: Option<Controls>,
    store: AnyStore,
    /// The real time. Clients' cells expire by [`Self::client_second`].
    clock: Arc<dyn Clock>,
    /// Gives the timestamps of CQL writes, `cas` and `now()`.
    unique_clock: UniqueClock,
    catalog: ArcSwap<Catalog>,
    /// Held while one catalog change is derived and committed, but not during an index build.
    schema_lock: Mutex<()>,
    /// Tells this process from the others that use the store.
    instance_id: Uuid,
    is_loading_schema: AtomicBool,
    is_stopping: AtomicBool,
    timestamp_unit_checker: TimestampUnitChecker,
    traces: Traces,
    schema_events: broadcast::Sender<Arc<SchemaEvent>>,
}

impl Db {
    pub async fn open(store: AnyStore, config: Config) -> Result<Arc<Self>> {
        let (catalog, clock) = (Catalog::load(&store, config.partitioner).await?, config.clock);
        let db = Self {
            node: config.node,
            partitioner: catalog.partitioner,
            calls: Calls::default(),
            start_second: clock.second(),
            auto_snapshot: config.auto_snapshot,
            logins: config.logins,
            controls: config.test_controls.then(Controls::default),
            store,
            unique_clock: UniqueClock::new(clock.clone()),
            clock,
            catalog: ArcSwap::from_pointee(Catalog { revision: 0, ..catalog.clone() }),
            schema_lock: Mutex::new(()),
            instance_id: Uuid::new_v4(),
            is_loading_schema: false.into(),
            is_stopping: false.into(),
            timestamp_unit_checker: TimestampUnitChecker::default(),
            traces: Traces::default(),
            schema_events: broadcast::Sender::new(schema_events::BACKLOG),
        };
        db.install(catalog);
        Ok(db.into())
    }

    pub fn store(&self) -> &AnyStore {
        &self.store
    }

    fn get_local_admin(&self) -> Result<&dyn LocalAdmin> {
        self.store
            .get_local_admin()
            .map_or_else(|| bail_invalid!("a gateway has no files; use the cluster's own nodetool"), Ok)
    }

    /// Cancels index builds, so that the requests in flight end soon.
    pub fn begin_shutdown(&self) {
        self.is_stopping.store(true, Relaxed);
    }

    /// No write may be in flight, and later ones are refused.
    pub fn close(&self) -> Result<()> {
        Ok(self.store.close()?)
    }

    pub fn needs_login(&self) -> bool {
        self.logins.is_some()
    }

    /// Waits until a write may be reported as done.
    pub async fn acknowledge(&self, token: CommitToken) -> Result<()> {
        Ok(self.store.wait_durable(token).await?)
    }

    /// This node's place in the ring. Being the only node, it owns all of it.
    pub fn token(&self) -> String {
        self.partitioner.token_text(self.catalog.load().host_id.as_bytes())
    }
}
