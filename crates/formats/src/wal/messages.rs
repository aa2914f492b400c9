//! The protobuf messages in a write-ahead log, with only the fields that are used here.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(int64, required, tag = "1")]
    pub kind: i64,
    /// CRC-32C of the data of this record and of all before it.
    #[prost(uint32, required, tag = "2")]
    pub crc: u32,
    #[prost(bytes = "vec", tag = "3")]
    pub data: Vec<u8>,
}

impl Record {
    pub const METADATA: i64 = 1;
    pub const ENTRY: i64 = 2;
    pub const STATE: i64 = 3;
    /// Opens a segment, and carries the CRC over from the one before.
    pub const CRC: i64 = 4;
    pub const SNAPSHOT: i64 = 5;
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Metadata {
    #[prost(uint64, required, tag = "1")]
    pub member_id: u64,
    #[prost(uint64, required, tag = "2")]
    pub cluster_id: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint64, required, tag = "2")]
    pub term: u64,
    #[prost(uint64, required, tag = "3")]
    pub index: u64,
    #[prost(bytes = "vec", tag = "4")]
    pub data: Vec<u8>,
}

impl Entry {
    pub const NORMAL: i32 = 0;
    pub const MEMBERSHIP_CHANGE: i32 = 1;

    pub fn removes(&self, member_id: u64) -> bool {
        self.kind == Self::MEMBERSHIP_CHANGE
            && MembershipChange::decode(&*self.data).is_ok_and(|change| {
                change.kind == MembershipChange::REMOVE && change.member_id == member_id
            })
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct MembershipChange {
    #[prost(int32, required, tag = "2")]
    pub kind: i32,
    #[prost(uint64, required, tag = "3")]
    pub member_id: u64,
    /// JSON.
    #[prost(string, tag = "4")]
    pub context: String,
}

impl MembershipChange {
    pub const ADD_VOTER: i32 = 0;
    pub const REMOVE: i32 = 1;
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct HardState {
    #[prost(uint64, required, tag = "1")]
    pub term: u64,
    #[prost(uint64, required, tag = "3")]
    pub commit: u64,
}

/// Says that a raft snapshot stands for every entry up to this one.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Snapshot {
    #[prost(uint64, required, tag = "1")]
    pub index: u64,
    #[prost(uint64, required, tag = "2")]
    pub term: u64,
}
