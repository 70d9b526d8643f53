//! Enforces a sandbox on macOS, by starting the server through `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use tokio::process::Command;

use super::reach::Reach;
use super::seatbelt;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub fn check() -> Result<(), String> {
    if Path::new(SANDBOX_EXEC).is_file() {
        Ok(())
    } else {
        Err(format!("{SANDBOX_EXEC} is missing"))
    }
}

pub fn shortfall() -> Option<&'static str> {
    None
}

pub struct Rules(Vec<OsString>);

impl Rules {
    pub fn new(reach: &Reach) -> io::Result<Self> {
        Ok(Self(seatbelt::arguments(&reach.read, &reach.write, reach.network)))
    }

    /// If the system refuses the profile, `sandbox-exec` says why and starts nothing.
    pub fn wrap(&self, command: Vec<OsString>) -> Vec<OsString> {
        [SANDBOX_EXEC.into()].into_iter().chain(self.0.clone()).chain(command).collect()
    }

    /// What the gateway inherited from its client would be open whatever the profile.
    #[expect(unsafe_code)]
    pub fn enforce(&self, command: &mut Command) {
        let open = super::reach::entries(Path::new("/dev/fd"));
        let open = open.filter_map(|it| super::reach::name(&it).parse::<libc::c_int>().ok());
        let open: Vec<_> = open.filter(|it| *it > libc::STDERR_FILENO).collect();
        let close = move || {
            for descriptor in &open {
                // SAFETY: the call takes only numbers.
                unsafe { libc::fcntl(*descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
            Ok(())
        };
        // SAFETY: the closure makes only system calls, and does not allocate.
        unsafe { command.pre_exec(close) };
    }
}
