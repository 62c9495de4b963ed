//! Reads a table's entries in pages, from its current data or from a view of one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{EntryDecoder, ExactEntry};
use crate::bail_invalid;
use crate::db::{AccessLevel, ColumnFamily, Consistency, RequiredPermission, Result, Session};
use crate::model::ordered::{SmallBytes, to_small_bytes};
use crate::store::{ReadHint, ReadOptions, RowCursor, Store, TableHandle};

const MAX_PAGE_BYTES: usize = 4 << 20;
/// About what a reply adds to a row or an entry.
const ENTRY_OVERHEAD_BYTES: usize = 40;
const PREFETCH_ROW_COUNT: usize = 200;

/// Keeps the files of its tables until it is dropped.
pub struct ReadView {
    /// By `keyspace.family`, with the pinned copy of each one's table.
    families: BTreeMap<String, (Arc<ColumnFamily>, TableHandle)>,
    /// The second by which its cells have expired or not.
    now: i64,
    pub schema_version: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScanPosition {
    pub key: SmallBytes,
    pub encoded_name: SmallBytes,
}

pub struct ExactScan<'a> {
    pub keyspace: &'a str,
    pub family: &'a str,
    /// Inclusive. `None` starts at the first row.
    pub position: Option<&'a ScanPosition>,
    pub max_bytes: usize,
    pub view: Option<&'a ReadView>,
    pub level: Consistency,
}

pub trait ExactOutput: Send {
    fn start_row(&mut self, key: &[u8]);
    fn push_entry(&mut self, entry: ExactEntry<'_>);
    fn end_row(&mut self);
}

impl Session {
    /// `table_names` are of the form `keyspace.family`.
    pub async fn open_view(&self, table_names: &[&str]) -> Result<ReadView> {
        self.authorize(RequiredPermission::Login)?;
        let db = &*self.db;
        let _schema_lock = db.schema_lock.lock().await;
        let (catalog, mut families) = (db.catalog.load_full(), BTreeMap::new());
        for &table_name in table_names {
            let Some((keyspace, family)) = table_name.split_once('.') else {
                bail_invalid!("a table must be named as KEYSPACE.FAMILY, not '{table_name:.100}'")
            };
            families.insert(table_name, self.family(&catalog, Some(keyspace), family, AccessLevel::Read)?.1);
        }
        let tables: Vec<_> = families.values().map(|family| &family.table).collect();
        let copies = if tables.is_empty() { Vec::new() } else { db.get_local_admin()?.pin_view(&tables) };
        let pairs = families.into_iter().zip(copies);
        Ok(ReadView {
            families: pairs.map(|((name, family), copy)| (name.to_owned(), (family.clone(), copy))).collect(),
            now: db.client_second(db.clock.micros()),
            schema_version: catalog.version.to_string(),
        })
    }

    /// Passes one page to `output`, and returns the position of the next. A range tombstone that spans
    /// pages is split between them.
    pub async fn scan_exact(&self, scan: ExactScan<'_>, output: &mut dyn ExactOutput) -> Result<Option<ScanPosition>> {
        let (db, catalog) = (&*self.db, self.db.catalog.load_full());
        let ExactScan { keyspace, family, position, level, .. } = scan;
        let (family, table, now) = if let Some(view) = scan.view {
            self.authorize(RequiredPermission::Data { keyspace, family, access_level: AccessLevel::Read })?;
            let Some((family, table)) = view.families.get(&format!("{keyspace}.{family}")) else {
                bail_invalid!("the view does not have {keyspace:.100}.{family:.100}")
            };
            catalog.keyspace(keyspace).map_or(Ok(()), |keyspace| level.check_read(&keyspace.def, &db.node))?;
            (family, table, view.now)
        } else {
            let (keyspace, family) = self.family(&catalog, Some(keyspace), family, AccessLevel::Read)?;
            level.check_read(&keyspace.def, &db.node)?;
            (family, &family.table, db.client_second(db.clock.micros()))
        };

        let snapshot = db.store.pin_table(table);
        let mut cursor = db.store.open_cursor(&snapshot, ReadOptions { now, level });
        cursor.set_hint(|| ReadHint::for_whole_rows(PREFETCH_ROW_COUNT));
        let start_key = position.map_or_else(SmallBytes::new, |position| db.partitioner.decorated_key(&position.key));
        cursor.start_scan(&start_key)?;
        let (max_bytes, mut page_bytes) = (scan.max_bytes.clamp(1, MAX_PAGE_BYTES), 0);
        let mut decoder = EntryDecoder::new(&family.def, now);
        while cursor.next_row().await? {
            let key = to_small_bytes(db.partitioner.key_of(cursor.get_decorated_key()));
            if page_bytes >= max_bytes {
                return Ok(Some(ScanPosition { key, encoded_name: SmallBytes::new() }));
            }
            let start =
                position.filter(|position| position.key == key).map_or(&[][..], |position| &position.encoded_name);
            let mut next_name = None;
            output.start_row(&key);
            cursor
                .visit_entries(start, &mut |name, cell, range_stamp| {
                    if page_bytes >= max_bytes && name > start {
                        next_name = Some(to_small_bytes(name));
                        return false;
                    }
                    page_bytes +=
                        ENTRY_OVERHEAD_BYTES + name.len() + cell.and_then(|cell| cell.value).map_or(0, <[u8]>::len);
                    decoder.decode_entry(name, cell, range_stamp, &mut |entry| output.push_entry(entry));
                    true
                })
                .await?;
            decoder.close_range(next_name.as_deref(), &mut |entry| output.push_entry(entry));
            output.end_row();
            if let Some(encoded_name) = next_name {
                return Ok(Some(ScanPosition { key, encoded_name }));
            }
            page_bytes += ENTRY_OVERHEAD_BYTES + key.len();
        }
        Ok(None)
    }
}
