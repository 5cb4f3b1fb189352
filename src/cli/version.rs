//! `hadoop version`, which mrjob asks for before every job, without starting a JVM.

use std::io::{self, Write};

use anyhow::Result;

use super::command::read_jar_entry;
use super::stock;

/// The release whose behaviour we follow, reported where there is no installation to ask.
const FOLLOWED_VERSION: &str = "3.5.0";

pub fn run() -> Result<u8> {
    let text = installed().unwrap_or_else(|| {
        let ours = env!("CARGO_PKG_VERSION");
        format!("Hadoop {FOLLOWED_VERSION}\nThis command was run using stampede {ours}\n")
    });
    io::stdout().write_all(text.as_bytes())?;
    Ok(0)
}

fn installed() -> Option<String> {
    let jar = stock::find_jar("hadoop-common")?.canonicalize().ok()?;
    let properties = read_jar_entry(&jar, "common-version-info.properties")?;
    let get = |key: &str| {
        let mut values = properties.lines().filter_map(|line| line.strip_prefix(key));
        values.find_map(|rest| rest.strip_prefix('=')).unwrap_or("Unknown")
    };
    let lines = [
        format!("Hadoop {}", get("version")),
        format!("Source code repository {} -r {}", get("url"), get("revision")),
        format!("Compiled by {} on {}", get("user"), get("date")),
        format!("Compiled on platform {}", get("compilePlatform")),
        format!("Compiled with protoc {}", get("protocVersion")),
        format!("From source with checksum {}", get("srcChecksum")),
        format!("This command was run using {}\n", jar.display()),
    ];
    Some(lines.join("\n"))
}
