//! A file system that knows what has been synced, can fail any call, and can lose power.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use ilion::store::lsm::fs::{Directory, File, FileSystem, Lock, LockMode};
use parking_lot::Mutex;

/// Far smaller than a real one, so that even a short record is torn.
const SECTOR_BYTES: usize = 32;

/// Calls are numbered from 0, from when the fault is set.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// From this call on, nothing changes any more: the process is as good as dead.
    StopAt(u64),
    /// This call fails, and no other.
    FailOnly(u64),
    /// From this call on, files cannot be made or written to.
    FullFrom(u64),
    /// This sync of a file fails with ENOSPC, as it can on NFS. Other calls are not numbered.
    FullAtSync(u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Read,
    Grow,
    SyncFile,
    OtherChange,
}

#[derive(Clone)]
pub struct FaultyDisk(Arc<Mutex<State>>);

/// A directory's entry: a file's number, or `None` for a directory.
type Entries = BTreeMap<PathBuf, Option<usize>>;
/// Entries that are set or removed in one step.
type EntryChange = Vec<(PathBuf, Option<Option<usize>>)>;

#[derive(Clone, Default)]
struct State {
    rng: Rng,
    files: Vec<Contents>,
    entries: Entries,
    durable_entries: Entries,
    unsynced_entries: Vec<EntryChange>,
    calls: u64,
    fault: Option<Fault>,
    /// Syncs of paths that end so report success and do nothing.
    forgets: Option<&'static str>,
    table_sync_time: Duration,
    /// Writes that would raise the used bytes above this fail with ENOSPC.
    capacity_bytes: Option<u64>,
    /// The file number of each open descriptor, with the descriptor count.
    open_files: BTreeMap<usize, usize>,
    peak_descriptor_count: usize,
    /// The size of the reserve file, which has no entry and no contents here.
    reserved_bytes: u64,
    manifest_write_count: u64,
}

#[derive(Clone, Default)]
struct Contents {
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
    has_failed_sync: bool,
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn apply(entries: &mut Entries, change: &EntryChange) {
    for (path, entry) in change {
        match entry {
            Some(entry) => entries.insert(path.clone(), *entry),
            None => entries.remove(path),
        };
    }
}

impl FaultyDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State { rng: Rng::with_seed(seed), ..State::default() })))
    }

    pub fn directory(&self) -> Directory {
        Directory::new(Arc::new(self.clone()), "/data")
    }

    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(State { open_files: BTreeMap::new(), ..self.0.lock().clone() })))
    }

    /// Limits the total size of all files. `None` removes the limit.
    pub fn set_capacity(&self, capacity_bytes: Option<u64>) {
        self.0.lock().capacity_bytes = capacity_bytes;
    }

    /// Returns the total size of the files that are linked or open. Hard links count once.
    pub fn get_used_bytes(&self) -> u64 {
        self.0.lock().get_used_bytes()
    }

    /// Lowers the capacity to the used bytes, as if another program had filled the disk.
    pub fn fill(&self) {
        self.set_capacity(Some(self.get_used_bytes()));
    }

    pub fn get_peak_descriptor_count(&self) -> usize {
        self.0.lock().peak_descriptor_count
    }

    pub fn get_manifest_write_count(&self) -> u64 {
        self.0.lock().manifest_write_count
    }

    pub fn set_fault(&self, fault: Option<Fault>) {
        let mut state = self.0.lock();
        (state.fault, state.calls) = (fault, 0);
    }

    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    pub fn forget_syncs_of(&self, ending: &'static str) {
        self.0.lock().forgets = Some(ending);
    }

    /// Makes flushes and compactions last, so that other threads write meanwhile.
    pub fn slow_down_tables(&self) {
        self.0.lock().table_sync_time = Duration::from_micros(500);
    }

    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let state = self.0.lock();
        state
            .entries
            .iter()
            .filter_map(|(path, file)| Some((path.clone(), state.files[(*file)?].bytes.clone())))
            .collect()
    }

    pub fn count_table_files(&self) -> usize {
        self.0.lock().entries.keys().filter(|path| path.extension() == Some("table".as_ref())).count()
    }

    pub fn edit(&self, path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut state = self.0.lock();
        let file = state.file(path).unwrap();
        edit(&mut state.files[file].bytes);
    }

    /// Each unsynced sector and directory entry is kept or lost on its own, so later ones can
    /// outlive earlier ones. A file can also keep its new length over zeros or garbage.
    pub fn lose_power(&self) {
        let State { rng, files, entries, durable_entries, unsynced_entries, .. } = &mut *self.0.lock();
        let chance = [0.0, 0.5, 0.9, 0.99][rng.usize(..4)];
        for change in unsynced_entries.drain(..).filter(|_| rng.f64() < chance) {
            apply(durable_entries, &change);
        }
        entries.clone_from(durable_entries);
        for Contents { bytes, durable, unsynced, .. } in files {
            if bytes.len() > durable.len() && rng.bool() {
                let is_garbage = rng.bool();
                durable.resize_with(bytes.len(), || if is_garbage { rng.u8(..) } else { 0 });
            }
            for (mut offset, write) in unsynced.drain(..) {
                let (head, rest) = write.split_at(write.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                for sector in [head].into_iter().chain(rest.chunks(SECTOR_BYTES)) {
                    if rng.f64() < chance {
                        overwrite(durable, offset, sector);
                    }
                    offset += sector.len();
                }
            }
            bytes.clone_from(durable);
        }
    }

    fn call<T>(&self, call: Call, work: impl FnOnce(&mut State) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.0.lock();
        state.admit(call)?;
        work(&mut state)
    }
}

impl State {
    fn admit(&mut self, call: Call) -> io::Result<()> {
        let number = self.calls;
        self.calls += u64::from(call == Call::SyncFile || !matches!(self.fault, Some(Fault::FullAtSync(_))));
        match self.fault {
            Some(Fault::StopAt(from)) if number >= from && call != Call::Read => Err(io::Error::other("stopped")),
            Some(Fault::FailOnly(only)) if number == only => Err(io::Error::other("input/output error")),
            Some(Fault::FullFrom(from)) if number >= from && call == Call::Grow => Err(ErrorKind::StorageFull.into()),
            Some(Fault::FullAtSync(only)) if number == only && call == Call::SyncFile => {
                Err(ErrorKind::StorageFull.into())
            }
            _ => Ok(()),
        }
    }

    fn get_used_bytes(&self) -> u64 {
        let numbers: BTreeSet<_> = self.entries.values().flatten().chain(self.open_files.keys()).collect();
        numbers.into_iter().map(|&number| self.files[number].bytes.len() as u64).sum::<u64>() + self.reserved_bytes
    }

    fn get_free_bytes(&self) -> u64 {
        self.capacity_bytes.map_or(u64::MAX, |capacity_bytes| capacity_bytes.saturating_sub(self.get_used_bytes()))
    }

    fn open_file(&mut self, disk: &FaultyDisk, number: usize, path: &Path) -> Box<dyn File> {
        *self.open_files.entry(number).or_default() += 1;
        self.peak_descriptor_count = self.peak_descriptor_count.max(self.open_files.values().sum());
        Box::new(OpenFile { disk: disk.clone(), number, path: path.into() })
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        self.entries.get(path).copied().flatten().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn change_entries(&mut self, change: EntryChange) {
        apply(&mut self.entries, &change);
        self.unsynced_entries.push(change);
    }

    fn forgets(&self, path: &Path) -> bool {
        self.forgets.is_some_and(|ending| path.to_str().unwrap().ends_with(ending))
    }
}

impl FileSystem for FaultyDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.call(Call::Grow, |state| {
            let number = state.files.len();
            state.files.push(Contents::default());
            state.manifest_write_count += u64::from(path.ends_with("MANIFEST.new"));
            state.change_entries(vec![(path.into(), Some(Some(number)))]);
            Ok(state.open_file(self, number, path))
        })
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.call(Call::Read, |state| state.file(path).map(|number| state.open_file(self, number, path)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call(Call::OtherChange, |state| state.file(path).map(|_| state.change_entries(vec![(path.into(), None)])))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::OtherChange, |state| {
            state.file(from).map(|file| state.change_entries(vec![(to.into(), Some(Some(file))), (from.into(), None)]))
        })
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::Grow, |state| {
            state.file(from).map(|file| state.change_entries(vec![(to.into(), Some(Some(file)))]))
        })
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        self.call(Call::OtherChange, |state| {
            let change = path.ancestors().map(|directory| (directory.into(), Some(None))).collect();
            [&mut state.entries, &mut state.durable_entries].into_iter().for_each(|entries| apply(entries, &change));
            Ok(())
        })
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        self.call(Call::OtherChange, |state| {
            state.change_entries(vec![(path.into(), None)]);
            Ok(())
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.call(Call::Read, |state| {
            let children = state.entries.keys().filter(|entry| entry.parent() == Some(path));
            Ok(children.map(|entry| entry.file_name().unwrap().to_str().unwrap().into()).collect())
        })
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        self.call(Call::OtherChange, |state| {
            let is_synced = !state.forgets(path);
            for change in
                state.unsynced_entries.extract_if(.., |change| is_synced && change[0].0.parent() == Some(path))
            {
                apply(&mut state.durable_entries, &change);
            }
            Ok(())
        })
    }

    fn get_free_bytes(&self, _: &Path) -> io::Result<u64> {
        self.call(Call::Read, |state| Ok(state.get_free_bytes()))
    }

    fn reserve_space(&self, _: &Path, size: u64) -> io::Result<()> {
        let call = if size > self.0.lock().reserved_bytes { Call::Grow } else { Call::OtherChange };
        self.call(call, |state| {
            state.reserved_bytes = size.min(state.reserved_bytes.saturating_add(state.get_free_bytes()));
            if state.reserved_bytes == size { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
        })
    }

    fn lock_file(&self, path: &Path, _: LockMode) -> io::Result<Lock> {
        self.lock(path)
    }

    fn lock(&self, _: &Path) -> io::Result<Lock> {
        Ok(Box::new(()))
    }
}

struct OpenFile {
    disk: FaultyDisk,
    number: usize,
    path: PathBuf,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        let open_files = &mut self.disk.0.lock().open_files;
        if let Some(descriptor_count @ 2..) = open_files.remove(&self.number) {
            open_files.insert(self.number, descriptor_count - 1);
        }
    }
}

impl File for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.disk.call(Call::Read, |state| {
            io::Read::read_exact(&mut state.files[self.number].bytes.get(offset as usize..).unwrap_or_default(), buffer)
        })
    }

    fn read_if_cached(&self, _: &mut [u8], _: u64) -> bool {
        false
    }

    /// A write that fails may have been partly done.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let is_dead = matches!(state.fault, Some(Fault::StopAt(from)) if state.calls > from);
        let mut outcome = state.admit(Call::Grow);
        let mut written = if outcome.is_ok() { bytes.len() } else { state.rng.usize(..=bytes.len()) };
        let max_size = state.get_free_bytes().saturating_add(state.files[self.number].bytes.len() as u64);
        if offset + written as u64 > max_size {
            written = max_size.saturating_sub(offset) as usize;
            outcome = outcome.and(Err(ErrorKind::StorageFull.into()));
        }
        if !is_dead {
            let file = &mut state.files[self.number];
            overwrite(&mut file.bytes, offset as usize, &bytes[..written]);
            file.unsynced.push((offset as usize, bytes[..written].to_vec()));
        }
        outcome
    }

    /// As on Linux, bytes whose sync failed can still be read, but no later sync will write them.
    fn sync(&self) -> io::Result<()> {
        if self.path.extension() == Some("table".as_ref()) {
            let time = self.disk.0.lock().table_sync_time;
            std::thread::sleep(time);
        }
        let mut state = self.disk.0.lock();
        assert!(!state.files[self.number].has_failed_sync, "a failed sync of {:?} was retried", self.path);
        let outcome = state.admit(Call::SyncFile);
        if !state.forgets(&self.path) && (outcome.is_ok() || !matches!(state.fault, Some(Fault::StopAt(_)))) {
            let Contents { durable, unsynced, has_failed_sync, .. } = &mut state.files[self.number];
            *has_failed_sync = outcome.is_err();
            unsynced
                .drain(..)
                .filter(|_| outcome.is_ok())
                .for_each(|(offset, bytes)| overwrite(durable, offset, &bytes));
        }
        outcome
    }

    fn size(&self) -> io::Result<u64> {
        self.disk.call(Call::Read, |state| Ok(state.files[self.number].bytes.len() as u64))
    }
}
