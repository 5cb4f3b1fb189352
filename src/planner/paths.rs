//! A job's input and output paths, as Hadoop stores them in its settings.

use super::Error;
use crate::conf::Conf;
use crate::fs::{FileSystems, Path};

const INPUTS: &str = "mapreduce.input.fileinputformat.inputdir";
const OUTPUT: &str = "mapreduce.output.fileoutputformat.outputdir";

/// Cuts what a user typed at the commas that are outside a glob's braces.
pub fn split_paths(text: &str) -> Vec<&str> {
    let mut open_braces = 0;
    let separates = |c: char| {
        open_braces += i64::from(c == '{') - i64::from(c == '}');
        c == ',' && open_braces <= 0
    };
    text.split(separates).collect()
}

/// Appends files, directories or globs to the job's input.
pub fn add_inputs(conf: &mut Conf, paths: &[Path]) {
    let earlier = conf.get_raw(INPUTS).map(str::to_owned);
    let escaped =
        paths.iter().map(|path| path.to_string().replace('\\', "\\\\").replace(',', "\\,"));
    conf.set(INPUTS, earlier.into_iter().chain(escaped).collect::<Vec<_>>().join(","));
}

pub fn set_output(conf: &mut Conf, path: &Path) {
    conf.set(OUTPUT, path);
}

pub(super) fn inputs(conf: &Conf, file_systems: &FileSystems) -> Result<Vec<Path>, Error> {
    let mut texts = vec![String::new()];
    let list = conf.get_or(INPUTS, "");
    let mut chars = list.chars();
    while let Some(c) = chars.next() {
        let last = texts.len() - 1;
        match c {
            ',' => texts.push(String::new()),
            '\\' => texts[last].extend(chars.next()),
            _ => texts[last].push(c),
        }
    }
    texts.retain(|text| !text.is_empty());
    if texts.is_empty() {
        return Err(Error::Launch("No input paths specified in job".to_owned()));
    }
    texts.iter().map(|text| reachable(text, file_systems)).collect()
}

pub(super) fn output(conf: &Conf, file_systems: &FileSystems) -> Result<Path, Error> {
    let text = conf.get(OUTPUT).ok_or(Error::Invalid("Output directory not set".to_owned()))?;
    reachable(&text, file_systems)
}

/// The path, if it is on a file system and in a zone that we can use.
pub fn reachable(text: &str, file_systems: &FileSystems) -> Result<Path, Error> {
    let path = file_systems.qualify(text)?;
    file_systems.get(&path)?.check_supported(&path)?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_and_backslashes_survive_the_setting() {
        assert_eq!(split_paths("a,{b,{c,d}},e"), ["a", "{b,{c,d}}", "e"]);
        let paths = [Path::local("/{a,b}"), Path::local("/c\\*")];
        let mut conf = Conf::default();
        paths.chunks(1).for_each(|path| add_inputs(&mut conf, path));
        assert_eq!(inputs(&conf, &FileSystems::new(&conf, "ann")).unwrap(), paths);
    }
}
