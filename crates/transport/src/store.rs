//! What every kind of store must do. One suite of tests holds them all to it.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;

use crate::{Destination, Download, Entry, Result};

/// Part of a listing, and what to ask with for the next part.
pub(crate) struct Page {
    pub files: Vec<Entry>,
    pub next: Option<String>,
}

/// One folder of a store. [`crate::Folder`] says what each call promises.
#[async_trait]
pub(crate) trait Store: Send + Sync {
    fn child(&self, name: &str) -> Arc<dyn Store>;
    fn uri(&self, name: &str) -> String;
    /// It may be unsorted, and may begin before `after`.
    async fn page(&self, after: &str, token: Option<&str>) -> Result<Page>;
    fn can_skip_ahead(&self) -> bool {
        true
    }
    async fn folders(&self) -> Result<Vec<String>>;
    async fn find(&self, name: &str) -> Result<Option<Download>>;
    async fn download(&self, name: &str) -> Result<Download>;
    /// A download that begins at the start of `range`. It may go on past its end.
    async fn find_part(&self, name: &str, range: Range<u64>) -> Result<Option<Download>>;
    async fn is_gone(&self, name: &str) -> Result<bool>;
    async fn put(&self, name: &str, content: Bytes) -> Result<()>;
    async fn destination(&self, name: &str, owner: &str) -> Result<Destination>;
    async fn owner(&self, name: &str) -> Result<Option<String>>;
    async fn delete(&self, names: &[String]) -> Result<()>;

    async fn discard_uploads(&self, _before: SystemTime, _is_ours: IsOurs) -> Result<()> {
        Ok(())
    }

    async fn discard_rivals(&self, _name: &str) -> Result<()> {
        Ok(())
    }
}

/// Judges the name of a file.
pub(crate) type IsOurs = fn(&str) -> bool;
