//! A `WHERE` clause, sorted by column.

use std::ops::Bound;

use smallvec::SmallVec;

use super::ast::{Relation, Term, Test};
use super::expression::{Bytes, Env, Expr};
use super::filters::RowFilter;
use super::operations::extended;
use super::planner::{Clause, Planner, Receiver, find_column};
use crate::bail_invalid;
use crate::cql::Release;
use crate::cql::edits::EditBudget;
use crate::db::{Clustering, DbError, Operator, Result, ValueChoice, ValueRange};
use crate::model::kinds::ColumnPart;
use crate::model::layout::{ColumnKind, Layout, TableColumn};
use crate::model::ordered::SmallBytes;
use crate::model::types::{Type, composite};

#[derive(Debug)]
pub enum Restriction {
    Equal(Expr),
    In(ValueList),
    Between(Bound<Expr>, Bound<Expr>),
    /// These two take tuples, whose fields are for a clustering column and those after it.
    InTuples {
        list: ValueList,
        column_count: usize,
    },
    BetweenTuples(Bound<Expr>, Bound<Expr>),
    /// Of each column of an `InTuples` but the first.
    InEarlierTuples,
}

/// The values of an `IN`, with the type of their list.
#[derive(Debug)]
pub struct ValueList(Expr, Type);

impl ValueList {
    pub fn new(planner: &mut Planner<'_>, term: &Term, item: Receiver<'_>) -> Result<Self> {
        let data_type = Type::List(item.data_type.unwrap_reversed().clone().into());
        let list = match term {
            Term::List(items) => Expr::Items(items.iter().map(|term| planner.term(term, item)).collect::<Result<_>>()?),
            marker => {
                planner.term(marker, Receiver { name: &format!("in({})", item.name), data_type: &data_type, ..item })?
            }
        };
        Ok(Self(list, data_type))
    }

    pub fn values<'a>(&'a self, env: &Env<'a>) -> Result<Vec<Bytes<'a>>> {
        env.items(&self.0, &self.1)
    }

    /// Where it is written out, a list may have nulls.
    pub fn listed(&self) -> Option<&[Expr]> {
        if let Expr::Items(items) = &self.0 { Some(items) } else { None }
    }
}

#[derive(Debug)]
pub struct Restrictions {
    pub key: Vec<Option<Restriction>>,
    pub clustering: Vec<Option<Restriction>>,
    pub filters: Vec<RowFilter>,
    pub token: Option<Restriction>,
    /// From 2.2, the values of an `IN` are sorted, and each counts once.
    pub sorts_lists: bool,
}

impl Restrictions {
    pub fn none(table: &Layout) -> Self {
        let none = |columns: &[TableColumn]| columns.iter().map(|_| None).collect();
        Self {
            key: none(table.key()),
            clustering: none(table.clustering()),
            filters: Vec::new(),
            token: None,
            sorts_lists: false,
        }
    }

    pub fn new(planner: &mut Planner<'_>, table: &Layout, relations: &[Relation]) -> Result<Self> {
        let mut all = Self { sorts_lists: planner.release >= Release::V2_2, ..Self::none(table) };
        for relation in relations {
            let (name, test) = match relation {
                Relation::Column(name, test) => (name, test),
                Relation::Columns(names, test) => {
                    all.add_tuple_relation(planner, table, names, test)?;
                    continue;
                }
                Relation::Contains(name, part, term) => {
                    all.filters.push(plan_containment(planner, table, name, *part, term)?);
                    continue;
                }
                Relation::Token(names, operator, term) => {
                    if !names.iter().eq(table.key().iter().map(|column| &column.name)) {
                        bail_invalid!("token() takes all the columns of the partition key, in their order");
                    }
                    let (name, data_type) = ("partition key token", &planner.catalog.partitioner.token_type());
                    let new = compared(*operator, planner.term(term, Receiver { table, name, data_type })?);
                    all.token = Some(combine(all.token.take(), new, name)?);
                    continue;
                }
            };
            let column = find_column(table, name, Clause::Where(test))?;
            let receiver = Receiver::column(table, column);
            let new = match test {
                Test::Compare(Operator::Equal, term) => Restriction::Equal(planner.key_term(term, table, column)?),
                Test::In(Term::List(one)) if one.len() == 1 => {
                    Restriction::Equal(planner.key_term(&one[0], table, column)?)
                }
                Test::Compare(operator, term) => compared(*operator, planner.term(term, receiver)?),
                Test::In(list) => Restriction::In(ValueList::new(planner, list, receiver)?),
                Test::Differs(_) => bail_invalid!("WHERE does not take !="),
            };
            all.add(column, new)?;
        }
        Ok(all)
    }

    fn add_tuple_relation(
        &mut self,
        planner: &mut Planner<'_>,
        table: &Layout,
        names: &[String],
        test: &Test,
    ) -> Result<()> {
        let columns =
            names.iter().map(|name| find_column(table, name, Clause::Where(test))).collect::<Result<Vec<_>>>()?;
        let kinds = || columns.iter().map(|column| column.kind);
        if !matches!(columns[0].kind, ColumnKind::Clustering(first_index)
            if kinds().eq((first_index..).take(columns.len()).map(ColumnKind::Clustering)))
        {
            bail_invalid!(
                "a relation on several columns takes consecutive clustering columns, in their declared order"
            );
        }
        let data_type = &Type::create_tuple(columns.iter().map(|column| column.data_type.unwrap_reversed().clone()));
        let receiver = Receiver { table, name: &format!("({})", names.join(",")), data_type };
        let mut plan_tuple = |term: &Term| match term {
            Term::Tuple(fields) if fields.len() != columns.len() => {
                bail_invalid!("expected {} values for {}, found {}", columns.len(), receiver.name, fields.len())
            }
            Term::Tuple(fields) => {
                let plan_field = |(field, &column)| planner.term(field, Receiver::column(table, column));
                fields.iter().zip(&columns).map(plan_field).collect::<Result<_>>().map(Expr::Tuple)
            }
            marker => planner.term(marker, receiver),
        };
        let list = match test {
            Test::Compare(
                operator @ (Operator::Above | Operator::AtLeast | Operator::Below | Operator::AtMost),
                term,
            ) => {
                let (low, high) = create_bounds(*operator, plan_tuple(term)?);
                return self.add(columns[0], Restriction::BetweenTuples(low, high));
            }
            Test::Compare(_, term) => return self.add_tuple_equality(&columns, plan_tuple(term)?),
            Test::In(Term::List(tuples)) if let [term] = &tuples[..] => {
                return self.add_tuple_equality(&columns, plan_tuple(term)?);
            }
            Test::In(Term::List(tuples)) => {
                let items = Expr::Items(tuples.iter().map(plan_tuple).collect::<Result<_>>()?);
                ValueList(items, Type::List(data_type.clone().into()))
            }
            Test::In(marker) => ValueList::new(planner, marker, receiver)?,
            Test::Differs(_) => bail_invalid!("WHERE does not take !="),
        };
        self.add(columns[0], Restriction::InTuples { list, column_count: columns.len() })?;
        columns[1..].iter().try_for_each(|column| self.add(column, Restriction::InEarlierTuples))
    }

    fn add_tuple_equality(&mut self, columns: &[&TableColumn], tuple: Expr) -> Result<()> {
        let get_field = |index: usize| match &tuple {
            Expr::Tuple(fields) => fields[index].clone(),
            marker => Expr::Field(marker.clone().into(), index),
        };
        (0..).zip(columns).try_for_each(|(index, column)| self.add(column, Restriction::Equal(get_field(index))))
    }

    /// The CQL rows that it selects within a partition.
    #[inline]
    pub fn bind_clustering<'a>(&'a self, env: &Env<'a>, table: &Layout) -> Result<Clustering<'a>> {
        let mut clustering = Clustering { equal: self.clustering_values(env, table)?, ..Clustering::default() };
        for (restriction, column) in
            self.clustering.iter().flatten().zip(table.clustering()).skip(clustering.equal.len())
        {
            match restriction {
                Restriction::Equal(expr) => {
                    clustering.lists.push(ValueChoice::OneOf(vec![env.required(expr, &column.name)?]))
                }
                Restriction::In(list) => clustering.lists.push(ValueChoice::OneOf(list.values(env)?)),
                Restriction::InTuples { list, column_count } => {
                    clustering.lists.push(ValueChoice::OneOfTuples(list.values(env)?, *column_count))
                }
                Restriction::InEarlierTuples => {}
                Restriction::Between(..) | Restriction::BetweenTuples(..) => {
                    let (low, high) = restriction.bounds(env, &column.name)?;
                    clustering.range = match restriction {
                        Restriction::Between(..) => ValueRange::Between(low, high),
                        _ => ValueRange::BetweenTuples(low, high),
                    };
                }
            }
        }
        Ok(clustering)
    }

    pub fn add(&mut self, column: &TableColumn, new: Restriction) -> Result<()> {
        let slot = match column.kind {
            ColumnKind::PartitionKey(index) => &mut self.key[index],
            ColumnKind::Clustering(index) => &mut self.clustering[index],
            kind @ ColumnKind::Regular(_) => {
                let is_same = |filter: &mut RowFilter| (filter.column, filter.part) == (kind, ColumnPart::Whole);
                let old = self.filters.extract_if(.., is_same).next().map(|filter| filter.restriction);
                let restriction = combine(old, new, &column.name)?;
                self.filters.push(RowFilter { column: kind, part: ColumnPart::Whole, restriction });
                return Ok(());
            }
        };
        *slot = Some(combine(slot.take(), new, &column.name)?);
        Ok(())
    }

    pub fn has_key_list(&self) -> bool {
        self.key.iter().any(|one| matches!(one, Some(Restriction::In(_))))
    }

    /// Whether a clustering column is restricted after one that takes `IN`.
    pub fn has_inner_clustering_list(&self) -> bool {
        self.clustering.array_windows().any(|pair| matches!(pair, [Some(Restriction::In(_)), Some(_)]))
    }

    /// Checks that they name whole keys.
    pub fn check_key(&self, table: &Layout) -> Result<()> {
        for (restriction, TableColumn { name, .. }) in self.key.iter().zip(table.key()) {
            match restriction {
                None => bail_invalid!("Missing mandatory PRIMARY KEY part {name}"),
                Some(Restriction::Between(..)) => {
                    bail_invalid!("the partition key's {name} takes only = and IN; a range needs token()")
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The number of leading clustering columns whose restrictions select ranges of a partition.
    pub fn count_clustering_prefix(&self) -> usize {
        let is_range = |one: &Restriction| matches!(one, Restriction::Between(..) | Restriction::BetweenTuples(..));
        let restricted = || self.clustering.iter().map_while(Option::as_ref);
        restricted().position(is_range).map_or_else(|| restricted().count(), |index| index + 1)
    }

    /// Checks that each column before a restricted one is restricted by `=` or `IN`.
    pub fn check_clustering(&self, table: &Layout) -> Result<()> {
        let prefix_length = self.count_clustering_prefix();
        if let Some(later) = (prefix_length..self.clustering.len()).find(|&index| self.clustering[index].is_some()) {
            let open = if later > prefix_length { prefix_length } else { later - 1 };
            let [later, open] = [later, open].map(|index| &table.clustering()[index].name);
            bail_invalid!("PRIMARY KEY part {later} cannot be restricted, as {open} before it is not restricted by =");
        }
        Ok(())
    }

    #[inline]
    pub fn keys<'a>(&'a self, env: &Env<'a>, table: &Layout) -> Result<SmallVec<Bytes<'a>, 1>> {
        let fixed = fixed_values(&self.key, table.key(), env)?;
        if fixed.len() < self.key.len() {
            self.expand_key_lists(env, table).map(SmallVec::from)
        } else if table.has_composite_key {
            Ok([row_key(true, fixed.iter().map(|part| &**part))?.to_vec().into()].into())
        } else {
            Ok(fixed.into_iter().collect())
        }
    }

    /// Returns a key for each combination of the values of the key's columns.
    fn expand_key_lists<'a>(&'a self, env: &Env<'a>, table: &Layout) -> Result<Vec<Bytes<'a>>> {
        let (mut keys, mut budget) = (vec![Bytes::default()], EditBudget::default());
        for (restriction, column) in self.key.iter().flatten().zip(table.key()) {
            let mut values = match restriction {
                Restriction::In(list) => list.values(env)?,
                Restriction::Equal(expr) => vec![env.required(expr, &column.name)?],
                _ => unreachable!("check_key refuses other restrictions"),
            };
            if self.sorts_lists {
                values.sort_by_cached_key(|value| column.data_type.sort_key(value));
                values.dedup();
            }
            if !table.has_composite_key {
                return Ok(values);
            }
            for prefix in std::mem::take(&mut keys) {
                for value in &values {
                    let key = extended(&prefix, value)?;
                    budget.charge_bytes(size_of::<Bytes<'_>>() + key.len())?;
                    keys.push(key.to_vec().into());
                }
            }
        }
        Ok(keys)
    }

    /// The values of the first clustering columns, as far as each has one.
    #[inline]
    pub fn clustering_values<'a>(&'a self, env: &Env<'a>, table: &Layout) -> Result<SmallVec<Bytes<'a>, 2>> {
        fixed_values(&self.clustering, table.clustering(), env)
    }
}

#[inline]
fn fixed_values<'a>(
    restrictions: &'a [Option<Restriction>],
    columns: &[TableColumn],
    env: &Env<'a>,
) -> Result<SmallVec<Bytes<'a>, 2>> {
    let mut values = SmallVec::new();
    for (restriction, column) in restrictions.iter().zip(columns) {
        let Some(Restriction::Equal(expr)) = restriction else { break };
        let Some(value) = env.value(expr)? else {
            bail_invalid!("Invalid null value in condition for column {}", column.name)
        };
        values.push(value);
    }
    Ok(values)
}

impl Restriction {
    pub fn is_equality(&self) -> bool {
        matches!(self, Self::Equal(_))
    }

    /// Its ends, unless it is a list.
    pub fn bounds<'a>(&'a self, env: &Env<'a>, name: &str) -> Result<(Bound<Bytes<'a>>, Bound<Bytes<'a>>)> {
        let bound = |bound: &'a Bound<Expr>| {
            Ok::<_, DbError>(match bound {
                Bound::Included(expr) => Bound::Included(env.required(expr, name)?),
                Bound::Excluded(expr) => Bound::Excluded(env.required(expr, name)?),
                Bound::Unbounded => Bound::Unbounded,
            })
        };
        match self {
            Self::Equal(expr) => {
                env.required(expr, name).map(|one| (Bound::Included(one.clone()), Bound::Included(one)))
            }
            Self::Between(low, high) | Self::BetweenTuples(low, high) => Ok((bound(low)?, bound(high)?)),
            Self::In(_) | Self::InTuples { .. } | Self::InEarlierTuples => bail_invalid!("{name} does not take IN"),
        }
    }
}

fn plan_containment(
    planner: &mut Planner<'_>,
    table: &Layout,
    name: &str,
    part: ColumnPart,
    term: &Term,
) -> Result<RowFilter> {
    let column = find_column(table, name, Clause::Where(&Test::Compare(Operator::Equal, term.clone())))?;
    let mut plan_operand = |role: &str, term: &Term, data_type: &Type| {
        planner.term(term, Receiver { table, name: &format!("{role}({name})"), data_type })
    };
    let operand = match (column.data_type.unwrap_frozen(), part, term) {
        (Type::List(item) | Type::Set(item) | Type::Map(_, item), ColumnPart::Values, _) => {
            plan_operand("value", term, item)?
        }
        (Type::Map(key, _), ColumnPart::Keys, _) => plan_operand("key", term, key)?,
        (Type::Map(key, value), ColumnPart::Entries, Term::Tuple(entry)) if column.data_type.is_collection() => {
            Expr::Tuple(vec![plan_operand("key", &entry[0], key)?, plan_operand("value", &entry[1], value)?])
        }
        (_, ColumnPart::Values, _) => bail_invalid!("CONTAINS takes a collection, and {name} is not one"),
        (_, ColumnPart::Keys, _) => bail_invalid!("Cannot use CONTAINS KEY on non-map column {name}"),
        _ => bail_invalid!("a relation on an entry takes a map that is not frozen, and {name} is not"),
    };
    Ok(RowFilter { column: column.kind, part, restriction: Restriction::Equal(operand) })
}

fn compared(operator: Operator, value: Expr) -> Restriction {
    if operator == Operator::Equal {
        return Restriction::Equal(value);
    }
    let (low, high) = create_bounds(operator, value);
    Restriction::Between(low, high)
}

fn create_bounds(operator: Operator, value: Expr) -> (Bound<Expr>, Bound<Expr>) {
    match operator {
        Operator::Equal => (Bound::Included(value.clone()), Bound::Included(value)),
        Operator::AtLeast => (Bound::Included(value), Bound::Unbounded),
        Operator::Above => (Bound::Excluded(value), Bound::Unbounded),
        Operator::AtMost => (Bound::Unbounded, Bound::Included(value)),
        Operator::Below => (Bound::Unbounded, Bound::Excluded(value)),
    }
}

fn combine(old: Option<Restriction>, new: Restriction, name: &str) -> Result<Restriction> {
    use Bound::Unbounded;
    use Restriction::{Between, BetweenTuples};
    let to_tuple = |bound: Bound<Expr>| bound.map(|value| Expr::Tuple(vec![value]));
    match (old, new) {
        (None, new) => Ok(new),
        (Some(Between(low, Unbounded)), Between(Unbounded, high))
        | (Some(Between(Unbounded, high)), Between(low, Unbounded)) => Ok(Between(low, high)),
        (Some(BetweenTuples(low, Unbounded)), BetweenTuples(Unbounded, high))
        | (Some(BetweenTuples(Unbounded, high)), BetweenTuples(low, Unbounded)) => Ok(BetweenTuples(low, high)),
        (Some(Between(low, high)), tuples @ BetweenTuples(..))
        | (Some(tuples @ BetweenTuples(..)), Between(low, high)) => {
            combine(Some(tuples), BetweenTuples(to_tuple(low), to_tuple(high)), name)
        }
        _ => bail_invalid!("{name} is given more than once; only a lower and an upper bound go together"),
    }
}

/// A row's key or a cell's name, from its parts.
#[inline]
pub fn row_key<'a>(is_composite: bool, parts: impl Iterator<Item = &'a [u8]>) -> Result<SmallBytes> {
    let mut joined = SmallBytes::new();
    for part in parts {
        if is_composite {
            composite::push(&mut joined, part).map_err(DbError::Invalid)?;
        } else {
            joined.extend_from_slice_copy(part);
        }
    }
    Ok(joined)
}
