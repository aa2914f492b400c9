//! Streaming to and from S3 and volumes, in bounded memory.

mod error;
pub mod s3;
mod stream;
pub mod volume;

pub use error::{Error, Result, describe};
pub use stream::{Destination, Download, Upload};
