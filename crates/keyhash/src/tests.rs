//! On files that are laid out at random. The loopback tests have those of real etcd.

use fastrand::Rng;

use super::node::{BRANCH, IS_BUCKET, LEAF};
use super::*;

const PAGE: usize = 512;

type Entry = (Vec<u8>, Vec<u8>);

fn stored(revision: i64) -> Vec<u8> {
    [&revision.to_be_bytes()[..], b"_", &[0; 8]].concat()
}

/// The same for every call, as far as `last`.
fn changes(last: i64) -> Vec<Entry> {
    let change = |it: i64| (stored(it), vec![it as u8; (it * it * 7 % 900) as usize + 1]);
    (2..=last).map(change).collect()
}

/// In a branch, the values are page numbers.
fn node(kind: u16, flags: u32, entries: &[Entry]) -> Vec<u8> {
    let mut node = [0, 0, 0, 0, kind, entries.len() as u16, 0, 0]
        .map(u16::to_ne_bytes)
        .concat();
    let mut data = Vec::new();
    for (index, (key, value)) in entries.iter().enumerate() {
        let position = (16 * (entries.len() - index) + data.len()) as u32;
        if kind == LEAF {
            node.extend(
                [flags, position, key.len() as u32, value.len() as u32]
                    .map(u32::to_ne_bytes)
                    .concat(),
            );
            data.extend([&key[..], value].concat());
        } else {
            node.extend([&[0; 8], &value[..]].concat());
        }
    }
    [node, data].concat()
}

fn append(file: &mut Vec<u8>, mut node: Vec<u8>) -> Vec<u8> {
    let (page, pages) = ((file.len() / PAGE) as u64, node.len().div_ceil(PAGE));
    node[..8].copy_from_slice(&page.to_ne_bytes());
    node[12..16].copy_from_slice(&(pages as u32 - 1).to_ne_bytes());
    node.resize(pages * PAGE, 0);
    file.extend(node);
    page.to_ne_bytes().into()
}

/// Free pages lie between those in use: whole ones, and ones whose end has been used again.
fn snapshot(rng: &mut Rng, keys: &[Entry], [scheduled, finished]: [i64; 2]) -> Vec<u8> {
    let (mut file, mut level, mut kind) = (vec![0; 2 * PAGE], keys.to_vec(), LEAF);
    while kind == LEAF || level.len() > 1 {
        let mut chunks = Vec::from_iter(level.chunks(rng.usize(2..6)));
        rng.shuffle(&mut chunks);
        let write = |chunk: &[Entry]| {
            let before = file.len();
            append(
                &mut file,
                node(LEAF, 0, &[(stored(3), vec![rng.u8(..); rng.usize(..2000)])]),
            );
            file.truncate(before + PAGE * rng.usize(..4));
            (Vec::new(), append(&mut file, node(kind, 0, chunk)))
        };
        (level, kind) = (chunks.into_iter().map(write).collect(), BRANCH);
    }
    let meta = [
        (b"finishedCompactRev".into(), stored(finished)),
        (b"scheduledCompactRev".into(), stored(scheduled)),
    ];
    let buckets = [
        (b"key".into(), [&level[0].1[..], &[0; 8]].concat()),
        (b"meta".into(), [vec![0; 16], node(LEAF, 0, &meta)].concat()),
    ];
    let root = append(&mut file, node(LEAF, IS_BUCKET, &buckets));
    file[16..28].copy_from_slice([MAGIC, 2, PAGE as u32].map(u32::to_ne_bytes).as_flattened());
    file[32..40].copy_from_slice(&root);
    // etcd ends a snapshot with a checksum.
    [file, vec![7; 32]].concat()
}

fn hash(rng: &mut Rng, mut file: &[u8], revision: i64) -> Result<KeyHash, Error> {
    let mut hasher = Hasher::new(revision);
    while !file.is_empty() {
        let (piece, rest) = file.split_at(rng.usize(..3000).min(file.len()));
        hasher.update(piece);
        file = rest;
    }
    hasher.finish()
}

#[test]
fn only_the_changes_up_to_the_revision_decide() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let revision = rng.i64(3..60);
        let mut keys = changes(revision + rng.i64(0..9));
        let hash_of = |rng: &mut Rng, keys: &[Entry]| {
            let file = snapshot(rng, keys, [2, 2]);
            hash(rng, &file, revision).unwrap()
        };
        let right = hash_of(rng, &changes(revision));
        assert_eq!(
            (hash_of(rng, &keys), right.compacted_at),
            (right, 2),
            "seed {seed}"
        );

        let index = rng.usize(..revision as usize - 1);
        keys[index].1[0] ^= 1;
        assert_ne!(hash_of(rng, &keys), right, "seed {seed}");
        keys.remove(index);
        assert_ne!(hash_of(rng, &keys), right, "seed {seed}");
    }
}

#[test]
fn a_delete_counts_unless_it_is_at_the_compaction() {
    let rng = &mut Rng::with_seed(1);
    let mut with_deletes = |revisions: &[i64]| {
        let deletes = revisions
            .iter()
            .map(|it| ([&stored(*it)[..], b"t"].concat(), vec![1]));
        let file = snapshot(
            rng,
            &Vec::from_iter(changes(9).into_iter().chain(deletes)),
            [5, 5],
        );
        hash(rng, &file, 9).unwrap()
    };
    assert_eq!(with_deletes(&[5, 5, 7]), with_deletes(&[7]));
    assert_ne!(with_deletes(&[5, 7]), with_deletes(&[5]));
    assert_ne!(with_deletes(&[7]), with_deletes(&[]));
}

#[test]
fn a_compaction_under_way_gives_no_hash() {
    let rng = &mut Rng::with_seed(1);
    let file = snapshot(rng, &changes(9), [5, 2]);
    assert_eq!(hash(rng, &file, 9), Err(Error::Compacting));
}

#[test]
fn a_snapshot_that_is_cut_short_gives_no_hash_and_no_damage_makes_it_panic() {
    let mut refused = 0;
    for seed in 0..2_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut file = snapshot(rng, &changes(12), [2, 2]);
        let cut = rng.usize(..file.len() - 32);
        assert_eq!(hash(rng, &file[..cut], 12), Err(Error::Malformed));
        for _ in 0..rng.usize(1..9) {
            let at = PAGE * rng.usize(..file.len() / PAGE) + rng.usize(..64);
            file[at] = [rng.u8(..20), 255][rng.usize(..2)];
        }
        refused += usize::from(hash(rng, &file, 12).is_err());
    }
    assert!(refused > 200, "the damage rarely reached anything");
}
