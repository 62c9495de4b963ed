//! Cells and tombstones with everything that is stored about them, for import and export.
//! thrift/ilion.thrift describes the fields.

mod decoder;
mod scan;

pub use self::decoder::EntryDecoder;
pub use self::scan::{ExactOutput, ExactScan, ReadView, ScanPosition};

#[derive(Debug, Clone, Copy)]
pub enum ExactEntry<'a> {
    Cell(ExactCell<'a>),
    RangeTombstone(RangeTombstone<'a>),
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ExactCell<'a> {
    pub name: &'a [u8],
    pub super_column: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub counter: Option<i64>,
    pub timestamp: Option<i64>,
    pub ttl: Option<i32>,
    pub local_deletion_time: Option<i64>,
}

/// Its bounds are encoded names, because not every encoding can be decoded.
#[derive(Debug, Clone, Copy)]
pub struct RangeTombstone<'a> {
    pub start: &'a [u8],
    pub end: Option<&'a [u8]>,
    pub timestamp: i64,
    pub local_deletion_time: Option<i64>,
}
