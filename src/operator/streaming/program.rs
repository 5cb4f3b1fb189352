//! From a command as the user typed it to a running child, or to the reason why it cannot run.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use super::child::Child;
use super::environment::Environment;

/// Cuts a command into words as Hadoop does, which is not as a shell does: only spaces separate,
/// there are no escapes, and every opening or closing quote also ends a word.
pub fn split_words(command: &str) -> Vec<&str> {
    let mut quote = None;
    let ends_word = |c: char| {
        match quote {
            None if c == '\'' || c == '"' => quote = Some(c),
            None => return c == ' ',
            Some(open) if c == open => quote = None,
            Some(_) => return false,
        }
        true
    };
    command.split(ends_word).filter(|word| !word.is_empty()).collect()
}

/// A command, resolved once for a task and then started as often as the task needs.
pub struct Program {
    path: PathBuf,
    arguments: Vec<String>,
    directory: PathBuf,
    environment: Environment,
}

impl Program {
    /// Finds the command's program in `directory` or on the task's `PATH`, as Hadoop does.
    pub fn find(command: &str, directory: &Path, environment: Environment) -> Result<Self, String> {
        let words = split_words(command);
        let (&name, arguments) = words.split_first().ok_or("the command is empty")?;
        let directory = path::absolute(directory).map_err(|error| error.to_string())?;
        let path = if name.starts_with('/') {
            Some(PathBuf::from(name)).filter(|path| path.exists())
        } else {
            make_executable(&directory.join(name));
            let places =
                [PathBuf::new()].into_iter().chain(env::split_paths(&environment.search_path));
            places.map(|place| directory.join(place).join(name)).find(|path| path.is_file())
        };
        let path = path.ok_or_else(|| explain_missing_program(name))?;
        let arguments = arguments.iter().map(|&word| word.to_owned()).collect();
        Ok(Program { path, arguments, directory, environment })
    }

    pub fn start(&self) -> Result<Child, String> {
        let started = match Child::spawn(self.command(&self.path, None)) {
            // Java runs a script that has no `#!` line under the shell.
            Err(error) if error.raw_os_error() == Some(libc::ENOEXEC) && !self.is_binary() => {
                Child::spawn(self.command(Path::new("/bin/sh"), Some(&self.path)))
            }
            started => started,
        };
        started.map_err(|error| self.explain_start_error(&error))
    }

    fn command(&self, program: &Path, script: Option<&Path>) -> Command {
        let mut command = Command::new(program);
        command.args(script).args(&self.arguments).current_dir(&self.directory);
        command.envs(self.environment.variables());
        command
    }

    fn first_line(&self) -> Vec<u8> {
        let mut head = Vec::new();
        let _ = File::open(&self.path).and_then(|file| file.take(256).read_to_end(&mut head));
        head.truncate(memchr::memchr(b'\n', &head).unwrap_or(head.len()));
        head
    }

    fn is_binary(&self) -> bool {
        self.first_line().starts_with(b"\x7fELF")
    }

    fn name(&self) -> OsString {
        self.path.file_name().unwrap_or_default().to_owned()
    }

    fn explain_start_error(&self, error: &io::Error) -> String {
        let path = self.path.display();
        match error.raw_os_error() {
            Some(libc::ENOENT) => self.explain_interpreter().unwrap_or_else(|| {
                format!("{path} needs a loader or interpreter that is not installed on this host")
            }),
            Some(libc::ENOEXEC) => format!("{path} was built for another kind of machine"),
            Some(libc::EACCES) => format!("{path} is not an executable file; run chmod +x on it"),
            Some(libc::E2BIG) => self.environment.explain_too_large(),
            _ => format!("{path}: {error}"),
        }
    }

    /// What is wrong with the script's `#!` line, if anything is.
    fn explain_interpreter(&self) -> Option<String> {
        let (line, name) = (self.first_line(), self.name());
        let (line, name) = (String::from_utf8_lossy(&line), name.display());
        if line.starts_with("\u{feff}#!") {
            return Some(format!(
                "{name} starts with a byte order mark, which hides its #! line; save it without one"
            ));
        }
        let line = line.strip_prefix("#!")?;
        if line.ends_with('\r') {
            return Some(format!(
                "{name} has Windows (CRLF) line endings, so its #! line names no interpreter; \
                 convert it with dos2unix"
            ));
        }
        let missing = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [launcher, interpreter] if launcher.ends_with("/env") => {
                let search_path = self.environment.get("PATH");
                which::which_in(interpreter, search_path, &self.directory)
                    .err()
                    .map(|_| interpreter)
            }
            [interpreter, ..] => {
                (!self.directory.join(interpreter).exists()).then_some(interpreter)
            }
            [] => None,
        }?;
        Some(format!("the interpreter {missing}, named by the #! line of {name}, is not installed"))
    }

    /// A likely reason, visible from outside, why the program failed after writing `stderr`.
    pub fn explain_failure(&self, stderr: &[&str]) -> Option<String> {
        const OPERATORS: [&str; 7] = ["|", "||", "&&", ";", "<", ">", ">>"];
        // The argument that the program took for a file and did not find, as in `python3 job.py`.
        let missing_file = || {
            self.arguments.iter().find(|&word| {
                let complains = |line: &&str| {
                    let mut words = line.split([' ', '\'', '"', ':', '‘', '’']);
                    (line.contains("No such file") || line.contains("cannot open"))
                        && words.any(|quoted| {
                            Path::new(quoted).ends_with(word.trim_start_matches("./"))
                        })
                };
                !word.starts_with('-')
                    && stderr.iter().any(complains)
                    && !self.directory.join(word).exists()
            })
        };
        self.explain_interpreter().or_else(|| {
            Some(match missing_file()?.as_str() {
                word if OPERATORS.contains(&word) => format!(
                    "no shell runs the command, so {word} was passed as an argument; \
                     write bash -c '...' to get one"
                ),
                word => explain_missing_file(word),
            })
        })
    }
}

fn explain_missing_program(name: &str) -> String {
    if name.starts_with("org.") || name.starts_with("com.") {
        return format!("{name} is neither a known class nor a program; check its spelling");
    }
    // A dot before a digit is a version, as in `python3.9`.
    let extension = name.rsplit_once('.').map(|(_, extension)| extension);
    if name.contains('/') || extension.is_some_and(|text| text.starts_with(char::is_alphabetic)) {
        return explain_missing_file(name);
    }
    format!(
        "{name} is neither in the task's directory nor on its PATH; \
         install it on this host, or ship it with -files"
    )
}

fn explain_missing_file(name: &str) -> String {
    let base_name = name.rsplit('/').next().unwrap_or(name);
    let problem = match name.starts_with('/') {
        true => "does not exist on this host; install it, or",
        false => "was not shipped with the job;",
    };
    format!("{name} {problem} add -files <path to {base_name}> and call it as {base_name}")
}

/// Shipped scripts need no mode of their own. Failure shows when the program is started.
fn make_executable(path: &Path) {
    let Ok(metadata) = fs::metadata(path) else { return };
    let mode = metadata.permissions().mode();
    if metadata.is_file() && mode & 0o111 != 0o111 {
        let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode | 0o111));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_end_at_spaces_and_at_every_quote() {
        assert_eq!(split_words("  cut  -f\t1 "), ["cut", "-f\t1"]);
        assert_eq!(split_words("a'b c'd"), ["a", "b c", "d"]);
        assert_eq!(split_words(r#"sh -c "echo 'é'" '' \"#), ["sh", "-c", "echo 'é'", "\\"]);
        assert_eq!(split_words("echo 'a \"b"), ["echo", "a \"b"]);
    }
}
