//! Hadoop's XML resources: properties, XInclude and entities.

use std::cell::Cell;
use std::fmt::Write;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use roxmltree::{Document, Node, ParsingOptions};

use super::{Error, trim};

/// Limits on one resource together with all that it includes. They also end a circular include.
const MAX_BYTES: u64 = 64 << 20;
const MAX_FILES: u32 = 100;
const MAX_DEPTH: usize = 32;

pub(super) struct Property {
    pub name: String,
    /// An empty `<value>` element sets nothing, but its property can still be final.
    pub value: Option<String>,
    pub is_final: bool,
}

/// The properties of `path` in document order. Includes are sought in `site_dir` first, since it
/// heads Hadoop's class path, and then beside `path`, however deeply they are nested.
pub(super) fn read(path: &Path, site_dir: Option<&Path>) -> Result<Vec<Property>, Error> {
    let reader = Reader { top: path, site_dir, files: Cell::new(0), bytes: Cell::new(0) };
    let mut properties = Vec::new();
    reader.read_file(path, &mut properties)?;
    Ok(properties)
}

struct Reader<'a> {
    top: &'a Path,
    site_dir: Option<&'a Path>,
    files: Cell<u32>,
    bytes: Cell<u64>,
}

impl Reader<'_> {
    fn read_file(&self, path: &Path, properties: &mut Vec<Property>) -> Result<(), Error> {
        let failed = |problem: String| Error::File { path: path.to_owned(), problem };
        let text = self.read_text(path).map_err(|error| failed(error.to_string()))?;
        let resolve = |_: Option<&str>, uri: &str| match self.read_text(&beside(path, uri)) {
            // The parser borrows an entity's text for as long as the document's.
            Ok(text) => Ok(Some(&*text.leak())),
            Err(error) => Err(format!("{uri}: {error}")),
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&resolve),
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options)
            .map_err(|error| failed(format!("not well-formed XML: {error}")))?;
        self.read_children(document.root(), path, properties)
    }

    fn read_text(&self, path: &Path) -> io::Result<String> {
        self.files.set(self.files.get() + 1);
        if self.files.get() > MAX_FILES {
            let problem = format!("more than {MAX_FILES} includes; does a file include itself?");
            return Err(io::Error::other(problem));
        }
        let mut bytes = Vec::new();
        let decoded = encoding_rs_io::DecodeReaderBytes::new(File::open(path)?);
        decoded.take(MAX_BYTES + 1 - self.bytes.get()).read_to_end(&mut bytes)?;
        self.bytes.set(self.bytes.get() + bytes.len() as u64);
        if self.bytes.get() > MAX_BYTES {
            return Err(io::Error::other(format!("larger than {} MB", MAX_BYTES >> 20)));
        }
        let text = decode(bytes)?;
        if nesting_depth(&text) > MAX_DEPTH {
            return Err(io::Error::other(format!("elements nest more than {MAX_DEPTH} deep")));
        }
        Ok(text)
    }

    fn read_children(
        &self,
        parent: Node,
        path: &Path,
        properties: &mut Vec<Property>,
    ) -> Result<(), Error> {
        for node in parent.children().filter(Node::is_element) {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => properties.extend(property(node)),
                ("include", Some(href)) => self.include(node, href, path, properties)?,
                _ => self.read_children(node, path, properties)?,
            }
        }
        Ok(())
    }

    fn include(
        &self,
        node: Node,
        href: &str,
        path: &Path,
        properties: &mut Vec<Property>,
    ) -> Result<(), Error> {
        let failed = |problem: String| Err(Error::File { path: path.to_owned(), problem });
        if href.contains("://") && !href.starts_with("file:") {
            return failed(format!("cannot include {href}: only local files can be included"));
        }
        let candidates = [self.site_dir.map(|dir| dir.join(href)), Some(beside(self.top, href))];
        if let Some(included) = candidates.iter().flatten().find(|path| path.exists()) {
            return self.read_file(included, properties);
        }
        match node.children().find(|child| child.tag_name().name() == "fallback") {
            Some(fallback) => self.read_children(fallback, path, properties),
            None => failed(format!("includes {href}, which does not exist, and has no fallback")),
        }
    }
}

/// The file that `reference`, a path or a `file:` URL, names from within `path`.
fn beside(path: &Path, reference: &str) -> PathBuf {
    match reference.strip_prefix("file:") {
        Some(url) => percent_encoding::percent_decode_str(url).decode_utf8_lossy().as_ref().into(),
        None => path.parent().unwrap_or(path).join(reference),
    }
}

fn decode(bytes: Vec<u8>) -> io::Result<String> {
    let declaration = bytes.split(|&byte| byte == b'>').next().unwrap_or_default();
    let declaration = String::from_utf8_lossy(declaration).to_ascii_lowercase();
    if ["\"iso-8859-1\"", "'iso-8859-1'"].iter().any(|name| declaration.contains(name)) {
        return Ok(bytes.into_iter().map(char::from).collect());
    }
    String::from_utf8(bytes).map_err(|error| {
        let offset = error.utf8_error().valid_up_to();
        io::Error::other(format!("byte {offset} is not UTF-8; save the file as UTF-8"))
    })
}

/// The parser recurses once per open element, so the depth is measured before it runs.
fn nesting_depth(mut text: &str) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    while let Some((_, tag)) = text.split_once('<') {
        let after = |end: &str| tag.split_once(end).map_or("", |(_, rest)| rest);
        text = match tag.as_bytes() {
            [b'!', b'-', b'-', ..] => after("-->"),
            [b'!', b'[', ..] => after("]]>"),
            [b'?', ..] => after("?>"),
            [b'!', ..] => tag,
            [b'/', ..] => {
                depth = depth.saturating_sub(1);
                tag
            }
            _ => {
                let mut quote = None;
                let end = tag.find(|c| {
                    if matches!(c, '"' | '\'') && quote.is_none_or(|open| open == c) {
                        quote = quote.xor(Some(c));
                    }
                    c == '>' && quote.is_none()
                });
                let (start_tag, rest) = tag.split_at(end.unwrap_or(tag.len()));
                depth += usize::from(!start_tag.ends_with('/'));
                deepest = deepest.max(depth);
                rest
            }
        };
    }
    deepest
}

fn property(node: Node) -> Option<Property> {
    let element = |name: &str| {
        let elements = node.children().filter(|child| child.tag_name().name() == name);
        elements.map(text_of).rfind(|text| !text.is_empty())
    };
    let field = |name: &str| element(name).or_else(|| node.attribute(name).map(str::to_owned));
    Some(Property {
        name: trim(&field("name")?).to_owned(),
        value: field("value"),
        is_final: field("final").is_some_and(|text| text == "true"),
    })
}

fn text_of(element: Node) -> String {
    element.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
}

pub(super) fn write<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>\n");
    for (name, value) in settings {
        let (name, value) = (escape(name), escape(value));
        let _ = writeln!(xml, "<property><name>{name}</name><value>{value}</value></property>");
    }
    xml + "</configuration>\n"
}

/// XML cannot hold most control characters at all, so they become U+FFFD.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '\r' => escaped.push_str("&#13;"),
            '\t' | '\n' => escaped.push(c),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(c),
        }
    }
    escaped
}
