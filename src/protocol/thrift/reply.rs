//! A reply's buffer, and the output through which reads write their cells straight into it.

use super::wire::{Slot, Writer, kind};
use crate::db::{self, DbError, Output};
use crate::model::cell::Cell;
use crate::model::ordered::padded;
use crate::protocol::memory::ReplyBudget;

pub struct Reply {
    pub out: Writer,
    pub reply_budget: ReplyBudget,
}

impl Reply {
    pub fn new(reply_budget: ReplyBudget) -> Self {
        Self { out: Writer::default(), reply_budget }
    }

    /// Fails if the reply has outgrown its limit, or the server's memory for replies.
    #[inline]
    pub fn check_size(&mut self) -> db::Result<()> {
        self.reply_budget.check(self.out.bytes.len())
    }

    /// Frees the buffer, so that an idle connection holds none.
    pub fn clear(&mut self) {
        self.out = Writer::default();
        self.reply_budget.clear();
    }
}

/// What a row becomes in a reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowShape {
    /// Its one `ColumnOrSuperColumn`, if any.
    Bare,
    /// A `list<ColumnOrSuperColumn>`.
    List,
    /// A `list<Column>`.
    Columns,
    /// Its key and a list, as in a map.
    MapEntry,
    KeySlice,
}

pub struct RowOutput<'a> {
    reply: &'a mut Reply,
    /// The length of the reply before the first row.
    start: usize,
    shape: RowShape,
    counters: bool,
    row: Option<Slot>,
    super_column: Option<Slot>,
    /// Whether the next column goes in a `ColumnOrSuperColumn`.
    is_wrapped: bool,
    /// Why the current row was cut short.
    rejection: Option<DbError>,
    /// The count of the last row.
    pub count: usize,
}

impl<'a> RowOutput<'a> {
    pub fn new(reply: &'a mut Reply, shape: RowShape, counters: bool) -> Self {
        Self {
            start: reply.out.bytes.len(),
            reply,
            shape,
            counters,
            row: None,
            super_column: None,
            is_wrapped: shape != RowShape::Columns,
            rejection: None,
            count: 0,
        }
    }
}

impl Output for RowOutput<'_> {
    #[inline]
    fn start_row(&mut self, key: &[u8]) {
        let out = &mut self.reply.out;
        match self.shape {
            RowShape::Bare => return,
            RowShape::List | RowShape::Columns => {}
            RowShape::MapEntry => out.binary(key),
            RowShape::KeySlice => {
                // In one step, because a page has many rows.
                out.fill_exactly(
                    7 + key.len() + 3 + 5,
                    #[inline(always)]
                    |out| {
                        out.binary_field(1, key);
                        out.field(2, kind::LIST, [kind::STRUCT]);
                    },
                );
                self.row = Some(out.get_last_slot());
                return;
            }
        }
        self.row = Some(out.open_list(kind::STRUCT));
    }

    #[inline]
    fn end_row(&mut self, count: usize) -> db::Result<()> {
        self.count = count;
        if let Some(slot) = self.row {
            self.reply.out.fill(slot, count);
        }
        if self.shape == RowShape::KeySlice {
            self.reply.out.stop();
        }
        self.rejection.take().map_or_else(|| self.reply.check_size(), Err)
    }

    fn discard_rows(&mut self) {
        self.reply.out.bytes.truncate(self.start);
    }

    fn start_super(&mut self, name: &[u8]) {
        let out = &mut self.reply.out;
        out.field(if self.counters { 4 } else { 2 }, kind::STRUCT);
        out.field(1, kind::BINARY).binary(name);
        self.is_wrapped = false;
        self.super_column = Some(out.field(2, kind::LIST).open_list(kind::STRUCT));
    }

    fn end_super(&mut self, subcolumns: usize) {
        if let Some(slot) = self.super_column.take() {
            self.is_wrapped = self.shape != RowShape::Columns;
            self.reply.out.fill(slot, subcolumns);
            self.reply.out.raw(&[kind::STOP; 2]);
        }
    }

    #[inline(always)]
    fn column(&mut self, name: &[u8], cell: &Cell<'_>) -> bool {
        let (value, counters) = (cell.value.unwrap_or_default(), self.counters);
        let wrapped = self.is_wrapped;
        let fields =
            7 + name.len() + 11 + if counters { 0 } else { 7 + value.len() + if cell.ttl == 0 { 0 } else { 7 } };
        // What is left unwritten is zeros, which end the structs.
        self.reply.out.fill_exactly(
            fields + if wrapped { 3 + 2 } else { 1 },
            #[inline(always)]
            |out| {
                if wrapped {
                    out.field(if counters { 3 } else { 1 }, kind::STRUCT, []);
                }
                out.binary_field(1, name);
                if counters {
                    return out.field(2, kind::I64, padded::<8>(value));
                }
                out.binary_field(2, value);
                out.field(3, kind::I64, cell.stamp.timestamp.to_be_bytes());
                if cell.ttl != 0 {
                    out.field(4, kind::I32, cell.ttl.to_be_bytes());
                }
            },
        );
        self.reply.check_size().map_err(|rejection| self.rejection = Some(rejection)).is_ok()
    }
}
