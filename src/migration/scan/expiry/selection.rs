//! The CQL columns through which a family's cells can be selected.

use bytes::Bytes;

use crate::migration::chunk::Cell;
use crate::migration::cql::{identifier, table_name};
use crate::model::layout::{Layout, TableColumn};
use crate::model::schema::{ColumnDef, ColumnFamilyDef};
use crate::model::types::composite;

#[derive(Clone)]
pub struct Selection {
    pub table_name: String,
    pub key_columns: Vec<TableColumn>,
    pub clustering_columns: Vec<TableColumn>,
    /// The quoted identifiers of the columns whose `ttl()` is selected.
    pub value_identifiers: Vec<String>,
    /// The declared name of each of those. `None` if the one value column stands for every cell.
    declared_names: Option<Vec<Vec<u8>>>,
    has_composite_key: bool,
    has_composite_names: bool,
    pub is_super: bool,
}

/// Returns the selections to try, in order. A source refuses those that it does not have.
pub fn list_selections(family: &ColumnFamilyDef, release_version: &[u32]) -> Vec<Selection> {
    let columns = if family.storage.is_sparse() { family.columns.clone() } else { Vec::new() };
    let layout = Layout::from_definition(&ColumnFamilyDef { columns, ..family.clone() });
    let dense_selection = Selection {
        table_name: table_name(family),
        key_columns: layout.key().into(),
        clustering_columns: layout.clustering().into(),
        value_identifiers: layout.regular().iter().map(|column| identifier(&column.name)).collect(),
        declared_names: None,
        has_composite_key: layout.has_composite_key,
        has_composite_names: layout.has_composite_names,
        is_super: layout.is_super,
    };

    let declared: Vec<_> = family.columns.iter().filter(|column| !column.validator.is_collection()).collect();
    let select_declared = |format_name: &dyn Fn(&ColumnDef) -> String| {
        let clustering_count = family.storage.get_prefix_component_count() + usize::from(layout.is_super);
        Selection {
            clustering_columns: layout.clustering()[..clustering_count].into(),
            value_identifiers: declared.iter().map(|column| identifier(&format_name(column))).collect(),
            declared_names: Some(declared.iter().map(|column| column.name.clone()).collect()),
            has_composite_names: family.storage.is_sparse(),
            ..dense_selection.clone()
        }
    };
    let mut selections = vec![select_declared(&|column| family.declared_comparator().text(&column.name))];
    // These releases parse an identifier with the comparator, and close the connection if that fails.
    let is_strict = matches!(release_version, [2, 0, (12..), ..] | [2, 1, (2..), ..] | [2, 2, ..]) && !layout.is_super;
    if !is_strict {
        // Here an identifier can be the bytes of the name, and not their text form.
        selections.push(select_declared(&|column| String::from_utf8_lossy(&column.name).into()));
        selections.dedup_by(|a, b| a.value_identifiers == b.value_identifiers);
    }
    if family.storage.is_compact() && (!is_strict || family.aliases.value.is_some()) {
        selections.push(dense_selection);
    }
    selections.retain(|selection| !selection.value_identifiers.is_empty());
    selections
}

fn split_if(is_composite: bool, value: &Bytes) -> Vec<Bytes> {
    if is_composite { composite::split(value).map(|part| value.slice_ref(part)).collect() } else { vec![value.clone()] }
}

impl Selection {
    pub fn split_key(&self, key: &Bytes) -> Vec<Bytes> {
        split_if(self.has_composite_key, key)
    }

    /// Returns the clustering values of `cell`, and the index of its value column if it has one.
    /// A composite name that lacks its last components has fewer values than there are clustering columns.
    pub fn locate_cell(&self, cell: &Cell) -> (Vec<Bytes>, Option<usize>) {
        let mut components = match self.is_super {
            true => vec![cell.super_column.clone(), cell.name.clone()],
            false => split_if(self.has_composite_names, &cell.name),
        };
        let Some(declared_names) = &self.declared_names else { return (components, Some(0)) };
        let column_name = components.get(self.clustering_columns.len());
        let value_index = column_name.and_then(|name| declared_names.iter().position(|declared| declared == name));
        components.truncate(self.clustering_columns.len());
        (components, value_index)
    }
}
