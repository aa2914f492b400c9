//! Writes small bbolt files with deep trees. The black-box tests cover files from real etcd.

use std::collections::BTreeMap;

use super::rewrite::Meta;
use super::{BBOLT_MAGIC, BRANCH, FORMAT_VERSION, IS_BUCKET, LEAF};

pub const PAGE_BYTES: usize = 1024;
const FAN_OUT: usize = 4;

pub type Entries = BTreeMap<Vec<u8>, Vec<u8>>;
type Entry = (Vec<u8>, Vec<u8>);

/// `buckets` must be sorted by name.
pub fn database(buckets: &[(&str, Entries)]) -> Vec<u8> {
    let mut file = vec![0; PAGE_BYTES];
    let buckets: Vec<Entry> = buckets
        .iter()
        .map(|(name, entries)| (name.as_bytes().into(), bucket(&mut file, entries)))
        .collect();
    let root = append(&mut file, node(LEAF, IS_BUCKET, &buckets));
    let meta = [BBOLT_MAGIC, FORMAT_VERSION, PAGE_BYTES as u32, 0].map(u32::to_ne_bytes);
    file[16..32].copy_from_slice(meta.as_flattened());
    file[32..40].copy_from_slice(&root);
    let checksum = Meta(file[16..80].try_into().unwrap()).checksum();
    file[72..80].copy_from_slice(&checksum.to_ne_bytes());
    file
}

fn bucket(file: &mut Vec<u8>, entries: &Entries) -> Vec<u8> {
    let mut level: Vec<Entry> = entries.clone().into_iter().collect();
    if level.len() <= FAN_OUT {
        return [vec![0; 16], node(LEAF, 0, &level)].concat();
    }
    let mut kind = LEAF;
    while level.len() > 1 {
        level = level
            .chunks(FAN_OUT)
            .map(|chunk| (chunk[0].0.clone(), append(file, node(kind, 0, chunk))))
            .collect();
        kind = BRANCH;
    }
    [&level[0].1[..], &[0; 8]].concat()
}

/// In a branch, the values are page IDs.
fn node(kind: u16, flags: u32, entries: &[Entry]) -> Vec<u8> {
    let header = [0, 0, 0, 0, kind, entries.len() as u16, 0, 0].map(u16::to_ne_bytes);
    let mut node = header.concat();
    let mut data = Vec::new();
    for (index, (key, value)) in entries.iter().enumerate() {
        let position = (16 * (entries.len() - index) + data.len()) as u32;
        data.extend_from_slice(key);
        if kind == LEAF {
            let fields = [flags, position, key.len() as u32, value.len() as u32];
            node.extend(fields.map(u32::to_ne_bytes).concat());
            data.extend_from_slice(value);
        } else {
            node.extend([position, key.len() as u32].map(u32::to_ne_bytes).concat());
            node.extend_from_slice(value);
        }
    }
    [node, data].concat()
}

/// Returns the ID of the new page.
fn append(file: &mut Vec<u8>, node: Vec<u8>) -> Vec<u8> {
    let page = file.len() / PAGE_BYTES;
    file.extend(node);
    file.resize((page + 1) * PAGE_BYTES, 0);
    (page as u64).to_ne_bytes().into()
}
