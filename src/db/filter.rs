//! Conditions on the columns of a row.

use super::catalog::Index;
use super::index::{StoredCell, ValueSource};
use super::names::{MAX_NAME_BYTES, NameBudget};
use super::{ColumnFamily, ColumnTest, Expression, Operator, Result};
use crate::bail_invalid;
use crate::model::cell::Cell;
use crate::model::layout::TableColumn;
use crate::model::ordered::{self, ByteRange, SmallBytes};
use crate::model::partitioner::Partitioner;
use crate::model::types::Type;
use crate::store::{AnyCursor, RowCursor};

#[derive(Default)]
pub(super) struct Filter<'a> {
    conditions: Vec<Condition<'a>>,
    /// How many parts of a name come before those of the conditions.
    prefix_component_count: usize,
}

/// Its name and value are encoded, so that bytes compare as the types do.
struct Condition<'a> {
    /// The range of the column's name alone.
    column: ByteRange,
    validator: &'a Type,
    source: ValueSource,
    operator: Operator,
    value: SmallBytes,
}

impl<'a> Filter<'a> {
    pub fn new(family: &'a ColumnFamily, expressions: &[Expression<'_>]) -> Result<Self> {
        if family.def.is_super() && !expressions.is_empty() {
            bail_invalid!("super columns cannot be filtered or indexed");
        }
        let mut budget = NameBudget::default();
        let condition = |&Expression { column, operator, value }: &Expression<'_>| {
            let column = encode("name", ValueSource::Cell, &family.def.comparator, column)?;
            let validator = family.validator(&column);
            let value = encode("value", ValueSource::Cell, validator, value)?;
            budget.charge(column.len() + value.len())?;
            Ok(Condition { column: ByteRange::only(&column), validator, source: ValueSource::Cell, operator, value })
        };
        Ok(Self { conditions: expressions.iter().map(condition).collect::<Result<_>>()?, prefix_component_count: 0 })
    }

    pub fn for_cql_rows(family: &'a ColumnFamily, tests: &[ColumnTest<'_>], partitioner: Partitioner) -> Result<Self> {
        let condition = |&ColumnTest { column, part, operator, ref value }: &ColumnTest<'_>| {
            let TableColumn { stored_name, data_type, .. } = family.layout.get_column(column);
            let source = ValueSource::new(column, part, data_type, partitioner);
            let value = encode("value", source, data_type, value)?;
            Ok(Condition { column: ByteRange::only(stored_name), validator: data_type, source, operator, value })
        };
        Ok(Self {
            conditions: tests.iter().map(condition).collect::<Result<_>>()?,
            prefix_component_count: family.def.storage.get_prefix_component_count(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// Tests the CQL row at `clustering_prefix` in the current row. One that lacks a column fails the condition on it.
    #[inline]
    pub async fn matches(&self, cursor: &mut AnyCursor<'_>, clustering_prefix: &[u8]) -> Result<bool> {
        for condition @ Condition { column, validator, source, operator, value } in &self.conditions {
            if *source != ValueSource::Cell {
                if Box::pin(self.matches_any_cell(condition, cursor, clustering_prefix)).await? {
                    continue;
                }
                return Ok(false);
            }
            let prefixed_column;
            let byte_range = if clustering_prefix.is_empty() {
                column
            } else {
                let mut name = ordered::to_small_bytes(clustering_prefix);
                name.extend_from_slice_copy(&column.start);
                prefixed_column = ByteRange::only(&name);
                &prefixed_column
            };
            let mut is_met = false;
            let test_cell = |_: &[u8], cell: &Cell<'_>| {
                let ordering = cell.value.and_then(|stored| validator.compare_to_encoded(stored, value));
                is_met = ordering.is_some_and(|ordering| operator.is_met_by(ordering));
                false
            };
            cursor.slice(byte_range, false, test_cell).await?;
            if !is_met {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tests a collection's elements, or a part of the primary key.
    async fn matches_any_cell(
        &self,
        Condition { column, validator, source, operator, value: operand }: &Condition<'_>,
        cursor: &mut AnyCursor<'_>,
        clustering_prefix: &[u8],
    ) -> Result<bool> {
        let prefix = [clustering_prefix, if source.is_primary_key() { &[] } else { &column.start }].concat();
        let (decorated_key, mut is_met) = (&ordered::to_small_bytes(cursor.get_decorated_key()), false);
        let test_cell = |name: &[u8], cell: &Cell<'_>| {
            let (clustering_column_count, value) = (self.prefix_component_count, cell.value.unwrap_or_default());
            let stored =
                source.extract_value(validator, &StoredCell { decorated_key, clustering_column_count, name, value });
            let is_descending = matches!(validator, Type::Reversed(_));
            let compare = |stored: SmallBytes| if is_descending { operand.cmp(&stored) } else { stored.cmp(operand) };
            is_met = stored.map(compare).is_some_and(|ordering| operator.is_met_by(ordering));
            !is_met && !source.is_primary_key()
        };
        cursor.slice(&ByteRange::with_prefix(&prefix), false, test_cell).await?;
        Ok(is_met)
    }

    /// Each index that can answer a condition, with the encoded value to look up.
    pub fn lookups(&self, family: &'a ColumnFamily) -> impl Iterator<Item = (&'a Index, &[u8])> {
        let equalities = self.conditions.iter().filter(|condition| condition.operator == Operator::Equal);
        equalities.filter_map(|condition| {
            let fits = |index: &&Index| {
                index.is_ready
                    && index.prefix_component_count == self.prefix_component_count
                    && (&index.column, index.source) == (&condition.column.start, condition.source)
            };
            Some((family.indexes.iter().find(fits)?, &condition.value[..]))
        })
    }
}

fn encode(what: &str, source: ValueSource, data_type: &Type, bytes: &[u8]) -> Result<SmallBytes> {
    if bytes.len() > MAX_NAME_BYTES {
        bail_invalid!("an expression's {what} may have at most {MAX_NAME_BYTES} bytes");
    }
    source.encode_operand(data_type, bytes).or_else(|cause| bail_invalid!("invalid {what} in an expression: {cause}"))
}
