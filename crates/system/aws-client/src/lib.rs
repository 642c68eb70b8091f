//! Reaches S3, DynamoDB and KMS through the AWS SDK, behind small blocking clients.
//!
//! A [`Session`] is made from the settings that OpenTofu's `s3` backend and `aws_kms` key provider
//! share, and hands out a [`Bucket`], a [`Table`] or [`Kms`]. Every call has a time limit and may
//! be made from any thread. No type of the SDK leaves this crate, which knows nothing of state.

mod bucket;
mod credentials;
mod error;
mod kms;
mod profile_text;
mod profiles;
mod session;
mod settings;
mod table;
mod transport;

pub use bucket::{Bucket, BucketEncryption, BucketOptions, Precondition, S3Object};
pub use error::{Error, ErrorKind};
pub use kms::{DataKey, Kms};
pub use session::Session;
pub use table::Table;

type Result<T, E = Error> = std::result::Result<T, E>;
