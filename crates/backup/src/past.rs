//! What `kubectl etcd history` and `diff` are told about keys. Times are Unix milliseconds.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Change, Event};

/// From this many on, deletes in a row show as one line.
const MANY_DELETES: usize = 10;
/// A longer pause ends a row of deletes. Kubernetes deletes a collection one key at a time.
const PAUSE_MS: u64 = 2_000;
const MAX_VALUE_BYTES: usize = 16 << 20;

/// UTF-8 as it is. Any other byte, a control character and a backslash are escaped as in Rust.
pub fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() || character == '\\' {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum What {
    Put,
    Delete,
    /// The log lacks these revisions.
    Gap,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub what: What,
    pub time: u64,
    pub revision: i64,
    pub last_revision: i64,
    /// With a count above 1, what the keys begin with.
    pub key: String,
    pub count: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyLog {
    /// The revisions that were looked through.
    pub from_revision: i64,
    pub to_revision: i64,
    /// Earlier lines that did not fit.
    pub left_out: usize,
    pub lines: VecDeque<Line>,
}

/// Turns the changes to some keys into the newest lines that fit.
pub struct Chronicle {
    log: KeyLog,
    limit: usize,
    with_values: bool,
    value_bytes: usize,
    row: Option<Row>,
}

/// Deletes with no pause between them.
struct Row {
    /// The first few, in case there are no more.
    lines: Vec<Line>,
    count: usize,
    start: Vec<u8>,
    last_revision: i64,
    last_time: u64,
}

impl Chronicle {
    pub fn new(limit: usize, with_values: bool) -> Self {
        Self {
            log: KeyLog::default(),
            limit,
            with_values,
            value_bytes: 0,
            row: None,
        }
    }

    pub fn note(&mut self, change: &Change, is_wanted: impl Fn(&[u8]) -> bool) {
        if self
            .row
            .as_ref()
            .is_some_and(|it| change.seen > it.last_time.saturating_add(PAUSE_MS))
        {
            self.end_row();
        }
        for event in change.events.iter().filter(|it| is_wanted(it.key())) {
            let line = |what| Line {
                what,
                time: change.seen,
                revision: change.revision,
                last_revision: change.revision,
                key: printable(event.key()),
                count: 1,
                value: None,
            };
            match event {
                Event::Put { value, .. } => {
                    let value = self.with_values.then(|| printable(value));
                    self.push(Line {
                        value,
                        ..line(What::Put)
                    });
                }
                Event::Delete { key } => {
                    let row = self.row.get_or_insert_with(|| Row {
                        lines: Vec::new(),
                        count: 0,
                        start: key.to_vec(),
                        last_revision: 0,
                        last_time: 0,
                    });
                    let shared = row
                        .start
                        .iter()
                        .zip(*key)
                        .take_while(|(a, b)| a == b)
                        .count();
                    row.start.truncate(shared);
                    (row.count, row.last_revision, row.last_time) =
                        (row.count + 1, change.revision, change.seen);
                    row.lines
                        .extend((row.count < MANY_DELETES).then(|| line(What::Delete)));
                }
            }
        }
    }

    pub fn note_gap(&mut self, revision: i64, last_revision: i64, time: u64) {
        self.end_row();
        self.push(Line {
            what: What::Gap,
            time,
            revision,
            last_revision,
            key: String::new(),
            count: 0,
            value: None,
        });
    }

    fn end_row(&mut self) {
        let Some(mut row) = self.row.take() else {
            return;
        };
        if row.count >= MANY_DELETES {
            row.lines.truncate(1);
            let all = &mut row.lines[0];
            (all.key, all.count, all.last_revision) =
                (printable(&row.start), row.count, row.last_revision);
        }
        row.lines.into_iter().for_each(|it| self.push(it));
    }

    fn push(&mut self, line: Line) {
        let bytes = |it: &Line| it.key.len() + it.value.as_ref().map_or(0, String::len);
        self.value_bytes += bytes(&line);
        let lines = &mut self.log.lines;
        lines.insert(
            lines.partition_point(|it| it.revision <= line.revision),
            line,
        );
        while (lines.len() > self.limit || (self.value_bytes > MAX_VALUE_BYTES && lines.len() > 1))
            && let Some(oldest) = lines.pop_front()
        {
            self.value_bytes -= bytes(&oldest);
            self.log.left_out += 1;
        }
    }

    pub fn finish(mut self, from_revision: i64, to_revision: i64) -> KeyLog {
        self.end_row();
        KeyLog {
            from_revision,
            to_revision,
            ..self.log
        }
    }
}

/// What has happened to a key since.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Deleted,
    Changed,
    Added,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    pub source_revision: i64,
    pub source_time: String,
    /// Of the cluster now.
    pub revision: i64,
    pub deleted: usize,
    pub changed: usize,
    pub added: usize,
    /// The first of them.
    pub keys: Vec<DiffKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffKey {
    pub key: String,
    pub fate: Fate,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(changes: &[(u64, &[Event])], limit: usize) -> Vec<String> {
        let mut chronicle = Chronicle::new(limit, false);
        for (revision, (seen, events)) in (1..).zip(changes) {
            let change = Change {
                revision,
                after: 0,
                seen: *seen,
                events: events.to_vec(),
            };
            chronicle.note(&change, |key| key.starts_with(b"/a"));
        }
        let words = |it: Line| {
            format!(
                "{:?} {} x{} {}-{}",
                it.what, it.key, it.count, it.revision, it.last_revision
            )
        };
        chronicle
            .finish(0, 0)
            .lines
            .into_iter()
            .map(words)
            .collect()
    }

    #[test]
    fn many_deletes_in_a_row_are_one_line_and_a_few_are_not() {
        let delete = |key: &'static str| {
            [Event::Delete {
                key: key.as_bytes(),
            }]
        };
        let put = [Event::Put {
            key: b"/a/lease",
            value: b"",
            lease: 0,
            ttl: 0,
        }];
        let (x, y, other) = (delete("/a/maps/x"), delete("/a/maps/y"), delete("/b"));
        let mut changes = vec![(0, &x[..]), (1, &put), (2, &other)];
        changes.extend((0..12).map(|n| {
            (
                9_000 + n * 100,
                [&x[..], &y, &put][n as usize % 2 + usize::from(n == 5)],
            )
        }));
        let all = [
            "Delete /a/maps/x x1 1-1",
            "Put /a/lease x1 2-2",
            "Delete /a/maps/ x11 4-15",
            "Put /a/lease x1 9-9",
        ];
        assert_eq!(lines(&changes, 9), all);
        assert_eq!(lines(&changes, 2), all[2..]);
    }

    #[test]
    fn no_key_steers_a_terminal_or_passes_for_another() {
        assert_eq!(printable("é \"\x1b\n\\n".as_bytes()), r#"é "\u{1b}\n\\n"#);
        assert_eq!(printable(b"a\xff"), r"a\xff");
    }
}
