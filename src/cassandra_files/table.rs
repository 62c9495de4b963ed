//! What the readers need to know about a table.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::partition::ReplayPosition;
use super::unfiltered::RowSchema;
use crate::model::schema::ColumnFamilyDef;
use crate::model::types::composite;

#[derive(Debug, Clone, PartialEq)]
pub struct TableSchema {
    pub definition: ColumnFamilyDef,
    /// Identifies the table in commit logs from 1.2, and in directory names from 2.1.
    pub id: Option<Uuid>,
    /// Identifies the table in commit logs up to 1.1.
    pub legacy_id: Option<i32>,
    /// From `system.local.truncated_at`. Commit log entries up to and including this position are truncated.
    pub truncation: Option<ReplayPosition>,
    /// For each column of `ALTER TABLE DROP`, the last timestamp of its dropped cells.
    pub dropped_columns: BTreeMap<Vec<u8>, i64>,
    /// Set if the table is in the schema of 3.0 or later.
    pub row_schema: Option<RowSchema>,
}

impl TableSchema {
    pub fn new(definition: ColumnFamilyDef) -> Self {
        Self {
            definition,
            id: None,
            legacy_id: None,
            truncation: None,
            dropped_columns: BTreeMap::new(),
            row_schema: None,
        }
    }

    /// Whether a cell with this raw name and timestamp belongs to a dropped column.
    #[inline]
    pub fn is_dropped(&self, cell_name: &[u8], timestamp: i64) -> bool {
        if self.dropped_columns.is_empty() {
            return false;
        }
        let clustering_count = Option::from(self.definition.storage);
        let column_name = clustering_count.and_then(|count| composite::split(cell_name).nth(count));
        column_name.is_some_and(|column_name| self.is_column_dropped(column_name, timestamp))
    }

    #[inline]
    pub(super) fn is_column_dropped(&self, column_name: &[u8], timestamp: i64) -> bool {
        self.dropped_columns.get(column_name).is_some_and(|&last_timestamp| timestamp <= last_timestamp)
    }
}
