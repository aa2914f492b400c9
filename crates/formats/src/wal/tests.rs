//! Seeded histories of a raft member, written out as etcd would and then cut or damaged.

use fastrand::Rng;
use tempfile::TempDir;

use super::*;

const SEEDS: u64 = 300;

struct History {
    writer: Writer,
    segments: Vec<Vec<u8>>,
    end: LogEnd,
    state: HardState,
    /// After each record of the last segment: that segment's length, and the log's end.
    marks: Vec<(usize, LogEnd)>,
}

impl History {
    fn random(rng: &mut Rng) -> Self {
        let mut history = Self {
            writer: Writer::default(),
            segments: Vec::new(),
            end: LogEnd { term: 0, index: 0 },
            state: HardState { term: 1, commit: 0 },
            marks: Vec::new(),
        };
        history.start_segment();
        for _ in 0..rng.usize(..40) {
            history.step(rng);
        }
        history
    }

    fn step(&mut self, rng: &mut Rng) {
        let HardState { term, commit } = self.state;
        match rng.u8(..12) {
            0 => self.start_segment(),
            // A new leader overwrites entries that were not committed.
            1 => {
                self.state.term += 1;
                self.append(rng.u64(commit..=self.end.index) + 1, Vec::new());
            }
            // Its snapshot may end before or after the log that it replaces.
            2 => {
                let (term, index) = (term + 1, commit + rng.u64(1..9));
                self.write(Record::SNAPSHOT, &Snapshot { index, term });
                self.state = HardState {
                    term,
                    commit: index,
                };
                self.end = LogEnd { term, index };
                self.save_state();
            }
            3 => {
                self.state.commit = self.end.index;
                self.save_state();
            }
            _ => self.append(self.end.index + 1, vec![rng.u8(1..); rng.usize(..1500)]),
        }
    }

    fn start_segment(&mut self) {
        let mut segment = Vec::new();
        let opened = self.writer.write(&mut segment, Record::CRC, Vec::new());
        opened.unwrap();
        self.segments.push(segment);
        self.marks.clear();
        let metadata = Metadata {
            member_id: 7,
            cluster_id: 8,
        };
        self.write(Record::METADATA, &metadata);
        self.save_state();
    }

    fn append(&mut self, index: u64, data: Vec<u8>) {
        let (kind, term) = (Entry::NORMAL, self.state.term);
        self.end = LogEnd { term, index };
        let entry = Entry {
            kind,
            term,
            index,
            data,
        };
        self.write(Record::ENTRY, &entry);
    }

    fn save_state(&mut self) {
        self.write(Record::STATE, &{ self.state });
    }

    fn write(&mut self, kind: i64, message: &impl Message) {
        let segment = self.segments.last_mut().unwrap();
        let data = message.encode_to_vec();
        self.writer.write(segment, kind, data).unwrap();
        self.marks.push((segment.len(), self.end));
    }

    fn tail(&mut self) -> &mut Vec<u8> {
        self.segments.last_mut().unwrap()
    }

    /// Two whole writes, which prove that all before them was on disk.
    fn go_on(&mut self) {
        for _ in 0..2 {
            self.append(self.end.index + 1, vec![1]);
            self.save_state();
        }
    }

    fn data_dir(&self) -> TempDir {
        let data_dir = TempDir::new().unwrap();
        let directory = data_dir.path().join(DIRECTORY);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("0.tmp"), "not a segment").unwrap();
        for (sequence, segment) in self.segments.iter().enumerate() {
            let name = format!("{sequence:016x}-{:016x}.wal", 0);
            fs::write(directory.join(name), segment).unwrap();
        }
        data_dir
    }

    fn read(&self) -> Result<LogEnd> {
        Ok(Log::read(self.data_dir().path())?.unwrap().end())
    }

    fn is_refused(&self) -> bool {
        matches!(self.read(), Err(Error::Permanent(message)) if message.contains("is damaged"))
    }
}

fn for_each_history(check: impl Fn(History, &mut Rng, u64)) {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        check(History::random(rng), rng, seed);
    }
}

#[test]
fn finds_the_end_of_any_history() {
    for_each_history(|mut history, rng, seed| {
        history.tail().extend(vec![0; rng.usize(..2000)]);
        assert_eq!(history.read(), Ok(history.end), "seed {seed}");
    });
}

#[test]
fn purged_segments_are_not_missed() {
    for_each_history(|mut history, rng, seed| {
        history.go_on();
        history
            .segments
            .drain(..rng.usize(..history.segments.len()));
        assert_eq!(history.read(), Ok(history.end), "seed {seed}");
    });
}

#[test]
fn a_torn_write_is_dropped() {
    for_each_history(|mut history, rng, seed| {
        let whole = history.tail().len();
        let mut at = rng.usize(history.marks[0].0..=whole);
        let sector = at.next_multiple_of(512);
        let is_preallocated = sector < whole && rng.bool();
        if is_preallocated {
            at = sector;
        }
        let intact = history.tail().clone();
        history.tail().truncate(at);
        if is_preallocated {
            history.tail().resize(whole + 512, 0);
        }

        let tail = history.tail().clone();
        let mut marks = history.marks.iter();
        let last_whole = marks.rfind(|(length, _)| tail.starts_with(&intact[..*length]));
        assert_eq!(history.read(), Ok(last_whole.unwrap().1), "seed {seed}");
    });
}

#[test]
fn a_changed_value_is_damage_even_among_zeroes() {
    for_each_history(|mut history, rng, seed| {
        let start = history.tail().len();
        history.append(history.end.index + 1, vec![rng.u8(..2); 2000]);
        history.tail()[start + rng.usize(50..2000)] ^= 1 << rng.u8(..8);
        history.go_on();
        assert!(history.is_refused(), "seed {seed}");
    });
}

#[test]
fn a_missing_or_shortened_segment_is_damage() {
    for_each_history(|mut history, rng, seed| {
        for _ in 0..2 {
            history.start_segment();
            history.go_on();
        }
        let middle = rng.usize(1..history.segments.len() - 1);
        match rng.usize(..history.segments[middle].len()) {
            length if rng.bool() => history.segments[middle].truncate(length),
            _ => drop(history.segments.remove(middle)),
        }
        assert!(history.is_refused(), "seed {seed}");
    });
}

#[test]
fn a_copy_left_by_etcd_s_repair_counts_only_if_it_is_damaged() {
    for_each_history(|mut history, _, seed| {
        let data_dir = history.data_dir();
        let log = Log::read(data_dir.path()).unwrap().unwrap();
        let segment = log.segments.last().unwrap();
        let check = |copy: &[u8]| {
            fs::write(segment.with_extension("wal.broken"), copy).unwrap();
            log.check_not_cut_short()
        };

        let start = history.tail().len();
        history.append(history.end.index + 1, vec![1; 2000]);
        assert_eq!(check(&history.tail()[..start + 100]), Ok(()), "seed {seed}");
        history.go_on();
        history.tail()[start + 100] ^= 1;
        assert!(check(history.tail()).is_err(), "seed {seed}");
    });
}

#[test]
fn no_input_makes_it_panic() {
    for_each_history(|mut history, rng, _| {
        for _ in 0..5 {
            let segment = rng.choice(history.segments.iter_mut()).unwrap();
            let at = rng.usize(..segment.len());
            let end = segment.len().min(at + rng.usize(1..20));
            rng.fill(&mut segment[at..end]);
            let _ = history.read();
        }
    });
}
