use super::{
    CHECKSUM_BYTES, Change, DELETE, Event, FULL_EVENTS, MAGIC, MAX_CHANGE_EVENTS, MAX_CHANGES,
    MAX_SEGMENT_BYTES, PUT, Segment, SegmentName, VERSION,
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSegment {
    #[error("it is not a segment of a change log")]
    NotASegment,
    #[error("it is larger than the {MAX_SEGMENT_BYTES} bytes that a segment can have")]
    TooLarge,
    #[error(
        "it has format version {0}, and this operator reads only version {VERSION}; \
         use the operator that wrote it, or a later one"
    )]
    UnknownVersion(u32),
    #[error("it is damaged: its content does not match its checksum")]
    WrongChecksum,
    #[error("it belongs to cluster {0:016x}")]
    OtherCluster(u64),
    #[error("it was renamed from {0}")]
    Renamed(SegmentName),
    #[error("it is malformed: {0}")]
    Malformed(&'static str),
}

type Result<T> = std::result::Result<T, BadSegment>;

const CUT_SHORT: BadSegment = BadSegment::Malformed("it ends too early");

impl<'a> Segment<'a> {
    /// Reads what is stored as `name` in the history of `cluster_id`.
    pub fn parse(bytes: &'a [u8], name: SegmentName, cluster_id: u64) -> Result<Self> {
        let mut input = Input(bytes.strip_prefix(MAGIC).ok_or(BadSegment::NotASegment)?);
        // First, as another version may have another checksum and other limits.
        let version = u32::from_be_bytes(input.array()?);
        if version != VERSION {
            return Err(BadSegment::UnknownVersion(version));
        }
        if bytes.len() > MAX_SEGMENT_BYTES {
            return Err(BadSegment::TooLarge);
        }
        let (rest, checksum) = input.0.split_last_chunk().ok_or(CUT_SHORT)?;
        if crc32c::crc32c(&bytes[..bytes.len() - CHECKSUM_BYTES]) != u32::from_be_bytes(*checksum) {
            return Err(BadSegment::WrongChecksum);
        }
        input.0 = rest;

        let cluster = input.u64()?;
        if cluster != cluster_id {
            return Err(BadSegment::OtherCluster(cluster));
        }
        let inside = SegmentName {
            first: input.i64()?,
            last: input.i64()?,
            time: input.u64()?,
        };
        if inside != name {
            return Err(BadSegment::Renamed(inside));
        }
        if !name.is_sound() || name.last - name.first >= MAX_CHANGES as i64 {
            return Err(BadSegment::Malformed(
                "its range of revisions is impossible",
            ));
        }
        let complete = input.u64()?;
        let mut room = FULL_EVENTS + MAX_CHANGE_EVENTS;
        let changes = (name.first..=name.last).map(|revision| input.change(revision, &mut room));
        let changes = changes.collect::<Result<_>>()?;
        if !input.0.is_empty() {
            return Err(BadSegment::Malformed("bytes follow its last revision"));
        }
        Ok(Self {
            name,
            complete,
            changes,
        })
    }
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn change(&mut self, revision: i64, room: &mut usize) -> Result<Change<'a>> {
        let (after, seen, count) = (self.u64()?, self.u64()?, self.length()?);
        if !(1..=MAX_CHANGE_EVENTS.min(*room)).contains(&count) {
            return Err(BadSegment::Malformed("a revision has no event or too many"));
        }
        *room -= count;
        Ok(Change {
            revision,
            after,
            seen,
            events: (0..count).map(|_| self.event()).collect::<Result<_>>()?,
        })
    }

    fn event(&mut self) -> Result<Event<'a>> {
        match self.array()? {
            [DELETE] => Ok(Event::Delete { key: self.sized()? }),
            [PUT] => Ok(Event::Put {
                key: self.sized()?,
                value: self.sized()?,
                lease: self.i64()?,
                ttl: self.i64()?,
            }),
            _ => Err(BadSegment::Malformed("an event is of an unknown kind")),
        }
    }

    fn sized(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.0.split_off(..length).ok_or(CUT_SHORT)
    }

    fn length(&mut self) -> Result<usize> {
        Ok(u32::from_be_bytes(self.array()?) as usize)
    }

    fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*array)
    }
}
