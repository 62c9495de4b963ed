//! Which value of a cell an index, or a condition, looks at.

use serde::{Deserialize, Serialize};

use crate::model::kinds::{ColumnKind, ColumnPart};
use crate::model::ordered::{self, SmallBytes};
use crate::model::partitioner::Partitioner;
use crate::model::types::{Type, composite, split_fields};

/// With any but `Cell`, each cell of the column has an index entry. For a part of the primary key, that is each cell
/// of the CQL row. An entry then expires and is deleted with one cell, as those of `Cell` are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::db) enum ValueSource {
    /// The value of a column that has one cell.
    #[default]
    Cell,
    /// A set's element or a map's key.
    ElementName,
    /// A list's element or a map's value.
    ElementValue,
    /// A map's key and value.
    Entry,
    KeyComponent(usize, Partitioner),
    ClusteringComponent(usize),
}

/// A cell of a CQL 3 table, with its stored name.
pub(in crate::db) struct StoredCell<'a> {
    pub decorated_key: &'a [u8],
    pub clustering_column_count: usize,
    pub name: &'a [u8],
    pub value: &'a [u8],
}

impl ValueSource {
    pub fn new(kind: ColumnKind, part: ColumnPart, column_type: &Type, partitioner: Partitioner) -> Self {
        match (kind, part, column_type) {
            (ColumnKind::PartitionKey(index), ..) => Self::KeyComponent(index, partitioner),
            (ColumnKind::Clustering(index), ..) => Self::ClusteringComponent(index),
            (_, ColumnPart::Whole, _) => Self::Cell,
            (_, ColumnPart::Keys, _) | (_, _, Type::Set(_)) => Self::ElementName,
            (_, ColumnPart::Values, _) => Self::ElementValue,
            (_, ColumnPart::Entries, _) => Self::Entry,
        }
    }

    pub fn is_primary_key(self) -> bool {
        matches!(self, Self::KeyComponent(..) | Self::ClusteringComponent(_))
    }

    /// Returns the value in `cell`, encoded so that bytes compare as `column_type` does.
    pub fn extract_value(self, column_type: &Type, cell: &StoredCell<'_>) -> Option<SmallBytes> {
        let skip_components = |count| composite::split_encoded(cell.name, count).map(|(_, rest)| rest);
        let get_element_name = || skip_components(cell.clustering_column_count + 1).map(ordered::to_small_bytes);
        match self {
            Self::Cell | Self::ElementValue => column_type.cell_type().sort_key(cell.value),
            Self::ElementName => get_element_name(),
            Self::Entry => Some(join_entry(get_element_name()?, &column_type.cell_type().sort_key(cell.value)?)),
            Self::KeyComponent(index, partitioner) => {
                column_type.sort_key(composite::split(partitioner.key_of(cell.decorated_key)).nth(index)?)
            }
            Self::ClusteringComponent(_) if cell.name.starts_with(composite::ENCODED_STATIC_START) => None,
            Self::ClusteringComponent(index) => {
                composite::split_encoded(skip_components(index)?, 1).map(|(first, _)| ordered::to_small_bytes(first))
            }
        }
    }

    /// Validates a query's value, and encodes it as [`Self::extract_value`] would. An entry is a tuple.
    pub fn encode_operand(self, column_type: &Type, operand: &[u8]) -> Result<SmallBytes, String> {
        let mut encoded = SmallBytes::new();
        match self {
            Self::Cell | Self::ElementValue | Self::KeyComponent(..) => {
                column_type.cell_type().validate(operand)?;
                column_type.cell_type().encode(operand, &mut encoded);
            }
            Self::ElementName => {
                return Self::ClusteringComponent(0).encode_operand(column_type.element_name_type(), operand);
            }
            Self::ClusteringComponent(_) => {
                column_type.validate(operand)?;
                column_type.encode_component(operand, &mut encoded);
            }
            Self::Entry => {
                let [Some(key), Some(value)] = split_fields(operand)?[..] else {
                    return Err("a map's key and value cannot be null".into());
                };
                let key = Self::ElementName.encode_operand(column_type, key)?;
                encoded = join_entry(key, &Self::ElementValue.encode_operand(column_type, value)?);
            }
        }
        Ok(encoded)
    }
}

fn join_entry(mut encoded_key: SmallBytes, encoded_value: &[u8]) -> SmallBytes {
    encoded_key.extend_from_slice_copy(encoded_value);
    encoded_key
}
