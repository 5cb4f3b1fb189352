//! The variables that Hadoop gives a task's container, from settings like `mapreduce.map.env`.
//!
//! Our containers serve many tasks of both kinds, so these are set for each child.

use std::collections::BTreeMap;
use std::env;

use crate::conf::Conf;
use crate::job::TaskKind;

type Variables = BTreeMap<String, String>;

const DEFAULT_ADMIN_ENV: &str = "LD_LIBRARY_PATH={{HADOOP_COMMON_HOME}}/lib/native";

pub fn container_variables(conf: &Conf, kind: TaskKind, directory: &str) -> Variables {
    let task_key = if kind == TaskKind::Map { "mapreduce.map.env" } else { "mapreduce.reduce.env" };
    let task_default = conf.get_or("mapred.child.env", "");
    let settings = [("mapreduce.admin.user.env", DEFAULT_ADMIN_ENV), (task_key, &task_default)];
    variables(conf, settings, directory)
}

/// Those of Hadoop's ApplicationMaster.
pub fn master_variables(conf: &Conf, directory: &str) -> Variables {
    let admin = ("yarn.app.mapreduce.am.admin.user.env", DEFAULT_ADMIN_ENV);
    variables(conf, [admin, ("yarn.app.mapreduce.am.env", "")], directory)
}

/// From the administrator's setting and the user's, each with its default.
fn variables(conf: &Conf, settings: [(&str, &str); 2], directory: &str) -> Variables {
    let mut variables = Variables::new();
    for name in ["PWD", "LD_LIBRARY_PATH"] {
        variables.insert(name.to_owned(), directory.to_owned());
    }
    for (key, default) in settings {
        for (name, value) in assignments(conf, key, default) {
            let value = expand(&value, &variables);
            append(&mut variables, &name, &value);
        }
    }
    variables
}

/// The `A=b,C=d` of the setting `key`, overridden by settings named `key.A`.
fn assignments(conf: &Conf, key: &str, default: &str) -> Variables {
    let mut variables = Variables::new();
    for (name, value) in
        conf.get_or(key, default).split(',').filter_map(|pair| pair.split_once('='))
    {
        if !name.is_empty() && name_len(name) == name.len() {
            append(&mut variables, name, value);
        }
    }
    for (setting, _) in conf.iter_raw() {
        if let Some(name) = setting.strip_prefix(key).and_then(|rest| rest.strip_prefix('.')) {
            variables.insert(name.to_owned(), conf.get_or(setting, "").into_owned());
        }
    }
    variables
}

/// A variable that is set twice becomes a search path.
fn append(variables: &mut Variables, name: &str, value: &str) {
    let variable = variables.entry(name.to_owned());
    variable.and_modify(|path| path.extend([":", value])).or_insert_with(|| value.to_owned());
}

/// Replaces `$NAME`, `${NAME}` and `{{NAME}}`, with nothing if there is no such variable.
fn expand(mut text: &str, variables: &Variables) -> String {
    let mut expanded = String::new();
    while let Some(first) = text.chars().next() {
        let reference = [("$", ""), ("${", "}"), ("{{", "}}")].iter().find_map(|(open, close)| {
            let inside = text.strip_prefix(open)?;
            let (name, rest) = inside.split_at(name_len(inside));
            Some((name, rest.strip_prefix(close).filter(|_| !name.is_empty())?))
        });
        match reference {
            Some((name, rest)) => {
                expanded.extend(variables.get(name).cloned().or_else(|| env::var(name).ok()));
                text = rest;
            }
            None => {
                expanded.push(first);
                text = &text[first.len_utf8()..];
            }
        }
    }
    expanded
}

/// The length of the variable's name that starts `text`.
fn name_len(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}
