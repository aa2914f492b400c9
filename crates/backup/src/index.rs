//! One file that says which snapshots of a long history are worth a look. It is only a hint: the
//! manifests decide, and nothing is deleted by it.

use crate::Manifest;

pub const INDEX_FILE: &str = "snapshots.index";
pub const MAX_INDEX_BYTES: usize = 32 << 20;
const TITLE: &str = "etcd snapshot index 1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indexed<'a> {
    /// Unix milliseconds.
    pub ended: u64,
    pub max_revision: i64,
    pub name: &'a str,
}

/// `manifests` are sorted, and so is what is read back.
pub fn write_index(manifests: &[Manifest]) -> String {
    let line = |it: &Manifest| {
        let ended = it.ended.as_millisecond().max(0);
        format!("{ended} {} {}\n", it.max_revision, it.name())
    };
    let lines = String::from_iter(manifests.iter().map(line));
    format!("{}\n{lines}", first_line(&lines))
}

/// `None` if it is damaged, or in another format.
pub fn read_index(bytes: &[u8]) -> Option<Vec<Indexed<'_>>> {
    let (first, lines) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    let entries = lines.lines().map(|line| {
        let mut fields = line.splitn(3, ' ');
        Some(Indexed {
            ended: fields.next()?.parse().ok()?,
            max_revision: fields.next()?.parse().ok()?,
            name: fields.next()?,
        })
    });
    (first == first_line(lines)).then(|| entries.collect())?
}

fn first_line(lines: &str) -> String {
    format!("{TITLE} {:08x}", crc32c::crc32c(lines.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_back_whole_or_not_at_all() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let manifests = [(); 3].map(|()| crate::manifest::tests::any(rng));
        let text = write_index(&manifests).into_bytes();
        let read = read_index(&text).unwrap();
        assert!(
            read.iter()
                .map(|it| (it.name, it.max_revision))
                .eq(manifests.iter().map(|it| (it.name(), it.max_revision)))
        );
        for at in 0..text.len() {
            let mut damaged = text.clone();
            damaged[at] ^= 1;
            assert_eq!(
                (read_index(&text[..at]), read_index(&damaged)),
                (None, None)
            );
        }
    }
}
