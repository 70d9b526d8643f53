//! What the system tells about other processes: by `/proc`, or by `libproc` on macOS.

pub use system::{all, arguments, children, folder, group_and_session, program};

#[cfg(not(target_os = "macos"))]
mod system {
    use std::fs;
    use std::path::PathBuf;

    use rustix::process::Pid;

    pub fn all() -> Vec<u32> {
        let everyone = fs::read_dir("/proc").into_iter().flatten().flatten();
        everyone.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn children(id: u32) -> Vec<u32> {
        let threads = fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten();
        let lists: String =
            threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
    }

    /// From `/proc`, since rustix's `getsid` cannot take the 0 that a kernel thread has.
    pub fn group_and_session(id: u32) -> Option<(Pid, Pid)> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name comes first, and may hold anything.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut numbers =
            after_name.split_whitespace().skip(2).map(|it| Pid::from_raw(it.parse().ok()?));
        Some((numbers.next()??, numbers.next()??))
    }

    /// The program's name comes first.
    pub fn arguments(id: u32) -> Option<Vec<String>> {
        let line = fs::read_to_string(format!("/proc/{id}/cmdline")).ok()?;
        Some(line.split('\0').map(Into::into).collect())
    }

    pub fn folder(id: u32) -> Option<PathBuf> {
        Some(format!("/proc/{id}/cwd").into())
    }

    pub fn program(id: u32) -> Option<PathBuf> {
        Some(format!("/proc/{id}/exe").into())
    }
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
mod system {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use libc::{c_int, c_void};
    use rustix::process::Pid;

    /// The most processes in one list.
    const MAX_PROCESSES: usize = 16 << 10;

    /// The system's own limit on a process's arguments and environment.
    const MAX_ARGUMENT_BYTES: usize = 1 << 20;

    /// `fill` takes a buffer and its size in bytes, and gives a number of ids.
    fn list(fill: impl FnOnce(*mut c_void, c_int) -> c_int) -> Vec<u32> {
        let mut ids = vec![0u32; MAX_PROCESSES];
        let count = fill(ids.as_mut_ptr().cast(), size_of::<[u32; MAX_PROCESSES]>() as c_int);
        ids.truncate(count.try_into().unwrap_or(0));
        // To the system calls, 0 means the caller.
        ids.retain(|id| *id != 0);
        ids
    }

    pub fn all() -> Vec<u32> {
        // SAFETY: the buffer has the size that is given.
        list(|buffer, size| unsafe { libc::proc_listallpids(buffer, size) })
    }

    pub fn children(id: u32) -> Vec<u32> {
        // SAFETY: the buffer has the size that is given.
        list(|buffer, size| unsafe { libc::proc_listchildpids(id.cast_signed(), buffer, size) })
    }

    pub fn group_and_session(id: u32) -> Option<(Pid, Pid)> {
        let id = id.cast_signed();
        // SAFETY: the calls take only numbers.
        let (group, session) = unsafe { (libc::getpgid(id), libc::getsid(id)) };
        Pid::from_raw(group.max(0)).zip(Pid::from_raw(session.max(0)))
    }

    pub fn arguments(id: u32) -> Option<Vec<String>> {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, id.cast_signed()];
        let (mut bytes, mut size) = (vec![0u8; MAX_ARGUMENT_BYTES], MAX_ARGUMENT_BYTES);
        let (buffer, nothing) = (bytes.as_mut_ptr().cast(), std::ptr::null_mut());
        // SAFETY: the name and the buffer have the sizes that are given.
        let outcome = unsafe { libc::sysctl(name.as_mut_ptr(), 3, buffer, &mut size, nothing, 0) };
        // Their number, the program's path and some padding come first, and the environment last.
        let (count, rest) = bytes.get(..size).filter(|_| outcome == 0)?.split_first_chunk()?;
        let words = rest.split(|byte| *byte == 0).skip(1).skip_while(|word| word.is_empty());
        let words = words.take(u32::from_ne_bytes(*count) as usize);
        Some(words.map(|word| String::from_utf8_lossy(word).into_owned()).collect())
    }

    pub fn folder(id: u32) -> Option<PathBuf> {
        let size = size_of::<libc::proc_vnodepathinfo>() as c_int;
        // SAFETY: the struct holds only numbers, and has the size that is given.
        let info = unsafe {
            let mut info: libc::proc_vnodepathinfo = std::mem::zeroed();
            let (kind, buffer) = (libc::PROC_PIDVNODEPATHINFO, (&raw mut info).cast());
            (libc::proc_pidinfo(id.cast_signed(), kind, 0, buffer, size) == size).then_some(info)?
        };
        let letters = info.pvi_cdir.vip_path.as_flattened().iter();
        path(&letters.map(|it| it.cast_unsigned()).collect::<Vec<_>>())
    }

    pub fn program(id: u32) -> Option<PathBuf> {
        let mut bytes = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
        let (buffer, size) = (bytes.as_mut_ptr().cast(), bytes.len() as u32);
        // SAFETY: the buffer has the size that is given.
        let length = unsafe { libc::proc_pidpath(id.cast_signed(), buffer, size) };
        path(&bytes).filter(|_| length > 0)
    }

    fn path(bytes: &[u8]) -> Option<PathBuf> {
        Some(OsStr::from_bytes(CStr::from_bytes_until_nul(bytes).ok()?.to_bytes()).into())
    }
}
