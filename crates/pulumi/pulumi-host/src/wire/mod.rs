//! The gRPC services that a Pulumi program calls: the resource monitor and the engine.
//!
//! The messages and the service traits are generated from the files in `proto/`.

#[allow(unreachable_pub)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/pulumirpc.rs"));
}
mod properties;
mod server;
#[cfg(test)]
mod tests;

pub(crate) use generated::*;
pub(crate) use properties::{from_struct, to_json, to_struct};
pub(crate) use server::{Call, Server, Unary, failed, stopped};
