//! Enforces a sandbox on Linux: Landlock for files and signals, and `seccomp` for sockets.
//! Neither needs a namespace or any privilege.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use seccompiler::BpfProgram;
use tokio::process::Command;

use super::reach::Reach;
use super::seccomp;

/// The first that keeps a file from being truncated.
const LEAST: ABI = ABI::V3;

/// The first that keeps signals in.
const SCOPED: ABI = ABI::V6;

const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];

/// `CAP_DAC_OVERRIDE`, by which root works in a listed folder of another user's. With the others it
/// could read any process's environment, or load a module.
const KEPT_CAPABILITIES: u32 = 1 << 1;

pub fn check() -> Result<(), String> {
    judge(version())?;
    seccomp::check()
}

/// What this kernel cannot do, to follow the sandbox's description.
pub fn shortfall() -> Option<&'static str> {
    (!has_scopes()).then_some(", but able to signal other processes before Linux 6.12")
}

fn has_scopes() -> bool {
    version().is_ok_and(|it| it >= SCOPED as i64)
}

#[expect(unsafe_code)]
fn version() -> io::Result<i64> {
    // SAFETY: with this flag the call reads no memory.
    outcome(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) })
}

fn judge(version: io::Result<i64>) -> Result<(), String> {
    const NEED: &str = "it needs Landlock ABI 3 (Linux 6.2)";
    match version {
        Ok(version) if version >= LEAST as i64 => Ok(()),
        Ok(version) => Err(format!("{NEED}, and this kernel has ABI {version}")),
        Err(error) if error.raw_os_error() == Some(libc::EOPNOTSUPP) => {
            Err(format!("{NEED}, and Landlock is turned off; add it to the kernel's `lsm=` option"))
        }
        Err(error) => {
            Err(format!("{NEED}, which this kernel or container does not offer: {error}"))
        }
    }
}

pub struct Rules {
    ruleset: OwnedFd,
    filter: BpfProgram,
}

impl Rules {
    pub fn new(reach: &Reach) -> io::Result<Self> {
        let filter = seccomp::filter(reach.network).map_err(io::Error::other)?;
        Ok(Self { ruleset: ruleset(reach)?, filter })
    }

    pub fn wrap(&self, command: Vec<OsString>) -> Vec<OsString> {
        command
    }

    #[expect(unsafe_code)]
    pub fn enforce(&self, command: &mut Command) {
        let (ruleset, filter) = (self.ruleset.as_raw_fd(), self.filter.clone());
        let enter = move || {
            drop_capabilities()?;
            // SAFETY: the calls take only numbers.
            unsafe {
                // What the gateway inherited from its client would be open whatever the rules.
                let on_exec = libc::CLOSE_RANGE_CLOEXEC;
                outcome(libc::syscall(libc::SYS_close_range, 3, u32::MAX, on_exec))?;
                outcome(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
                outcome(libc::syscall(libc::SYS_landlock_restrict_self, ruleset, 0))?;
            }
            seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())
        };
        // SAFETY: the closure makes only system calls, and does not allocate.
        unsafe { command.pre_exec(enter) };
    }
}

fn ruleset(reach: &Reach) -> io::Result<OwnedFd> {
    let all = AccessFs::from_all(LEAST);
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut ruleset = ruleset.handle_access(all).map_err(io::Error::other)?;
    if has_scopes() {
        ruleset = ruleset.scope(Scope::from_all(SCOPED)).map_err(io::Error::other)?;
    }
    let mut ruleset = ruleset.create().map_err(io::Error::other)?;
    let write = all & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let read = reach.read.iter().map(|it| (it.as_path(), AccessFs::from_read(LEAST)));
    let devices = DEVICES.iter().map(Path::new).filter(|it| it.exists());
    let written = reach.write.iter().map(|it| it.as_path()).chain(devices).map(|it| (it, write));
    for (path, access) in read.chain(written) {
        let explain = |error| io::Error::other(format!("opening {}: {error}", path.display()));
        ruleset =
            ruleset.add_rule(rule(path, access).map_err(explain)?).map_err(io::Error::other)?;
    }
    Option::from(ruleset).ok_or_else(|| io::Error::other("Landlock made no rules"))
}

fn rule(path: &Path, access: BitFlags<AccessFs>) -> io::Result<PathBeneath<OwnedFd>> {
    // The path had no links when it was judged, and a running server may have put one in since.
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let entry = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let is_folder = FileType::from_raw_mode(fstat(&entry)?.st_mode) == FileType::Directory;
    Ok(PathBeneath::new(
        entry,
        if is_folder { access } else { access & AccessFs::from_file(LEAST) },
    ))
}

/// With no new privileges, not even root gets them back. Does not allocate.
#[expect(unsafe_code)]
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    // The effective, permitted and inheritable sets: their low halves, then their high halves.
    let mut sets = [0u32; 6];
    // SAFETY: both arrays have the layout and the size that this version has.
    unsafe {
        outcome(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        sets = [sets[0] & KEPT_CAPABILITIES, sets[1] & KEPT_CAPABILITIES, 0, 0, 0, 0];
        outcome(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr())).map(drop)
    }
}

fn outcome(returned: impl Into<i64>) -> io::Result<i64> {
    Some(returned.into()).filter(|it| *it >= 0).ok_or_else(io::Error::last_os_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_kernel_is_refused_with_the_cause() {
        assert_eq!(judge(Ok(3)), Ok(()));
        assert!(judge(Ok(2)).unwrap_err().ends_with("this kernel has ABI 2"));
        let refusal = |code| judge(Err(io::Error::from_raw_os_error(code))).unwrap_err();
        assert!(refusal(libc::EOPNOTSUPP).contains("turned off"));
        assert!(refusal(libc::ENOSYS).contains("does not offer"));
    }
}
