//! Where an export goes. A file gets its name only when it is whole and on the disk.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

pub fn write(
    path: &Path,
    overwrite: bool,
    fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if path == "-" {
        return buffered(io::stdout().lock(), fill);
    }
    if let Ok(existing) = fs::symlink_metadata(path) {
        ensure!(existing.is_file(), "{} is not a regular file; pass - to write to a pipe", path.display());
        ensure!(overwrite, "{} exists; pass --overwrite to replace it", path.display());
    }
    to_file(path, overwrite, fill).with_context(|| format!("exporting to {}", path.display()))
}

fn to_file(
    path: &Path,
    overwrite: bool,
    fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().context("it names no file")?;
    let mut partial = tempfile::Builder::new().prefix("ilion-export-").suffix(".partial").tempfile_in(directory)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        let mut encoder = GzEncoder::new(&mut partial, Compression::fast());
        buffered(&mut encoder, fill)?;
        encoder.finish()?;
    } else {
        buffered(&mut partial, fill)?;
    }
    partial.as_file().sync_all()?;
    if overwrite { partial.persist(&path) } else { partial.persist_noclobber(&path) }?;
    Ok(File::open(directory)?.sync_all()?)
}

fn buffered(out: impl Write, fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    fill(&mut out)?;
    Ok(out.flush()?)
}
