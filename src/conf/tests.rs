//! What has no counterpart in Hadoop: limits and messages. `compat-tests/cli` compares the rest.

use std::fs;

use super::*;

fn load(files: &[(&str, &[u8])]) -> Result<Conf, Error> {
    let dir = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(dir.path().join(name), content).unwrap();
    }
    Conf::load(Some(dir.path()))
}

fn problem(core_site: &[u8]) -> String {
    load(&[("core-site.xml", core_site)]).unwrap_err().to_string()
}

#[test]
fn a_broken_file_is_named_with_its_problem() {
    let message = problem(b"<configuration>\n<property></configuration>");
    assert!(message.contains("core-site.xml: not well-formed XML"), "{message}");
    assert!(message.contains("2:11"), "{message}");
    assert!(problem(b"<configuration>\xe9</configuration>").contains("byte 15 is not UTF-8"));
    assert!(problem(b"<c><include href='gone.xml'/></c>").contains("includes gone.xml"));
}

#[test]
fn endless_files_are_refused() {
    assert!(problem(b"<c><include href='core-site.xml'/></c>").contains("include itself"));
    assert!(problem(b"<c><include href='/dev/zero'/></c>").contains("larger than 64 MB"));
    assert!(problem("<a b='/>'>".repeat(100_000).as_bytes()).contains("nest more than"));
}

#[test]
fn circular_references_are_named() {
    let conf = Conf::from_iter([("a", "${b}"), ("b", "${a}")]);
    assert!(conf.check_expansions().unwrap_err().to_string().starts_with("a cannot be expanded"));
    assert_eq!(conf.get("a").unwrap(), "${b}");
}

#[test]
fn typed_reads_follow_java() {
    let conf =
        Conf::from_iter([("hex", " -0x1F "), ("size", "128M"), ("yes", "yes"), ("f", ".5f")]);
    assert_eq!(conf.get_int("hex", 0).unwrap(), -31);
    assert_eq!(conf.get_bytes("size", 0).unwrap(), 128 << 20);
    assert_eq!(conf.get_float("f", 0.0).unwrap(), 0.5);
    assert!(!conf.get_bool("yes", false));
    let message = conf.get_int("hex", 0u32).unwrap_err().to_string();
    assert!(message.starts_with("hex is \"-0x1F\""), "{message}");
}

#[test]
fn written_xml_reads_back() {
    let conf = Conf::from_iter([("a<b", " x & <y>\r\n\t]]>")]);
    let read = load(&[("core-site.xml", conf.to_xml().as_bytes())]).unwrap();
    assert_eq!(read.get("a<b"), conf.get("a<b"));
}
