//! Objects in S3 or a store that speaks its protocol.

mod client;
mod download;
mod explain;
mod identity;
mod prefix;
mod upload;

pub use client::{Bucket, Credentials, Encryption, Settings};
pub use download::Download;
pub(crate) use prefix::Prefix;
pub use upload::{Destination, Upload};
