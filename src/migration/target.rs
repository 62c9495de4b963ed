//! The ilion that is imported into. Data is written here and nowhere else.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;

use super::chunk::{Cell, Chunk, Content, Row, full_name};
use super::exact_scan::{ServerKind, read_page};
use super::server::Server;
use super::wire;
use crate::client::arguments::{ExactRows, SlicePredicate};
use crate::client::{CallError, Endpoint, calls};
use crate::db::{ExactOutput, ScanPosition};
use crate::model::ordered::to_small_bytes;
use crate::model::schema::ColumnFamilyDef;
use crate::model::simple_class_name;
use crate::protocol::thrift::generated::ConsistencyLevel;

pub struct Target {
    pub server: Server,
    is_gateway: bool,
    /// Limits the rate of writes.
    pub max_bytes_per_second: Option<u64>,
}

impl Target {
    /// Refuses the source under another address, and any Cassandra, which could be in its cluster.
    /// `gateway_level` applies to a gateway's reads and writes.
    pub fn connect(
        endpoint: Endpoint,
        gateway_level: ConsistencyLevel,
        source: Option<&mut Server>,
    ) -> anyhow::Result<Self> {
        let advice = "serve with --stand-in-for-cluster, or for a gateway lower --gateway-consistency";
        let mut server = Server::connect(endpoint, advice).context("the target")?;
        if let Some(source) = source {
            let theirs = source.schema_versions()?;
            let is_source = server.schema_versions()?.keys().any(|version| theirs.contains_key(version));
            ensure!(!is_source, "the target, {}, is the source; set --host and --port to ilion's", server.address());
        }
        let kind = ServerKind::detect(&mut server)?;
        ensure!(
            kind != ServerKind::Other,
            "the target, {}, is not ilion, or is an older release; set --host and --port to ilion's",
            server.address()
        );
        let is_gateway = kind == ServerKind::Gateway;
        if is_gateway {
            server.consistency = gateway_level;
        }
        Ok(Self { server, is_gateway, max_bytes_per_second: None })
    }

    /// Fails if the target's partitioner is not `source_class`. A gateway's cannot be chosen, so that only warns.
    pub fn check_partitioner(&mut self, source_class: &str) -> anyhow::Result<()> {
        let target_class = self.server.send(None, calls::describe_partitioner())?;
        let [source_name, target_name] =
            [source_class, &target_class].map(|class| simple_class_name(class, "org.apache.cassandra.dht."));
        let difference = format!(
            "the source has {source_name} and the target has {target_name}, so rows get other tokens and another order"
        );
        match source_name == target_name {
            true => {}
            false if self.is_gateway => log::warn!("{difference}"),
            false => bail!(
                "{difference}. Nothing was written. Start the target with --partitioner {source_name} on a new data \
                 directory, or pass --allow-other-partitioner"
            ),
        }
        Ok(())
    }

    /// Writing a chunk twice does no harm: a counter gets only what it lacks of its total.
    pub fn write(&mut self, chunk: &Chunk) -> anyhow::Result<()> {
        let (family, start_time) = (&chunk.family, Instant::now());
        let increments = family.is_counter().then(|| self.compute_increments(chunk)).transpose()?;
        let rows = increments.as_ref().unwrap_or(&chunk.rows);
        let is_unreplicated = family.is_counter() && !family.replicate_on_write;
        let level = if is_unreplicated { ConsistencyLevel::ONE } else { self.server.consistency };
        if !rows.is_empty() {
            let rows = ExactRows(|output: &mut dyn ExactOutput| wire::encode_rows(rows, output));
            self.server
                .send(None, calls::ilion_write_exact(&family.keyspace, &family.name, rows, level))
                .with_context(|| format!("writing {} bytes to {}", chunk.bytes, full_name(family)))?;
        }
        if let Some(rate) = self.max_bytes_per_second {
            let min_duration = Duration::from_secs_f64(chunk.bytes as f64 / rate as f64);
            std::thread::sleep(min_duration.saturating_sub(start_time.elapsed()));
        }
        Ok(())
    }

    /// A counter family's chunk has only totals.
    fn compute_increments(&mut self, chunk: &Chunk) -> anyhow::Result<Vec<Row>> {
        let mut held = self.look_up(chunk)?.into_iter();
        Ok(chunk.filter_map_cells(|cell| match (&cell.content, held.next()?) {
            (Content::Total(total), Some(Content::Total(held))) => {
                (*total != held).then(|| Cell { content: Content::Total(total.wrapping_sub(held)), ..cell.clone() })
            }
            _ => Some(cell.clone()),
        }))
    }

    /// What the target has under the name of each of [`Chunk::get_live_cells`], in their order.
    pub fn look_up(&mut self, chunk: &Chunk) -> anyhow::Result<Vec<Option<Content>>> {
        let rows = chunk.filter_map_cells(|cell| (!cell.content.is_tombstone()).then(|| cell.clone()));
        let mut found = self.whole_rows(&chunk.family, inner(&rows))?;
        let settled: HashSet<Bytes> = found.iter().map(|row| row.key.clone()).collect();
        for row in rows.iter().filter(|row| !settled.contains(&row.key)) {
            found.push(self.by_name(&chunk.family, row)?);
        }
        let held: HashMap<_, _> = (found.iter())
            .flat_map(|row| row.cells.iter().map(|cell| ((&row.key, &cell.super_column, &cell.name), &cell.content)))
            .collect();
        let find_content = |(key, cell): (_, &Cell)| held.get(&(key, &cell.super_column, &cell.name)).copied().cloned();
        Ok(chunk.get_live_cells().map(find_content).collect())
    }

    /// Whether a tombstone can be what hides a value with `timestamp`. A gateway cannot show that it is not.
    pub fn may_have_deleted(
        &mut self,
        family: &ColumnFamilyDef,
        key: &[u8],
        cell: &Cell,
        timestamp: i64,
    ) -> anyhow::Result<bool> {
        if self.is_gateway {
            return Ok(true);
        }
        let position = ScanPosition { key: to_small_bytes(key), encoded_name: cell.encode_name(family)?.start };
        let (rows, _) = read_page(&mut self.server, family, Some(&position), 1, false)?;
        let deletes_cell = |found: &Cell| match &found.content {
            Content::Deleted(deletion) => {
                deletion.timestamp >= timestamp
                    && found.encode_name(family).is_ok_and(|range| range.start == position.encoded_name)
            }
            Content::DeletedRange(range, deletion) => {
                deletion.timestamp >= timestamp && range.start == position.encoded_name
            }
            Content::Value { .. } | Content::Total(_) => false,
        };
        Ok(rows.iter().filter(|row| row.key == key).flat_map(|row| &row.cells).any(deletes_cell))
    }

    /// Reads many rows in one call, and leaves out those that are much larger on the target.
    fn whole_rows(&mut self, family: &ColumnFamilyDef, rows: &[Row]) -> anyhow::Result<Vec<Row>> {
        let Some(widest) = rows.iter().map(Row::width).max() else { return Ok(Vec::new()) };
        let keys: Vec<_> = rows.iter().map(|row| &row.key[..]).collect();
        match self.server.rows(family, &keys, widest + 1) {
            Ok(found) => Ok(found.into_iter().filter(|row| row.width() <= widest).collect()),
            Err(error) if matches!(error.downcast_ref(), Some(CallError::Refused(_))) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    fn by_name(&mut self, family: &ColumnFamilyDef, row: &Row) -> anyhow::Result<Row> {
        let mut cells = Vec::new();
        let mut read = |super_column: &Bytes, names: Vec<&[u8]>| {
            let page = self.server.slice(family, &row.key, super_column, SlicePredicate::Names(names));
            page.map(|page| cells.extend(page.found))
        };
        // The first and the last group can be small parts of very large super columns.
        let groups: Vec<_> = row.groups().collect();
        for group in groups.iter().step_by((groups.len() - 1).max(1)) {
            read(&group[0].super_column, group.iter().map(|cell| &cell.name[..]).collect())?;
        }
        if let whole @ [_, ..] = inner(&groups) {
            read(&Bytes::new(), whole.iter().map(|group| &group[0].super_column[..]).collect())?;
        }
        Ok(Row { key: row.key.clone(), cells })
    }
}

/// All but the first and the last.
fn inner<T>(items: &[T]) -> &[T] {
    if let [_, inner @ .., _] = items { inner } else { &[] }
}
