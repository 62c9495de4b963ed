//! The columns of a `SELECT`'s result, and how each is computed.

use std::sync::Arc;

use super::aggregates::{Aggregate, AggregateFunction};
use super::ast::{Selection, Term};
use super::expression::Expr;
use super::functions::format_function_name;
use super::planner::Planner;
use crate::cql::{Release, Spec};
use crate::db::Result;
use crate::model::layout::Layout;
use crate::model::types::Type;

pub struct Projection {
    pub columns: Arc<[Spec]>,
    /// `None` counts the CQL rows.
    pub selectors: Option<Vec<Expr>>,
    pub aggregation: Option<Aggregation>,
}

/// Makes one row of all CQL rows.
pub struct Aggregation {
    /// Each combines the values of the selector at its index.
    pub aggregates: Vec<Aggregate>,
    /// For each column. A marker is for the result of the aggregate at its index.
    pub results: Vec<Expr>,
}

impl Projection {
    pub fn new(planner: &mut Planner<'_>, table: &Layout, written: &Selection) -> Result<Self> {
        let (mut columns, mut selectors) = (Vec::new(), Vec::new());
        match written {
            Selection::All => {
                columns.extend(table.columns.iter().map(|column| Spec::new(table, &column.name, &column.data_type)));
                selectors.extend(table.columns.iter().map(Expr::of_column));
            }
            Selection::Listed(terms) if let [(Term::RowCount, alias)] = &terms[..] => {
                let columns = [Spec::new(table, alias.as_deref().unwrap_or("count"), &Type::Long)].into();
                return Ok(Self { columns, selectors: None, aggregation: None });
            }
            Selection::Listed(terms) => {
                let has_aggregate = terms.iter().any(|(term, _)| contains_aggregate(term));
                planner.aggregates = has_aggregate.then(Vec::new);
                for (term, alias) in terms {
                    let (selector, data_type) = match has_aggregate && !contains_aggregate(term) {
                        true => planner.plan_aggregate(AggregateFunction::First, Some(term), table)?,
                        false => planner.computed(term, table)?,
                    };
                    let name = alias.clone().unwrap_or_else(|| format_heading(term, planner.release));
                    columns.push(Spec::new(table, name, &data_type));
                    selectors.push(selector);
                }
            }
        }
        let mut aggregation = None;
        if let Some(planned) = planner.aggregates.take() {
            let (aggregates, arguments) = planned.into_iter().unzip();
            aggregation = Some(Aggregation { aggregates, results: std::mem::replace(&mut selectors, arguments) });
        }
        Ok(Self { columns: columns.into(), selectors: Some(selectors), aggregation })
    }
}

fn contains_aggregate(term: &Term) -> bool {
    match term {
        Term::RowCount => true,
        Term::Call(name, arguments) => {
            AggregateFunction::find(name).is_some() || arguments.iter().any(contains_aggregate)
        }
        Term::Field(value, _) => contains_aggregate(value),
        _ => false,
    }
}

fn format_heading(term: &Term, release: Release) -> String {
    match term {
        Term::Call(name, arguments) => {
            let arguments: Vec<_> = arguments.iter().map(|argument| format_heading(argument, release)).collect();
            format!("{}({})", format_function_name(name, release), arguments.join(", "))
        }
        _ => term.to_string(),
    }
}
