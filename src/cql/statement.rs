//! A parsed statement of either dialect, and the way to run it.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::syntax::Tokens;
use super::{Answer, BatchKind, Caller, Dialect, QueryOptions, Release, Spec, StatementKind, Value, v2, v3};
use crate::bail_invalid;
use crate::db::{Catalog, Consistency, Result, Session};
use crate::model::types::Type;

/// How long a statement may keep its thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatementCost {
    Quick,
    /// It reads a range of rows, and lets other connections run meanwhile.
    Scan,
    /// It waits for the disk, or for other such statements.
    Blocking,
}

impl StatementCost {
    /// From its first word alone, which does not tell a scan.
    pub fn of_text(text: &str) -> Self {
        let first = Tokens::new(text).next;
        let is_quick = ["SELECT", "INSERT", "UPDATE", "DELETE", "BEGIN", "USE"].iter().any(|word| first.is(word));
        if is_quick { Self::Quick } else { Self::Blocking }
    }
}

pub struct CqlStatement {
    text: String,
    markers: usize,
    body: Body,
}

enum Body {
    Two(v2::Cql2Statement),
    Three(Planned),
}

struct Planned {
    written: v3::Cql3Statement,
    markers: usize,
    /// The session's when it was prepared, if it needed that.
    keyspace: Option<String>,
    release: Release,
    plan: ArcSwap<v3::StatementPlan>,
}

impl Planned {
    #[inline]
    fn plan_for(&self, catalog: &Catalog) -> Result<Arc<v3::StatementPlan>> {
        let plan = self.plan.load_full();
        if plan.version == catalog.version {
            return Ok(plan);
        }
        let mut new =
            v3::StatementPlan::new(&self.written, self.markers, catalog, self.keyspace.as_deref(), self.release)?;
        restore_marker_types(&mut new, plan.variables.iter().map(|variable| &variable.data_type))?;
        let new = Arc::new(new);
        self.plan.store(new.clone());
        Ok(new)
    }
}

/// Gives the markers of `plan` the types that the client was told when it prepared the statement.
fn restore_marker_types<'a>(
    plan: &mut v3::StatementPlan,
    prepared_types: impl Iterator<Item = &'a Type>,
) -> Result<()> {
    for (variable, prepared_type) in plan.variables.iter_mut().zip(prepared_types) {
        // The client would go on sending the old type, and its values would be stored as the new one.
        if !variable.data_type.is_value_compatible_with(prepared_type) {
            let [was, is] = [prepared_type, &variable.data_type].map(super::type_names::name);
            bail_invalid!(
                "{} was {was} when this statement was prepared, and is now {is}; prepare it again",
                variable.name
            );
        }
        variable.data_type = prepared_type.clone();
    }
    Ok(())
}

impl CqlStatement {
    pub fn new(caller: &Caller<'_>, dialect: Dialect, text: &str) -> Result<Self> {
        let keyspace = caller.session.keyspace_name().ok();
        Self::parse_text(caller.session, dialect, text, keyspace, caller.release, std::iter::empty())
    }

    /// `prepared_types` has the type of each marker if the statement was prepared earlier, and is otherwise empty.
    pub(super) fn parse_text<'a>(
        session: &Session,
        dialect: Dialect,
        text: &str,
        keyspace: Option<&str>,
        release: Release,
        prepared_types: impl Iterator<Item = &'a Type>,
    ) -> Result<Self> {
        let catalog = session.catalog()?;
        let (body, markers) = match dialect {
            Dialect::Two => {
                Tokens::parse_whole(text, v2::parse).map(|(parsed, markers)| (Body::Two(parsed), markers))?
            }
            Dialect::Three => {
                let (written, markers) = Tokens::parse_whole(text, |tokens| {
                    tokens.has_timestamp_type = release >= Release::V2_0;
                    v3::parse(tokens)
                })?;
                let mut plan = v3::StatementPlan::new(&written, markers, &catalog, keyspace, release)?;
                restore_marker_types(&mut plan, prepared_types)?;
                let keyspace = keyspace.filter(|_| plan.implies_keyspace).map(str::to_owned);
                (
                    Body::Three(Planned { written, markers, keyspace, release, plan: ArcSwap::from_pointee(plan) }),
                    markers,
                )
            }
        };
        session.trace(|| "Parsed and checked the statement".into());
        Ok(Self { text: text.into(), markers, body })
    }

    pub fn marker_count(&self) -> usize {
        self.markers
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    fn planned(&self) -> Option<&Planned> {
        if let Body::Three(planned) = &self.body { Some(planned) } else { None }
    }

    pub(super) fn implied_keyspace(&self) -> Option<&str> {
        self.planned()?.keyspace.as_deref()
    }

    /// Its bind markers. CQL 2 does not know their types.
    pub fn variables(&self) -> Option<Vec<Spec>> {
        self.planned().map(|planned| planned.plan.load().variables.clone())
    }

    /// The markers that make up the key of its row, if there are such, by which drivers route it.
    pub fn key_markers(&self) -> Vec<usize> {
        self.planned().map(|planned| planned.plan.load().key_markers.clone()).unwrap_or_default()
    }

    /// The columns of its result, where they are known beforehand.
    pub fn columns(&self) -> Option<Arc<[Spec]>> {
        self.planned()?.plan.load().columns()
    }

    /// Whether it is a `DROP` of something that does not exist.
    pub(super) fn drops_absent_object(&self, session: &Session) -> Result<bool> {
        let object = match &self.body {
            Body::Two(statement) => statement.get_dropped_object(),
            Body::Three(planned) => planned.written.get_dropped_object(),
        };
        object.map_or(Ok(false), |object| object.is_absent(session, session.keyspace_name().ok()))
    }

    /// `None` for CQL 2.
    pub fn get_kind(&self) -> Option<StatementKind> {
        self.planned().map(|planned| planned.plan.load().get_kind())
    }

    /// `None` unless it is a CQL 3 batch.
    pub fn get_batch_kind(&self) -> Option<BatchKind> {
        self.planned()?.plan.load().get_batch_kind()
    }

    /// The number of replicas that `level` needs in its keyspace. `None` if it reads or modifies no table.
    pub fn count_required_replicas(&self, session: &Session, level: Consistency) -> Option<i32> {
        let catalog = session.catalog().ok()?;
        let keyspace = catalog.keyspaces.get(self.planned()?.plan.load().get_keyspace()?)?;
        Some(level.count_required_replicas(&keyspace.def, &session.db().node))
    }

    #[inline]
    pub fn get_cost(&self) -> StatementCost {
        self.planned().map_or_else(|| StatementCost::of_text(&self.text), |planned| planned.plan.load().get_cost())
    }

    #[inline]
    pub async fn execute(&self, caller: &mut Caller<'_>, options: &QueryOptions<'_>) -> Result<Answer> {
        let catalog = caller.session.catalog()?;
        self.check_values(options.values)?;
        self.trace(caller);
        match &self.body {
            Body::Two(statement) => Box::pin(v2::execute(statement, caller, &catalog, options.values)).await,
            Body::Three(planned) => {
                planned.plan_for(&catalog)?.execute(&planned.written, caller, &catalog, options).await
            }
        }
    }

    /// Runs modifications as one, each with its own values.
    pub async fn execute_batch(
        caller: &mut Caller<'_>,
        kind: BatchKind,
        entries: &[(Arc<Self>, Vec<Value<'_>>)],
        options: &QueryOptions<'_>,
    ) -> Result<Answer> {
        let catalog = caller.session.catalog()?;
        let mut plans = Vec::with_capacity(entries.len());
        for (statement, values) in entries {
            statement.check_values(values)?;
            plans.extend(statement.planned().map(|planned| planned.plan_for(&catalog)).transpose()?);
        }
        let entries = plans.iter().zip(entries).map(|(plan, (_, values))| (&**plan, &values[..])).collect();
        v3::execute_batch(entries, kind, caller.session, &catalog, options).await
    }

    fn check_values(&self, values: &[Value<'_>]) -> Result<()> {
        if values.len() != self.markers {
            bail_invalid!("the statement has {} bind markers, but {} values were given", self.markers, values.len());
        }
        Ok(())
    }

    fn trace(&self, caller: &Caller<'_>) {
        let may_hold_password =
            self.planned().is_some_and(|planned| matches!(planned.written, v3::Cql3Statement::Account(_)));
        caller
            .session
            .trace_parameter("query", if may_hold_password { "(a statement about users)" } else { &self.text });
    }
}
