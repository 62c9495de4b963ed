//! The uncompressed, verified contents of `Data.db`.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::Descriptor;
use super::checksum::{ChecksumType, DigestVerifier};
use crate::cassandra_files::compression::Compressor;
use crate::cassandra_files::input::{ChunkSource, DataInput, FILE_BUFFER_BYTES, read_up_to};
use crate::cassandra_files::{Error, Result};

/// Opens the data file of an SSTable of any version. [`DataInput::is_at_end`] verifies its digest.
pub fn open_data_file(descriptor: &Descriptor) -> Result<DataInput> {
    let path: Arc<Path> = descriptor.get_data_path().into();
    let file = File::open(&path).map_err(Error::io(&path))?;
    let length = file.metadata().map_err(Error::io(&path))?.len();
    let data_file = DataFile { path: path.clone(), file, length, offset: 0, digest: DigestVerifier::open(descriptor)? };
    Ok(match descriptor.find_component("CompressionInfo.db")? {
        Some(info_path) => {
            let chunks = CompressedChunks::open(descriptor, data_file, &info_path)?;
            DataInput::from_source(path, chunks.unread_length, Box::new(chunks))
        }
        None => DataInput::from_source(path, length, Box::new(UncompressedChunks::open(descriptor, data_file)?)),
    })
}

struct DataFile {
    path: Arc<Path>,
    file: File,
    length: u64,
    /// The offset of the current chunk.
    offset: u64,
    digest: Option<DigestVerifier>,
}

impl DataFile {
    fn corruption(&self, reason: impl Into<String>) -> Error {
        Error::corruption(&self.path, self.offset, reason)
    }

    fn complete_chunk(&mut self, chunk: &[u8], inline_checksum: &[u8]) {
        self.offset += (chunk.len() + inline_checksum.len()) as u64;
        if let Some(digest) = &mut self.digest {
            digest.update(chunk, inline_checksum);
        }
    }

    fn verify_digest(&mut self) -> Result<()> {
        self.digest.take().map_or(Ok(()), |digest| digest.verify(&self.path))
    }
}

fn read_chunk_length(input: &mut DataInput) -> Result<u64> {
    match input.read_length()? {
        0 => Err(input.corruption("the chunk length is 0")),
        chunk_length => Ok(chunk_length),
    }
}

struct UncompressedChunks {
    data_file: DataFile,
    chunk_length: u64,
    /// `CRC.db`, which exists from 2.0.
    checksums: Option<DataInput>,
    checksum_type: ChecksumType,
}

impl UncompressedChunks {
    fn open(descriptor: &Descriptor, data_file: DataFile) -> Result<Self> {
        let mut checksums = descriptor.find_component("CRC.db")?.map(|path| DataInput::open(&path)).transpose()?;
        let chunk_length = checksums.as_mut().map_or(Ok(FILE_BUFFER_BYTES as u64), read_chunk_length)?;
        let is_adler32 = ("ka".."ma").contains(&descriptor.get_version());
        let checksum_type = if is_adler32 { ChecksumType::Adler32 } else { ChecksumType::Crc32 };
        Ok(Self { data_file, chunk_length, checksums, checksum_type })
    }
}

impl ChunkSource for UncompressedChunks {
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        let data_file = &mut self.data_file;
        read_up_to(&mut data_file.file, &data_file.path, self.chunk_length, buffer)?;
        if buffer.is_empty() {
            return data_file.verify_digest().map(|()| false);
        }
        if let Some(checksums) = &mut self.checksums {
            self.checksum_type.verify(buffer, checksums.read_u32()?).map_err(|reason| data_file.corruption(reason))?;
        }
        data_file.complete_chunk(buffer, &[]);
        Ok(true)
    }
}

struct CompressedChunks {
    data_file: DataFile,
    /// `CompressionInfo.db`, at the offset of the chunk after the next.
    chunk_offsets: DataInput,
    compressor: Compressor,
    chunk_length: u64,
    unread_chunk_count: u64,
    /// In uncompressed bytes.
    unread_length: u64,
    checksum_type: ChecksumType,
    is_checksum_of_compressed_bytes: bool,
    stored_chunk: Vec<u8>,
}

impl CompressedChunks {
    fn open(descriptor: &Descriptor, data_file: DataFile, info_path: &Path) -> Result<Self> {
        let mut info = DataInput::open(info_path)?;
        let compressor = Compressor::from_class_name(&info.read_string()?)
            .map_err(|reason| Error::unsupported(info_path, reason))?;
        for _ in 0..info.read_length()? * 2 {
            info.read_short_bytes()?; // An option's name or value.
        }
        let chunk_length = read_chunk_length(&mut info)?;
        let (unread_length, unread_chunk_count) = (info.read_u64()?, info.read_length()?);
        if unread_length > unread_chunk_count * chunk_length {
            return Err(info.corruption(format!("{unread_chunk_count} chunks cannot hold {unread_length} bytes")));
        }
        if unread_chunk_count > 0 && info.read_u64()? != 0 {
            return Err(info.corruption("the offset of the first chunk is not 0"));
        }
        let version = descriptor.get_version();
        Ok(Self {
            data_file,
            chunk_offsets: info,
            compressor,
            chunk_length,
            unread_chunk_count,
            unread_length,
            checksum_type: if ("jb".."ma").contains(&version) { ChecksumType::Adler32 } else { ChecksumType::Crc32 },
            is_checksum_of_compressed_bytes: version >= "jb",
            stored_chunk: Vec::new(),
        })
    }
}

impl ChunkSource for CompressedChunks {
    fn read_chunk(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        let data_file = &mut self.data_file;
        if self.unread_chunk_count == 0 {
            return data_file.verify_digest().map(|()| false);
        }
        self.unread_chunk_count -= 1;
        let end_offset = if self.unread_chunk_count == 0 { data_file.length } else { self.chunk_offsets.read_u64()? };
        let stored_length = end_offset.saturating_sub(data_file.offset);
        // No compressor doubles the length of a chunk.
        if end_offset > data_file.length || stored_length > self.chunk_length * 2 + 64 {
            return Err(data_file.corruption(format!("invalid end offset {end_offset} of a compressed chunk")));
        }
        read_up_to(&mut data_file.file, &data_file.path, stored_length, &mut self.stored_chunk)?;
        let (chunk, checksum) =
            self.stored_chunk.split_last_chunk().ok_or_else(|| data_file.corruption("a chunk has no checksum"))?;
        let verify_checksum = |bytes: &[u8]| {
            self.checksum_type
                .verify(bytes, u32::from_be_bytes(*checksum))
                .map_err(|reason| data_file.corruption(reason))
        };
        if self.is_checksum_of_compressed_bytes {
            verify_checksum(chunk)?;
        }
        let length = self.unread_length.min(self.chunk_length);
        if length == 0 {
            buffer.clear(); // Some writers end the file with an empty chunk.
        } else {
            self.compressor
                .decompress(chunk, length as usize, buffer)
                .map_err(|reason| data_file.corruption(reason))?;
        }
        if !self.is_checksum_of_compressed_bytes {
            verify_checksum(buffer)?;
        }
        self.unread_length -= length;
        data_file.complete_chunk(chunk, checksum);
        Ok(true)
    }
}
