//! The short-lived process that makes the servers' namespace, or changes its mounts.
//!
//! A file is *covered* by a mount on it. A folder or link on the way to it is *pinned*: the kernel
//! lets nobody rename or remove what is a mount point anywhere in their namespace. The pins are
//! mounts in a hidden folder, so renames within the project cross no mount and work as before.

use std::ffi::{CString, OsString};
use std::fmt::Display;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_RDONLY, MS_REC, MS_REMOUNT, c_ulong};
use rustix::fs::{StatVfsMountFlags as Mounted, fstatvfs};
use rustix::process::geteuid;
use serde::{Deserialize, Serialize};

use super::layout::Access;
use super::walk::{Identity, identity};

/// What the binary is called when it is to be the helper.
pub const NAME: &str = "wicket-confine";

/// Any folder that every system has would do: the pins lie under it, and it looks as before.
const HIDING_PLACE: &str = "/proc/tty";

/// A folder among the pins, to mount on the others.
const EMPTY: &str = "empty";

/// What distributions include in the system's `ssh_config`.
const SSH_SETTINGS: &str = "/etc/ssh/ssh_config.d";
const SSH_CIPHERS: &str = "/etc/crypto-policies/back-ends/openssh.config";
const MAX_SSH_SETTINGS: usize = 64;

#[derive(Serialize, Deserialize)]
pub enum Order {
    Unshare,
    /// Comes once the gateway has mapped the ids. Leaves the helper in the pins' folder.
    Prepare,
    Apply(Plan),
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// The user namespace, the mount namespace and the pins' folder.
    pub descriptors: [RawFd; 3],
    pub pins: Vec<Pin>,
    /// Whether earlier pins stay, though they are not among `pins`.
    pub keeps_pins: bool,
    pub covers: Vec<Cover>,
    pub releases: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub struct Pin {
    pub path: OsString,
    pub identity: Identity,
}

#[derive(Serialize, Deserialize)]
pub struct Cover {
    pub path: OsString,
    pub access: Access,
    pub identity: Identity,
}

/// Must come before the process starts a thread.
pub fn run_if_called() -> Option<ExitCode> {
    std::env::args_os().next().filter(|name| name == NAME)?;
    for line in io::stdin().lines().map_while(Result::ok) {
        let outcome = serde_json::from_str(&line).map_err(io::Error::from).and_then(obey);
        println!("{}", serde_json::json!(outcome.map_err(|error| error.to_string())));
    }
    Some(ExitCode::SUCCESS)
}

#[expect(unsafe_code)]
fn obey(order: Order) -> io::Result<()> {
    match order {
        Order::Unshare => {
            // SAFETY: the call takes only a number.
            check(unsafe { libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS) })
                .map_err(during("making one"))
        }
        Order::Prepare => {
            // In a mount namespace of its own, a server could be rid of the mounts.
            fs::write("/proc/sys/user/max_mnt_namespaces", "0")
                .map_err(during("setting user.max_mnt_namespaces"))?;
            make_pin_folder().map_err(during("mounting"))
        }
        Order::Apply(plan) => {
            let [user, mounts, pins] = plan.descriptors;
            join(user, mounts).map_err(during("entering one"))?;
            // SAFETY: the call takes only a number.
            check(unsafe { libc::fchdir(pins) })?;
            apply(&plan)
        }
    }
}

fn make_pin_folder() -> io::Result<()> {
    let place = Path::new(HIDING_PLACE);
    let original = open(place)?;
    mount_tmpfs(place, 0, "mode=700")?;
    fs::create_dir_all(place.join("pins").join(EMPTY))?;
    std::env::set_current_dir(place.join("pins"))?;
    copy_ssh_settings(place);
    mount(&through(&original), place, MS_BIND)
}

/// Root's files seem to be nobody's here, and `ssh` refuses to include such a one. So each gets a
/// read-only copy that is the user's. A failure costs only that.
fn copy_ssh_settings(folder: &Path) {
    let included = fs::read_dir(SSH_SETTINGS).into_iter().flatten().flatten().map(|it| it.path());
    for (number, path) in included.chain([SSH_CIPHERS.into()]).take(MAX_SSH_SETTINGS).enumerate() {
        let copy = folder.join(format!("ssh-{number}"));
        let _ = fs::canonicalize(path).and_then(|path| {
            if [0, geteuid().as_raw()].contains(&fs::metadata(&path)?.uid()) {
                return Ok(());
            }
            fs::copy(&path, &copy)?;
            mount(&copy, &path, MS_BIND)?;
            restrict(&path, MS_RDONLY)
        });
    }
}

/// Does all that it can, and gives the first error.
fn apply(plan: &Plan) -> io::Result<()> {
    let mut outcome = Ok(());
    let mut note = |path: &OsString, result: io::Result<()>| {
        if outcome.is_ok() {
            outcome = result.map_err(during(format!("protecting {}", path.display())));
        }
    };
    plan.releases.iter().for_each(|path| unmount(path.as_ref()));
    plan.pins.iter().for_each(|it| note(&it.path, pin(it)));
    plan.covers.iter().for_each(|it| note(&it.path, cover(it)));
    for name in fs::read_dir(".")?.flatten().map(|entry| PathBuf::from(entry.file_name())) {
        let is_wanted = plan.pins.iter().any(|pin| slot(pin) == name);
        if name != Path::new(EMPTY) && !is_wanted && !(plan.keeps_pins && is_pinned(&name)?) {
            free(&name);
        }
    }
    outcome
}

fn slot(Pin { identity: (device, inode), .. }: &Pin) -> PathBuf {
    format!("{device}-{inode}").into()
}

/// Mounts the entry on a slot and something else on that, which makes the entry a mount point.
fn pin(pin: &Pin) -> io::Result<()> {
    let Some((entry, metadata)) = find(pin.path.as_ref(), pin.identity)? else { return Ok(()) };
    let slot = slot(pin);
    if is_pinned(&slot)? {
        return Ok(());
    }
    free(&slot);
    let lid = if metadata.is_dir() {
        fs::create_dir(&slot).map(|()| EMPTY)?
    } else {
        File::create(&slot).map(|_| "/dev/null")?
    };
    // A folder with the system's mounts under it can be bound only together with them.
    mount(&through(&entry), &slot, MS_BIND)
        .or_else(|_| mount(&through(&entry), &slot, MS_BIND | MS_REC))?;
    mount(Path::new(lid), &through(&open(&slot)?), MS_BIND)
}

/// The lid comes off when the entry is removed from outside.
fn is_pinned(slot: &Path) -> io::Result<bool> {
    let Ok(top) = fs::symlink_metadata(slot) else { return Ok(false) };
    let lid = fs::metadata(if top.is_dir() { EMPTY } else { "/dev/null" })?;
    Ok(identity(&top) == identity(&lid))
}

fn free(slot: &Path) {
    unmount(slot);
    unmount(slot);
    let _ = fs::remove_dir(slot).or_else(|_| fs::remove_file(slot));
}

fn cover(Cover { path, access, identity: expected }: &Cover) -> io::Result<()> {
    let path = Path::new(path);
    let Some((entry, metadata)) = find(path, *expected)? else { return Ok(()) };
    match access {
        Access::ReadOnly if fstatvfs(&entry)?.f_flag.contains(Mounted::RDONLY) => Ok(()),
        Access::ReadOnly => {
            mount(&through(&entry), &through(&entry), MS_BIND | MS_REC)?;
            restrict(path, MS_RDONLY)
        }
        Access::Hidden if metadata.is_dir() => mount_tmpfs(&through(&entry), MS_RDONLY, "mode=0"),
        // Not even root can open a device on a mount that allows none.
        Access::Hidden => {
            mount(Path::new("/dev/null"), &through(&entry), MS_BIND)?;
            restrict(path, MS_RDONLY | MS_NODEV)
        }
    }
}

/// Adds flags to the mount at `path`. The kernel refuses a change that leaves out one that it has.
fn restrict(path: &Path, more: c_ulong) -> io::Result<()> {
    let top = open(path)?;
    let present = fstatvfs(&top)?.f_flag;
    let kept =
        [(Mounted::NODEV, MS_NODEV), (Mounted::NOEXEC, MS_NOEXEC), (Mounted::NOSUID, MS_NOSUID)];
    let flags =
        kept.iter().filter(|(it, _)| present.contains(*it)).fold(more, |all, it| all | it.1);
    mount(Path::new("none"), &through(&top), MS_REMOUNT | MS_BIND | flags)
}

/// Gives none if the entry is hidden already, or has just been replaced, which the gateway will see.
fn find(path: &Path, expected: Identity) -> io::Result<Option<(File, Metadata)>> {
    match open(path).and_then(|entry| Ok((entry.metadata()?, entry))) {
        Ok((metadata, entry)) => Ok((identity(&metadata) == expected).then_some((entry, metadata))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The entry itself, also if it is a link.
fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path)
}

fn through(entry: &File) -> PathBuf {
    format!("/proc/self/fd/{}", entry.as_raw_fd()).into()
}

fn mount(source: &Path, target: &Path, flags: c_ulong) -> io::Result<()> {
    mount_with(source, target, flags, "")
}

fn mount_tmpfs(target: &Path, flags: c_ulong, options: &str) -> io::Result<()> {
    mount_with(Path::new("tmpfs"), target, flags, options)
}

/// The source serves as the type too, which the kernel ignores in a bind or a remount.
#[expect(unsafe_code)]
fn mount_with(source: &Path, target: &Path, flags: c_ulong, options: &str) -> io::Result<()> {
    let (source, target, options) = (c_path(source)?, c_path(target)?, CString::new(options)?);
    // SAFETY: each pointer is to a string that ends with a zero and outlives the call.
    check(unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            source.as_ptr(),
            flags,
            options.as_ptr().cast(),
        )
    })
}

/// There may be nothing to remove, and the system's own mounts are locked.
#[expect(unsafe_code)]
fn unmount(path: &Path) {
    if let Ok(path) = c_path(path) {
        // SAFETY: the pointer is to a string that ends with a zero and outlives the call.
        unsafe { libc::umount2(path.as_ptr(), libc::MNT_DETACH | libc::UMOUNT_NOFOLLOW) };
    }
}

/// Does not allocate.
#[expect(unsafe_code)]
pub fn join(user: RawFd, mounts: RawFd) -> io::Result<()> {
    // SAFETY: the calls take only numbers.
    unsafe {
        check(libc::setns(user, libc::CLONE_NEWUSER))?;
        check(libc::setns(mounts, libc::CLONE_NEWNS))
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn check(returned: libc::c_int) -> io::Result<()> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn during(step: impl Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{step}: {error}"))
}
