//! zstd, then age, as the stock programs write and read them, in bounded memory.

mod decode;
mod encode;
mod keys;

pub use decode::{MAGIC_BYTES, Undecodable, decode, is_encoded};
pub use encode::{Encoder, Encoding};
pub use keys::{Identities, Recipients};

#[cfg(test)]
mod tests;
