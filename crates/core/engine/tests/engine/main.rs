//! The engine, driven by the test kit's front end and provider.

mod announced;
mod invocations;
mod lifecycle;
mod parallelism;
mod properties;
