//! What differs between one catalog and the next, for the clients that want to be told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::sync::broadcast;

use super::{Catalog, Db, Keyspace, Result, Session};
use crate::model::schema::KeyspaceDef;

/// How far a listener may fall behind.
pub(super) const BACKLOG: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaChangeType {
    Created,
    Updated,
    Dropped,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SchemaEvent {
    pub change_type: SchemaChangeType,
    pub keyspace: String,
    pub target: SchemaTarget,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SchemaTarget {
    Keyspace,
    Table(String),
    UserType(String),
}

impl Session {
    pub fn schema_events(&self) -> Result<broadcast::Receiver<Arc<SchemaEvent>>> {
        self.authorize(super::RequiredPermission::Login).map(|()| self.db.schema_events.subscribe())
    }
}

impl Db {
    /// Makes a catalog that is already stored the one in force, unless a later one is.
    pub(super) fn install(&self, mut new: Catalog) {
        if self.logins.is_some() {
            new.add_system_keyspace(super::catalog::SYSTEM_AUTH);
        }
        new.hide_keyspaces_from(self.instance_id);
        let new = Arc::new(new);
        let old = self.catalog.rcu(|old| if old.revision < new.revision { new.clone() } else { old.clone() });
        if old.revision >= new.revision || old.version == new.version || self.schema_events.receiver_count() == 0 {
            return;
        }
        let no_keyspace = (BTreeMap::new(), BTreeMap::new());
        for (keyspace, before, after) in pairs(&old.keyspaces, &new.keyspaces) {
            let announce = |change_type: Option<_>, target| {
                if let Some(change_type) = change_type {
                    let event = SchemaEvent { change_type, keyspace: keyspace.clone(), target };
                    let _all_may_have_left = self.schema_events.send(event.into());
                }
            };
            let get_settings = |keyspace: &Keyspace| KeyspaceDef { user_types: [].into(), ..(*keyspace.def).clone() };
            announce(get_change_type(before.map(get_settings), after.map(get_settings)), SchemaTarget::Keyspace);
            let Some(after) = after else { continue };
            let (old_types, old_families) =
                before.map_or((&no_keyspace.0, &no_keyspace.1), |before| (&before.def.user_types, &before.families));
            for (name, before, after) in pairs(old_types, &after.def.user_types) {
                announce(get_change_type(before, after), SchemaTarget::UserType(name.clone()));
            }
            for (name, before, after) in pairs(old_families, &after.families) {
                let change_type = get_change_type(before.map(|family| &family.def), after.map(|family| &family.def));
                announce(change_type, SchemaTarget::Table(name.clone()));
            }
        }
    }
}

fn pairs<'a, T>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().map(|name| (name, old.get(name), new.get(name)))
}

fn get_change_type<T: PartialEq>(before: Option<T>, after: Option<T>) -> Option<SchemaChangeType> {
    match (before, after) {
        (None, _) => Some(SchemaChangeType::Created),
        (_, None) => Some(SchemaChangeType::Dropped),
        (before, after) => (before != after).then_some(SchemaChangeType::Updated),
    }
}
