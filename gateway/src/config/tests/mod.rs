mod diagnostics;
mod documents;
mod loading;
mod plugins;
mod servers;
mod values;
mod watching;

use std::env::VarError;
use std::path::PathBuf;

use tempfile::TempDir;

use super::load::assemble;
use super::*;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn sources(&self, name: &str) -> Sources {
        Sources { file: Some(self.path(name)), ..Sources::default() }
    }

    /// Loads `content` as `wicket.yaml`, with a fixed environment.
    fn load(&self, content: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
        self.write("wicket.yaml", content);
        let environment = |name: &str| match name {
            "TOKEN" => Ok("hunter2".to_owned()),
            "NESTED" => Ok("${TOKEN}".to_owned()),
            "LINES" => Ok("hunter2\nmore".to_owned()),
            _ => Err(VarError::NotPresent),
        };
        assemble(&self.sources("wicket.yaml"), &environment, &mut Snapshot::default())
    }

    /// The error's text, without the temporary folder's name.
    fn render(&self, error: &ConfigError) -> String {
        error.to_string().replace(&self.path("").display().to_string(), "")
    }
}

fn stdio(command: &[&str]) -> UpstreamConfig {
    let command = command.iter().map(|word| word.to_string()).collect();
    UpstreamConfig::Stdio(StdioConfig {
        command,
        cwd: None,
        inherit_env: true,
        sandbox: None,
        env: Vec::new(),
        share: false,
        max_processes: DEFAULT_MAX_PROCESSES,
        idle: DEFAULT_IDLE,
    })
}

/// Each case is a file, the line and column of its error, and words of the message.
#[track_caller]
fn assert_refused(cases: &[(&str, (usize, usize), &str)]) {
    let mut wrong = Vec::new();
    for (content, position, words) in cases {
        match Folder::new().load(content) {
            Err(error)
                if error.position() == Some(*position) && error.to_string().contains(words) => {}
            outcome => wrong
                .push(format!("{content:?}: wanted {words:?} at {position:?}, got\n{outcome:?}")),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
