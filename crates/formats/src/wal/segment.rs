//! One file of a write-ahead log: a row of frames, then zeroes if it was allocated ahead.
//!
//! A frame is a little-endian 64-bit header, a record, and padding to a multiple of 8 bytes. The
//! header's low 56 bits are the record's length. If its top bit is set, bits 56 to 58 are the
//! padding's.

use std::io::{self, Read, Write};

use crc32c::crc32c_append;
use prost::Message;

use super::messages::Record;

const HEADER_BYTES: u64 = 8;
const LENGTH_BITS: u32 = 56;
const IS_PADDED: u64 = 1 << 63;
/// A disk writes this much whole or not at all.
const SECTOR_BYTES: u64 = 512;
/// Far above the largest request that etcd is fit for. It bounds memory.
const MAX_RECORD_BYTES: u64 = 128 << 20;

#[derive(Debug)]
pub enum Fault {
    Damaged(&'static str),
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<prost::DecodeError> for Fault {
    fn from(_: prost::DecodeError) -> Self {
        Self::Damaged("a record cannot be decoded")
    }
}

enum Frame {
    End,
    CutShort,
    Whole {
        record: Option<Record>,
        has_blank_sector: bool,
    },
}

pub struct Reader<R> {
    input: R,
    /// Only the last segment can hold a write that a crash interrupted.
    is_last: bool,
    position: u64,
    /// Where the good records so far end.
    pub good_bytes: u64,
    /// `None` at the start of the oldest segment that etcd has kept.
    pub crc: Option<u32>,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, crc: Option<u32>, is_last: bool) -> Self {
        Self {
            input,
            is_last,
            position: 0,
            good_bytes: 0,
            crc,
        }
    }

    /// The next record, or `None` at the end or at a torn write, which no one was told had landed.
    pub fn next_record(&mut self) -> Result<Option<Record>, Fault> {
        match self.frame()? {
            Frame::End | Frame::CutShort if self.good_bytes == 0 => {
                Err(Fault::Damaged("the file holds no record"))
            }
            Frame::End => Ok(None),
            Frame::CutShort if self.is_last => Ok(None),
            Frame::CutShort => Err(Fault::Damaged("the file is cut short")),
            Frame::Whole {
                record: Some(record),
                ..
            } if self.follows(&record) => {
                self.crc = Some(record.crc);
                self.good_bytes = self.position;
                Ok(Some(record))
            }
            Frame::Whole { record, .. } if self.good_bytes == 0 && record.is_some() => Err(
                Fault::Damaged("the file does not continue the one before it"),
            ),
            Frame::Whole {
                has_blank_sector, ..
            } => {
                if self.is_last && has_blank_sector && !self.was_synced_later() {
                    return Ok(None);
                }
                Err(Fault::Damaged("a record does not match its checksum"))
            }
        }
    }

    fn follows(&self, record: &Record) -> bool {
        match self.crc {
            Some(crc) => record.crc == crc32c_append(crc, &record.data),
            None => record.kind == Record::CRC,
        }
    }

    /// Tells a damaged record whose value is zeroes from a torn one. etcd writes entries, then its
    /// state, and syncs before it writes more entries: nothing before that can be torn.
    fn was_synced_later(&mut self) -> bool {
        let mut kinds = std::iter::from_fn(|| match self.frame() {
            Ok(Frame::Whole { record, .. }) => Some(record?.kind),
            _ => None,
        });
        [Record::ENTRY, Record::STATE, Record::ENTRY]
            .into_iter()
            .all(|wanted| kinds.any(|kind| kind == wanted))
    }

    fn frame(&mut self) -> Result<Frame, Fault> {
        let header = self.up_to(HEADER_BYTES)?;
        if is_blank(&header) {
            return Ok(Frame::End);
        }
        let Ok(header) = header.try_into().map(u64::from_le_bytes) else {
            return Ok(Frame::CutShort);
        };
        let length = header & ((1 << LENGTH_BITS) - 1);
        let padding = match header & IS_PADDED {
            0 => 0,
            _ => (header >> LENGTH_BITS) & 7,
        };
        if length > MAX_RECORD_BYTES || !(length + padding).is_multiple_of(HEADER_BYTES) {
            return Err(Fault::Damaged("a record has an impossible length"));
        }

        let left_in_sector = SECTOR_BYTES - self.position % SECTOR_BYTES;
        let body = self.up_to(length + padding)?;
        if (body.len() as u64) < length + padding {
            return Ok(Frame::CutShort);
        }
        let (first, rest) = body.split_at(body.len().min(left_in_sector as usize));
        Ok(Frame::Whole {
            record: Record::decode(&body[..length as usize]).ok(),
            has_blank_sector: is_blank(first) || rest.chunks(SECTOR_BYTES as usize).any(is_blank),
        })
    }

    fn up_to(&mut self, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.position += self.input.by_ref().take(count).read_to_end(&mut bytes)? as u64;
        Ok(bytes)
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

/// Keeps the CRC running through all the segments of one log.
#[derive(Default)]
pub struct Writer {
    crc: u32,
}

impl Writer {
    pub fn write(&mut self, output: &mut impl Write, kind: i64, data: Vec<u8>) -> io::Result<()> {
        self.crc = crc32c_append(self.crc, &data);
        let crc = self.crc;
        let mut body = Record { kind, crc, data }.encode_to_vec();
        let length = body.len() as u64;
        let padded = length.next_multiple_of(HEADER_BYTES);
        body.resize(padded as usize, 0);
        let header = match padded - length {
            0 => length,
            padding => length | IS_PADDED | padding << LENGTH_BITS,
        };
        output.write_all(&header.to_le_bytes())?;
        output.write_all(&body)
    }
}
