//! A Streaming command line, as the settings that Hadoop's `StreamJob` makes of it.

mod options;

use std::fs;
use std::path::{Path as LocalPath, PathBuf};

pub use options::Options;
use options::warn;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::classes::{self, HADOOP, Role};
use super::{Error, REDUCERS, paths};
use crate::conf::Conf;
use crate::fs::{FileSystems, Path};
use crate::operator::{self, Protocol, url_decode};

/// The side files that, in a local job, win over a file of their name in the caller's directory.
pub const OVERRIDING_FILES: &str = "stampede.files.overriding";

const PACKAGE: &str = "org.apache.hadoop.streaming";

/// The classes of Streaming's own package that an option can usefully name, with or without it.
const PACKAGE_CLASSES: [&str; 6] = [
    "AutoInputFormat",
    "PipeCombiner",
    "PipeMapper",
    "PipeReducer",
    "StreamInputFormat",
    "StreamXmlRecordReader",
];

/// What Java's `URLEncoder` escapes, but for the space, which it writes as `+`.
const FORM_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'*').remove(b'_').remove(b' ');

/// What has a meaning of its own in a list of URIs.
const LIST_ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'#').add(b',');

impl Options<'_> {
    /// Applies the options that act like generic ones. They may change the default file system.
    pub fn apply_generic(&self, conf: &mut Conf) -> Result<(), Error> {
        let successors = [
            ("file", "files"),
            ("dfs", "fs"),
            ("cacheArchive", "archives"),
            ("cacheFile", "files"),
            ("jobconf", "D"),
            ("additionalconfspec", "conf"),
        ];
        for (old, new) in successors.into_iter().filter(|(old, _)| self.has(old)) {
            warn(format_args!("-{old} is deprecated in favour of the generic option -{new}"));
        }
        if self.has("file") {
            let earlier = conf.get_raw("tmpfiles").map(str::to_owned);
            let files = self.all("file").map(|file| {
                utf8_percent_encode(&local_path(file).to_string(), LIST_ESCAPED).to_string()
            });
            conf.set("tmpfiles", earlier.into_iter().chain(files).collect::<Vec<_>>().join(","));
            let names = self.all("file").map(|file| local_path(file).name().to_owned());
            conf.set(OVERRIDING_FILES, names.collect::<Vec<_>>().join(","));
        }
        if let Some(uri) = self.first("dfs") {
            conf.set("fs.defaultFS", uri);
        }
        for definition in self.all("jobconf") {
            let no_value =
                || Error::Usage(format!("-jobconf {definition} needs the form key=value"));
            let (key, value) = definition.split_once('=').ok_or_else(no_value)?;
            conf.set(key, value);
        }
        if let Some(path) = self.first("additionalconfspec") {
            conf.add_resource(LocalPath::new(path))?;
        }
        Ok(())
    }

    /// States the job in `conf`, to which the generic options have been applied.
    pub fn apply(&self, conf: &mut Conf, file_systems: &FileSystems) -> Result<(), Error> {
        self.set_paths(conf, file_systems)?;
        self.set_cache_files(conf)?;
        self.set_formats(conf)?;
        self.set_operators(conf)?;
        let environment = ["HADOOP_ROOT_LOGGER="].into_iter().chain(self.all("cmdenv"));
        conf.set("stream.addenvironment", environment.collect::<Vec<_>>().join(" "));
        for (option, task) in [("mapdebug", "map"), ("reducedebug", "reduce")] {
            if let Some(script) = self.first(option) {
                conf.set(&format!("mapreduce.{task}.debug.script"), script);
            }
        }
        conf.set_if_unset("mapreduce.job.name", "streamjob");
        Ok(())
    }

    fn set_paths(&self, conf: &mut Conf, file_systems: &FileSystems) -> Result<(), Error> {
        let required =
            |name| self.first(name).ok_or_else(|| Error::Usage(format!("-{name} is required")));
        let qualify = |text: &str| {
            file_systems.qualify(text).map_err(|error| Error::Usage(error.to_string()))
        };
        required("input")?;
        paths::set_output(conf, &qualify(required("output")?)?);
        let inputs = self.all("input").flat_map(paths::split_paths).map(qualify);
        paths::add_inputs(conf, &inputs.collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    fn set_cache_files(&self, conf: &mut Conf) -> Result<(), Error> {
        let mut links = std::collections::HashSet::new();
        for (option, kind) in [("cacheFile", "files"), ("cacheArchive", "archives")] {
            let uris: Vec<&str> = self.all(option).flat_map(|list| list.split(',')).collect();
            for uri in &uris {
                if !uri.split_once('#').is_some_and(|(_, link)| links.insert(link.to_lowercase())) {
                    return Err(Error::Usage(format!("-{option} {uri} needs a #link of its own")));
                }
            }
            if !uris.is_empty() {
                conf.set(&format!("mapreduce.job.cache.{kind}"), uris.join(","));
            }
        }
        Ok(())
    }

    fn set_formats(&self, conf: &mut Conf) -> Result<(), Error> {
        let reader = self.first("inputreader");
        let named = self.first("inputformat");
        let short_name =
            named.map(|name| name.strip_prefix("org.apache.hadoop.mapred.").unwrap_or(name));
        let input_format = match (short_name, reader) {
            (None, None) => classes::TEXT_INPUT.to_owned(),
            (None | Some("KeyValueTextInputFormat" | "SequenceFileInputFormat"), Some(_)) => {
                classes::STREAM_INPUT.to_owned()
            }
            (
                Some(
                    name @ ("TextInputFormat"
                    | "KeyValueTextInputFormat"
                    | "SequenceFileInputFormat"
                    | "SequenceFileAsTextInputFormat"),
                ),
                _,
            ) => format!("{HADOOP}mapred.{name}"),
            _ => class("inputformat", named.unwrap_or_default(), conf)?,
        };
        conf.set(classes::INPUT_FORMAT.old_key, input_format);

        if let Some(reader) = reader {
            let mut items = reader.split(',');
            let reader = class("inputreader", items.next().unwrap_or_default(), conf)?;
            conf.set(classes::RECORD_READER_KEY, reader);
            for item in items {
                let (key, value) = item.split_once('=').unwrap_or((item, ""));
                conf.set(&format!("stream.recordreader.{key}"), value);
            }
        }

        let named = self.first("outputformat").unwrap_or(classes::TEXT_OUTPUT);
        let mut output_format = class("outputformat", named, conf)?;
        if self.has("lazyOutput") {
            conf.set(classes::LAZY_OUTPUT_KEY, output_format);
            output_format = classes::LAZY_OUTPUT.to_owned();
        }
        conf.set(classes::OUTPUT_FORMAT.old_key, output_format);
        Ok(())
    }

    fn set_operators(&self, conf: &mut Conf) -> Result<(), Error> {
        if let Some(id) = self.first("io") {
            for direction in ["map.input", "map.output", "reduce.input", "reduce.output"] {
                conf.set(&format!("stream.{direction}"), id);
            }
        }
        if let Some(count) = self.first("numReduceTasks") {
            let not_a_count = |_| Error::Usage(format!("-numReduceTasks {count} is not a count"));
            conf.set(REDUCERS, count.parse::<i32>().map_err(not_a_count)?);
        }
        if self.first("reducer") == Some("NONE") {
            conf.set(REDUCERS, 0);
        }
        if let Some(name) = self.first("partitioner") {
            conf.set(classes::PARTITIONER.old_key, class("partitioner", name, conf)?);
        }

        let pipes_map = self.set_operator(&MAP, conf);
        self.set_operator(&COMBINE, conf);
        let map_only = conf.get_int(REDUCERS, 1u32)? == 0;
        let pipes_reduce = match self.first("reducer") {
            _ if map_only => false,
            Some(name) if name.eq_ignore_ascii_case("aggregate") => {
                conf.set(classes::REDUCER.old_key, operator::AGGREGATE_REDUCER);
                conf.set(classes::COMBINER.old_key, operator::AGGREGATE_COMBINER);
                false
            }
            _ => self.set_operator(&REDUCE, conf),
        };

        if pipes_map || conf.get("stream.map.output").is_some() {
            set_output_classes("stream.map.output", "map", conf);
            if map_only {
                set_output_classes("stream.map.output", "job", conf);
            }
        }
        if pipes_reduce || conf.get("stream.reduce.output").is_some() {
            set_output_classes("stream.reduce.output", "job", conf);
        }
        Ok(())
    }

    /// Whether the stage's option names a command, and not a class.
    fn set_operator(&self, stage: &Stage, conf: &mut Conf) -> bool {
        let Some(text) = self.first(stage.option) else { return false };
        if let Some(class) = operator_class(text, conf) {
            conf.set(stage.role.old_key, class);
            return false;
        }
        let command = utf8_percent_encode(&self.as_shipped(text), FORM_ESCAPED).to_string();
        conf.set(stage.command_key, command.replace(' ', "+"));
        conf.set(stage.role.old_key, stage.pipe);
        true
    }

    /// A program that `-file` ships is found in the task's directory, whatever path named it.
    fn as_shipped(&self, command: &str) -> String {
        let program = command.split(' ').next().unwrap_or(command);
        let real = |path: &str| fs::canonicalize(path).ok().filter(|path: &PathBuf| path.is_file());
        let shipped =
            real(program).is_some() && self.all("file").any(|file| real(file) == real(program));
        let start = program.rfind('/').filter(|_| shipped).map_or(0, |slash| slash + 1);
        command[start..].to_owned()
    }
}

/// One of the three places where a command can stand.
struct Stage {
    option: &'static str,
    /// The operator that runs the command.
    pipe: &'static str,
    command_key: &'static str,
    role: Role,
}

const MAP: Stage = Stage {
    option: "mapper",
    pipe: operator::PIPE_MAPPER,
    command_key: "stream.map.streamprocessor",
    role: classes::MAPPER,
};
const COMBINE: Stage = Stage {
    option: "combiner",
    pipe: operator::PIPE_COMBINER,
    command_key: "stream.combine.streamprocessor",
    role: classes::COMBINER,
};
const REDUCE: Stage = Stage {
    option: "reducer",
    pipe: operator::PIPE_REDUCER,
    command_key: "stream.reduce.streamprocessor",
    role: classes::REDUCER,
};

/// The command that `operator` runs in this job, if it is one of Streaming's.
pub fn command_of(operator: &str, conf: &Conf) -> Option<String> {
    let stage = [MAP, COMBINE, REDUCE].into_iter().find(|stage| stage.pipe == operator)?;
    Some(url_decode(&conf.get(stage.command_key)?))
}

fn set_output_classes(protocol_key: &str, of: &str, conf: &mut Conf) {
    let types = Protocol::from_id(&conf.get_or(protocol_key, "text")).output_types();
    conf.set(&format!("mapreduce.{of}.output.key.class"), types.key.class_name());
    conf.set(&format!("mapreduce.{of}.output.value.class"), types.value.class_name());
}

fn local_path(text: &str) -> Path {
    Path::parse(text).unwrap_or_else(|| Path::local(text))
}

/// The full name of the class that an option names.
fn class(option: &str, name: &str, conf: &Conf) -> Result<String, Error> {
    if PACKAGE_CLASSES.contains(&name) {
        Ok(format!("{PACKAGE}.{name}"))
    } else if name.contains('.') || has_own_classes(conf) {
        Ok(name.to_owned())
    } else {
        Err(Error::Usage(format!("-{option} : class not found : {name}; give its package too")))
    }
}

/// Hadoop takes for a class whatever its class path can load. We have no class path, so we take
/// for one whatever is spelled like a class and is not also a program, as `mapper.R` is.
fn operator_class(text: &str, conf: &Conf) -> Option<String> {
    if PACKAGE_CLASSES.contains(&text) {
        return Some(format!("{PACKAGE}.{text}"));
    }
    let is_identifier = |part: &str| {
        part.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '$'))
    };
    let (package, name) = text.rsplit_once('.').unwrap_or(("", text));
    let could_load = package.contains('.') || has_own_classes(conf);
    let spelled = text.split('.').all(is_identifier) && name.starts_with(char::is_uppercase);
    let is_program = || {
        let lists = ["tmpfiles", "mapreduce.job.cache.files"].map(|key| conf.get_list(key));
        lists.iter().flatten().any(|uri| uri.rsplit(['/', '#']).next() == Some(text))
            || LocalPath::new(text).is_file()
            || which::which(text).is_ok()
    };
    (could_load && spelled && !is_program()).then(|| text.to_owned())
}

fn has_own_classes(conf: &Conf) -> bool {
    conf.get("tmpjars").is_some()
        || std::env::var("HADOOP_CLASSPATH").is_ok_and(|path| !path.is_empty())
}
