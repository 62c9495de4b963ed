//! An external sort: buffers records in any order, and spills them as sorted files.

use std::iter::Peekable;
use std::path::Path;

use anyhow::Result;

use super::record::{CellVersion, Content, Record, RecordSource};
use super::spill::SpillFile;
use crate::cassandra_files::partition::CellValue;
use crate::model::ordered::SmallBytes;

/// Sorts the records of several tables within one memory limit.
pub struct Sorter<'a> {
    directory: &'a Path,
    max_buffer_bytes: usize,
    buffer_bytes: usize,
    /// By table index: decorated keys and their records.
    buffers: Vec<Vec<(SmallBytes, Record)>>,
    spill_files: Vec<Vec<SpillFile>>,
}

impl<'a> Sorter<'a> {
    pub fn new(directory: &'a Path, table_count: usize, max_buffer_bytes: usize) -> Self {
        let (buffers, spill_files) = (0..table_count).map(|_| (Vec::new(), Vec::new())).unzip();
        Self { directory, max_buffer_bytes, buffer_bytes: 0, buffers, spill_files }
    }

    pub fn push(&mut self, table_index: usize, decorated_key: &SmallBytes, record: Record) -> Result<()> {
        // The factor covers the vector's spare capacity and the sort's scratch space.
        self.buffer_bytes += 2 * size_of::<(SmallBytes, Record)>() + decorated_key.len() + get_heap_size(&record);
        self.buffers[table_index].push((decorated_key.clone(), record));
        if self.buffer_bytes >= self.max_buffer_bytes {
            self.spill_buffers()?;
        }
        Ok(())
    }

    /// Returns the sorted files of each table, oldest first.
    pub fn finish(mut self) -> Result<Vec<Vec<SpillFile>>> {
        self.spill_buffers().map(|()| self.spill_files)
    }

    fn spill_buffers(&mut self) -> Result<()> {
        for (buffer, spill_files) in self.buffers.iter_mut().zip(&mut self.spill_files) {
            let mut records = std::mem::take(buffer);
            if !records.is_empty() {
                records.sort_by(|a, b| (&a.0[..], a.1.get_sort_key()).cmp(&(&b.0[..], b.1.get_sort_key())));
                let mut source = BufferSource { records: records.into_iter().peekable(), decorated_key: None };
                spill_files.push(SpillFile::write(self.directory, &mut source)?);
            }
        }
        self.buffer_bytes = 0;
        Ok(())
    }
}

fn get_heap_size(record: &Record) -> usize {
    let Content::Cell(CellVersion { value, original_name, .. }) = &record.content else { return record.name.len() };
    let value_length = match value {
        CellValue::Live(value) | CellValue::Expiring { value, .. } | CellValue::Counter { context: value, .. } => {
            value.len()
        }
        CellValue::Tombstone { .. } => 0,
    };
    record.name.len() + original_name.len() + value_length
}

struct BufferSource {
    records: Peekable<std::vec::IntoIter<(SmallBytes, Record)>>,
    decorated_key: Option<SmallBytes>,
}

impl RecordSource for BufferSource {
    fn read_row(&mut self) -> Result<Option<SmallBytes>> {
        self.decorated_key = self.records.peek().map(|(decorated_key, _)| decorated_key.clone());
        Ok(self.decorated_key.clone())
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        Ok(self.records.next_if(|(key, _)| Some(key) == self.decorated_key.as_ref()).map(|(_, record)| record))
    }
}
