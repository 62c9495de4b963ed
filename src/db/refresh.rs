//! Follows the catalog changes of other servers that share the store.

use super::{Catalog, Db, DbError, Result};
use crate::store::Store;

/// Each retry needs a newer catalog, so this is reached only during a burst of schema changes.
const MAX_STALE_RETRIES: u32 = 8;

/// Decides whether a rejected request should run again, because the catalog that rejected it was out of date.
/// A rejected request has written nothing.
pub struct StaleCatalogRetry {
    /// `None` if no other server can change the catalog.
    revision: Option<i64>,
    retry_count: u32,
}

impl DbError {
    /// Whether the error says that the request is not valid for the catalog in force.
    pub fn is_rejection(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::Configuration(_) | Self::Unauthorized(_) | Self::Authentication(_))
    }
}

impl StaleCatalogRetry {
    /// Call it after an error for which [`DbError::is_rejection`] holds.
    pub async fn should_retry(&mut self, db: &Db) -> bool {
        let Some(revision) = &mut self.revision else { return false };
        self.retry_count += 1;
        Box::pin(db.refresh_catalog()).await;
        let previous_revision = std::mem::replace(revision, db.catalog.load().revision);
        previous_revision != *revision && self.retry_count <= MAX_STALE_RETRIES
    }
}

impl Db {
    /// Refreshes the catalog if it may be out of date.
    #[inline]
    pub async fn begin_request(&self) -> StaleCatalogRetry {
        let mut revision = self.store.is_shared().then(|| self.catalog.load().revision);
        if revision.is_some_and(|revision| !self.store.is_catalog_current(revision)) {
            Box::pin(self.refresh_catalog()).await;
            revision = Some(self.catalog.load().revision);
        }
        StaleCatalogRetry { revision, retry_count: 0 }
    }

    /// Installs the stored catalog if it is newer. If it cannot be read, the catalog stays as it is.
    pub async fn refresh_catalog(&self) {
        if let Err(error) = self.fetch_catalog().await {
            crate::log_limited!(Warn, "cannot read the catalog: {error}");
        }
    }

    async fn fetch_catalog(&self) -> Result<()> {
        let old = self.catalog.load_full();
        if let Some(stored) = self.store.load_catalog(old.revision).await? {
            let mut catalog = Catalog::parse(&stored, |id, definition| self.store.open_table(id, definition))?;
            catalog.inherit_activity(&old);
            self.install(catalog);
        }
        Ok(())
    }
}
