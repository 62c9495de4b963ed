//! What an operator can ask of a running server.

use serde::{Deserialize, Serialize};

use super::auth::Roles;
use super::snapshots::SnapshotSummary;
use super::status::{RowSizes, Status};
use super::{Catalog, RequiredPermission, Result, Session, UserImportReport};

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// All memtables flush together, so the scope is only checked.
    Flush(Scope),
    Compact(Scope),
    /// Flushes, and refuses writes until a restart.
    Drain,
    /// Of the whole server, so the scope is only checked.
    Status(Scope),
    RowSizes {
        keyspace: String,
        family: String,
    },
    /// Without a name, it is named after the time.
    Snapshot {
        name: Option<String>,
        scope: Scope,
    },
    ListSnapshots,
    RestoreSnapshot {
        name: String,
    },
    /// Without a name, all that hold only these keyspaces.
    ClearSnapshots {
        name: Option<String>,
        keyspaces: Vec<String>,
    },
    /// With their password hashes.
    ExportUsers,
    ImportUsers(Roles),
}

/// Some column families. An empty list stands for all.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Scope {
    pub keyspaces: Vec<String>,
    pub families: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Done,
    Status(Box<Status>),
    RowSizes(RowSizes),
    Snapshots(Vec<SnapshotSummary>),
    Users(Roles),
    ImportedUsers(UserImportReport),
}

impl Scope {
    /// The part of the catalog that it names.
    pub(super) fn select_from(&self, catalog: &Catalog) -> Result<Catalog> {
        for keyspace in &self.keyspaces {
            let keyspace = catalog.keyspace(keyspace)?;
            self.families.iter().try_for_each(|family| keyspace.family(family).map(drop))?;
        }
        let is_named = |list: &[String], name: &String| list.is_empty() || list.contains(name);
        let mut part = catalog.clone();
        part.keyspaces.retain(|name, keyspace| {
            keyspace.families.retain(|name, _| is_named(&self.families, name));
            is_named(&self.keyspaces, name)
        });
        Ok(part)
    }
}

impl Session {
    /// Returns when the work is done.
    pub async fn administer(&self, command: Command) -> Result<Report> {
        self.authorize(RequiredPermission::Administration)?;
        let db = &*self.db;
        match command {
            Command::Flush(scope) => {
                scope.select_from(&db.catalog.load()).and_then(|_| Ok(db.get_local_admin()?.flush()?))?
            }
            Command::Compact(scope) => {
                let catalog = scope.select_from(&db.catalog.load())?;
                db.get_local_admin()?.compact(&catalog.get_tables())?;
            }
            Command::Drain => {
                db.get_local_admin()?.drain()?;
                log::info!("drained; reads go on, and writes are refused until a restart");
            }
            Command::Status(scope) => {
                return scope.select_from(&db.catalog.load()).map(|_| Report::Status(db.status().into()));
            }
            Command::RowSizes { keyspace, family } => {
                return db
                    .row_sizes(db.catalog.load_full().keyspace(&keyspace)?.family(&family)?)
                    .await
                    .map(Report::RowSizes);
            }
            Command::Snapshot { name, scope } => {
                return Ok(Report::Snapshots(vec![db.take_snapshot(name, &scope).await?]));
            }
            Command::ListSnapshots => return db.list_snapshots().await.map(Report::Snapshots),
            Command::RestoreSnapshot { name } => return Ok(Report::Snapshots(vec![db.restore_snapshot(&name).await?])),
            Command::ClearSnapshots { name, keyspaces } => {
                return db.clear_snapshots(name.as_deref(), &keyspaces).await.map(Report::Snapshots);
            }
            Command::ExportUsers => return db.export_users().map(Report::Users),
            Command::ImportUsers(users) => return db.import_users(users).await.map(Report::ImportedUsers),
        }
        Ok(Report::Done)
    }
}
