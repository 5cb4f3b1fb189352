//! The classes that a job's settings name, and what stands for each of them here.

use super::{Error, MAPS};
use crate::conf::Conf;
use crate::format::{RecordTypes, WritableType};
use crate::fs::Path;
use crate::job::{Api, InputFormat, Output, OutputFormat};
use crate::operator;
use crate::task::Registry;

pub(super) const HADOOP: &str = "org.apache.hadoop.";
pub(super) const TEXT_INPUT: &str = "org.apache.hadoop.mapred.TextInputFormat";
pub(super) const TEXT_OUTPUT: &str = "org.apache.hadoop.mapred.TextOutputFormat";
pub(super) const LAZY_OUTPUT: &str = "org.apache.hadoop.mapred.lib.LazyOutputFormat";
const NEW_LAZY_OUTPUT: &str = "org.apache.hadoop.mapreduce.lib.output.LazyOutputFormat";
pub(super) const LAZY_OUTPUT_KEY: &str = "mapreduce.output.lazyoutputformat.outputformat";
pub(super) const STREAM_INPUT: &str = "org.apache.hadoop.streaming.StreamInputFormat";
pub(super) const RECORD_READER_KEY: &str = "stream.recordreader.class";
const XML_READER: &str = "org.apache.hadoop.streaming.StreamXmlRecordReader";
const ROW_INPUT: &str = "org.apache.hadoop.examples.terasort.TeraGen$RangeInputFormat";
const RANDOM_INPUT: &str = "org.apache.hadoop.examples.RandomWriter$RandomInputFormat";

/// The setting that names one kind of class, in each of Hadoop's two APIs.
pub(super) struct Role {
    noun: &'static str,
    pub old_key: &'static str,
    pub new_key: &'static str,
}

const fn role(noun: &'static str, old_key: &'static str, new_key: &'static str) -> Role {
    Role { noun, old_key, new_key }
}

pub(super) const MAPPER: Role = role("mapper", "mapred.mapper.class", "mapreduce.job.map.class");
pub(super) const COMBINER: Role =
    role("combiner", "mapred.combiner.class", "mapreduce.job.combine.class");
pub(super) const REDUCER: Role =
    role("reducer", "mapred.reducer.class", "mapreduce.job.reduce.class");
pub(super) const PARTITIONER: Role =
    role("partitioner", "mapred.partitioner.class", "mapreduce.job.partitioner.class");
pub(super) const INPUT_FORMAT: Role =
    role("input format", "mapred.input.format.class", "mapreduce.job.inputformat.class");
pub(super) const OUTPUT_FORMAT: Role =
    role("output format", "mapred.output.format.class", "mapreduce.job.outputformat.class");

pub(super) struct Classes<'a> {
    pub conf: &'a Conf,
    pub api: Api,
}

impl<'a> Classes<'a> {
    /// Fails, as Hadoop does, if the job also names a class under the other API's key.
    pub fn of(conf: &'a Conf, reducers: u32) -> Result<Classes<'a>, Error> {
        let api = if conf.get_bool("mapred.mapper.new-api", false) { Api::New } else { Api::Old };
        let roles = [INPUT_FORMAT, MAPPER, OUTPUT_FORMAT, PARTITIONER, REDUCER];
        for role in &roles[..if reducers == 0 { 3 } else { 5 }] {
            let (foreign, own) = match api {
                Api::Old => (role.new_key, role.old_key),
                Api::New => (role.old_key, role.new_key),
            };
            if conf.get(foreign).is_some() {
                return Err(Error::Launch(format!(
                    "{foreign} belongs to Hadoop's other API; this job's {} is named by {own}",
                    role.noun
                )));
            }
        }
        Ok(Classes { conf, api })
    }

    fn named(&self, role: &Role) -> Option<String> {
        self.conf.get_trimmed(if self.api == Api::Old { role.old_key } else { role.new_key })
    }

    pub fn mapper(&self, registry: &Registry) -> Result<String, Error> {
        let class = self.named(&MAPPER).unwrap_or_else(|| operator::IDENTITY_MAPPER.to_owned());
        self.operator(&MAPPER, registry.has_mapper(&class), class)
    }

    pub fn combiner(&self, registry: &Registry) -> Result<Option<String>, Error> {
        let check = |class: String| self.operator(&COMBINER, registry.has_reducer(&class), class);
        self.named(&COMBINER).map(check).transpose()
    }

    pub fn reducer(&self, registry: &Registry) -> Result<String, Error> {
        let class = self.named(&REDUCER).unwrap_or_else(|| operator::IDENTITY_REDUCER.to_owned());
        self.operator(&REDUCER, registry.has_reducer(&class), class)
    }

    fn operator(&self, role: &Role, registered: bool, class: String) -> Result<String, Error> {
        if !registered {
            return Err(role.lacking(&class));
        }
        operator::check(&class, self.conf).map_err(Error::Unsupported)?;
        Ok(class)
    }

    pub fn partitioner(&self) -> Option<String> {
        self.named(&PARTITIONER)
    }

    /// `client` holds the number of maps that the job asks for.
    pub fn input_format(&self, client: &Conf) -> Result<InputFormat, Error> {
        let Some(class) = self.named(&INPUT_FORMAT) else { return Ok(InputFormat::Text) };
        let maps = || client.get_int(MAPS, 1u32);
        match class.as_str() {
            ROW_INPUT => {
                let rows = client.get_int("mapreduce.terasort.num-rows", 0)?;
                Ok(InputFormat::Generated { rows, maps: maps()? })
            }
            RANDOM_INPUT => Ok(InputFormat::Generated { rows: maps()?.into(), maps: maps()? }),
            STREAM_INPUT => match self.conf.get_trimmed(RECORD_READER_KEY).as_deref() {
                None => Ok(InputFormat::KeyValueText),
                Some(XML_READER) => Ok(InputFormat::Xml),
                Some(reader) => Err(Error::lacking(format_args!("the record reader {reader}"))),
            },
            _ => self.of_this_api(&INPUT_FORMAT, &class, InputFormat::from_class(&class)),
        }
    }

    pub fn output(&self, dir: Path) -> Result<Output, Error> {
        let named = self.named(&OUTPUT_FORMAT);
        let lazy = matches!(named.as_deref(), Some(LAZY_OUTPUT | NEW_LAZY_OUTPUT));
        let format = match if lazy { self.conf.get_trimmed(LAZY_OUTPUT_KEY) } else { named } {
            Some(class) => {
                self.of_this_api(&OUTPUT_FORMAT, &class, OutputFormat::from_class(&class))?
            }
            None => OutputFormat::Text,
        };
        Ok(Output { dir, format, api: self.api, lazy })
    }

    fn of_this_api<F>(
        &self,
        role: &Role,
        class: &str,
        found: Option<(F, Api)>,
    ) -> Result<F, Error> {
        let package = if self.api == Api::Old { "mapred" } else { "mapreduce" };
        match found {
            Some((format, api)) if api == self.api => Ok(format),
            Some(_) => Err(Error::Invalid(format!(
                "{class} belongs to Hadoop's other API; use its namesake under {HADOOP}{package}"
            ))),
            None => Err(role.lacking(class)),
        }
    }

    pub fn map_output_types(&self) -> Result<RecordTypes, Error> {
        let class = |part: &str, default: WritableType| {
            let keys = ["map", "job"].map(|of| format!("mapreduce.{of}.output.{part}.class"));
            let named = keys.iter().find_map(|key| self.conf.get_trimmed(key));
            named.map_or(default, |class| WritableType::from_class(&class))
        };
        let (key, value) = (class("key", WritableType::Long), class("value", WritableType::Text));
        let types = RecordTypes { key, value };
        super::check_types(&types)?;
        Ok(types)
    }
}

impl Role {
    fn lacking(&self, class: &str) -> Error {
        Error::lacking(format_args!("the {} {class}", self.noun))
    }
}
