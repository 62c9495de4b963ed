//! The restrictions of a `SELECT` that an index answers, or that are checked on each CQL row that it finds.

use std::ops::Bound;

use super::expression::{Env, Expr};
use super::restrictions::{Restriction, Restrictions};
use crate::bail_invalid;
use crate::cql::Release;
use crate::db::{ColumnTest, CqlRow, DbError, Operator, Result};
use crate::model::kinds::ColumnPart;
use crate::model::layout::{ColumnKind, Layout, TableColumn, TableKind};
use crate::model::types::{CollectionFormat, Type};

#[derive(Debug)]
pub struct RowFilter {
    pub column: ColumnKind,
    pub part: ColumnPart,
    pub restriction: Restriction,
}

impl RowFilter {
    fn has_index(&self, table: &Layout) -> bool {
        table.get_column(self.column).indexed_part == Some(self.part) && self.restriction.is_equality()
    }

    fn tests_frozen_items(&self, table: &Layout) -> bool {
        self.part != ColumnPart::Whole && !table.get_column(self.column).data_type.is_collection()
    }

    fn check(&self, table: &Layout) -> Result<()> {
        let TableColumn { name, data_type, .. } = table.get_column(self.column);
        if self.part == ColumnPart::Whole && data_type.is_collection() {
            bail_invalid!("{name} is a collection that is not frozen, so it cannot be compared as a whole");
        }
        if matches!(self.column, ColumnKind::Regular(index) if table.is_static(index)) {
            bail_invalid!("the static column {name} cannot be restricted");
        }
        match self.restriction {
            Restriction::Between(..) if matches!(self.column, ColumnKind::PartitionKey(_)) => {
                bail_invalid!("the partition key's {name} takes only = and IN; a range needs token()")
            }
            Restriction::Equal(_) | Restriction::Between(..) => Ok(()),
            _ => bail_invalid!("{name} is filtered in this query, so it takes neither IN nor a range of tuples"),
        }
    }
}

/// Returns a test for each bound of `filters`.
pub fn bind_tests<'a>(filters: &'a [RowFilter], env: &Env<'a>, table: &Layout) -> Result<Vec<ColumnTest<'a>>> {
    let mut tests = Vec::new();
    for &RowFilter { column, part, ref restriction } in filters {
        let (low, high) = restriction.bounds(env, &table.get_column(column).name)?;
        let ends = match restriction {
            Restriction::Equal(_) => [(low, [Operator::Equal; 2]), (Bound::Unbounded, [Operator::Equal; 2])],
            _ => [(low, [Operator::AtLeast, Operator::Above]), (high, [Operator::AtMost, Operator::Below])],
        };
        tests.extend(ends.into_iter().filter_map(|end| match end {
            (Bound::Included(value), [operator, _]) | (Bound::Excluded(value), [_, operator]) => {
                Some(ColumnTest { column, part, operator, value })
            }
            (Bound::Unbounded, _) => None,
        }));
    }
    Ok(tests)
}

/// Evaluates the tests of [`FilterPlan::residual_filters`].
#[inline]
pub fn passes_tests(tests: &[ColumnTest<'_>], env: &Env<'_>, table: &Layout, cql_row: &CqlRow) -> Result<bool> {
    for test in tests {
        let Some(value) = env.select(&Expr::Column(test.column), table, cql_row)? else { return Ok(false) };
        if !passes_test(test, &table.get_column(test.column).data_type, &value)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn passes_test(test: &ColumnTest<'_>, column_type: &Type, value: &[u8]) -> Result<bool> {
    let is_match = |data_type: &Type, value: &[u8]| {
        test.operator.is_met_by(data_type.sort_key(value).cmp(&data_type.sort_key(&test.value)))
    };
    if test.part == ColumnPart::Whole {
        return Ok(is_match(column_type, value));
    }
    if value.is_empty() {
        return Ok(false);
    }
    let collection = column_type.unwrap_frozen();
    let items = CollectionFormat::Long.unpack(collection, value).map_err(DbError::Invalid)?;
    let is_map = matches!(collection, Type::Map(..));
    let (first_index, step) = if is_map { (usize::from(test.part == ColumnPart::Values), 2) } else { (0, 1) };
    let mut tested = collection.item_types().zip(items).skip(first_index).step_by(step);
    Ok(tested.any(|(item_type, item)| is_match(item_type, item)))
}

pub struct FilterPlan {
    /// If there are any, an index answers one, and `db` checks the others.
    pub index_filters: Vec<RowFilter>,
    /// Checked on each CQL row that `db` returns.
    pub residual_filters: Vec<RowFilter>,
    /// Whether the query must have `ALLOW FILTERING`.
    pub needs_filtering: bool,
}

impl FilterPlan {
    /// Takes from `restrictions` those that select neither keys nor ranges of a partition.
    pub fn new(restrictions: &mut Restrictions, table: &Layout, release: Release) -> Result<Self> {
        let mut filters = std::mem::take(&mut restrictions.filters);
        let is_key_range = restrictions.key.iter().any(Option::is_none);
        let has_clustering_index = list_indexed_equalities(table.clustering(), &restrictions.clustering).count() > 0;
        let has_key_index = list_indexed_equalities(table.key(), &restrictions.key).count() > 0;
        let has_regular_index = filters.iter().any(|filter| filter.has_index(table));
        let prefix_length = restrictions.count_clustering_prefix();
        let is_on_clustering = |filter: &RowFilter| matches!(filter.column, ColumnKind::Clustering(_));

        let mut filters_clustering = filters.iter().any(is_on_clustering);
        if has_clustering_index || has_key_index || has_regular_index && release > Release::V1_2 {
            filters_clustering |= restrictions.check_clustering(table).is_err() || is_key_range && has_clustering_index;
            let key_slots = restrictions.key.iter_mut().zip(table.key()).filter(|_| is_key_range);
            let clustering_slots = restrictions.clustering.iter_mut().zip(table.clustering()).skip(prefix_length);
            filters.extend(key_slots.chain(clustering_slots).filter_map(|(slot, column)| {
                Some(RowFilter { column: column.kind, part: ColumnPart::Whole, restriction: slot.take()? })
            }));
        }
        // From 2.2, the clustering prefix of an index query over all keys counts as filtered.
        let counts_prefix = filters_clustering
            || release >= Release::V2_2 && is_key_range && !filters.is_empty() && restrictions.token.is_none();
        let filtered_count = filters.len() + if counts_prefix { prefix_length } else { 0 };
        if filters_clustering {
            filters.extend(list_indexed_equalities(table.clustering(), &restrictions.clustering));
        }
        filters.iter().try_for_each(|filter| filter.check(table))?;

        let uses_index = filters.iter().any(|filter| filter.has_index(table)) && table.table_kind != TableKind::Dense;
        let can_scan = table.table_kind == TableKind::StaticCompact && release >= Release::V2_2;
        if !(filters.is_empty() || uses_index || can_scan) {
            bail_invalid!("No indexed columns present in by-columns clause with Equal operator");
        }
        let needs_filtering = match filtered_count {
            0 => is_key_range && prefix_length > 0,
            1 => !uses_index,
            _ => true,
        };
        let (residual_filters, index_filters) =
            filters.into_iter().partition(|filter| !uses_index || filter.tests_frozen_items(table));
        Ok(Self { index_filters, residual_filters, needs_filtering })
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.index_filters.is_empty() && self.residual_filters.is_empty()
    }
}

/// Returns a filter for each of `restrictions` that an index can answer.
fn list_indexed_equalities(
    columns: &[TableColumn],
    restrictions: &[Option<Restriction>],
) -> impl Iterator<Item = RowFilter> {
    columns.iter().zip(restrictions).filter_map(|pair| match pair {
        (TableColumn { kind, indexed_part: Some(part), .. }, Some(Restriction::Equal(expr))) => {
            Some(RowFilter { column: *kind, part: *part, restriction: Restriction::Equal(expr.clone()) })
        }
        _ => None,
    })
}
