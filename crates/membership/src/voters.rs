//! Reads from a member's log which voters its raft counts.

use std::collections::BTreeSet;

/// The voters that were switched to last. Only a line of raft's own counts, since other lines
/// quote clients' keys.
pub fn voters_in(log: &str) -> Option<BTreeSet<u64>> {
    let mut lines = log.lines().rev();
    lines.find_map(|line| {
        line.contains("switched to configuration").then_some(())?;
        let fields: serde_json::Value = serde_json::from_str(line).ok()?;
        let message = fields["msg"]
            .as_str()
            .filter(|_| fields["logger"] == "raft")?;
        let (own, rest) = message.split_once(" switched to configuration voters=(")?;
        let (voters, _) = rest.split_once(')')?;
        // 3.6 writes them in decimal and 3.7 in hex. The member's own ID comes first, in hex.
        let ids = voters.split_whitespace();
        let is_hex = ids
            .clone()
            .any(|id| id == own || id.parse::<u64>().is_err());
        let radix = if is_hex { 16 } else { 10 };
        ids.map(|id| u64::from_str_radix(id, radix).ok()).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_is_told_from_decimal() {
        let line = r#"{"logger":"raft","msg":"10 switched to configuration voters=(IDS)"}"#;
        for ids in ["16 17", "10 11"] {
            assert_eq!(voters_in(&line.replace("IDS", ids)), Some([16, 17].into()));
        }
    }

    #[test]
    fn the_last_switch_counts_and_a_quoted_key_does_not() {
        let log = r#"{"level":"info","logger":"raft","msg":"a1 switched to configuration voters=(1 2 3)"}
{"level":"info","logger":"raft","msg":"a1 switched to configuration voters=(1 18446744073709551615) learners=(4)"}
{"level":"warn","msg":"apply request took too long","request":"key:\"a switched to configuration voters=(9)\""}
a switched to configuration voters=(8)"#;
        assert_eq!(voters_in(log), Some([1, u64::MAX].into()));
        assert_eq!(voters_in("{}\n"), None);
    }
}
