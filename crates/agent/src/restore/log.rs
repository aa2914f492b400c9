//! Reads the change log of a history, and says what it offers when it lacks what was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Range;

use backup::{
    BUNDLE_FOLDER, Base, Bundle, BundleName, Change, ClusterId, MAX_BUNDLE_HEAD_BYTES,
    MAX_SEGMENT_BYTES, Manifest, Segment, SegmentName, Timeline, Window,
};
use bytes::Bytes;
use transport::{Error, Folder, Result};

use super::read_ahead::ReadAhead;
use super::target::{Target, timestamp};
use crate::catalog::{History, LogFile, list_bundles, list_log};
use crate::codec::{Encoding, Identities};

const LARGE_BYTES: u64 = 512 << 10;
/// A store that restarts must not cost a replay of hours.
const RETRIES: u32 = 40;
const RETRY_PAUSE: std::time::Duration = std::time::Duration::from_secs(3);
const DELETED: &str = "it has just been deleted";
const WINDOWS_SHOWN: usize = 8;

/// How far to list the log, which may go on for months after a target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    ToTarget,
    All,
}

pub struct Log {
    pub timeline: Timeline,
    target: Target,
    history_uri: String,
    cluster_id: ClusterId,
    folder: Folder,
    identities: Identities,
    large: BTreeSet<SegmentName>,
    /// Those that stand in the timeline as one segment each.
    closed: Vec<BundleName>,
    opened: BTreeSet<BundleName>,
    /// Where the segments of the opened ones are.
    packed: BTreeMap<SegmentName, (BundleName, Range<u64>)>,
    /// The clusters whose backups go further back.
    ancestors: Vec<ClusterId>,
    /// Why a segment was last discarded.
    damage: Option<String>,
}

impl Log {
    /// Lists as much of the log as can follow `snapshots`, which are sorted.
    pub async fn list(
        history: &History,
        snapshots: &[Manifest],
        target: Target,
        extent: Extent,
        identities: &Identities,
    ) -> Result<Self> {
        let floor = snapshots.first().map_or(0, |it| it.min_revision);
        let bases = snapshots.iter().map(Base::from).collect();
        Self::list_from(history, floor, bases, target, extent, identities).await
    }

    /// All of it that follows a state that is at hand.
    pub async fn after(history: &History, revision: i64, identities: &Identities) -> Result<Self> {
        Self::list_from(
            history,
            revision,
            Vec::new(),
            Target::Latest,
            Extent::All,
            identities,
        )
        .await
    }

    async fn list_from(
        history: &History,
        floor: i64,
        bases: Vec<Base>,
        target: Target,
        extent: Extent,
        identities: &Identities,
    ) -> Result<Self> {
        let folder = history.log();
        let (mut segments, mut large, mut closed) = (Vec::new(), BTreeSet::new(), Vec::new());
        let is_past = |it: SegmentName| match (target, extent) {
            (Target::Latest, _) | (_, Extent::All) => false,
            (Target::Revision(revision), _) => it.first > revision,
            (Target::Time(time), _) => it.time > time,
        };
        let note = |file| match file {
            LogFile::Segment(name, size) => {
                segments.push(name);
                large.extend((size > LARGE_BYTES).then_some(name));
            }
            LogFile::Bundle(name) => {
                segments.push(name.span);
                closed.push(name);
            }
        };
        list_log(&folder, floor, is_past, note).await?;
        Ok(Self {
            timeline: Timeline::new(bases, segments),
            target,
            history_uri: history.folder.uri(""),
            cluster_id: history.id,
            folder,
            identities: identities.clone(),
            large,
            closed,
            opened: BTreeSet::new(),
            packed: BTreeMap::new(),
            ancestors: history.lineage().ancestors,
            damage: None,
        })
    }

    pub fn uri(&self, name: SegmentName) -> String {
        match self.packed.get(&name) {
            Some((bundle, _)) => format!("{name} in {}", self.bundles().uri(&bundle.to_string())),
            None => self.folder.uri(&name.to_string()),
        }
    }

    /// Why a file was last done without.
    pub fn damage(&self) -> Option<&str> {
        self.damage.as_deref()
    }

    pub fn is_large(&self, name: SegmentName) -> bool {
        self.large.contains(&name)
    }

    fn bundles(&self) -> Folder {
        self.folder.child(BUNDLE_FOLDER)
    }

    pub fn fetch(&self, name: SegmentName) -> impl Future<Output = Result<Option<Bytes>>> + use<> {
        let (folder, bundles) = (self.folder.clone(), self.bundles());
        let place = self.packed.get(&name).cloned();
        let limit = Encoding::upper_bound(MAX_SEGMENT_BYTES as u64);
        patiently(move || {
            let (folder, bundles, place) = (folder.clone(), bundles.clone(), place.clone());
            async move {
                match place {
                    Some((bundle, Range { start, end })) => {
                        let part = start..end.min(start.saturating_add(limit));
                        bundles.get_part(&bundle.to_string(), part).await
                    }
                    None => folder.get(&name.to_string(), limit as usize).await,
                }
            }
        })
    }

    /// If `name` stands for a bundle, puts its segments in its place and returns true.
    pub async fn unpack(&mut self, name: SegmentName) -> Result<bool> {
        let Some(index) = self.closed.iter().position(|it| it.span == name) else {
            return Ok(false);
        };
        let bundle = self.closed.swap_remove(index);
        self.timeline.discard(name);
        self.open_bundle(bundle).await?;
        Ok(true)
    }

    async fn open_bundle(&mut self, name: BundleName) -> Result<()> {
        self.opened.insert(name);
        let (bundles, file) = (self.bundles(), name.to_string());
        let unusable = |why: &dyn Display| format!("cannot use {}: {why}", bundles.uri(&file));
        let read = match patiently(|| bundles.get_start(&file, MAX_BUNDLE_HEAD_BYTES)).await {
            Ok(Some(head)) => Bundle::parse(&head, name).map_err(|why| unusable(&why)),
            Ok(None) => Err(unusable(&DELETED)),
            Err(Error::Permanent(words)) => Err(words),
            Err(error) => return Err(error),
        };
        match read {
            Ok(bundle) => {
                self.timeline
                    .add(bundle.parts().map(|(segment, _)| segment));
                for (segment, place) in bundle.parts() {
                    self.large
                        .extend((place.end - place.start > LARGE_BYTES).then_some(segment));
                    self.packed.insert(segment, (name, place));
                }
            }
            Err(damage) => self.note(damage),
        }
        Ok(())
    }

    /// Finds a segment that the running log has merged since it was listed.
    async fn follow_into_bundle(&mut self, name: SegmentName) -> Result<bool> {
        let list = || async {
            let mut found = Vec::new();
            let is_past = |it: SegmentName| it.first > name.first;
            list_bundles(&self.folder, name.last, is_past, |it| found.push(it)).await?;
            Ok(found)
        };
        for bundle in patiently(list).await? {
            let may_hold_it = bundle.span.first <= name.first && bundle.span.time >= name.time;
            if may_hold_it && !self.packed.contains_key(&name) && !self.opened.contains(&bundle) {
                self.open_bundle(bundle).await?;
            }
        }
        Ok(self.packed.contains_key(&name))
    }

    fn note(&mut self, damage: String) {
        tracing::warn!("{damage}");
        self.damage = Some(damage);
    }

    /// Decodes what was fetched into `content`. A segment that is of no use leaves the timeline,
    /// where another may cover for it.
    pub async fn open<'a>(
        &mut self,
        name: SegmentName,
        fetched: Result<Option<Bytes>>,
        content: &'a mut Vec<u8>,
    ) -> Result<Option<Segment<'a>>> {
        let was_loose = !self.packed.contains_key(&name);
        if matches!(fetched, Ok(None)) && was_loose && self.follow_into_bundle(name).await? {
            return Ok(None);
        }
        let unusable = |why: &dyn Display| format!("cannot use {}: {why}", self.uri(name));
        let damage = match fetched {
            Ok(Some(stored)) => match self.identities.decode(&stored, MAX_SEGMENT_BYTES) {
                Ok(decoded) => {
                    *content = decoded;
                    match Segment::parse(content, name, self.cluster_id.0) {
                        Ok(segment) => return Ok(Some(segment)),
                        Err(why) => unusable(&why),
                    }
                }
                Err(why) => unusable(&why),
            },
            Ok(None) => unusable(&DELETED),
            Err(Error::Permanent(words)) => words,
            Err(error) => return Err(error),
        };
        self.timeline.discard(name);
        self.packed.remove(&name);
        self.note(damage);
        Ok(None)
    }

    /// The segments that lead from one revision to another.
    pub fn chain(&self, from: i64, to: i64) -> Result<Vec<SegmentName>> {
        self.timeline.chain(from, to).ok_or_else(|| {
            let lacking = self.timeline.reach(from) + 1;
            self.refusal(format!(
                "the change log lacks revision {lacking} on the way to {to}"
            ))
        })
    }

    /// The first of those that can be fetched without opening a further bundle. There is at least one.
    async fn next_segments(&mut self, from: i64, to: i64) -> Result<Vec<SegmentName>> {
        // What has been played is not needed again.
        self.packed.retain(|name, _| name.last > from);
        loop {
            let mut chain = self.chain(from, to)?;
            let closed = BTreeSet::from_iter(self.closed.iter().map(|it| it.span));
            match chain.iter().position(|it| closed.contains(it)) {
                Some(0) => _ = self.unpack(chain[0]).await?,
                first => {
                    chain.truncate(first.unwrap_or(chain.len()));
                    return Ok(chain);
                }
            }
        }
    }

    /// Hands out each change after `from` and up to `to` once, a segment at a time, with its URI.
    pub async fn read(
        &mut self,
        mut from: i64,
        to: i64,
        mut take: impl AsyncFnMut(&[Change], &str) -> Result<()>,
    ) -> Result<()> {
        while from < to {
            let mut segments = ReadAhead::new(self.next_segments(from, to).await?);
            while let Some((name, fetched)) = segments.next(self).await {
                let mut content = Vec::new();
                let Some(segment) = self.open(name, fetched, &mut content).await? else {
                    break;
                };
                // Segments overlap the snapshot, and may overlap each other.
                let mut changes = segment.changes;
                changes.retain(|it| (from + 1..=to).contains(&it.revision));
                take(&changes, &self.uri(name)).await?;
                from = changes.last().map_or(from, |it| it.revision);
            }
        }
        Ok(())
    }

    pub fn refusal(&self, why: impl Display) -> Error {
        let mut windows = self.timeline.windows();
        let count = windows.len();
        windows.sort_by_key(|it| self.distance(it));
        windows.truncate(WINDOWS_SHOWN);
        windows.sort_by_key(|it| it.from.revision);
        let mut choices: Vec<_> = windows.iter().map(describe).collect();
        if count > WINDOWS_SHOWN {
            choices.push(format!(
                "{} more that lie further off",
                count - WINDOWS_SHOWN
            ));
        }
        if let Some(ancestor) = self.ancestors.first() {
            choices.push(format!(
                "or set target.clusterID to {ancestor} for what came before"
            ));
        }
        let damage = self.damage.as_ref().map(|it| format!(" ({it})"));
        Error::Permanent(format!(
            "cannot restore {} to {}: {why}{}; set target.revision to one that can be had: {}",
            self.history_uri,
            self.target,
            damage.unwrap_or_default(),
            choices.join(", ")
        ))
    }

    fn distance(&self, Window { from, to, .. }: &Window) -> u64 {
        match self.target {
            Target::Latest => 0,
            Target::Revision(it) => it.abs_diff(from.revision).min(it.abs_diff(to.revision)),
            Target::Time(it) => it.abs_diff(from.time).min(it.abs_diff(to.time)),
        }
    }
}

async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for _ in 0..RETRIES {
        match attempt().await {
            Err(Error::Retryable(why)) => tracing::warn!("trying again, since {why}"),
            result => return result,
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    attempt().await
}

fn describe(&Window { from, to, is_exact }: &Window) -> String {
    let (first, last) = (from.revision, to.revision);
    let (since, until) = (timestamp(from.time), timestamp(to.time));
    if first == last {
        format!("revision {first} ({since})")
    } else if is_exact {
        format!("revisions {first} to {last} ({since} to {until})")
    } else {
        format!("one revision between {first} and {last} ({since})")
    }
}
