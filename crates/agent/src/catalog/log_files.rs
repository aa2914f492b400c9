//! Lists a change log: its loose segments, and the bundles that older ones were merged into.

use backup::{BUNDLE_FOLDER, BundleName, SegmentName};
use transport::{Folder, Result};

/// Two runs of the log can overlap, so the first file past a target need not be the last word.
const SEGMENTS_PAST_TARGET: usize = 500;
const BUNDLES_PAST_TARGET: usize = 3;

pub enum LogFile {
    /// With its size.
    Segment(SegmentName, u64),
    Bundle(BundleName),
}

/// Hands out the files that may reach `floor`, up to a little beyond the first that `is_past`.
///
/// Segments come first. One that is merged meanwhile is deleted only once its bundle is stored, so
/// it shows in one listing or the other.
pub async fn list_log(
    log: &Folder,
    floor: i64,
    is_past: impl Fn(SegmentName) -> bool,
    mut each: impl FnMut(LogFile),
) -> Result<()> {
    let after = SegmentName::before_all_that_reach(floor);
    let (mut files, mut past) = (log.files(Some(&after)), 0);
    while past < SEGMENTS_PAST_TARGET
        && let Some(file) = files.next().await?
    {
        if let Some(name) = SegmentName::parse(&file.name) {
            past = if is_past(name) { past + 1 } else { 0 };
            each(LogFile::Segment(name, file.size));
        }
    }
    list_bundles(log, floor, is_past, |it| each(LogFile::Bundle(it))).await
}

pub async fn list_bundles(
    log: &Folder,
    floor: i64,
    is_past: impl Fn(SegmentName) -> bool,
    mut each: impl FnMut(BundleName),
) -> Result<()> {
    let after = BundleName::before_all_that_reach(floor);
    let (mut files, mut past) = (log.child(BUNDLE_FOLDER).files(Some(&after)), 0);
    while past < BUNDLES_PAST_TARGET
        && let Some(file) = files.next().await?
    {
        if let Some(name) = BundleName::parse(&file.name) {
            past = if is_past(name.span) { past + 1 } else { 0 };
            each(name);
        }
    }
    Ok(())
}

/// The stretches of the log that reach `floor` or lie beyond it. They may overlap.
pub async fn log_runs(log: &Folder, floor: i64) -> Result<Vec<SegmentName>> {
    let mut runs: Vec<SegmentName> = Vec::new();
    let add = |file| {
        let (LogFile::Segment(span, _) | LogFile::Bundle(BundleName { span, .. })) = file;
        if span.last >= floor && !runs.last_mut().is_some_and(|run| run.extend(span)) {
            runs.push(span);
        }
    };
    list_log(log, floor, |_| false, add).await?;
    Ok(runs)
}
