//! Runs modifications as one write, which is conditional if any of them is.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::ast::{self, Using};
use super::conditions::Condition;
use super::expression::{Env, Expr};
use super::modify::{self, Modification};
use super::planner::Planner;
use crate::bail_invalid;
use crate::cql::edits::{self, Edit, EditBudget};
use crate::cql::{Answer, BatchKind, Outcome, QueryOptions, Release, ResultSet, Spec};
use crate::db::{Catalog, ColumnFilter, ConflictBackoff, Consistency, CqlRow, Result, Session};
use crate::model::layout::TableColumn;
use crate::model::types::Type;

/// A lone modification is planned as a batch of one, with no kind.
pub struct BatchPlan {
    pub kind: Option<BatchKind>,
    timestamp: Option<Expr>,
    pub parts: Vec<Modification>,
}

pub struct Part<'a> {
    pub modification: &'a Modification,
    pub env: Env<'a>,
}

impl BatchPlan {
    pub fn new(planner: &mut Planner<'_>, batch: Option<&(BatchKind, Using)>, parts: &[ast::Modify]) -> Result<Self> {
        let parts: Vec<_> = parts.iter().map(|part| Modification::new(planner, part)).collect::<Result<_>>()?;
        let Some((kind, using)) = batch else { return Ok(Self { kind: None, timestamp: None, parts }) };
        if using.ttl.is_some() {
            bail_invalid!("a TTL goes on each statement of a batch, not on the batch");
        }
        if using.timestamp.is_some() && parts.iter().any(|part| part.timestamp.is_some()) {
            bail_invalid!("a timestamp goes on a batch or on its statements, not on both");
        }
        if *kind == BatchKind::Counter && planner.release >= Release::V2_1 && using.timestamp.is_some() {
            bail_invalid!("Cannot provide custom timestamp for counter BATCH");
        }
        parts.iter().try_for_each(|part| part.check_in_batch(*kind))?;
        let timestamp = parts.first().map_or(Ok(None), |first| modify::timestamp(planner, &first.table, using))?;
        Ok(Self { kind: Some(*kind), timestamp, parts })
    }

    pub fn single(&self) -> Option<&Modification> {
        self.parts.first().filter(|_| self.kind.is_none())
    }

    #[inline]
    pub async fn execute<'a>(&'a self, env: Env<'a>, catalog: &Catalog, options: &QueryOptions<'_>) -> Result<Answer> {
        let parts: SmallVec<_, 1> = self.parts.iter().map(|modification| Part { modification, env }).collect();
        let timestamp = env.number(self.timestamp.as_ref(), "TIMESTAMP")?.map(i64::from_be_bytes);
        execute(env.session, &parts, self.kind.is_some(), timestamp, catalog, options).await
    }
}

pub async fn execute(
    session: &Session,
    parts: &[Part<'_>],
    is_batch: bool,
    timestamp: Option<i64>,
    catalog: &Catalog,
    options: &QueryOptions<'_>,
) -> Result<Answer> {
    if parts.iter().any(|part| part.modification.condition.is_some()) {
        let has_condition_and_timestamp =
            |Part { modification, .. }: &Part<'_>| modification.condition.is_some() && modification.timestamp.is_some();
        if timestamp.is_some() || parts.iter().any(has_condition_and_timestamp) {
            bail_invalid!("a conditional write takes no timestamp: the server gives it one");
        }
        let mut backoff = ConflictBackoff::default();
        loop {
            match Box::pin(execute_conditional(session, parts, is_batch, catalog, options)).await {
                Err(error) if backoff.should_retry(&error).await => {}
                result => return result,
            }
        }
    }
    let edits = collect_edits(parts, catalog, options.consistency).await?;
    let commit_token =
        edits::write(session, catalog, &edits, timestamp.or(options.timestamp), options.consistency).await?;
    Ok(Answer { outcome: Outcome::Void, commit_token: Some(commit_token) })
}

#[inline]
async fn collect_edits<'a>(parts: &[Part<'a>], catalog: &Catalog, level: Consistency) -> Result<Vec<Edit<'a>>> {
    let (mut edits, mut budget) = (Vec::with_capacity(parts.len()), EditBudget::default());
    for part in parts {
        part.modification.push_edits(&part.env, catalog, &mut edits, &mut budget, level).await?;
    }
    Ok(edits)
}

async fn execute_conditional(
    session: &Session,
    parts: &[Part<'_>],
    is_batch: bool,
    catalog: &Catalog,
    options: &QueryOptions<'_>,
) -> Result<Answer> {
    let table = &*parts[0].modification.table;
    let mut keys = Vec::new();
    for Part { modification, env } in parts {
        if (&modification.table.keyspace, &modification.table.name) != (&table.keyspace, &table.name) {
            bail_invalid!("Batch with conditions cannot span multiple tables");
        }
        keys.extend(modification.restrictions.keys(env, table)?);
        keys.dedup();
    }
    let [key] = &keys[..] else { bail_invalid!("Batch with conditions cannot span multiple partitions") };

    // The CQL rows that the conditions looked at, in their order.
    let mut seen = BTreeMap::new();
    let (mut is_applied, mut column_filter, serial) =
        (true, ColumnFilter::all(table), options.serial.unwrap_or(Consistency::Serial));
    let reads_static_columns = parts.iter().any(|part| part.modification.tests_static_columns());
    column_filter.columns[..table.static_count].fill(reads_static_columns);
    let edits;
    let mut write = session.begin_write(catalog)?;
    let timestamp = write.lock_row(Some(&table.keyspace), &table.name, key, serial, options.consistency).await?;
    for Part { modification, env } in parts {
        let Some(condition) = &modification.condition else { continue };
        let mut clustering = modification.restrictions.clustering_values(env, table)?;
        if matches!(condition, Condition::Columns(tests) if tests.iter().all(|test| table.is_static(test.column))) {
            clustering.clear();
        }
        let mut cql_row = modification.read(env, catalog, key, &clustering, &column_filter, serial).await?;
        cql_row.take_if(|cql_row| {
            (matches!(condition, Condition::Exists(_)) || !reads_static_columns) && !modification.is_target(cql_row)
        });
        is_applied &= condition.holds(env, table, cql_row.as_ref())?;
        seen.extend(cql_row.map(|cql_row| (cql_row.position.clustering_prefix.clone(), cql_row)));
    }
    if is_applied {
        edits = collect_edits(parts, catalog, serial).await?;
        // A key from now() is another at each use, and only the first is locked.
        if edits.iter().any(|edit| edit.key != *key) {
            bail_invalid!("the key of a conditional write cannot come from now()");
        }
        edits.iter().try_for_each(|edit| edit.apply_conditionally(&mut write, timestamp))?;
    }
    let commit_token = write.commit(options.consistency).await?;
    let mut shown: Vec<_> = seen.into_values().filter(|_| !is_applied).collect();
    // Each other CQL row has the static cells too.
    if table.static_count > 0 && shown.len() > 1 {
        shown.retain(|cql_row| !cql_row.is_static_only());
    }
    Ok(Answer {
        outcome: Outcome::Rows(report(parts, is_batch, is_applied, &shown)?),
        commit_token: Some(commit_token),
    })
}

/// Says whether it was applied, and if not, what the conditions found.
fn report(parts: &[Part<'_>], is_batch: bool, is_applied: bool, cql_rows: &[CqlRow]) -> Result<ResultSet> {
    let (env, table) = (&parts[0].env, &*parts[0].modification.table);
    let mut columns: Vec<&TableColumn> = if is_batch { table.primary_key().iter().collect() } else { Vec::new() };
    let mut listed = BTreeSet::new();
    for condition in parts.iter().filter_map(|part| part.modification.condition.as_ref()) {
        let Condition::Columns(tests) = condition else {
            columns = table.columns.iter().collect();
            break;
        };
        columns
            .extend(tests.iter().filter(|test| listed.insert(test.column)).map(|test| &table.regular()[test.column]));
    }
    columns.retain(|_| !cql_rows.is_empty());

    let specs = columns.iter().map(|column| Spec::new(table, &column.name, &column.data_type));
    let mut rows = ResultSet::new([Spec::new(table, "[applied]", &Type::Boolean)].into_iter().chain(specs).collect());
    if cql_rows.is_empty() {
        rows.push_row(&[&[is_applied.into()]]);
    }
    for cql_row in cql_rows {
        rows.push_row(&[&[0]]);
        for column in &columns {
            rows.push_value(env.select(&Expr::of_column(column), table, cql_row)?.as_deref());
        }
    }
    Ok(rows)
}
