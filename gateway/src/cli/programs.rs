//! Warns at start-up of a server whose program is not there.

use crate::config::{Config, StdioConfig, UpstreamConfig};
use crate::confinement::find_program;

/// Not an error: the program may be installed before the first session needs it.
pub fn warn_of_missing_programs(config: &Config) {
    for server in &config.servers {
        // The program goes unnamed, as it may hold an expanded `${NAME}`.
        if matches!(&server.upstream, UpstreamConfig::Stdio(stdio) if !program_exists(stdio)) {
            tracing::warn!(
                "server {}: its program cannot be found or is not executable; check its command and PATH",
                server.name
            );
        }
    }
}

fn program_exists(stdio: &StdioConfig) -> bool {
    find_program(stdio, &stdio.command[0]).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stdio(program: &str) -> StdioConfig {
        StdioConfig::of(vec![program.into()])
    }

    #[test]
    fn a_program_is_sought_where_the_child_would_seek_it() {
        assert!(program_exists(&stdio("sh")));
        assert!(program_exists(&StdioConfig { cwd: Some("/bin".into()), ..stdio("./sh") }));
        let env = vec![("PATH".into(), "/nowhere".into())];
        assert!(!program_exists(&StdioConfig { env, ..stdio("sh") }));
        for program in ["no-such-program", "/bin", "./Cargo.toml"] {
            assert!(!program_exists(&stdio(program)), "{program}");
        }
    }
}
