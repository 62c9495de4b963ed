//! The CQL for the table that backs one table of the store. Names in it are ours; clients' bytes are only ever bound.

use scylla::errors::SerializationError;
use scylla::serialize::row::{RowSerializationContext, SerializeRow};
use scylla::serialize::writers::RowWriter;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::dialect::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Kind {
    Cells,
    Counters,
    Index,
    /// A table of cells or an index that the migration reads.
    #[serde(skip)]
    Format1,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct BackingTableDef {
    /// With its keyspace.
    pub name: String,
    pub kind: Kind,
    pub grace_seconds: i32,
}

/// Those that write bind the key last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BackingStatement {
    ReadNames,
    ReadFrom,
    ReadBetween,
    ReadBackFrom,
    ReadBackBetween,
    Scan,
    ScanKeysFrom,
    ScanKeysBetween,
    ReadVersion,
    ReadGhostMarker,
    Put,
    PutExpiring,
    PutSize,
    DeleteName,
    DeleteFrom,
    DeleteBetween,
    MarkGhost,
    Add,
    DeleteGeneration,
    CreateVersion,
    SwapVersion,
}

pub(super) const STATEMENT_COUNT: usize = BackingStatement::SwapVersion as usize + 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// A write to cells binds its timestamp first.
    Plain,
    /// A write that binds no timestamp, as in a conditional batch.
    Unstamped,
    /// A read of the sizes of large cells, in place of the cells.
    Sizes,
    /// A read that binds a list of keys, selects the key first, and limits each row.
    KeyList,
}

pub(super) const FORM_COUNT: usize = Form::KeyList as usize + 1;

/// A statement's values, each in the protocol's encoding.
pub(super) struct Values<'a>(pub SmallVec<&'a [u8], 6>);

impl<'a> Values<'a> {
    pub fn new(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self(values.into_iter().collect())
    }
}

impl SerializeRow for Values<'_> {
    fn serialize(&self, _: &RowSerializationContext<'_>, writer: &mut RowWriter) -> Result<(), SerializationError> {
        for value in &self.0 {
            writer.make_cell_writer().set_value(value).map_err(SerializationError::new)?;
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl BackingTableDef {
    pub fn format_creation(&self, dialect: Dialect) -> String {
        let columns = match self.kind {
            Kind::Counters => "generation blob, count counter, PRIMARY KEY (key, name, generation)",
            _ => "cell blob, expiring_cell blob, size int, deleted boolean static, PRIMARY KEY (key, name)",
        };
        let (name, options) = (&self.name, self.format_options(dialect));
        format!(
            "CREATE TABLE IF NOT EXISTS {name} (key blob, name blob, {columns}) \
             WITH {options} AND comment = 'Made and used by ilion'"
        )
    }

    pub fn format_alteration(&self, dialect: Dialect) -> String {
        format!("ALTER TABLE {} WITH {}", self.name, self.format_options(dialect))
    }

    /// Reads step over the tombstones that a range tombstone covers until a flush drops them.
    fn format_options(&self, dialect: Dialect) -> String {
        let flush_period = match self.kind {
            _ if dialect != Dialect::Cassandra => 0,
            Kind::Index => 10_000,
            Kind::Counters => 30_000,
            Kind::Cells | Kind::Format1 => 0,
        };
        format!("gc_grace_seconds = {} AND memtable_flush_period_in_ms = {flush_period}", self.grace_seconds)
    }

    pub fn format_statement(&self, statement: BackingStatement, form: Form) -> String {
        use BackingStatement::*;
        let table = &self.name;
        let columns = match self.kind {
            _ if form == Form::Sizes => "size",
            Kind::Counters => "name, generation, count",
            Kind::Cells | Kind::Index => "name, cell, writetime(cell), expiring_cell, writetime(expiring_cell)",
            Kind::Format1 => "name, cell, writetime(cell), expiring",
        };
        let select = |names: &str| match form {
            Form::KeyList => {
                format!("SELECT key, {columns} FROM {table} WHERE key IN ? AND {names} PER PARTITION LIMIT ?")
            }
            _ => format!("SELECT {columns} FROM {table} WHERE key = ? AND {names} LIMIT ?"),
        };
        let in_tokens = "token(key) >= ? AND token(key) <= ?";
        let select_keys = |names: &str| {
            format!("SELECT key FROM {table} WHERE {in_tokens} AND {names} PER PARTITION LIMIT 1 ALLOW FILTERING")
        };
        let (stamped, expiring) = match form {
            Form::Unstamped => ("", "USING TTL ?"),
            _ => ("USING TIMESTAMP ?", "USING TIMESTAMP ? AND TTL ?"),
        };
        let update = |using, set: &str| format!("UPDATE {table} {using} SET {set} WHERE name = ? AND key = ?");
        let delete = |names: &str| format!("DELETE FROM {table} {stamped} WHERE {names} AND key = ?");
        let one_generation = "name = ? AND generation = ? AND key = ?";
        // The version is in the CQL row with an empty name. A static column is read by scanning from the row's start.
        let swap_version =
            |old: &str| format!("UPDATE {table} USING TTL ? SET cell = ? WHERE name = 0x AND key = ? IF cell = {old}");
        match statement {
            ReadNames => select("name IN ?"),
            ReadFrom => select("name >= ?"),
            ReadBetween => select("name >= ? AND name < ?"),
            ReadBackFrom => select("name >= ? ORDER BY name DESC"),
            ReadBackBetween => select("name >= ? AND name < ? ORDER BY name DESC"),
            Scan => {
                let key = if form == Form::Sizes { "" } else { "key, " };
                let ghost_marker = if self.kind == Kind::Counters { "" } else { ", deleted" };
                format!("SELECT {key}{columns}{ghost_marker} FROM {table} WHERE {in_tokens} PER PARTITION LIMIT ?")
            }
            ScanKeysFrom => select_keys("name >= ?"),
            ScanKeysBetween => select_keys("name >= ? AND name < ?"),
            ReadVersion => format!("SELECT cell, writetime(cell) FROM {table} WHERE key = ? AND name = 0x"),
            ReadGhostMarker if self.kind == Kind::Counters => {
                format!("SELECT count FROM {table} WHERE key = ? AND name = 0x LIMIT 1")
            }
            ReadGhostMarker => format!("SELECT deleted FROM {table} WHERE key = ? LIMIT 1"),
            Put => update(stamped, "cell = ?"),
            PutExpiring if form == Form::Unstamped => update(expiring, "cell = null, expiring_cell = ?"),
            PutExpiring => update(expiring, "expiring_cell = ?"),
            PutSize => update(expiring, "size = ?"),
            DeleteName => delete("name = ?"),
            DeleteFrom => delete("name >= ?"),
            DeleteBetween => delete("name >= ? AND name < ?"),
            MarkGhost => format!("UPDATE {table} {expiring} SET deleted = true WHERE key = ?"),
            Add => format!("UPDATE {table} SET count = count + ? WHERE {one_generation}"),
            DeleteGeneration => format!("DELETE count FROM {table} WHERE {one_generation}"),
            CreateVersion => swap_version("null"),
            SwapVersion => swap_version("?"),
        }
    }
}
