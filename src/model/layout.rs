//! How a column family looks as a CQL 3 table.
//!
//! A row of the table is called a *CQL row* here, because a *row* is a whole partition.

use super::kinds::ColumnPart;
pub use super::kinds::{ColumnKind, TableKind};
use super::ordered::SmallBytes;
use super::schema::ColumnFamilyDef;
use super::types::Type;

#[derive(Debug, Clone, PartialEq)]
pub struct TableColumn {
    pub name: String,
    pub data_type: Type,
    pub kind: ColumnKind,
    /// Of a declared column: its name in the definition.
    pub declared_name: Vec<u8>,
    /// Of a declared or an indexed column: its name as the store has it.
    pub stored_name: SmallBytes,
    pub indexed_part: Option<ColumnPart>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Layout {
    pub keyspace: String,
    pub name: String,
    pub table_kind: TableKind,
    /// The key's columns, the clustering columns, then the static and the other ones by name, as `SELECT *` has them.
    pub columns: Vec<TableColumn>,
    /// The positions of the columns, sorted by name.
    by_name: Vec<usize>,
    key_count: usize,
    clustering_count: usize,
    /// The static columns are the first of [`Self::regular`].
    pub static_count: usize,
    pub has_composite_key: bool,
    pub has_composite_names: bool,
    /// The two clustering columns of a super family are its super columns and its subcolumns.
    pub is_super: bool,
    pub is_counter: bool,
}

impl Layout {
    pub fn from_definition(def: &ColumnFamilyDef) -> Self {
        let parts = |data_type: &Type| {
            if let Type::Composite(parts) = data_type { parts.clone() } else { vec![data_type.clone()] }
        };
        let has_composite_names = matches!(def.comparator, Type::Composite(_)) && !def.is_super();
        let table_kind = def.get_kind();
        let clustering = match (table_kind, &def.subcomparator) {
            (TableKind::Sparse, _) => {
                parts(&def.comparator).into_iter().take(def.storage.get_prefix_component_count()).collect()
            }
            (TableKind::Dense, Some(subcomparator)) => vec![def.comparator.clone(), subcomparator.clone()],
            (TableKind::Dense, None) => parts(&def.comparator),
            (TableKind::StaticCompact, _) => Vec::new(),
        };
        let key = parts(&def.key_validator);
        let (key_count, clustering_count) = (key.len(), clustering.len());

        let aliased = |alias: Option<&String>, default: String, data_type, kind| TableColumn {
            name: alias.cloned().unwrap_or(default),
            data_type,
            kind,
            declared_name: Vec::new(),
            stored_name: SmallBytes::new(),
            indexed_part: None,
        };
        let mut columns = Vec::new();
        for (index, data_type) in key.into_iter().enumerate() {
            let default = if index == 0 { "key".into() } else { format!("key{}", index + 1) };
            columns.push(aliased(def.key_aliases().get(index), default, data_type, ColumnKind::PartitionKey(index)));
        }
        for (index, data_type) in clustering.into_iter().enumerate() {
            columns.push(aliased(
                def.aliases.clustering.get(index),
                format!("column{}", index + 1),
                data_type,
                ColumnKind::Clustering(index),
            ));
        }
        for column in &mut columns {
            if def.indexed_key_columns.iter().any(|indexed| indexed.name == column.name.as_bytes()) {
                column.indexed_part = Some(ColumnPart::Whole);
                column.stored_name = def.stored_name(column.name.as_bytes()).unwrap_or_default();
            }
        }
        if table_kind != TableKind::Dense {
            let mut declared: Vec<_> = def.columns.iter().collect();
            declared.sort_by_key(|column| (!column.is_static, &column.name));
            columns.extend(declared.into_iter().enumerate().map(|(index, column)| TableColumn {
                name: def.declared_comparator().text(&column.name),
                data_type: column.validator.clone(),
                kind: ColumnKind::Regular(index),
                declared_name: column.name.clone(),
                stored_name: def.stored_name(&column.name).unwrap_or_default(),
                indexed_part: column.get_indexed_part(),
            }));
        } else if def.aliases.value.as_deref() != Some("") {
            let data_type = def.default_validator.clone();
            columns.push(aliased(def.aliases.value.as_ref(), "value".into(), data_type, ColumnKind::Regular(0)));
        }
        let mut by_name = Vec::from_iter(0..columns.len());
        by_name.sort_by_key(|&index| &columns[index].name);
        Self {
            keyspace: def.keyspace.clone(),
            name: def.name.clone(),
            table_kind,
            columns,
            by_name,
            key_count,
            clustering_count,
            static_count: def.columns.iter().filter(|column| column.is_static).count(),
            has_composite_key: matches!(def.key_validator, Type::Composite(_)),
            has_composite_names,
            is_super: def.is_super(),
            is_counter: def.is_counter(),
        }
    }

    pub fn key(&self) -> &[TableColumn] {
        &self.columns[..self.key_count]
    }

    pub fn clustering(&self) -> &[TableColumn] {
        &self.columns[self.key_count..][..self.clustering_count]
    }

    pub fn regular(&self) -> &[TableColumn] {
        &self.columns[self.key_count + self.clustering_count..]
    }

    pub fn get_column(&self, kind: ColumnKind) -> &TableColumn {
        match kind {
            ColumnKind::PartitionKey(index) => &self.key()[index],
            ColumnKind::Clustering(index) => &self.clustering()[index],
            ColumnKind::Regular(index) => &self.regular()[index],
        }
    }

    /// Takes an index into [`Self::regular`].
    #[inline]
    pub fn is_static(&self, column_index: usize) -> bool {
        column_index < self.static_count
    }

    pub fn primary_key(&self) -> &[TableColumn] {
        &self.columns[..self.key_count + self.clustering_count]
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        let first = self.by_name.partition_point(|&index| *self.columns[index].name < *name);
        self.by_name.get(first).map(|&index| &self.columns[index]).filter(|column| column.name == name)
    }
}

impl TableColumn {
    pub fn is_descending(&self) -> bool {
        matches!(self.data_type, Type::Reversed(_))
    }
}
