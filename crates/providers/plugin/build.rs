//! Generates the messages that `proto/` declares.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["provider.proto", "schema.proto", "cache.proto"], ["proto"])?;
    // Most messages can hold secrets, so none gets a `Debug` implementation.
    Ok(prost_build::Config::new().btree_map(["."]).skip_debug(["."]).compile_fds(files)?)
}
