use std::collections::BTreeSet;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::Bytes;

use super::{FORMAT, Header, Line, Piece, VERSION, Value};
use crate::db::auth::Roles;
use crate::migration::chunk::{Cell, Chunk, Chunker, Content, Deletion, full_name};
use crate::migration::import_source::{ImportSource, Part};
use crate::migration::input;
use crate::migration::schema::Schema;
use crate::model::ordered::ByteRange;
use crate::model::schema::ColumnFamilyDef;

/// Room for the largest reply in hex. It keeps a file without line ends from filling the memory.
const MAX_LINE_BYTES: u64 = 600 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

/// An export that has been found to be whole.
pub struct Archive {
    path: PathBuf,
    pub crc: u32,
}

impl Archive {
    pub fn open(path: &Path) -> anyhow::Result<(Self, Schema, Roles)> {
        let (mut schema, mut roles, mut names) = (Schema::default(), Roles::new(), BTreeSet::new());
        let crc = for_each_line(path, |line| {
            match line {
                Line::Roles(more_roles) => roles.extend(more_roles),
                Line::Keyspace(keyspace) => schema.keyspaces.push(keyspace),
                Line::Family(family) => {
                    ensure!(names.insert(full_name(&family)), "{} is defined twice", full_name(&family));
                    schema.families.push(Arc::from(family));
                }
                Line::Row(piece) => check(&piece, schema.families.last().context("a row comes before any family")?)?,
                Line::End { .. } => {}
            }
            Ok(())
        })?;
        Ok((Self { path: path.to_owned(), crc }, schema, roles))
    }
}

impl ImportSource for Archive {
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> anyhow::Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let (mut chunker, mut awaited) = (None, None);
        let read = for_each_line(&self.path, |line| {
            match (line, &mut chunker) {
                (Line::Row(piece), Some(chunker)) => {
                    let (key, cells) = into_cells(piece);
                    for cell in cells {
                        awaited.take_if(|(from_key, name)| key == *from_key && cell.outer_name() == *name);
                        if awaited.is_none() {
                            Chunker::push(chunker, &key, cell)?;
                        }
                    }
                }
                (Line::Row(_) | Line::Roles(_) | Line::Keyspace(_), _) => {}
                (Line::Family(family), _) => {
                    chunker.take().map_or(Ok(()), Chunker::finish)?;
                    let part = parts.iter().find(|part| full_name(&part.family) == full_name(&family));
                    chunker = part.map(|part| Chunker::new(&part.family, out));
                    awaited = part.and_then(|part| part.from.as_ref()).map(|from| (&from.key[..], &from.name[..]));
                }
                (Line::End { .. }, _) => chunker.take().map_or(Ok(()), Chunker::finish)?,
            }
            Ok(())
        });
        ensure!(read? == self.crc, "{} changed while it was being imported", self.path.display());
        Ok(())
    }
}

fn check(piece: &Piece, family: &ColumnFamilyDef) -> anyhow::Result<()> {
    let has_super = piece.super_column.as_ref().is_some_and(|name| !name.0.is_empty());
    let has_names = piece.count_entries() > piece.range_tombstones.len();
    let expected_counter_count = if family.is_counter() { piece.count_entries() } else { 0 };
    ensure!(
        (has_super == family.is_super() || !has_super && !has_names) && piece.counters.len() == expected_counter_count,
        "the row does not fit {}",
        full_name(family)
    );
    for Value(.., ttl, expiry_time) in &piece.cells {
        ensure!(
            expiry_time.is_none() || ttl.is_some_and(|ttl| ttl > 0),
            "a cell with an expiry time needs a positive TTL"
        );
    }
    for (start, end, ..) in &piece.range_tombstones {
        ensure!(end.as_ref().is_none_or(|end| start.0 < end.0), "a range tombstone's end must be after its start");
    }
    Ok(())
}

fn into_cells(piece: Piece) -> (Bytes, impl Iterator<Item = Cell>) {
    let super_column = piece.super_column.map_or_else(Bytes::new, |name| name.0.into());
    let range_tombstones = piece.range_tombstones.into_iter().map(|(start, end, timestamp, local_deletion_time)| {
        let byte_range = ByteRange { start: start.0.into(), end: end.map(|end| end.0.into()) };
        Cell::range_tombstone(byte_range, Deletion { timestamp, local_deletion_time })
    });
    let values = piece.cells.into_iter().map(|Value(name, value, timestamp, ttl, expiry_time)| match expiry_time {
        Some(_) => (name, Content::Value { bytes: value.0.into(), timestamp, ttl, expiry_time }),
        None => (name, Content::value(value.0.into(), timestamp, ttl.map(i64::from))),
    });
    let totals = piece.counters.into_iter().map(|(name, total)| (name, Content::Total(total)));
    let tombstones = (piece.tombstones.into_iter()).map(|(name, timestamp, local_deletion_time)| {
        (name, Content::Deleted(Deletion { timestamp, local_deletion_time }))
    });
    let named_cells = (values.chain(totals).chain(tombstones)).map(move |(name, content)| Cell {
        super_column: super_column.clone(),
        name: name.0.into(),
        content,
    });
    (piece.key.0.into(), range_tombstones.chain(named_cells))
}

/// Visits the lines after the header, and checks that none is lost or changed. Returns their checksum.
fn for_each_line(path: &Path, mut visit: impl FnMut(Line) -> anyhow::Result<()>) -> anyhow::Result<u32> {
    let mut input = input::open(path).with_context(|| path.display().to_string())?;
    let (mut text, mut progress) = (Vec::new(), Progress::default());
    for number in 1.. {
        let describe_line = || format!("{}, line {number}", path.display());
        text.clear();
        let limit = if progress.has_header { MAX_LINE_BYTES } else { MAX_HEADER_BYTES };
        if (&mut input).take(limit).read_until(b'\n', &mut text).with_context(describe_line)? == 0 {
            break;
        }
        if let Some(line) = progress.parse(text.trim_ascii()).with_context(describe_line)? {
            visit(line).with_context(describe_line)?;
        }
    }
    ensure!(progress.has_header, "{} is empty", path.display());
    ensure!(progress.has_ended, "{} is truncated: it lacks the last line of an export", path.display());
    Ok(progress.crc.finalize())
}

#[derive(Default)]
struct Progress {
    has_header: bool,
    has_ended: bool,
    cells: u64,
    crc: crc32fast::Hasher,
}

impl Progress {
    /// Gives `None` for the header and for a blank line.
    fn parse(&mut self, text: &[u8]) -> anyhow::Result<Option<Line>> {
        if text.is_empty() {
            return Ok(None);
        }
        ensure!(!self.has_ended, "there is more after the end of the export");
        let line = if self.has_header { Some(serde_json::from_slice(text).map_err(explain)?) } else { None };
        match &line {
            None => match serde_json::from_slice(text).ok().filter(|header: &Header| header.format == FORMAT) {
                Some(Header { version: 1..=VERSION, .. }) => self.has_header = true,
                Some(Header { version, .. }) => {
                    bail!("the export has version {version}; this ilion reads 1 to {VERSION}")
                }
                None => bail!(
                    "it is not from `ilion export`, whose first line is {{\"format\":\"{FORMAT}\",\"version\":{VERSION}}}. \
                     For sstable2json's output, pass --into KEYSPACE.FAMILY"
                ),
            },
            Some(Line::Row(piece)) => self.cells += piece.count_entries() as u64,
            Some(Line::End { cells, crc32 }) => {
                ensure!(*cells == self.cells, "the export should have {cells} cells, and has {}", self.cells);
                let is_intact = crc32.is_none_or(|crc| crc == self.crc.clone().finalize());
                ensure!(is_intact, "the checksum is wrong: the export is damaged. If you edited it, remove \"crc32\"");
                self.has_ended = true;
            }
            Some(Line::Roles(_) | Line::Keyspace(_) | Line::Family(_)) => {}
        }
        self.crc.update(text);
        Ok(line)
    }
}

/// The library counts lines within the one that it was given.
fn explain(error: serde_json::Error) -> anyhow::Error {
    let cause = error.to_string().replace(" line 1 ", " ");
    if error.is_eof() { anyhow!("the export is truncated: {cause}") } else { anyhow!("{cause:.300}") }
}
