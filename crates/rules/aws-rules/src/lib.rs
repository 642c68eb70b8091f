//! What trueup knows about AWS.

mod log;

pub use log::SdkLog;
