//! Finds keyspaces and column families by name, and remembers the families that are in use.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::calls::Connection;
use super::family::CliColumnFamily;
use crate::client::calls;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::Type;
use crate::protocol::thrift::definitions::to_cf_def;
use crate::protocol::thrift::generated::{CfDef, Compression, ConsistencyLevel, KsDef};

#[derive(Default)]
pub struct Keyspaces {
    current: Option<String>,
    /// Of the current keyspace. It is filled when data is first read or written, not by schema changes.
    families: HashMap<String, CliColumnFamily>,
    /// By keyspace and family, the part of each and its type.
    assumptions: HashMap<(String, String), HashMap<String, Type>>,
}

impl Keyspaces {
    pub fn current(&self) -> Result<&str> {
        self.current.as_deref().context("Not authorized to a working keyspace.")
    }

    pub fn enter(&mut self, server: &mut Connection, name: &str) -> Result<()> {
        let name = require_keyspace(server, name)?.name;
        server.send(calls::set_keyspace(&name))?;
        self.forget_families();
        self.current = Some(name);
        Ok(())
    }

    pub fn leave(&mut self) {
        self.forget_families();
        self.current = None;
    }

    pub fn forget_families(&mut self) {
        self.families.clear();
    }

    /// The server's present definition of a family in the current keyspace.
    pub fn find_definition(&self, server: &mut Connection, name: &str) -> Result<Option<CfDef>> {
        let families = require_keyspace(server, self.current()?)?.cf_defs;
        Ok(find(families, |def| &def.name, name))
    }

    pub fn definition(&self, server: &mut Connection, name: &str) -> Result<CfDef> {
        self.find_definition(server, name)?.with_context(|| not_found(name))
    }

    /// Returns the family's own spelling of its name.
    pub fn assume(&mut self, server: &mut Connection, family: &str, part: String, data_type: Type) -> Result<String> {
        let family = self.family(server, family)?;
        family.assume(&part, data_type.clone())?;
        let name = family.name.clone();
        let assumed = self.assumptions.entry((self.current()?.to_owned(), name.clone())).or_default();
        assumed.insert(part.to_ascii_lowercase(), data_type);
        Ok(name)
    }

    pub fn family(&mut self, server: &mut Connection, name: &str) -> Result<&mut CliColumnFamily> {
        if self.known_as(name).is_none() {
            self.load(server, name)?;
        }
        self.known_as(name).and_then(|name| self.families.get_mut(&name)).with_context(|| not_found(name))
    }

    fn known_as(&self, name: &str) -> Option<String> {
        let exact = self.families.get_key_value(name).map(|(known, _)| known);
        exact.or_else(|| find(self.families.keys(), |known| known, name)).cloned()
    }

    /// Reads all the families that are not known yet.
    fn load(&mut self, server: &mut Connection, requested: &str) -> Result<()> {
        let keyspace = self.current()?.to_owned();
        let mut definitions = require_keyspace(server, &keyspace)?.cf_defs;
        if find(&definitions, |def| &def.name, requested).is_none() {
            // A server before 1.2 has no such call, and no such tables.
            definitions.extend(cql3_tables(server, &keyspace).unwrap_or_default());
        }
        for def in definitions {
            let mut family = CliColumnFamily::new(&def);
            for (part, data_type) in self.assumptions.get(&(keyspace.clone(), def.name.clone())).into_iter().flatten() {
                family.assume(part, data_type.clone())?;
            }
            self.families.entry(def.name).or_insert(family);
        }
        Ok(())
    }
}

fn not_found(family: &str) -> String {
    format!("{family:.100} not found in current keyspace.")
}

/// The item of that name, or else the only one whose name differs in case alone.
fn find<T>(items: impl IntoIterator<Item = T>, name_of: impl Fn(&T) -> &String, name: &str) -> Option<T> {
    let mut alike: Vec<T> = items.into_iter().filter(|item| name_of(item).eq_ignore_ascii_case(name)).collect();
    if alike.len() > 1 {
        alike.retain(|item| name_of(item) == name);
    }
    alike.pop()
}

/// In order of name.
pub fn all_keyspaces(server: &mut Connection) -> Result<Vec<KsDef>> {
    let mut keyspaces = server.send(calls::describe_keyspaces())?;
    keyspaces.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(keyspaces)
}

pub fn find_keyspace(server: &mut Connection, name: &str) -> Result<Option<KsDef>> {
    match server.send_lookup(calls::describe_keyspace(name))? {
        None => Ok(find(all_keyspaces(server)?, |def| &def.name, name)),
        found => Ok(found),
    }
}

pub fn require_keyspace(server: &mut Connection, name: &str) -> Result<KsDef> {
    find_keyspace(server, name)?.with_context(|| format!("Keyspace '{name:.100}' not found."))
}

/// A definition with every default.
pub fn new_definition(keyspace: &str, name: &str) -> CfDef {
    to_cf_def(&ColumnFamilyDef::new(keyspace, name))
}

/// `describe_keyspace` leaves out the tables of CQL 3, but their cells can be read and written.
fn cql3_tables(server: &mut Connection, keyspace: &str) -> Result<Vec<CfDef>> {
    let query = format!(
        "SELECT columnfamily_name, comparator, default_validator, key_validator \
         FROM system.schema_columnfamilies WHERE keyspace_name='{}'",
        keyspace.replace('\'', "''")
    );
    let result = server.send(calls::execute_cql3_query(&query, Compression::NONE, ConsistencyLevel::ONE))?;
    let rows = result.rows.unwrap_or_default();
    let tables = rows.into_iter().filter_map(|row| {
        let mut texts = row.columns.into_iter().map(|column| String::from_utf8(column.value?).ok());
        let def = new_definition(keyspace, &texts.next()??);
        Some(CfDef {
            comparator_type: texts.next()?,
            default_validation_class: texts.next()?,
            key_validation_class: texts.next()?,
            ..def
        })
    });
    Ok(tables.collect())
}
