//! The catalog as it passes to and from a store, which does not parse it.

use std::path::PathBuf;

use serde_json::value::RawValue;

use super::{TableDefinition, TableHandle};
use crate::model::schema::KeyspaceDef;

pub type CatalogJson = Box<RawValue>;

#[derive(Clone)]
pub struct StoredCatalog {
    pub revision: i64,
    pub json: CatalogJson,
    /// The file or table that it was read from, for error messages.
    pub origin: PathBuf,
}

pub struct CatalogChange<'a> {
    pub json: CatalogJson,
    /// The revision that this catalog was derived from, or 0 for the first.
    pub base_revision: i64,
    pub keyspaces: Vec<&'a KeyspaceDef>,
    pub tables: Vec<(&'a TableHandle, TableDefinition<'a>)>,
}
