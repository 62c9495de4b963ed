//! Opens the files that are imported.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::ensure;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The file's text as UTF-8, whether or not it is compressed or has a byte-order mark.
pub fn open(path: &Path) -> anyhow::Result<BufReader<impl Read + use<>>> {
    // It is checked in full before anything is written.
    ensure!(fs::metadata(path)?.is_file(), "it must be a regular file, because it is read more than once");
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> =
        if file.fill_buf()?.starts_with(&GZIP_MAGIC) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(BufReader::with_capacity(
        1 << 16,
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes),
    ))
}
