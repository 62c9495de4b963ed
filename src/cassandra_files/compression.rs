//! The compressors of SSTable chunks and commit log sections.

use std::io::Read;

/// Neither Snappy nor LZ4 expands a byte to more than this many.
const MAX_EXPANSION: usize = 255;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compressor {
    Snappy,
    Deflate,
    Lz4,
}

impl Compressor {
    pub fn from_class_name(class_name: &str) -> Result<Self, String> {
        match class_name.strip_prefix("org.apache.cassandra.io.compress.").unwrap_or(class_name) {
            "SnappyCompressor" => Ok(Self::Snappy),
            "DeflateCompressor" => Ok(Self::Deflate),
            "LZ4Compressor" => Ok(Self::Lz4),
            _ => Err(format!("unknown compressor {class_name:?}")),
        }
    }

    /// Replaces the contents of `output` with `input` decompressed, which must be `expected_length` bytes.
    pub fn decompress(self, input: &[u8], expected_length: usize, output: &mut Vec<u8>) -> Result<(), String> {
        let result = match self {
            Self::Deflate => {
                output.clear();
                let mut decoder = flate2::bufread::ZlibDecoder::new(input).take(expected_length as u64 + 1);
                decoder.read_to_end(output).map_err(|error| error.to_string())
            }
            _ if expected_length / MAX_EXPANSION > input.len() => Err("the input is too short".into()),
            Self::Snappy => {
                output.resize(expected_length, 0);
                snap::raw::Decoder::new().decompress(input, output).map_err(|error| error.to_string())
            }
            Self::Lz4 => {
                output.resize(expected_length, 0);
                // The first four bytes repeat the uncompressed length.
                let block = input.get(4..).unwrap_or_default();
                lz4_flex::block::decompress_into(block, output).map_err(|error| error.to_string())
            }
        };
        match result {
            Ok(length) if length == expected_length => Ok(()),
            Ok(length) => Err(format!("expected {expected_length} bytes after decompression, found {length}")),
            Err(cause) => Err(format!("cannot decompress {expected_length} bytes with {self:?}: {cause}")),
        }
    }
}
