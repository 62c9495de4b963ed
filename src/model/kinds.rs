//! The kinds of tables and of their columns.

use serde::{Deserialize, Serialize};

/// How a table's cells map to CQL rows. It follows from the [`TableStorage`], the comparator and the declared columns,
/// so a Thrift update can change a compact table's kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableKind {
    /// A CQL row is the cells whose names start with its clustering values. A column's name follows
    /// those, and then a collection's element. The cell with an empty one marks that it exists.
    Sparse,
    /// A CQL row is a row, and its columns are the declared ones.
    StaticCompact,
    /// A CQL row is a cell, and its name is the clustering values.
    Dense,
}

/// The structure of a table's cell names, which is fixed at creation. It is stored as the optional
/// `clustering_column_count`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<usize>", into = "Option<usize>")]
pub enum TableStorage {
    /// A Thrift column family, or a CQL 3 table `WITH COMPACT STORAGE`. A declared column's name is a whole cell name.
    #[default]
    Compact,
    /// Any other CQL 3 table. A cell name is the clustering values, and then the column's name.
    Sparse { clustering_column_count: usize },
}

impl TableStorage {
    #[inline]
    pub fn is_compact(&self) -> bool {
        matches!(self, Self::Compact)
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse { .. })
    }

    /// Returns how many components of a cell name precede a declared column's name.
    #[inline]
    pub fn get_prefix_component_count(&self) -> usize {
        match *self {
            Self::Compact => 0,
            Self::Sparse { clustering_column_count } => clustering_column_count,
        }
    }
}

impl From<Option<usize>> for TableStorage {
    fn from(stored: Option<usize>) -> Self {
        stored.map_or(Self::Compact, |clustering_column_count| Self::Sparse { clustering_column_count })
    }
}

impl From<TableStorage> for Option<usize> {
    fn from(storage: TableStorage) -> Self {
        storage.is_sparse().then(|| storage.get_prefix_component_count())
    }
}

/// A column's kind, with its index among the table's columns of that kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ColumnKind {
    PartitionKey(usize),
    Clustering(usize),
    Regular(usize),
}

/// What an index or a restriction looks at in a column. A set's elements are its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnPart {
    Whole,
    Keys,
    Values,
    Entries,
}

impl ColumnPart {
    /// Returns the index option with which Cassandra stores it.
    pub fn get_option_name(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Keys => Some("index_keys"),
            Self::Values => Some("index_values"),
            Self::Entries => Some("index_keys_and_values"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::schema::ColumnFamilyDef;

    #[test]
    fn storage_is_stored_as_record_depth() {
        let cases = [
            (TableStorage::Compact, None),
            (TableStorage::Sparse { clustering_column_count: 0 }, Some(json!(0))),
            (TableStorage::Sparse { clustering_column_count: 2 }, Some(json!(2))),
        ];
        for (storage, expected) in cases {
            let def = ColumnFamilyDef { storage, ..ColumnFamilyDef::new("Ks", "Cf") };
            let stored = json!(def);
            assert_eq!(stored.get("record_depth"), expected.as_ref());
            assert_eq!(serde_json::from_value::<ColumnFamilyDef>(stored).unwrap(), def);
        }
    }
}
