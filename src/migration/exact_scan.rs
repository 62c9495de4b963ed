//! Reads a running ilion through its own calls, which give expiry times and tombstones.

use std::borrow::BorrowMut;
use std::sync::mpsc::SyncSender;

use anyhow::{Context, Result, bail};

use super::chunk::{Chunk, Chunker, Content, Row, full_name};
use super::filter::Filter;
use super::import_source::{ImportSource, Part, Position};
use super::schema::Schema;
use super::server::Server;
use super::wire::decode_exact_page;
use crate::client::codec::List;
use crate::client::{CallError, calls};
use crate::db::{ColumnParent, ScanPosition};
use crate::model::ordered::{SmallBytes, to_small_bytes};
use crate::model::schema::ColumnFamilyDef;

const MAX_PAGE_BYTES: i32 = 1 << 20;
/// A page is requested this many times, each time with a sixteenth of the previous size.
const MAX_ATTEMPT_COUNT: usize = 3;
const MAX_VIEW_ATTEMPT_COUNT: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerKind {
    /// Cassandra, or an ilion from before the exact calls.
    Other,
    Embedded,
    Gateway,
}

impl ServerKind {
    pub fn detect(server: &mut Server) -> Result<Self> {
        match server.send(None, calls::ilion_is_gateway()) {
            Ok(is_gateway) => Ok(if is_gateway { Self::Gateway } else { Self::Embedded }),
            Err(error) if matches!(error.downcast_ref(), Some(CallError::Application(_))) => Ok(Self::Other),
            Err(error) => Err(error),
        }
    }
}

/// `S` is a [`Server`] or a reference to one.
pub struct ExactScanner<S> {
    server: S,
    /// Whether it reads the view that the server's connection has open.
    uses_view: bool,
    page_bytes: i32,
}

impl<S: BorrowMut<Server>> ExactScanner<S> {
    pub fn new(server: S, uses_view: bool) -> Self {
        Self { server, uses_view, page_bytes: MAX_PAGE_BYTES }
    }

    fn read_part(&mut self, Part { family, from }: &Part, mut out: Chunker<'_>) -> Result<()> {
        let mut position = from.as_ref().map(|from| encode_position(family, from)).transpose()?;
        loop {
            let rows;
            (rows, position) = self.read_page_with_retries(family, position.as_ref())?;
            for Row { key, mut cells } in rows {
                // A checkpoint at a cell must imply that the range tombstones below its name are written.
                cells.sort_by_key(|cell| !matches!(cell.content, Content::DeletedRange(..)));
                cells.into_iter().try_for_each(|cell| out.push(&key, cell))?;
            }
            if position.is_none() {
                return out.finish();
            }
        }
    }

    fn read_page_with_retries(
        &mut self,
        family: &ColumnFamilyDef,
        position: Option<&ScanPosition>,
    ) -> Result<(Vec<Row>, Option<ScanPosition>)> {
        let mut attempt_count = 0;
        loop {
            let error = match read_page(self.server.borrow_mut(), family, position, self.page_bytes, self.uses_view) {
                Ok(page) => {
                    self.page_bytes = (self.page_bytes + self.page_bytes / 32).min(MAX_PAGE_BYTES);
                    return Ok(page);
                }
                Err(error) => error,
            };
            attempt_count += 1;
            let is_retryable = match error.downcast_ref() {
                Some(CallError::Unavailable) => false,
                Some(CallError::Refused(_) | CallError::TimedOut) => true,
                // The connection is closed, and the view with it.
                _ => !self.uses_view,
            };
            if !is_retryable || attempt_count == MAX_ATTEMPT_COUNT {
                return Err(error);
            }
            crate::log_limited!(Warn, "{error:#}; asking for less");
            self.page_bytes = (self.page_bytes / 16).max(1024);
        }
    }
}

impl<S: BorrowMut<Server> + Send> ImportSource for ExactScanner<S> {
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> Result<()> {
        parts.iter().try_for_each(|part| {
            let result = self.read_part(part, Chunker::new(&part.family, out));
            result.with_context(|| format!("reading {}", full_name(&part.family)))
        })
    }
}

/// Opens a view of the families that `filter` selects on an embedded store, and returns their schema at that moment.
pub fn open_view(server: &mut Server, filter: &Filter) -> Result<Schema> {
    for _ in 0..MAX_VIEW_ATTEMPT_COUNT {
        let schema_versions = server.schema_versions()?;
        let schema = Schema::describe(server)?.select(filter)?;
        let table_names: Vec<_> = schema.families.iter().map(|family| full_name(family)).collect();
        match server.send(None, calls::ilion_open_view(List(&table_names))) {
            Ok(view_version) if schema_versions.contains_key(&view_version) => return Ok(schema),
            Err(error) if server.schema_versions()? == schema_versions => return Err(error),
            _ => log::info!("the schema changed while it was read; reading it again"),
        }
    }
    bail!("the schema changed during each of {MAX_VIEW_ATTEMPT_COUNT} attempts to read it")
}

pub fn read_page(
    server: &mut Server,
    family: &ColumnFamilyDef,
    position: Option<&ScanPosition>,
    max_bytes: i32,
    uses_view: bool,
) -> Result<(Vec<Row>, Option<ScanPosition>)> {
    let call =
        calls::ilion_scan_exact(&family.keyspace, &family.name, position, max_bytes, uses_view, server.consistency);
    decode_exact_page(&server.send(None, call)?.0)
}

/// An empty name, which a range tombstone has, is the start of the row.
fn encode_position(family: &ColumnFamilyDef, Position { key, name }: &Position) -> Result<ScanPosition> {
    let encoded_name = match &name[..] {
        [] => SmallBytes::new(),
        name => ColumnParent::new(family, None)?.range_of(name)?.start,
    };
    Ok(ScanPosition { key: to_small_bytes(key), encoded_name })
}
