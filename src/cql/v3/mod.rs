//! CQL 3. docs/cql.md lists what it has of each Cassandra release.

mod accounts;
mod aggregates;
mod alter;
mod ast;
mod batch;
mod conditions;
mod create;
mod define;
mod expression;
mod filters;
mod functions;
mod insert;
mod modify;
mod operations;
mod paging;
mod parse;
mod planner;
mod restrictions;
mod select;
mod selection;
mod user_types;

use std::sync::Arc;

use uuid::Uuid;

pub use self::ast::Cql3Statement;
use self::ast::Definition;
use self::batch::{BatchPlan, Part};
pub use self::create::check_properties;
pub use self::create::family_of_statement;
pub use self::define::{DroppedObject, create_index, drop_index};
use self::expression::Env;
use self::modify::Modification;
pub use self::parse::statement as parse;
use self::planner::Planner;
use self::select::Select;
use super::{Answer, BatchKind, Caller, Outcome, QueryOptions, Release, Spec, StatementCost, StatementKind, Value};
use crate::bail_invalid;
use crate::db::{Catalog, Result, Session};

/// A statement, checked against one version of the schema.
pub struct StatementPlan {
    pub version: Uuid,
    pub variables: Vec<Spec>,
    pub key_markers: Vec<usize>,
    /// Whether it names something without its keyspace.
    pub implies_keyspace: bool,
    /// Names the part of it that Cassandra 1.2 refuses.
    pub(super) feature_not_in_1_2: Option<&'static str>,
    pub(super) work: Work,
}

pub(super) enum Work {
    Select(Box<Select>),
    Modify(BatchPlan),
    /// The statement is run as it was written, with this keyspace for the names that lack one.
    AsWritten {
        keyspace: Option<String>,
        cost: StatementCost,
    },
}

impl StatementPlan {
    pub fn new(
        written: &Cql3Statement,
        markers: usize,
        catalog: &Catalog,
        keyspace: Option<&str>,
        release: Release,
    ) -> Result<Self> {
        let mut planner = Planner::new(catalog, keyspace, release, markers);
        let work = match written {
            Cql3Statement::Select(select) => Work::Select(Select::new(&mut planner, select)?.into()),
            Cql3Statement::Modify { batch, parts } => {
                Work::Modify(BatchPlan::new(&mut planner, batch.as_ref(), parts)?)
            }
            Cql3Statement::Use(_) => Work::AsWritten { keyspace: None, cost: StatementCost::Quick },
            _ => Work::AsWritten {
                keyspace: planner.implied_keyspace().map(str::to_owned),
                cost: StatementCost::Blocking,
            },
        };
        let feature_not_in_1_2 = find_feature_not_in_1_2(written, &work, catalog, keyspace);
        Ok(Self { feature_not_in_1_2, ..planner.finish(work)? })
    }

    pub fn columns(&self) -> Option<Arc<[Spec]>> {
        if let Work::Select(select) = &self.work { Some(select.columns.clone()) } else { None }
    }

    /// For a batch, the greatest kind among its statements.
    pub fn get_kind(&self) -> StatementKind {
        let classify = |part: &Modification| match part {
            _ if part.condition.is_some() => StatementKind::ConditionalWrite,
            _ if part.table.is_counter => StatementKind::CounterWrite,
            _ if part.restrictions.has_key_list() => StatementKind::MultiPartitionWrite,
            _ => StatementKind::Write,
        };
        match &self.work {
            Work::Select(_) => StatementKind::Read,
            Work::Modify(batch) => batch.parts.iter().map(classify).max().unwrap_or(StatementKind::Write),
            Work::AsWritten { .. } => StatementKind::Write,
        }
    }

    pub fn get_batch_kind(&self) -> Option<BatchKind> {
        if let Work::Modify(batch) = &self.work { batch.kind } else { None }
    }

    /// The keyspace of the first table that it reads or modifies.
    pub fn get_keyspace(&self) -> Option<&str> {
        match &self.work {
            Work::Select(select) => Some(&select.table.keyspace),
            Work::Modify(batch) => batch.parts.first().map(|part| &*part.table.keyspace),
            Work::AsWritten { .. } => None,
        }
    }

    #[inline]
    pub fn get_cost(&self) -> StatementCost {
        match &self.work {
            Work::Select(select) if select.is_scan() => StatementCost::Scan,
            Work::Select(_) | Work::Modify(_) => StatementCost::Quick,
            Work::AsWritten { cost, .. } => *cost,
        }
    }

    #[inline]
    pub async fn execute(
        &self,
        written: &Cql3Statement,
        caller: &mut Caller<'_>,
        catalog: &Catalog,
        options: &QueryOptions<'_>,
    ) -> Result<Answer> {
        if let Some(feature) = self.feature_not_in_1_2.filter(|_| caller.is_limited_to_1_2) {
            bail_invalid!(
                "CQL {} does not have {feature}; call set_cql_version with 3.1.0 or later first",
                super::VERSION
            );
        }
        let (session, overridden_options) =
            (&*caller.session, written.get_consistency().map(|consistency| QueryOptions { consistency, ..*options }));
        let options = overridden_options.as_ref().unwrap_or(options);
        let env = Env::new(session, &self.variables, options.values, options.collection_format)?;
        match &self.work {
            Work::Select(select) => {
                select.execute(&env, caller.address, catalog, options, caller.reserve_reply_bytes).await
            }
            Work::Modify(batch) => batch.execute(env, catalog, options).await,
            Work::AsWritten { keyspace, .. } => {
                Box::pin(execute_as_written(written, caller, keyspace.as_deref(), options)).await.map(Answer::from)
            }
        }
    }
}

fn find_feature_not_in_1_2(
    written: &Cql3Statement,
    work: &Work,
    catalog: &Catalog,
    implied_keyspace: Option<&str>,
) -> Option<&'static str> {
    match (written, work) {
        _ if written.get_consistency().is_some() => Some("USING CONSISTENCY"),
        (_, Work::Select(select)) => {
            select.restrictions.has_inner_clustering_list().then_some("IN before another restricted clustering column")
        }
        (_, Work::Modify(batch)) => batch.parts.iter().any(Modification::deletes_range).then_some("range deletions"),
        (Cql3Statement::Define { change: Definition::CreateIndex { table, column, part: None, .. }, .. }, _) => {
            let family = catalog.keyspace(table.keyspace_or(implied_keyspace).ok()?).ok()?.family(&table.name).ok()?;
            family.layout.column(column)?.data_type.is_collection().then_some("indexes on collections")
        }
        _ => None,
    }
}

async fn execute_as_written(
    written: &Cql3Statement,
    caller: &mut Caller<'_>,
    keyspace: Option<&str>,
    options: &QueryOptions<'_>,
) -> Result<Outcome> {
    let session = &mut *caller.session;
    match written {
        Cql3Statement::Use(name) => session.set_keyspace(name).map(|()| Outcome::Keyspace(name.clone())),
        Cql3Statement::Truncate(table) => {
            session.truncate(Some(table.keyspace_or(keyspace)?), &table.name).await.map(|()| Outcome::Void)
        }
        Cql3Statement::Define { change, has_existence_clause } => {
            define::execute(session, keyspace, change, *has_existence_clause, caller.release).await
        }
        Cql3Statement::Account(account) => {
            accounts::execute(session, keyspace, account, caller.release, options.collection_format).await
        }
        Cql3Statement::Select(_) | Cql3Statement::Modify { .. } => unreachable!("these have plans of their own"),
    }
}

/// A batch that the native protocol has put together.
pub async fn execute_batch<'a>(
    entries: Vec<(&'a StatementPlan, &'a [Value<'a>])>,
    kind: BatchKind,
    session: &'a Session,
    catalog: &Catalog,
    options: &QueryOptions<'_>,
) -> Result<Answer> {
    let part = |(plan, values): (&'a StatementPlan, _)| {
        let modification: Option<&Modification> =
            if let Work::Modify(batch) = &plan.work { batch.single() } else { None };
        let Some(modification) = modification else { bail_invalid!("a batch takes only INSERT, UPDATE and DELETE") };
        modification.check_in_batch(kind)?;
        Ok(Part { modification, env: Env::new(session, &plan.variables, values, options.collection_format)? })
    };
    let parts = entries.into_iter().map(part).collect::<Result<Vec<_>>>()?;
    batch::execute(session, &parts, true, None, catalog, options).await
}
