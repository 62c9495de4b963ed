//! Finds Cassandra's files among those that another process has open.

use std::io;
use std::path::{Path, PathBuf};

/// Whether `path` names an SSTable component or a commit log segment.
fn is_cassandra_file(path: &Path) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    file_name.starts_with("CommitLog-") || file_name.ends_with(".db")
}

/// Returns one of Cassandra's files under `roots` that the process has open: for writing, or in any mode if
/// `is_cassandra`.
#[cfg(target_os = "linux")]
pub fn find_open_file(process_id: u32, roots: &[PathBuf], is_cassandra: bool) -> io::Result<Option<PathBuf>> {
    use procfs::ProcError;
    use procfs::process::{FDPermissions, FDTarget, Process};

    let convert_error = |error| match error {
        ProcError::PermissionDenied(_) => io::ErrorKind::PermissionDenied.into(),
        error => io::Error::other(error),
    };
    let process = Process::new(process_id.cast_signed()).map_err(convert_error)?;
    for descriptor in process.fd().map_err(convert_error)?.flatten() {
        if (is_cassandra || descriptor.mode().contains(FDPermissions::WRITE))
            && let FDTarget::Path(path) = descriptor.target
            && is_cassandra_file(&path)
            && roots.iter().any(|root| path.starts_with(root) || is_mounted_above(root, &process, &path))
        {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Whether `directory` is an ancestor of `path`, which is in the mount namespace of `process`.
#[cfg(target_os = "linux")]
fn is_mounted_above(directory: &Path, process: &procfs::process::Process, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::OFlags;

    let (Ok(expected), Ok(relative_path)) = (directory.metadata(), path.strip_prefix("/")) else { return false };
    relative_path
        .ancestors()
        .map(|ancestor| process.open_relative_flags(Path::new("root").join(ancestor), OFlags::PATH | OFlags::CLOEXEC))
        .filter_map(|file| file.ok()?.metadata().ok())
        .any(|actual| (actual.dev(), actual.ino()) == (expected.dev(), expected.ino()))
}

/// Returns one of Cassandra's files under `roots` that the process has open, if `is_cassandra`. Other processes are
/// skipped, because each would cost a run of `lsof`.
#[cfg(not(target_os = "linux"))]
pub fn find_open_file(process_id: u32, roots: &[PathBuf], is_cassandra: bool) -> io::Result<Option<PathBuf>> {
    if !is_cassandra {
        return Ok(None);
    }
    // -Fn prints each file as a line of `n` and its path.
    let output = std::process::Command::new("/usr/sbin/lsof").args(["-nPFn", "-p", &process_id.to_string()]).output();
    let output = output.ok().filter(|output| output.status.success()).ok_or(io::ErrorKind::PermissionDenied)?;
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| line.strip_prefix('n').map(PathBuf::from))
        .find(|path| is_cassandra_file(path) && roots.iter().any(|root| path.starts_with(root))))
}
