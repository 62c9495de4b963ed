//! `SELECT`, as one of Thrift's reads.

use std::collections::{BTreeMap, BTreeSet};

use super::{Columns, Env, Select, Term, Where, check_key_name, key_name, validator};
use crate::bail_invalid;
use crate::db::{Bounds, ColumnFamily, Expression, KeyRange, Operator, Output, Path, Predicate, Read, Result, Slice};
use crate::model::cell::Cell;
use crate::model::types::Type;

/// Of rows, and of the columns of each.
const DEFAULT_LIMIT: i32 = 10_000;
/// What a cell of a result costs beyond its bytes.
const CELL_OVERHEAD: usize = 128;

pub struct CellRows {
    pub rows: Vec<CellRow>,
    /// The types of the names and values that are not of the default ones.
    pub name_types: BTreeMap<Vec<u8>, Type>,
    pub value_types: BTreeMap<Vec<u8>, Type>,
    pub default_name_type: Type,
    pub default_value_type: Type,
}

pub struct CellRow {
    pub key: Vec<u8>,
    pub cells: Vec<ResultCell>,
}

#[derive(Clone)]
pub struct ResultCell {
    pub name: Vec<u8>,
    /// `None` for a column that was asked for and is not there.
    pub value: Option<Vec<u8>>,
    pub timestamp: Option<i64>,
}

/// One item of the select list.
enum SelectItem<'a> {
    /// The key, under the name as it was written.
    Key(&'a str),
    Column(Vec<u8>),
}

impl Select {
    pub(super) async fn execute(
        &self,
        env: Env<'_>,
        reserve_reply_bytes: &mut (dyn FnMut(usize) -> Result<()> + Send),
    ) -> Result<CellRows> {
        let family = env.family(&self.table)?;
        let def = &family.def;
        let name = |term| env.bytes(term, &def.comparator);
        let (mut select_items, mut ends) = (Vec::new(), [Vec::new(), Vec::new()]);
        match &self.columns {
            Columns::All => {}
            Columns::Named(one) if self.is_count && one.len() == 1 && one[0].is("1") => {}
            _ if self.is_count => bail_invalid!("only COUNT(*) and COUNT(1) are supported"),
            Columns::Range(start, finish) => ends = [name(start)?, name(finish)?],
            Columns::Named(terms) => {
                for term in terms {
                    select_items.push(match term {
                        Term::Text(text) if term.is(key_name(def)) => SelectItem::Key(text),
                        _ => SelectItem::Column(name(term)?),
                    });
                }
            }
        }
        let predicate = if select_items.is_empty() {
            let count = if self.is_count { 0 } else { self.first.unwrap_or(DEFAULT_LIMIT) };
            Slice { bounds: Bounds { start: &ends[0], finish: &ends[1] }, reversed: self.reversed, count }.into()
        } else {
            let names = select_items
                .iter()
                .filter_map(|one| if let SelectItem::Column(name) = one { Some(&name[..]) } else { None });
            Predicate { names: Some(names.collect()), slice: None }
        };
        let path = Path { keyspace: Some(&def.keyspace), family: &def.name, ..Path::default() };
        let read = env.session.read(path, &predicate, self.consistency)?;

        let mut collector = Collector { rows: Vec::new(), size: 0, reserve_reply_bytes, rejection: None };
        self.read_rows(env, family, &read, &mut collector).await?;
        if self.is_count {
            return Ok(count_result(collector.rows.len()));
        }
        let mut result = CellRows::new(def.comparator.clone(), def.default_validator.clone());
        // A select list can repeat a column, so the result may be much larger than what was read.
        let mut size = 0;
        let mut charge = |cell: ResultCell| {
            size += cell.size();
            (collector.reserve_reply_bytes)(size).map(|()| cell)
        };
        for (row, exists) in collector.rows {
            result.push(self, family, &select_items, (row, exists), &mut charge)?;
        }
        Ok(result)
    }

    async fn read_rows(
        &self,
        env: Env<'_>,
        family: &ColumnFamily,
        read: &Read<'_>,
        output: &mut Collector<'_>,
    ) -> Result<()> {
        let def = &family.def;
        let key = |term| env.bytes(term, &def.key_validator);
        let relations = match &self.filter {
            Where::Relations(relations) => relations,
            Where::KeyIn(name, terms) => {
                check_key_name(def, name)?;
                let mut seen = BTreeSet::new();
                for key in terms.iter().map(key) {
                    let key = key?;
                    if seen.insert(key.clone()) {
                        read.keys(&[&key], output).await?;
                    }
                }
                return Ok(());
            }
        };
        // The ends come with whether they are included.
        let (mut equal, mut start, mut end, mut tests) = (Vec::new(), None, None, Vec::new());
        for (name, operator, value) in relations {
            match operator {
                _ if !name.is(key_name(def)) => {
                    let name = env.bytes(name, &def.comparator)?;
                    tests.push((env.bytes(value, validator(family, &name))?, *operator, name));
                }
                Operator::Equal => equal.push(key(value)?),
                Operator::AtLeast | Operator::Above => start = Some((key(value)?, *operator == Operator::AtLeast)),
                Operator::AtMost | Operator::Below => end = Some((key(value)?, *operator == Operator::AtMost)),
            }
        }
        let tests: Vec<_> =
            tests.iter().map(|(value, operator, column)| Expression { column, operator: *operator, value }).collect();
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let count = limit.saturating_add(start.is_some().into()).max(1);
        let (start_key, end_key) =
            (start.as_ref().map_or(&[][..], |end| &end.0), end.as_ref().map_or(&[][..], |end| &end.0));
        let are_all_equal = equal.len() == relations.len();
        equal.dedup();
        match &equal[..] {
            [key] if are_all_equal => return read.keys(&[key], output).await.map(drop),
            [_, ..] => bail_invalid!("KEY = takes no other condition beside it"),
            _ if end.is_some() && (start.is_none() || !tests.is_empty()) => {
                bail_invalid!("the end of a range of keys needs a start, and takes no condition on columns")
            }
            _ if tests.is_empty() => {
                read.range(
                    &KeyRange { start_key: Some(start_key), end_key: Some(end_key), count, ..KeyRange::all() },
                    output,
                )
                .await
            }
            _ => read.indexed(&tests, start_key, count, output).await,
        }?;
        let excluded: Vec<_> = [start, end].into_iter().flatten().filter(|(_, included)| !included).collect();
        output.rows.retain(|(row, _)| excluded.iter().all(|(key, _)| *key != row.key));
        output.rows.truncate(limit.max(0) as usize);
        Ok(())
    }
}

impl CellRows {
    fn new(default_name_type: Type, default_value_type: Type) -> Self {
        Self { rows: Vec::new(), name_types: [].into(), value_types: [].into(), default_name_type, default_value_type }
    }

    /// Adds a row with its cells as the statement lists them.
    fn push(
        &mut self,
        select: &Select,
        family: &ColumnFamily,
        select_items: &[SelectItem<'_>],
        (mut row, exists): (CellRow, bool),
        charge: impl FnMut(ResultCell) -> Result<ResultCell>,
    ) -> Result<()> {
        let def = &family.def;
        let mut key_cell = |name: &str| {
            self.name_types.insert(name.into(), Type::Ascii);
            self.value_types.insert(name.into(), def.key_validator.clone());
            ResultCell { name: name.into(), value: Some(row.key.clone()), timestamp: Some(-1) }
        };
        if !select_items.is_empty() {
            let found: BTreeMap<_, _> =
                row.cells.iter().map(|cell| (def.comparator.sort_key(&cell.name), cell)).collect();
            let listed = select_items.iter().filter_map(|one| match one {
                SelectItem::Key(name) => Some(key_cell(name)),
                SelectItem::Column(name) => {
                    let missing = || exists.then(|| ResultCell { name: name.clone(), value: None, timestamp: None });
                    found.get(&def.comparator.sort_key(name)).map(|&cell| cell.clone()).or_else(missing)
                }
            });
            row.cells = listed.map(charge).collect::<Result<_>>()?;
            if select.reversed {
                row.cells.reverse();
            }
        } else if matches!(select.columns, Columns::All) && select.first.is_none() {
            row.cells.insert(if select.reversed { row.cells.len() } else { 0 }, key_cell(key_name(def)));
        }
        for ResultCell { name, .. } in &row.cells {
            if !self.value_types.contains_key(name)
                && let Some(data_type) = def.comparator.sort_key(name).and_then(|name| family.declared_validator(&name))
            {
                self.value_types.insert(name.clone(), data_type.clone());
            }
        }
        self.rows.push(row);
        Ok(())
    }
}

impl ResultCell {
    fn size(&self) -> usize {
        CELL_OVERHEAD + self.name.len() + self.value.as_ref().map_or(0, Vec::len)
    }
}

fn count_result(count: usize) -> CellRows {
    let cell = ResultCell { name: "count".into(), value: Some((count as i64).to_be_bytes().into()), timestamp: None };
    CellRows {
        rows: vec![CellRow { key: "count".into(), cells: vec![cell] }],
        ..CellRows::new(Type::Ascii, Type::Long)
    }
}

struct Collector<'a> {
    /// Each with whether its missing columns show as nulls. Cassandra leaves them out if it finds
    /// not even a tombstone.
    rows: Vec<(CellRow, bool)>,
    size: usize,
    reserve_reply_bytes: &'a mut (dyn FnMut(usize) -> Result<()> + Send),
    rejection: Option<crate::db::DbError>,
}

impl Output for Collector<'_> {
    const NEEDS_ABSENCE: bool = true;

    fn start_row(&mut self, key: &[u8]) {
        self.size += key.len() + CELL_OVERHEAD;
        self.rows.push((CellRow { key: key.into(), cells: Vec::new() }, true));
    }

    fn row_is_absent(&mut self) {
        self.rows.last_mut().into_iter().for_each(|(_, exists)| *exists = false);
    }

    fn end_row(&mut self, _: usize) -> Result<()> {
        self.rejection.take().map_or_else(|| (self.reserve_reply_bytes)(self.size), Err)
    }

    fn column(&mut self, name: &[u8], cell: &Cell<'_>) -> bool {
        let cell =
            ResultCell { name: name.into(), value: cell.value.map(Vec::from), timestamp: Some(cell.stamp.timestamp) };
        self.size += cell.size();
        if let Some((row, _)) = self.rows.last_mut() {
            row.cells.push(cell);
        }
        self.rejection = (self.reserve_reply_bytes)(self.size).err();
        self.rejection.is_none()
    }
}
