//! `SELECT`.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::ops::Bound;
use std::sync::Arc;

use super::aggregates::Accumulator;
use super::ast;
use super::expression::{Env, Expr};
use super::filters::{FilterPlan, bind_tests, passes_tests};
use super::paging;
use super::planner::{Clause, Planner, Receiver, find_column};
use super::restrictions::Restrictions;
use super::selection::{Aggregation, Projection};
use crate::bail_invalid;
use crate::cql::system::SystemTable;
use crate::cql::{Answer, Outcome, QueryOptions, Release, ResultSet, Spec, Value};
use crate::db::{Catalog, ColumnFilter, ColumnTest, CqlRow, CqlRowReader, Query, Result, RowSet};
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::ordered::SmallBytes;
use crate::model::types::{Type, format_json_members, push_field};

const LARGE_ROW_BYTES: usize = 64 << 10;

type ReserveReplyBytes<'a> = &'a mut (dyn FnMut(usize) -> Result<()> + Send);
/// For the rarer kinds of query, which share one compiled copy of the reader.
type DynVisitor<'a> = &'a mut (dyn FnMut(&CqlRow) -> Result<bool> + Send);

pub struct Select {
    pub table: Arc<Layout>,
    system: Option<&'static SystemTable>,
    pub columns: Arc<[Spec]>,
    /// Of `SELECT JSON`: the columns that its one column combines.
    json_members: Option<Arc<[Spec]>>,
    /// These two are those of the [`Projection`].
    selectors: Option<Vec<Expr>>,
    aggregation: Option<Aggregation>,
    column_filter: ColumnFilter,
    pub restrictions: Restrictions,
    filters: FilterPlan,
    reversed: Option<bool>,
    /// How many clustering columns order the CQL rows of several rows.
    merged_by: usize,
    is_distinct: bool,
    limit: Option<Expr>,
    /// Before 2.2, `LIMIT` is the most that `count(*)` counts to.
    is_count_limited: bool,
}

impl Select {
    pub fn new(planner: &mut Planner<'_>, written: &ast::Select) -> Result<Self> {
        let (table, system) = planner.table(&written.table)?;
        let Projection { columns, selectors, aggregation } = Projection::new(planner, &table, &written.selection)?;
        let (columns, json_members) = match written.is_json {
            true => ([Spec::new(&table, "[json]", &Type::Utf8)].into(), Some(columns)),
            false => (columns, None),
        };
        let mut restrictions = Restrictions::new(planner, &table, &written.relations)?;
        let filters = FilterPlan::new(&mut restrictions, &table, planner.release)?;
        let limit = Receiver { table: &table, name: "[limit]", data_type: &Type::Int32 };
        let limit = written.limit.as_ref().map(|term| planner.term(term, limit)).transpose()?;

        let mut column_filter = ColumnFilter::nothing(&table);
        selectors.iter().flatten().for_each(|selector| selector.add_to_filter(&mut column_filter));
        for filter in &filters.residual_filters {
            Expr::Column(filter.column).add_to_filter(&mut column_filter);
        }
        let merged_by = if restrictions.has_key_list() && selectors.is_some() && aggregation.is_none() {
            written.orderings.len()
        } else {
            0
        };
        let (reversed, is_distinct) = (direction(&table, &written.orderings)?, written.is_distinct);
        let mut select = Self {
            table,
            system,
            columns,
            json_members,
            selectors,
            aggregation,
            column_filter,
            restrictions,
            filters,
            reversed,
            merged_by,
            is_distinct,
            limit,
            is_count_limited: planner.release < Release::V2_2,
        };
        select.check(written)?;
        select.column_filter.clustering |= merged_by > 0;
        Ok(select)
    }

    fn has_key(&self) -> bool {
        self.restrictions.key.iter().any(Option::is_some)
    }

    #[inline]
    pub fn is_scan(&self) -> bool {
        self.system.is_none() && !(self.has_key() && self.filters.is_empty())
    }

    fn check(&self, written: &ast::Select) -> Result<()> {
        let (table, restrictions) = (&*self.table, &self.restrictions);
        if self.has_key() {
            restrictions.check_key(table)?;
        }
        restrictions.check_clustering(table)?;
        if restrictions.has_key_list() && !self.filters.is_empty() {
            bail_invalid!("a query by index does not take IN on the partition key");
        }
        if self.reversed.is_some() && !(self.has_key() && self.filters.is_empty()) {
            bail_invalid!("ORDER BY needs the partition key restricted by = or IN, and no index");
        }
        if self.is_distinct {
            self.check_distinct()?;
        }
        if self.filters.needs_filtering && !written.allows_filtering {
            bail_invalid!(
                "Cannot execute this query as it might involve data filtering, which can be slow; add ALLOW FILTERING to run it"
            );
        }
        if let Some(Expr::Bytes(limit)) = &self.limit {
            checked_limit(Some(crate::model::ordered::padded(limit)))?;
        }
        Ok(())
    }

    fn check_distinct(&self) -> Result<()> {
        let table = &*self.table;
        if !self.filters.is_empty() || self.restrictions.clustering.iter().any(Option::is_some) {
            bail_invalid!("SELECT DISTINCT with WHERE clause only supports restriction by partition key.");
        }
        let mut selected = HashSet::new();
        for selector in self.selectors.iter().flatten() {
            selector.visit_columns(&mut |kind| _ = selected.insert(kind));
        }
        let mut row_columns = table.clustering().iter().chain(&table.regular()[table.static_count..]);
        if let Some(TableColumn { name, .. }) = row_columns.find(|column| selected.contains(&column.kind)) {
            bail_invalid!(
                "SELECT DISTINCT queries must only request partition key columns and/or static columns (not {name})"
            );
        }
        match table.key().iter().find(|column| !selected.contains(&column.kind)) {
            Some(TableColumn { name, .. }) if !self.has_key() && self.selectors.is_some() => {
                bail_invalid!("SELECT DISTINCT queries must request all the partition key columns (missing {name})")
            }
            _ => Ok(()),
        }
    }

    pub async fn execute<'a>(
        &'a self,
        env: &Env<'a>,
        address: SocketAddr,
        catalog: &Catalog,
        options: &QueryOptions<'_>,
        reserve_reply_bytes: ReserveReplyBytes<'_>,
    ) -> Result<Answer> {
        let (session, mut query) = (env.session, self.query(env)?);
        let mut limit = checked_limit(env.number(self.limit.as_ref(), "LIMIT")?)?;
        if let Some(state) = options.paging_state {
            let (position, left) = paging::decode(state)?;
            (query.after, limit) = (Some(position), left.min(limit));
        }
        if self.aggregation.is_some() || self.selectors.is_none() && !self.is_count_limited {
            limit = usize::MAX;
        }
        let is_paged = self.selectors.is_some() && self.aggregation.is_none();
        let page = options.page_size.filter(|_| is_paged).map_or(limit, |size| size.min(limit));
        query.expected_row_count = page;

        let virtual_table =
            self.system.map(|table| table.virtual_table(session, catalog, address, &query.rows)).transpose()?;
        let cql_rows = match &virtual_table {
            Some(virtual_table) => session.open_virtual_table_reader(virtual_table),
            None => session.open_cql_reader(catalog, &self.table, options.consistency)?,
        };
        let env = &if self.json_members.is_some() { env.for_json() } else { *env };
        let mut rows = ResultSet::new(self.columns.clone());
        let residual_tests = &bind_tests(&self.filters.residual_filters, env, &self.table)?;
        match &self.selectors {
            None => {
                let mut count = 0;
                cql_rows
                    .read(&query, |cql_row| {
                        count += usize::from(passes_tests(residual_tests, env, &self.table, cql_row)?);
                        Ok(count < limit)
                    })
                    .await?;
                rows.push_row(&[&(count as i64).to_be_bytes()]);
            }
            Some(_) if let Some(aggregation) = &self.aggregation => {
                Box::pin(self.push_aggregates(env, aggregation, &cql_rows, &query, residual_tests, &mut rows)).await?
            }
            Some(selectors) if self.merged_by > 0 => {
                rows = Box::pin(self.merged(env, selectors, &cql_rows, query, limit, reserve_reply_bytes)).await?
            }
            Some(selectors) => {
                cql_rows
                    .read(&query, |cql_row| {
                        if !passes_tests(residual_tests, env, &self.table, cql_row)? {
                            return Ok(true);
                        }
                        self.push_cql_row(env, selectors, cql_row, &mut rows, reserve_reply_bytes)?;
                        if rows.count == page && page < limit {
                            rows.paging_state = Some(paging::encode(&cql_row.position, limit - page));
                        }
                        Ok(rows.count < page)
                    })
                    .await?
            }
        }
        if let Some(members) = &self.json_members {
            convert_to_json(&mut rows, members, reserve_reply_bytes)?;
        }
        Ok(Answer { outcome: Outcome::Rows(rows), commit_token: session.get_read_commit_token(options.consistency) })
    }

    #[inline]
    fn query<'a>(&'a self, env: &Env<'a>) -> Result<Query<'a>> {
        let (table, restrictions) = (&*self.table, &self.restrictions);
        let rows = match &restrictions.token {
            None if self.has_key() => RowSet::Keys(restrictions.keys(env, table)?),
            Some(token) if self.has_key() => {
                let (mut keys, partitioner) = (restrictions.keys(env, table)?, env.session.db().partitioner);
                let (low, high) = token.bounds(env, "the token")?;
                let [low, high] = [&low, &high].map(|bound| bound.as_ref().map(|token| &**token));
                let ring = partitioner.rows_between(low, high);
                keys.retain(|key| {
                    let decorated_key = partitioner.decorated_key(key);
                    ring.as_ref().is_some_and(|ring| ring.start <= decorated_key && ring.ends_after(&decorated_key))
                });
                RowSet::Keys(keys)
            }
            Some(token) => token.bounds(env, "the token").map(|(low, high)| RowSet::Tokens(low, high))?,
            None => RowSet::Tokens(Bound::Unbounded, Bound::Unbounded),
        };
        let clustering = restrictions.bind_clustering(env, table)?;
        let tests = bind_tests(&self.filters.index_filters, env, table)?;
        let reversed = self.reversed.or(restrictions.sorts_lists.then_some(false));
        let (has_static_fallback, is_distinct) = (clustering.is_unrestricted(), self.is_distinct);
        let (column_filter, per_row_limit) = (&self.column_filter, usize::MAX);
        Ok(Query {
            rows,
            clustering,
            reversed,
            tests,
            column_filter,
            is_distinct,
            has_static_fallback,
            per_row_limit,
            expected_row_count: 1,
            after: None,
        })
    }

    #[inline(always)]
    fn push_cql_row(
        &self,
        env: &Env<'_>,
        selectors: &[Expr],
        cql_row: &CqlRow,
        rows: &mut ResultSet,
        reserve_reply_bytes: ReserveReplyBytes<'_>,
    ) -> Result<()> {
        let start = rows.packed.len();
        for selector in selectors {
            rows.push_value(env.select(selector, &self.table, cql_row)?.as_deref());
            // A column can be selected many times, so one row can be far larger than its CQL row.
            if rows.packed.len() - start > LARGE_ROW_BYTES {
                reserve_reply_bytes(rows.packed.len())?;
            }
        }
        rows.count += 1;
        reserve_reply_bytes(rows.packed.len())
    }

    async fn push_aggregates(
        &self,
        env: &Env<'_>,
        Aggregation { aggregates, results }: &Aggregation,
        cql_rows: &CqlRowReader<'_>,
        query: &Query<'_>,
        residual_tests: &[ColumnTest<'_>],
        rows: &mut ResultSet,
    ) -> Result<()> {
        let mut states: Vec<_> = aggregates.iter().map(|_| Accumulator::default()).collect();
        let add_row: DynVisitor<'_> = &mut |cql_row| {
            if !passes_tests(residual_tests, env, &self.table, cql_row)? {
                return Ok(true);
            }
            for ((selector, aggregate), state) in self.selectors.iter().flatten().zip(aggregates).zip(&mut states) {
                aggregate.add_value(state, env.select(selector, &self.table, cql_row)?.as_deref())?;
            }
            Ok(true)
        };
        cql_rows.read(query, add_row).await?;
        let totals: Vec<_> = aggregates.iter().zip(states).map(|(aggregate, state)| aggregate.finish(state)).collect();
        let values: Vec<_> = totals.iter().map(|total| total.as_deref().map_or(Value::Null, Value::Bytes)).collect();
        for result in results {
            rows.push_value(env.replace_values(&values).value(result)?.as_deref());
        }
        rows.count = 1;
        Ok(())
    }

    /// Sorts the CQL rows of several rows. They come as one page, as they must all be read for any.
    async fn merged(
        &self,
        env: &Env<'_>,
        selectors: &[Expr],
        cql_rows: &CqlRowReader<'_>,
        mut query: Query<'_>,
        limit: usize,
        reserve_reply_bytes: ReserveReplyBytes<'_>,
    ) -> Result<ResultSet> {
        query.per_row_limit = limit;
        let reversed = self.reversed == Some(true);
        let (mut best, mut size, mut one) = (BTreeMap::new(), 0, ResultSet::new(self.columns.clone()));
        let add_row: DynVisitor<'_> = &mut |cql_row| {
            let mut order = SmallBytes::new();
            for (index, column) in self.table.clustering()[..self.merged_by].iter().enumerate() {
                column.data_type.encode_delimited(cql_row.clustering(index).unwrap_or_default(), &mut order);
            }
            self.push_cql_row(env, selectors, cql_row, &mut one, &mut |bytes| reserve_reply_bytes(size + bytes))?;
            size += one.packed.len() + order.len();
            best.insert(
                (order, cql_row.position.key_number, if reversed { !one.count } else { one.count }),
                std::mem::take(&mut one.packed),
            );
            if best.len() > limit
                && let Some(((order, ..), worst)) = if reversed { best.pop_first() } else { best.pop_last() }
            {
                size -= worst.len() + order.len();
            }
            reserve_reply_bytes(size + 128 * best.len()).map(|()| true)
        };
        cql_rows.read(&query, add_row).await?;
        let mut sorted: Vec<_> = best.into_values().collect();
        if reversed {
            sorted.reverse();
        }
        Ok(ResultSet { count: sorted.len(), packed: sorted.concat(), ..one })
    }
}

fn convert_to_json(rows: &mut ResultSet, members: &[Spec], reserve_reply_bytes: ReserveReplyBytes<'_>) -> Result<()> {
    let (mut packed, mut values) = (Vec::new(), rows.values());
    for _ in 0..rows.count {
        let pairs =
            members.iter().zip(&mut values).map(|(spec, value)| (&spec.name, spec.data_type.format_json(value)));
        push_field(&mut packed, Some(format_json_members(pairs).as_bytes()));
        reserve_reply_bytes(rows.packed.len() + packed.len())?;
    }
    drop(values);
    rows.packed = packed;
    Ok(())
}

/// Whether `ORDER BY` goes against the stored order.
fn direction(table: &Layout, orderings: &[(String, bool)]) -> Result<Option<bool>> {
    let mut reversed = None;
    for (index, (name, is_descending)) in orderings.iter().enumerate() {
        let column = find_column(table, name, Clause::OrderBy)?;
        if column.kind != ColumnKind::Clustering(index) {
            bail_invalid!("ORDER BY takes the clustering columns in their declared order, which {name} is not in");
        }
        let is_against = *is_descending != column.is_descending();
        if *reversed.get_or_insert(is_against) != is_against {
            bail_invalid!("ORDER BY must follow the table's order in all of its columns, or go against it in all");
        }
    }
    Ok(reversed)
}

fn checked_limit(limit: Option<[u8; 4]>) -> Result<usize> {
    match limit.map(i32::from_be_bytes) {
        None => Ok(usize::MAX),
        Some(limit @ 1..) => Ok(limit as usize),
        Some(_) => bail_invalid!("LIMIT must be strictly positive"),
    }
}
