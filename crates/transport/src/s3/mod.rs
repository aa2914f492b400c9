//! Objects in S3 or a store that speaks its protocol.

mod client;
mod download;
mod endpoint;
mod explain;
mod parts;
mod roots;
mod upload;

pub use client::{Bucket, Credentials, Settings};
pub use download::Download;
pub use upload::{Destination, Upload};
