//! The result of a CQL 3 query.

use std::sync::Arc;

use crate::model::layout::Layout;
use crate::model::types::{Type, push_field};

/// A column of a result, or a bind marker.
#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    pub keyspace: String,
    pub table: String,
    pub name: String,
    pub data_type: Type,
}

impl Spec {
    pub(super) fn new(table: &Layout, name: impl Into<String>, data_type: &Type) -> Self {
        Self {
            keyspace: table.keyspace.clone(),
            table: table.name.clone(),
            name: name.into(),
            data_type: data_type.clone(),
        }
    }
}

pub struct ResultSet {
    pub columns: Arc<[Spec]>,
    pub count: usize,
    /// Row by row, as the native protocol has them: a 32-bit length, or -1 for null, then the bytes.
    pub packed: Vec<u8>,
    /// Set if there may be more.
    pub paging_state: Option<Vec<u8>>,
}

impl ResultSet {
    pub(super) fn new(columns: Arc<[Spec]>) -> Self {
        Self { columns, count: 0, packed: Vec::with_capacity(512), paging_state: None }
    }

    #[inline(always)]
    pub(super) fn push_value(&mut self, value: Option<&[u8]>) {
        push_field(&mut self.packed, value);
    }

    pub(super) fn push_row(&mut self, values: &[&[u8]]) {
        values.iter().for_each(|value| self.push_value(Some(value)));
        self.count += 1;
    }

    /// All of them, row by row.
    pub fn values(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let mut rest = &self.packed[..];
        std::iter::from_fn(move || {
            let length;
            (length, rest) = rest.split_first_chunk()?;
            Some(usize::try_from(i32::from_be_bytes(*length)).ok().and_then(|length| rest.split_off(..length)))
        })
    }
}
