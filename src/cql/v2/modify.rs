//! `INSERT`, `UPDATE`, `DELETE` and their batches.

use std::collections::BTreeMap;

use super::{ColumnChange, Env, Modify, Term, Using, check_key_name, validator};
use crate::bail_invalid;
use crate::cql::edits::{self, Action, Edit, EditBudget};
use crate::cql::{Answer, Outcome};
use crate::db::{ColumnFamily, Result};
use crate::model::ordered;
use crate::model::types::Type;

pub(super) async fn execute<'a>(env: Env<'a>, batch: Option<&Using>, parts: &'a [Modify]) -> Result<Answer> {
    if let Some(batch) = batch {
        if batch.ttl.is_some_and(|ttl| ttl != 0) {
            bail_invalid!("a TTL goes on each statement of a batch, not on the batch");
        }
        if parts.iter().any(|part| part.using.consistency.is_some()) {
            bail_invalid!("the consistency level goes on the batch, not on its statements");
        }
        if batch.timestamp.is_some() && parts.iter().any(|part| part.using.timestamp.is_some()) {
            bail_invalid!("a timestamp goes on a batch or on its statements, not on both");
        }
    }
    let (mut edits, mut budget) = (Vec::new(), EditBudget::default());
    for Modify { table, using, key_name, keys, changes } in parts {
        let family = env.family(table)?;
        let def = &family.def;
        check_key_name(def, key_name)?;
        for key in keys {
            // Of two changes to one column, the last counts.
            let by_name: BTreeMap<_, _> =
                changes.iter().map(|change| action(env, family, change)).collect::<Result<_>>()?;
            let mut actions = Vec::from_iter(by_name.into_values());
            actions.extend(changes.is_empty().then_some(Action::RemoveAll));
            let (key, timestamp, ttl) = (env.bytes(key, &def.key_validator)?.into(), using.timestamp, using.ttl);
            let edit =
                Edit { keyspace: &def.keyspace, family: &def.name, key, super_column: None, timestamp, ttl, actions };
            budget.charge(&edit)?;
            edits.push(edit);
        }
    }
    let using = batch.unwrap_or(&parts[0].using);
    let commit_token =
        edits::write(env.session, env.catalog, &edits, using.timestamp, using.consistency.unwrap_or_default()).await?;
    Ok(Answer { outcome: Outcome::Void, commit_token: Some(commit_token) })
}

fn action<'a>(
    env: Env<'_>,
    family: &ColumnFamily,
    (name, change): &(Term, ColumnChange),
) -> Result<(Vec<u8>, Action<'a>)> {
    let given = env.bytes(name, &family.def.comparator)?;
    let name = ordered::to_small_bytes(&given);
    let action = match change {
        ColumnChange::Set(_) if family.def.is_counter() => bail_invalid!("a counter can be added to, but not set"),
        ColumnChange::Set(value) => {
            let value = env.bytes(value, validator(family, &name))?;
            Action::Put(name, value.into())
        }
        ColumnChange::Add { amount, is_negated } => Action::add(name, &env.bytes(amount, &Type::Long)?, *is_negated)?,
        ColumnChange::Remove => Action::Remove(name),
    };
    Ok((given, action))
}
