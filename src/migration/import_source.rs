//! Where cells come from, and the pipeline that reads ahead while they are written or compared.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{panic, thread};

use serde::{Deserialize, Serialize};

use super::chunk::Chunk;
use super::progress::ProgressReporter;
use crate::model::schema::ColumnFamilyDef;

const CHUNKS_AHEAD: usize = 4;

/// A column or super column of a row.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    #[serde(with = "hex")]
    pub key: Vec<u8>,
    #[serde(with = "hex")]
    pub name: Vec<u8>,
}

/// A family, from its start or from a position, inclusive.
pub struct Part {
    pub family: Arc<ColumnFamilyDef>,
    pub from: Option<Position>,
}

impl Part {
    pub fn whole(families: &[Arc<ColumnFamilyDef>]) -> Vec<Self> {
        families.iter().map(|family| Self { family: family.clone(), from: None }).collect()
    }
}

pub trait ImportSource: Send {
    /// Sends the chunks of one part after another.
    fn read(&mut self, parts: &[Part], out: &SyncSender<Chunk>) -> anyhow::Result<()>;
}

/// Gives each chunk to `take`, while another thread reads the next ones.
pub fn stream(
    import_source: &mut dyn ImportSource,
    parts: &[Part],
    progress: &mut ProgressReporter,
    mut take: impl FnMut(&Chunk) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
    thread::scope(|scope| {
        let reader = scope.spawn(move || import_source.read(parts, &sender));
        // A failure here drops the channel, which stops the reader.
        chunks.into_iter().try_for_each(|chunk| take(&chunk).map(|()| progress.count(&chunk)))?;
        reader.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}
