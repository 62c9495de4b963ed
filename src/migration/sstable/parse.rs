//! Streams the JSON of sstable2json, in which one row can be larger than the memory.
//!
//! | Part | 0.7 to 1.1 | From 1.2 |
//! |---|---|---|
//! | File | `{KEY: COLUMNS, …}` | `[{"key": KEY, "metadata": …, "columns": COLUMNS}, …]` |
//! | Super column | `{"deletedAt": …, "subColumns": […]}` | `{"metadata": …, "subColumns": […]}` |
//!
//! `COLUMNS` is a list of cells, or an object with a member for each super column. From 2.1 its name is `cells`.

use std::fmt;
use std::io::Read;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::migration::chunk::Deletion;

pub enum Item {
    /// The file is from 2.1 or later.
    TypedKeys,
    /// What follows is in this row.
    Row(String),
    RowDeleted(Deletion),
    /// What follows is in this super column.
    SuperColumn(String),
    SuperColumnDeleted(Deletion),
    Cell(Vec<Value>),
}

type Visit<'a> = dyn FnMut(Item) -> anyhow::Result<()> + 'a;

/// An error from `visit` comes back with the line and column.
pub fn parse(input: impl Read, visit: &mut Visit<'_>) -> serde_json::Result<()> {
    let mut json = serde_json::Deserializer::from_reader(input);
    Node { part: Part::File, visit }.deserialize(&mut json)?;
    json.end()
}

#[derive(Clone, Copy)]
enum Part {
    File,
    Row,
    Columns,
    SuperColumn,
    Subcolumns,
}

struct Node<'a, 'v> {
    part: Part,
    visit: &'a mut Visit<'v>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    deletion_info: DeletionInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeletionInfo {
    marked_for_delete_at: i64,
    local_deletion_time: Option<i64>,
}

impl Metadata {
    fn into_deletion(self) -> Deletion {
        let DeletionInfo { marked_for_delete_at: timestamp, local_deletion_time } = self.deletion_info;
        Deletion { timestamp, local_deletion_time }
    }
}

impl<'v> Node<'_, 'v> {
    fn child(&mut self, part: Part) -> Node<'_, 'v> {
        Node { part, visit: self.visit }
    }

    fn emit<E: Error>(&mut self, item: Item) -> Result<(), E> {
        match item {
            // This stands for no deletion.
            Item::RowDeleted(deletion) | Item::SuperColumnDeleted(deletion) if deletion.timestamp == i64::MIN => Ok(()),
            item => (self.visit)(item).map_err(|cause| E::custom(format!("{cause:#}"))),
        }
    }

    fn row<'de, A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        let (mut has_key, mut deletion, mut early_columns) = (false, None, None::<Box<RawValue>>);
        while let Some(name) = members.next_key::<String>()? {
            match &*name {
                "key" if !has_key => {
                    self.emit(Item::Row(members.next_value()?))?;
                    has_key = true;
                }
                "metadata" => deletion = Some(members.next_value::<Metadata>()?.into_deletion()),
                "columns" | "cells" => {
                    if name == "cells" {
                        self.emit(Item::TypedKeys)?;
                    }
                    if has_key {
                        members.next_value_seed(self.child(Part::Columns))?;
                    } else {
                        // A tool that sorts members puts these before the key.
                        early_columns = Some(members.next_value()?);
                    }
                }
                _ => return Err(Error::unknown_field(&name, &["key", "metadata", "columns", "cells"])),
            }
        }
        if !has_key {
            return Err(Error::missing_field("key"));
        }
        if let Some(columns) = early_columns {
            self.child(Part::Columns).deserialize(&*columns).map_err(Error::custom)?;
        }
        deletion.map_or(Ok(()), |deletion| self.emit(Item::RowDeleted(deletion)))
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match self.part {
            Part::File | Part::Columns => json.deserialize_any(self),
            Part::Row | Part::SuperColumn => json.deserialize_map(self),
            Part::Subcolumns => json.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for Node<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.part {
            Part::File => "the rows that sstable2json writes",
            Part::Row => "a row",
            Part::Columns => "the columns of a row, as sstable2json writes them",
            Part::SuperColumn => "a super column",
            Part::Subcolumns => "a list of subcolumns",
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        if let Part::File = self.part {
            while items.next_element_seed(self.child(Part::Row))?.is_some() {}
        } else {
            while let Some(fields) = items.next_element()? {
                self.emit(Item::Cell(fields))?;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        if let Part::Row = self.part {
            return self.row(members);
        }
        while let Some(name) = members.next_key::<String>()? {
            match (self.part, &*name) {
                (Part::File, _) => {
                    self.emit(Item::Row(name))?;
                    members.next_value_seed(self.child(Part::Columns))?;
                }
                (Part::Columns, _) => {
                    self.emit(Item::SuperColumn(name))?;
                    members.next_value_seed(self.child(Part::SuperColumn))?;
                }
                (_, "subColumns") => members.next_value_seed(self.child(Part::Subcolumns))?,
                (_, "deletedAt") => {
                    let deletion = Deletion { timestamp: members.next_value()?, local_deletion_time: None };
                    self.emit(Item::SuperColumnDeleted(deletion))?;
                }
                (_, "metadata") => {
                    self.emit(Item::SuperColumnDeleted(members.next_value::<Metadata>()?.into_deletion()))?;
                }
                _ => return Err(Error::unknown_field(&name, &["subColumns", "deletedAt", "metadata"])),
            }
        }
        Ok(())
    }
}
