//! Gives the copy of a raft snapshot the voters of the member list that is stored with it.
//!
//! etcd 3.6 can store a snapshot in which the two differ. It then waits for voters that it refuses
//! to remove, even under `--force-new-cluster`.

use std::collections::BTreeSet;

use prost::Message;
use serde_json::Value;

#[derive(Clone, PartialEq, Message)]
struct SnapshotFile {
    /// CRC-32C of the data.
    #[prost(uint32, required, tag = "1")]
    crc: u32,
    #[prost(bytes = "vec", tag = "2")]
    data: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct Snapshot {
    /// etcd's v2 store, as JSON.
    #[prost(bytes = "vec", tag = "1")]
    store: Vec<u8>,
    #[prost(message, required, tag = "2")]
    metadata: Metadata,
}

#[derive(Clone, PartialEq, Message)]
struct Metadata {
    #[prost(message, required, tag = "1")]
    configuration: Configuration,
    #[prost(uint64, required, tag = "2")]
    index: u64,
    #[prost(uint64, required, tag = "3")]
    term: u64,
}

#[derive(Clone, PartialEq, Message)]
struct Configuration {
    #[prost(uint64, repeated, packed = "false", tag = "1")]
    voters: Vec<u64>,
    #[prost(uint64, repeated, packed = "false", tag = "2")]
    learners: Vec<u64>,
}

/// None if the file needs no mending, or is damaged, which is for etcd to find.
pub fn mended(file: &[u8]) -> Option<Vec<u8>> {
    let SnapshotFile { crc, data } = SnapshotFile::decode(file).ok()?;
    let mut snapshot = Snapshot::decode(&*data).ok()?;
    let listed = listed(&snapshot.store).filter(|it| !it.voters.is_empty())?;
    let ids =
        |it: &Configuration| [&it.voters, &it.learners].map(|ids| BTreeSet::from_iter(ids.clone()));
    if crc != crc32c::crc32c(&data) || ids(&listed) == ids(&snapshot.metadata.configuration) {
        return None;
    }
    snapshot.metadata.configuration = listed;
    let data = snapshot.encode_to_vec();
    let crc = crc32c::crc32c(&data);
    Some(SnapshotFile { crc, data }.encode_to_vec())
}

fn listed(store: &[u8]) -> Option<Configuration> {
    let store: Value = serde_json::from_slice(store).ok()?;
    let members = store.pointer("/Root/Children/0/Children/members/Children")?;
    let mut listed = Configuration::default();
    for (id, member) in members.as_object()? {
        let attributes = member.pointer("/Children/raftAttributes/Value")?.as_str()?;
        let attributes: Value = serde_json::from_str(attributes).ok()?;
        let ids = match attributes["isLearner"] == true {
            true => &mut listed.learners,
            false => &mut listed.voters,
        };
        ids.push(u64::from_str_radix(id, 16).ok()?);
    }
    Some(listed)
}
