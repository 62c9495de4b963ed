//! The transaction logs of 3.0 and later, which record the SSTables that a flush or a compaction adds and removes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Error, Result};

/// A line `TYPE:[PATH,UPDATE_TIME,FILE_COUNT][CHECKSUM]`.
struct LogRecord {
    record_type: String,
    /// The file name of an SSTable, up to its component.
    sstable_prefix: String,
}

/// Returns the data files that a committed transaction removes or an uncommitted one adds. Some may not exist.
///
/// `table_directories` are all those of one table. Each can have a replica of a log, and a commit in one is final.
pub fn list_obsolete_sstables(table_directories: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut transactions = BTreeMap::<String, Vec<LogRecord>>::new();
    for directory in table_directories {
        for entry in std::fs::read_dir(directory).map_err(Error::io(directory))? {
            let path = entry.map_err(Error::io(directory))?.path();
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            if file_name.contains("_txn_") && file_name.ends_with(".log") {
                transactions.entry(file_name.into()).or_default().extend(read_records(&path)?);
            }
        }
    }
    let mut data_paths = Vec::new();
    for records in transactions.values() {
        let is_committed = records.iter().any(|record| record.record_type == "COMMIT");
        let obsolete_type = if is_committed { "REMOVE" } else { "ADD" };
        for record in records.iter().filter(|record| record.record_type == obsolete_type) {
            let file_name = format!("{}-Data.db", record.sstable_prefix);
            data_paths.extend(table_directories.iter().map(|directory| directory.join(&file_name)));
        }
    }
    Ok(data_paths)
}

fn read_records(path: &Path) -> Result<Vec<LogRecord>> {
    let contents = std::fs::read(path).map_err(Error::io(path))?;
    let (mut records, mut offset) = (Vec::new(), 0);
    for line in contents.split_inclusive(|&byte| byte == b'\n') {
        match parse_record(String::from_utf8_lossy(line).trim_end()) {
            Some(record) => records.push(record),
            // A crash can leave the last record incomplete, and then the transaction is not committed.
            None if !line.ends_with(b"\n") => {}
            None => return Err(Error::corruption(path, offset as u64, "invalid transaction log record or checksum")),
        }
        offset += line.len();
    }
    Ok(records)
}

/// Returns `None` if `line` is malformed or fails its checksum.
fn parse_record(line: &str) -> Option<LogRecord> {
    let (record_type, line) = line.split_once(":[")?;
    let (fields, checksum) = line.strip_suffix(']')?.rsplit_once("][")?;
    let (fields, file_count) = fields.rsplit_once(',')?;
    let (sstable_path, update_time) = fields.rsplit_once(',')?;
    let (record_type, update_time) = (record_type.to_ascii_uppercase(), update_time.parse::<i64>().ok()?);

    let mut hasher = crc32fast::Hasher::new();
    hasher.update(sstable_path.as_bytes());
    hasher.update(record_type.as_bytes());
    for word in [update_time as i32, (update_time >> 32) as i32, file_count.parse().ok()?] {
        hasher.update(&word.to_be_bytes());
    }
    // The path is absolute, and the directory may have moved since.
    let sstable_prefix = sstable_path.rsplit(['/', '\\']).next()?.trim_end_matches('-').into();
    (checksum.parse() == Ok(hasher.finalize())).then_some(LogRecord { record_type, sstable_prefix })
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORDS: &str =
        "ADD:[/old/t/md-3-big,0,8][2640818350]\nREMOVE:[/old/t/md-1-big,1799496366000,8][551047675]\n";
    const COMMIT: &str = "COMMIT:[,0,0][2613697770]\n";

    fn list_file_names(contents: &str) -> Result<Vec<String>> {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("md_txn_compaction_1.log"), contents).unwrap();
        let paths = list_obsolete_sstables(&[directory.path().into()])?;
        Ok(paths.iter().map(|path| path.strip_prefix(&directory).unwrap().display().to_string()).collect())
    }

    #[test]
    fn only_a_complete_commit_record_makes_the_inputs_obsolete() {
        assert_eq!(list_file_names(&format!("{RECORDS}{COMMIT}")).unwrap(), ["md-1-big-Data.db"]);
        assert_eq!(list_file_names(RECORDS).unwrap(), ["md-3-big-Data.db"]);
        assert_eq!(list_file_names(&format!("{RECORDS}{}", &COMMIT[..20])).unwrap(), ["md-3-big-Data.db"]);
    }

    #[test]
    fn a_commit_in_one_replica_applies_to_every_directory() {
        let directories = [format!("{RECORDS}{COMMIT}"), RECORDS.into()].map(|contents| {
            let directory = tempfile::tempdir().unwrap();
            std::fs::write(directory.path().join("md_txn_compaction_1.log"), contents).unwrap();
            directory
        });
        let paths = list_obsolete_sstables(&directories.each_ref().map(|directory| directory.path().into())).unwrap();
        assert!(paths.contains(&directories[1].path().join("md-1-big-Data.db")));
        assert!(paths.iter().all(|path| path.ends_with("md-1-big-Data.db")));
    }

    #[test]
    fn a_corrupt_record_is_an_error() {
        let error = list_file_names(&format!("{}{COMMIT}", RECORDS.replace("md-1", "md-2"))).unwrap_err();
        assert!(matches!(error, Error::Corruption { offset: 1.., .. }), "{error}");
    }
}
