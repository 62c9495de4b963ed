use std::io::Write;

use serde::Serialize;

use super::{FORMAT, Header, Hex, Line, Piece, VERSION, Value};
use crate::db::auth::Roles;
use crate::migration::chunk::{Cell, Content, Deletion};
use crate::migration::import_source::{ImportSource, Part, stream};
use crate::migration::progress::ProgressReporter;
use crate::migration::schema::Schema;

/// Writes `roles`, and the schema's families as `source` has them.
pub fn write(
    source: &mut dyn ImportSource,
    schema: &Schema,
    roles: Roles,
    progress: &mut ProgressReporter,
    out: impl Write,
) -> anyhow::Result<()> {
    let mut lines = LineWriter { out, text: Vec::new(), crc: crc32fast::Hasher::new() };
    lines.write(&Header { format: FORMAT.into(), version: VERSION })?;
    if !roles.is_empty() {
        lines.write(&Line::Roles(roles))?;
    }
    schema.keyspaces.iter().try_for_each(|keyspace| lines.write(&Line::Keyspace(keyspace.clone())))?;
    let (mut cells, mut starts_family) = (0, true);
    stream(source, &Part::whole(&schema.families), progress, |chunk| {
        if std::mem::replace(&mut starts_family, chunk.is_last) {
            lines.write(&Line::Family(Box::new((*chunk.family).clone())))?;
        }
        for row in &chunk.rows {
            cells += row.cells.len() as u64;
            row.groups().try_for_each(|group| lines.write(&Line::Row(piece(&row.key, group))))?;
        }
        Ok(())
    })?;
    lines.write(&Line::End { cells, crc32: Some(lines.crc.clone().finalize()) })
}

fn piece(key: &[u8], group: &[Cell]) -> Piece {
    let hex = |bytes: &[u8]| Hex(bytes.to_vec());
    let mut piece = Piece { key: hex(key), super_column: group[0].get_super_column().map(hex), ..Piece::default() };
    for Cell { name, content, .. } in group {
        match *content {
            Content::Value { ref bytes, timestamp, ttl, expiry_time } => {
                piece.cells.push(Value(hex(name), hex(bytes), timestamp, ttl, expiry_time))
            }
            Content::Total(total) => piece.counters.push((hex(name), total)),
            Content::Deleted(Deletion { timestamp, local_deletion_time }) => {
                piece.tombstones.push((hex(name), timestamp, local_deletion_time))
            }
            Content::DeletedRange(ref range, Deletion { timestamp, local_deletion_time }) => piece
                .range_tombstones
                .push((hex(&range.start), range.end.as_deref().map(hex), timestamp, local_deletion_time)),
        }
    }
    piece
}

struct LineWriter<W> {
    out: W,
    text: Vec<u8>,
    crc: crc32fast::Hasher,
}

impl<W: Write> LineWriter<W> {
    fn write(&mut self, line: &impl Serialize) -> anyhow::Result<()> {
        self.text.clear();
        serde_json::to_writer(&mut self.text, line)?;
        self.crc.update(&self.text);
        self.text.push(b'\n');
        Ok(self.out.write_all(&self.text)?)
    }
}
