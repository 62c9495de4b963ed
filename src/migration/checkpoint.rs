//! How far the import of a family has come.
//!
//! It is kept at the end of the family's comment on the target. So it shows in the schema that the
//! family is incomplete, and it cannot outlive the family or be taken for another server's.

use serde::{Deserialize, Serialize};

use super::cql::{self, literal, table_name};
use super::import_source::Position;
use super::target::Target;
use crate::model::schema::ColumnFamilyDef;

const MARK: &str = " [unfinished import] ";

#[derive(Serialize, Deserialize)]
pub struct ImportCheckpoint {
    pub source: String,
    /// The second at which the first attempt began.
    #[serde(rename = "began")]
    pub start_time: i64,
    #[serde(rename = "reached")]
    pub resume_position: Position,
}

/// The checkpoint in a definition from the target.
pub fn read(family: &ColumnFamilyDef) -> Option<ImportCheckpoint> {
    split(family.settings.comment.as_deref()?).1
}

/// Replaces the family's checkpoint, or removes it.
pub fn write(
    Target { server, .. }: &mut Target,
    family: &ColumnFamilyDef,
    checkpoint: Option<&ImportCheckpoint>,
) -> anyhow::Result<()> {
    let suffix = checkpoint.map(serde_json::to_string).transpose()?.map(|json| format!("{MARK}{json}"));
    let location =
        format!("keyspace_name = {} AND columnfamily_name = {}", literal(&family.keyspace), literal(&family.name));
    let query = format!("SELECT comment FROM system.schema_columnfamilies WHERE {location}");
    let old = String::from_utf8_lossy_owned(cql::select_value(server, &query)?.unwrap_or_default());
    let new = format!("{}{}", split(&old).0, suffix.unwrap_or_default());
    if new != old {
        cql::execute_statement(server, &format!("ALTER TABLE {} WITH comment = {}", table_name(family), literal(new)))?;
    }
    Ok(())
}

fn split(comment: &str) -> (&str, Option<ImportCheckpoint>) {
    let marked = comment.rsplit_once(MARK).and_then(|(own, json)| Some((own, Some(serde_json::from_str(json).ok()?))));
    marked.unwrap_or((comment, None))
}
