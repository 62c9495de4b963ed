//! `INSERT`, `UPDATE` and `DELETE`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ast::{self, Using, Verb};
use super::conditions::Condition;
use super::expression::{Bytes, Env, Expr};
use super::insert::{plan_json_values, plan_values, split_insert};
use super::operations::{Operation, extended};
use super::planner::{Planner, Receiver};
use super::restrictions::{Restrictions, row_key};
use crate::bail_invalid;
use crate::cql::edits::{Action, Edit, EditBudget};
use crate::cql::{BatchKind, Release};
use crate::db::{Catalog, ColumnFilter, Consistency, CqlRow, Query, Result, ValueChoice};
use crate::model::layout::{Layout, TableKind};
use crate::model::ordered;
use crate::model::types::{Type, composite};

pub struct Modification {
    pub table: Arc<Layout>,
    pub restrictions: Restrictions,
    is_delete: bool,
    /// Whether it changes and tests only static columns, and so names no CQL row.
    is_static_only: bool,
    /// The marker cell keeps a CQL row whose other columns are null. From 2.0 only `INSERT` writes it.
    writes_marker: bool,
    operations: Vec<Operation>,
    /// Set if an operation depends on what the CQL row holds.
    reads: Option<ColumnFilter>,
    pub timestamp: Option<Expr>,
    ttl: Option<Expr>,
    pub condition: Option<Condition>,
}

pub fn timestamp(planner: &mut Planner<'_>, table: &Layout, using: &Using) -> Result<Option<Expr>> {
    let receiver = Receiver { table, name: "[timestamp]", data_type: &Type::Long };
    using.timestamp.as_ref().map(|term| planner.term(term, receiver)).transpose()
}

impl Modification {
    pub fn new(planner: &mut Planner<'_>, written: &ast::Modify) -> Result<Self> {
        let (table, None) = planner.table(&written.table)? else {
            bail_invalid!("{} is a view, and cannot be written to", written.table.name)
        };
        let (restrictions, operations) = match &written.verb {
            Verb::Insert(columns, values) => split_insert(&table, plan_values(planner, &table, columns, values)?)?,
            Verb::InsertJson(json) => split_insert(&table, plan_json_values(planner, &table, json)?)?,
            Verb::Update(assignments, relations) => {
                check_compatible(assignments)?;
                let operations = assignments.iter().map(|(to, how)| Operation::new(planner, &table, to, Some(how)));
                let operations = operations.collect::<Result<_>>()?;
                (Restrictions::new(planner, &table, relations)?, operations)
            }
            Verb::Delete(targets, relations) => {
                let operations =
                    targets.iter().map(|to| Operation::new(planner, &table, to, None)).collect::<Result<_>>()?;
                (Restrictions::new(planner, &table, relations)?, operations)
            }
        };
        if table.is_counter && planner.release >= Release::V2_1 && written.using.timestamp.is_some() {
            bail_invalid!("Cannot provide custom timestamp for counter updates");
        }
        if table.is_counter && planner.release >= Release::V2_1 && written.using.ttl.is_some() {
            bail_invalid!("Cannot provide custom TTL for counter updates");
        }
        let mut reads = None;
        for operation in operations.iter().filter(|operation: &&Operation| operation.reads(&table)) {
            reads.get_or_insert_with(|| ColumnFilter::nothing(&table)).columns[operation.column] = true;
        }
        let ttl = Receiver { table: &table, name: "[ttl]", data_type: &Type::Int32 };
        let is_insert = matches!(written.verb, Verb::Insert(..) | Verb::InsertJson(_));
        let mut modification = Self {
            restrictions,
            is_static_only: false,
            writes_marker: is_insert || planner.release == Release::V1_2 && table.static_count == 0,
            is_delete: matches!(written.verb, Verb::Delete(..)),
            operations,
            reads,
            timestamp: timestamp(planner, &table, &written.using)?,
            ttl: written.using.ttl.as_ref().map(|term| planner.term(term, ttl)).transpose()?,
            condition: written
                .condition
                .as_ref()
                .map(|written| Condition::new(planner, &table, written))
                .transpose()?,
            table,
        };
        modification.is_static_only = modification.uses_only_static_columns()
            && !(is_insert && modification.restrictions.clustering.iter().any(Option::is_some));
        modification.check().map(|()| modification)
    }

    fn uses_only_static_columns(&self) -> bool {
        let tested = self.condition.iter().flat_map(Condition::get_column_indexes);
        let mut used = self.operations.iter().map(|operation| operation.column).chain(tested);
        !self.operations.is_empty() && used.all(|column_index| self.table.is_static(column_index))
    }

    fn check(&self) -> Result<()> {
        let (table, restrictions) = (&*self.table, &self.restrictions);
        if let Some(filter) = restrictions.filters.first() {
            bail_invalid!(
                "WHERE takes only the PRIMARY KEY here, which {} is not a part of",
                table.get_column(filter.column).name
            );
        }
        restrictions.check_key(table)?;
        if restrictions.token.is_some() {
            bail_invalid!("only SELECT takes token() in WHERE");
        }
        restrictions.check_clustering(table)?;
        if let Some(index) = restrictions.clustering.iter().flatten().position(|one| !one.is_equality())
            && !(self.is_delete && self.operations.is_empty() && self.condition.is_none())
        {
            bail_invalid!("PRIMARY KEY part {} takes only = here", table.clustering()[index].name);
        }
        let given = restrictions.clustering.iter().flatten().count();
        if self.is_static_only && given > 0 {
            bail_invalid!("this statement changes only static columns, so it takes no clustering column");
        }
        // A compact table's names may stop short, as Thrift's can.
        let needed = match self.is_delete {
            _ if self.is_static_only => 0,
            _ if self.condition.is_some() => table.clustering().len(),
            true if self.operations.is_empty() => 0,
            false if table.table_kind == TableKind::Dense && table.has_composite_names => 1,
            _ => table.clustering().len(),
        };
        if given < needed {
            bail_invalid!("Missing mandatory PRIMARY KEY part {}", table.clustering()[given].name);
        }
        if let (false, TableKind::Dense, [value], []) =
            (self.is_delete, table.table_kind, table.regular(), &self.operations[..])
        {
            bail_invalid!("Column {} is mandatory for this COMPACT STORAGE table", value.name);
        }
        if self.condition.is_some() && (table.is_counter || restrictions.has_key_list()) {
            bail_invalid!("a condition applies neither to counters nor to several rows with IN");
        }
        Ok(())
    }

    pub fn check_in_batch(&self, kind: BatchKind) -> Result<()> {
        match (self.table.is_counter, kind) {
            (true, BatchKind::Logged | BatchKind::Unlogged) if !self.is_delete => {
                bail_invalid!("Counter mutations are only allowed in COUNTER batches")
            }
            (false, BatchKind::Counter) => bail_invalid!("Only counter mutations are allowed in COUNTER batches"),
            _ => Ok(()),
        }
    }

    /// The CQL row with this primary key, or else the partition's static cells.
    pub async fn read(
        &self,
        env: &Env<'_>,
        catalog: &Catalog,
        key: &[u8],
        clustering: &[Bytes<'_>],
        column_filter: &ColumnFilter,
        level: Consistency,
    ) -> Result<Option<CqlRow>> {
        let mut found = None;
        let cql_rows = env.session.open_cql_reader_for_update(catalog, &self.table, level)?;
        let mut query = Query::for_cql_row(key, clustering, column_filter);
        if clustering.is_empty() && self.table.static_count > 0 {
            query.clustering.lists.push(ValueChoice::OneOf(Vec::new()));
        }
        cql_rows
            .read(&query, |cql_row| {
                found = Some(cql_row.clone());
                Ok(false)
            })
            .await?;
        Ok(found)
    }

    pub fn deletes_range(&self) -> bool {
        self.restrictions.clustering.iter().flatten().any(|one| !one.is_equality())
    }

    pub fn tests_static_columns(&self) -> bool {
        let is_static = |column_index| self.table.is_static(column_index);
        self.condition.as_ref().is_some_and(|one| self.is_static_only || one.get_column_indexes().any(is_static))
    }

    /// Whether `cql_row`, a result of [`Self::read`], is what `IF EXISTS` asks for.
    pub fn is_target(&self, cql_row: &CqlRow) -> bool {
        match self.is_static_only {
            true => (0..self.table.static_count).any(|column_index| !cql_row.cells(column_index).is_empty()),
            false => self.table.static_count == 0 || !cql_row.is_static_only(),
        }
    }

    /// Adds an edit for each of its rows.
    #[inline]
    pub async fn push_edits<'a>(
        &'a self,
        env: &Env<'a>,
        catalog: &Catalog,
        edits: &mut Vec<Edit<'a>>,
        budget: &mut EditBudget,
        level: Consistency,
    ) -> Result<()> {
        let table = &*self.table;
        let clustering = self.restrictions.clustering_values(env, table)?;
        let (outer, inner) = clustering.split_at(clustering.len().min(table.is_super.into()));
        let clustering_prefix = row_key(table.has_composite_names, inner.iter().map(|part| &**part))?;
        let timestamp = env.number(self.timestamp.as_ref(), "TIMESTAMP")?.map(i64::from_be_bytes);
        let ttl = env.number(self.ttl.as_ref(), "TTL")?.map(i32::from_be_bytes);

        let mut deleted_ranges = None;
        if self.restrictions.clustering.get(clustering.len()).is_some_and(Option::is_some) {
            deleted_ranges = Some(self.restrictions.bind_clustering(env, table)?.get_byte_ranges(table)?.into_vec());
        }

        for key in self.restrictions.keys(env, table)? {
            let mut actions = Vec::with_capacity(1 + self.operations.len());
            let nonempty_ranges = deleted_ranges.iter().flatten().filter(|range| range.ends_after(&range.start));
            actions.extend(nonempty_ranges.map(|byte_range| Action::RemoveStored(byte_range.clone().into())));
            actions.extend(match (self.is_delete, table.table_kind) {
                (true, _) if !self.operations.is_empty() || deleted_ranges.is_some() => None,
                (true, _) if inner.is_empty() => Some(Action::RemoveAll),
                (true, TableKind::Dense) if clustering.len() == table.clustering().len() => {
                    Some(Action::Remove(clustering_prefix.clone()))
                }
                (true, _) => Some(Action::RemoveRange(
                    ordered::to_small_bytes(&clustering_prefix),
                    composite::end_of_prefix(&clustering_prefix),
                )),
                (false, TableKind::Sparse) if self.writes_marker && !self.is_static_only && !table.is_counter => {
                    Some(Action::Put(extended(&clustering_prefix, &[])?, Bytes::default()))
                }
                (false, TableKind::Dense) if table.regular().is_empty() => {
                    Some(Action::Put(clustering_prefix.clone(), Bytes::default()))
                }
                (false, _) => None,
            });
            let current = match &self.reads {
                Some(column_filter) => {
                    Box::pin(self.read(env, catalog, &key, &clustering, column_filter, level)).await?
                }
                None => None,
            };
            let super_column = outer.first().map(|name| ordered::to_small_bytes(name));
            let mut edit =
                Edit { keyspace: &table.keyspace, family: &table.name, key, super_column, timestamp, ttl, actions };
            budget.charge(&edit)?;
            for operation in &self.operations {
                let charged = edit.actions.len();
                operation.push_actions(env, table, &clustering_prefix, current.as_ref(), &mut edit.actions)?;
                budget.charge_actions(&edit.actions[charged..])?;
            }
            edits.push(edit);
        }
        Ok(())
    }
}

/// A column that is set as a whole takes no other assignment.
fn check_compatible(assignments: &[(ast::Target, ast::Operation)]) -> Result<()> {
    let mut seen = BTreeMap::new();
    for (target, how) in assignments {
        let is_whole = target.element.is_none() && matches!(how, ast::Operation::Set(_));
        if seen.insert(&target.column, is_whole).is_some_and(|was_whole| was_whole || is_whole) {
            bail_invalid!("column {:.100} is set, so it takes no other assignment", target.column);
        }
    }
    Ok(())
}
