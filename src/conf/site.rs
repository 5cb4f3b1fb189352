//! Finds the user's Hadoop installation, and its configuration where `hadoop` itself would.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use super::Error;

/// Where packaged distributions keep the site files; their `hadoop` is a wrapper in `/usr/bin`.
const PACKAGED_SITE_DIR: &str = "/etc/hadoop/conf";

/// The directory of the site files: `explicit` (`--config`), else `HADOOP_CONF_DIR`, else that of
/// the installation in `HADOOP_HOME` or on `PATH`.
///
/// A named directory that is missing is an error: the job would silently run on local files.
pub fn find_site_dir(explicit: Option<&Path>) -> Result<Option<PathBuf>, Error> {
    if let Some(dir) = explicit.map(Path::to_owned).or_else(|| path_variable("HADOOP_CONF_DIR")) {
        let source = if explicit.is_some() { "--config" } else { "HADOOP_CONF_DIR" };
        return match std::path::absolute(&dir) {
            Ok(dir) if dir.is_dir() => Ok(Some(dir)),
            _ => Err(Error::File { path: dir, problem: format!("{source} names no directory") }),
        };
    }
    let commands = hadoop_commands();
    let installed = commands
        .iter()
        .filter_map(|command| Some(command.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let homes = path_variable("HADOOP_HOME").into_iter().chain(installed);
    let packaged = (!commands.is_empty()).then(|| PACKAGED_SITE_DIR.into());
    let dirs = homes.flat_map(|home| [home.join("conf"), home.join("etc/hadoop")]);
    Ok(dirs.chain(packaged).find(|dir| dir.join("core-site.xml").is_file()))
}

/// Every `hadoop` in `HADOOP_HOME/bin` and on `PATH`, but for links to this program.
pub fn hadoop_commands() -> Vec<PathBuf> {
    let in_home = path_variable("HADOOP_HOME").map(|home| home.join("bin/hadoop"));
    let in_home = in_home.filter(|command| command.is_file());
    let on_path = which::which_all("hadoop").into_iter().flatten();
    let ours = env::current_exe().and_then(|path| path.canonicalize()).ok();
    in_home.into_iter().chain(on_path).filter(|path| path.canonicalize().ok() != ours).collect()
}

/// The user whom Hadoop would run the job as, without Kerberos.
pub fn user_name() -> String {
    env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(login_name)
}

fn login_name() -> String {
    // Java says the same of a user id that has no name.
    whoami::username().unwrap_or_else(|_| "?".to_owned())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The system properties of a Hadoop client's JVM that site files refer to.
pub(super) fn system_properties(site_dir: Option<&Path>) -> BTreeMap<String, String> {
    let directories = [
        ("user.home", env::home_dir()),
        ("user.dir", env::current_dir().ok()),
        ("hadoop.home.dir", path_variable("HADOOP_HOME")),
        ("hadoop.conf.dir", site_dir.map(Path::to_owned)),
        ("java.io.tmpdir", Some("/tmp".into())),
    ];
    let mut properties: BTreeMap<String, String> = directories
        .into_iter()
        .filter_map(|(name, dir)| Some((name.to_owned(), dir?.display().to_string())))
        .collect();
    properties.insert("user.name".to_owned(), login_name());
    for options in ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"].into_iter().flat_map(env::var) {
        let words = options.split_whitespace();
        let defined = words.filter_map(|word| word.strip_prefix("-D")?.split_once('='));
        // A job's settings travel to the cluster, and a key store's password need not.
        let public = defined.filter(|(name, _)| !super::is_secret(name));
        properties.extend(public.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    properties
}
