//! Compiles the messages in `proto/`, with no `protoc` to install.

#[cfg(not(feature = "engine"))]
fn main() {}

#[cfg(feature = "engine")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["security.proto", "namenode.proto", "datanode.proto", "yarn.proto"];
    prost_build::Config::new()
        .btree_map(["."])
        // Messages carry tokens, which must not reach a log.
        .skip_debug(files.map(|file| format!(".{}", file.trim_end_matches(".proto"))))
        .compile_fds(protox::compile(files, ["proto"])?)?;
    Ok(())
}
