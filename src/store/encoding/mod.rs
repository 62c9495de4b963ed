//! The one encoding of rows, for mutations, the commit log, memtables and SSTables, and the merge of encoded rows.

pub mod coding;
pub mod encoded_row;
pub mod merge;
pub mod row_builder;
pub mod row_mutation;
pub mod source;
