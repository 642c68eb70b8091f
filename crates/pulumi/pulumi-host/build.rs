//! Generates the messages and the gRPC services that `proto/` declares.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["monitor.proto", "engine.proto"], ["proto"])?;
    // Most messages can hold secrets, so none gets a `Debug` implementation.
    let generator = tonic_prost_build::configure().btree_map(".").skip_debug(["."]);
    Ok(generator.build_client(false).compile_fds(files)?)
}
