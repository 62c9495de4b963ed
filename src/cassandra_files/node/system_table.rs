//! The rows of a system table, from its live cells.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::cassandra_files::small_table::SmallTable;
use crate::cassandra_files::table::TableSchema;
use crate::model::schema::{ColumnFamilyDef, OptionMap};
use crate::model::types::{Type, composite};

type Result<T> = std::result::Result<T, String>;

/// Returns the ID of a system table, and of any table that was created before 2.1.
pub fn derive_table_id(keyspace: &str, table: &str) -> Uuid {
    uuid::Builder::from_md5_bytes(Md5::digest(format!("{keyspace}{table}")).into()).into_uuid()
}

/// Returns a schema that reads the table in any release. A table of Thrift's has no `clustering_count`.
pub fn create_system_schema(keyspace: &str, table: &str, clustering_count: Option<usize>) -> TableSchema {
    let mut definition = ColumnFamilyDef::new(keyspace, table);
    definition.storage = clustering_count.into();
    if let Some(clustering_count) = clustering_count {
        // The last two components are a column's name and a collection's element.
        definition.comparator = Type::Composite(vec![Type::Bytes; clustering_count + 2]);
    }
    TableSchema { id: Some(derive_table_id(keyspace, table)), ..TableSchema::new(definition) }
}

#[derive(Debug, Clone, Default)]
pub struct SystemRow {
    pub key: Vec<u8>,
    pub clustering: Vec<Vec<u8>>,
    pub columns: BTreeMap<Vec<u8>, Vec<u8>>,
    /// The keys and values of each collection that is not frozen. A set has empty values.
    pub collections: BTreeMap<Vec<u8>, BTreeMap<Vec<u8>, Vec<u8>>>,
}

pub fn group_rows(cells: SmallTable, clustering_count: Option<usize>) -> Vec<SystemRow> {
    let mut rows = Vec::new();
    for (key, columns) in cells {
        let Some(clustering_count) = clustering_count else {
            rows.push(SystemRow { key, columns, ..SystemRow::default() });
            continue;
        };
        let mut partition_rows = BTreeMap::new();
        for (name, value) in columns {
            let mut components = composite::split(&name).map(Vec::from);
            let clustering: Vec<_> = components.by_ref().take(clustering_count).collect();
            let create_row = |clustering: &Vec<_>| SystemRow {
                key: key.clone(),
                clustering: clustering.clone(),
                ..SystemRow::default()
            };
            let row = partition_rows.entry(clustering).or_insert_with_key(create_row);
            match (components.next().unwrap_or_default(), components.next()) {
                (column, None) => row.columns.insert(column, value),
                (column, Some(element)) => row.collections.entry(column).or_default().insert(element, value),
            };
        }
        rows.extend(partition_rows.into_values());
    }
    rows
}

pub fn decode_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl SystemRow {
    pub fn get_key_text(&self) -> String {
        decode_text(&self.key)
    }

    pub fn get_clustering_text(&self, index: usize) -> String {
        self.clustering.get(index).map(|value| decode_text(value)).unwrap_or_default()
    }

    /// Returns `KEYSPACE.NAME` for a row of a schema table.
    pub fn get_qualified_name(&self) -> String {
        format!("{}.{}", self.get_key_text(), self.get_clustering_text(0))
    }

    pub fn get_bytes(&self, column: &str) -> Option<&[u8]> {
        self.columns.get(column.as_bytes()).map(Vec::as_slice)
    }

    pub fn get_text(&self, column: &str) -> Option<String> {
        self.get_bytes(column).map(decode_text)
    }

    pub fn require_text(&self, column: &str) -> Result<String> {
        self.get_text(column).ok_or_else(|| self.describe_error(column, "is missing"))
    }

    fn describe_error(&self, column: &str, problem: &str) -> String {
        format!("column {column} of row {} {problem}", self.get_qualified_name().trim_end_matches('.'))
    }

    fn get_array<const N: usize>(&self, column: &str) -> Result<Option<[u8; N]>> {
        let array = self.get_bytes(column).filter(|bytes| !bytes.is_empty()).map(<[u8; N]>::try_from).transpose();
        array.map_err(|_| self.describe_error(column, &format!("does not have {N} bytes")))
    }

    pub fn get_bool(&self, column: &str) -> Result<Option<bool>> {
        Ok(self.get_array(column)?.map(|[byte]| byte != 0))
    }

    pub fn get_i32(&self, column: &str) -> Result<Option<i32>> {
        Ok(self.get_array(column)?.map(i32::from_be_bytes))
    }

    pub fn get_i64(&self, column: &str) -> Result<Option<i64>> {
        Ok(self.get_array(column)?.map(i64::from_be_bytes))
    }

    pub fn get_f64(&self, column: &str) -> Result<Option<f64>> {
        Ok(self.get_array(column)?.map(f64::from_be_bytes))
    }

    pub fn get_uuid(&self, column: &str) -> Result<Option<Uuid>> {
        Ok(self.get_array(column)?.map(Uuid::from_bytes))
    }

    /// Returns the default value for a column that is missing or `null`.
    pub fn get_json<T: DeserializeOwned + Default>(&self, column: &str) -> Result<T> {
        let value = serde_json::from_slice::<Option<T>>(self.get_bytes(column).unwrap_or(b"null"));
        value
            .map(Option::unwrap_or_default)
            .map_err(|cause| self.describe_error(column, &format!("is invalid: {cause}")))
    }

    /// Returns the keys and values of a collection that is not frozen.
    pub fn get_elements(&self, column: &str) -> impl Iterator<Item = (&Vec<u8>, &Vec<u8>)> {
        self.collections.get(column.as_bytes()).into_iter().flatten()
    }

    /// The cells of a list are named by time UUIDs, and are in the order of those.
    pub fn get_text_list(&self, column: &str) -> Vec<String> {
        let mut cells: Vec<_> = self.get_elements(column).collect();
        cells.sort_by_cached_key(|(name, _)| Type::TimeUuid.sort_key(name));
        cells.into_iter().map(|(_, value)| decode_text(value)).collect()
    }

    pub fn get_text_set(&self, column: &str) -> Vec<String> {
        self.get_elements(column).map(|(element, _)| decode_text(element)).collect()
    }

    /// Returns the elements of a frozen set, or the alternating keys and values of a frozen map.
    pub fn get_frozen_items(&self, column: &str) -> Result<Vec<String>> {
        // The first four bytes are the element count.
        let mut remaining = self.get_bytes(column).and_then(|bytes| bytes.get(4..)).unwrap_or_default();
        let mut items = Vec::new();
        while !remaining.is_empty() {
            let item = remaining
                .split_first_chunk()
                .and_then(|(length, tail)| tail.split_at_checked(u32::from_be_bytes(*length) as usize));
            let (item, tail) = item.ok_or_else(|| self.describe_error(column, "is not a frozen collection"))?;
            items.push(decode_text(item));
            remaining = tail;
        }
        Ok(items)
    }

    pub fn get_frozen_map(&self, column: &str) -> Result<OptionMap> {
        Ok(self.get_frozen_items(column)?.as_chunks().0.iter().cloned().map(|[key, value]| (key, value)).collect())
    }
}

#[cfg(test)]
impl SystemRow {
    pub fn new(key: impl Into<Vec<u8>>, clustering: &[&str]) -> Self {
        Self { key: key.into(), clustering: clustering.iter().map(|&value| value.into()).collect(), ..Self::default() }
    }

    pub fn with(mut self, column: &str, value: impl Into<Vec<u8>>) -> Self {
        self.columns.insert(column.into(), value.into());
        self
    }

    pub fn with_element(mut self, column: &str, element: &str, value: impl Into<Vec<u8>>) -> Self {
        self.collections.entry(column.into()).or_default().insert(element.into(), value.into());
        self
    }

    pub fn with_frozen_items(self, column: &str, items: &[&str]) -> Self {
        let items = items.iter().flat_map(|item| (item.len() as u32).to_be_bytes().into_iter().chain(item.bytes()));
        self.with(column, [0; 4].into_iter().chain(items).collect::<Vec<_>>())
    }
}
