//! How the layers above refer to the data of one column family or one index.

use std::any::Any;
use std::sync::Arc;

use crate::model::schema::ColumnFamilyDef;

/// Never reused for another table of the same store.
pub type TableId = u64;

#[derive(Clone)]
pub struct TableHandle {
    id: TableId,
    /// Private to the store that made the handle.
    state: Arc<dyn Any + Send + Sync>,
}

#[derive(Clone, Copy)]
pub struct TableDefinition<'a> {
    pub family: &'a ColumnFamilyDef,
    /// Whether the table is one of the family's indexes, not its data.
    pub is_index: bool,
}

impl TableHandle {
    pub(super) fn new(id: TableId, state: impl Any + Send + Sync) -> Self {
        Self { id, state: Arc::new(state) }
    }

    #[inline]
    pub fn get_id(&self) -> TableId {
        self.id
    }

    /// `None` if another kind of store made the handle.
    #[inline]
    pub(super) fn get_state<T: Any>(&self) -> Option<&T> {
        self.state.downcast_ref()
    }
}
