//! Pulumi's resource monitor and engine protocols.

mod messages;
mod server;
mod structs;

pub(crate) use messages::*;
pub(crate) use server::{Call, Server, Status};
pub(crate) use structs::Struct;
