//! The names of a snapshot's file and manifest.

use serde::{Deserialize, Serialize};

/// The folder of the change log, inside that of a history.
pub const LOG_FOLDER: &str = "log";
/// The folder of its bundles, inside that of the change log.
pub const BUNDLE_FOLDER: &str = "merged";
const MANIFEST_ENDING: &str = ".manifest.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Zstd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encryption {
    #[default]
    None,
    Age,
}

/// `<name>.db[.zst][.age]`
pub fn snapshot_file(name: &str, compression: Compression, encryption: Encryption) -> String {
    let compressed = match compression {
        Compression::None => "",
        Compression::Zstd => ".zst",
    };
    let encrypted = match encryption {
        Encryption::None => "",
        Encryption::Age => ".age",
    };
    format!("{name}.db{compressed}{encrypted}")
}

pub fn manifest_file(name: &str) -> String {
    format!("{name}{MANIFEST_ENDING}")
}

/// The name of the snapshot that `file` would hold.
pub fn snapshot_of_file(file: &str) -> Option<&str> {
    let file = file.strip_suffix(".age").unwrap_or(file);
    let file = file.strip_suffix(".zst").unwrap_or(file);
    file.strip_suffix(".db")
}

/// The name of the snapshot that `file` would be the manifest of.
pub fn snapshot_of_manifest(file: &str) -> Option<&str> {
    file.strip_suffix(MANIFEST_ENDING)
}

/// Whether nothing at `path` means a mistyped file, and not a folder without backups.
pub fn looks_like_file(path: &str) -> bool {
    let path = path.trim_end().trim_end_matches('/').to_ascii_lowercase();
    let endings = [".db", ".zst", ".gz", ".age", MANIFEST_ENDING];
    endings.iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_leads_back_to_its_snapshot() {
        for name in ["s", "s.db", "s.age", "s.manifest.json"] {
            for compression in [Compression::None, Compression::Zstd] {
                for encryption in [Encryption::None, Encryption::Age] {
                    let file = snapshot_file(name, compression, encryption);
                    assert_eq!(snapshot_of_file(&file), Some(name));
                    assert_eq!(snapshot_of_manifest(&file), None);
                    assert!(looks_like_file(&format!("a/{file}/")));
                }
            }
            assert_eq!(snapshot_of_manifest(&manifest_file(name)), Some(name));
            assert_eq!(snapshot_of_file(&manifest_file(name)), None);
        }
        assert!(!looks_like_file("team.db/etcd"));
    }
}
