//! Tells whether a program that writes a file has finished, where the system can.

#[cfg(target_os = "linux")]
pub use linux::Writers;

#[cfg(not(target_os = "linux"))]
#[derive(Default, Debug)]
pub struct Writers {}

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub fn is_at_work(&mut self, _: &std::path::Path) -> bool {
        false
    }

    pub fn catch_up(&mut self) {}
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::ffi::CString;
    use std::fs::{self, File};
    use std::mem::MaybeUninit;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    /// The libc crate lacks it for most targets.
    const F_SETSIG: libc::c_int = 10;

    /// NFS, CIFS and SMB2, which refuse a lease for reasons of their own.
    const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];

    /// The most files in the watched folders that are remembered as open.
    const MAX_OPEN: usize = 4096;

    /// Asks by a lease. Only a file's owner gets one, so for others' files it follows the events
    /// in their folder, from the first time that it is asked about them.
    #[derive(Default, Debug)]
    pub struct Writers {
        events: Option<OwnedFd>,
        /// By folder and name, with whether anything was written yet.
        open: HashMap<(i32, CString), bool>,
    }

    impl Writers {
        pub fn is_at_work(&mut self, path: &Path) -> bool {
            by_lease(path).or_else(|| self.by_events(path)).unwrap_or(false)
        }

        fn by_events(&mut self, path: &Path) -> Option<bool> {
            let path = fs::canonicalize(path).ok()?;
            if self.events.is_none() {
                self.events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            }
            let wanted = WatchFlags::CREATE
                | WatchFlags::MODIFY
                | WatchFlags::CLOSE_WRITE
                | WatchFlags::MOVE
                | WatchFlags::DELETE
                | WatchFlags::EXCL_UNLINK;
            let folder = inotify::add_watch(self.events.as_ref()?, path.parent()?, wanted).ok()?;
            // A file that is mounted by itself has no events in this folder.
            let own = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
            let file = inotify::add_watch(self.events.as_ref()?, &path, own).ok()?;
            self.catch_up();
            if self.open.contains_key(&(file, CString::default())) {
                return Some(true);
            }
            let name = CString::new(path.file_name()?.as_bytes()).ok()?;
            // A new hard link is created too, and never closed.
            Some(*self.open.get(&(folder, name))? || fs::metadata(&path).ok()?.len() == 0)
        }

        /// To be called often, so that the kernel's queue of events does not overflow.
        pub fn catch_up(&mut self) {
            let Some(events) = &self.events else { return };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(events, &mut buffer);
            while let Ok(event) = reader.next() {
                let kind = event.events();
                if kind.contains(ReadFlags::QUEUE_OVERFLOW) || self.open.len() >= MAX_OPEN {
                    self.open.clear();
                }
                if kind.contains(ReadFlags::ISDIR) {
                    continue;
                }
                let file = (event.wd(), event.file_name().unwrap_or_default().to_owned());
                if kind.intersects(ReadFlags::CREATE | ReadFlags::MODIFY) {
                    self.open.insert(file, kind.contains(ReadFlags::MODIFY));
                } else {
                    self.open.remove(&file);
                }
            }
        }
    }

    /// The kernel refuses a read lease on a file that is open for writing.
    #[expect(unsafe_code)]
    fn by_lease(path: &Path) -> Option<bool> {
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        if NETWORK_FILE_SYSTEMS.contains(&(rustix::fs::fstatfs(&file).ok()?.f_type as u32)) {
            return None;
        }
        // SAFETY: the calls take only numbers.
        let set = |what, to: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), what, to) } == 0;
        // A writer that comes during the lease causes a signal, and the usual one would be fatal.
        if !set(F_SETSIG, libc::SIGURG) {
            return None;
        }
        if set(libc::F_SETLEASE, libc::F_RDLCK) {
            set(libc::F_SETLEASE, libc::F_UNLCK);
            return Some(false);
        }
        (std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)).then_some(true)
    }

    #[cfg(test)]
    mod tests {
        use std::io::Write;

        use super::*;

        #[test]
        fn events_tell_of_a_writer_in_another_folder() {
            let [here, there] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let [path, other] = [&here, &there].map(|folder| folder.path().join("policy"));
            fs::write(&path, "old").unwrap();
            fs::hard_link(&path, &other).unwrap();
            let mut writers = Writers::default();
            assert_ne!(writers.by_events(&path), Some(true));
            let mut file = File::create(&other).unwrap();
            file.write_all(b"half").unwrap();
            assert_eq!(writers.by_events(&path), Some(true));
        }

        #[test]
        fn events_tell_of_a_writer_where_there_is_no_lease() {
            let folder = tempfile::tempdir().unwrap();
            let [path, draft] = ["policy", "draft"].map(|name| folder.path().join(name));
            fs::write(&path, "old").unwrap();
            let mut writers = Writers::default();
            let mut is_at_work = || writers.by_events(&path).unwrap_or(false);
            assert!(!is_at_work());

            let mut file = File::create(&path).unwrap();
            file.write_all(b"half").unwrap();
            assert!(is_at_work());
            fs::write(&draft, "whole").unwrap();
            fs::rename(&draft, &path).unwrap();
            file.write_all(b"to the replaced file").unwrap();
            assert!(!is_at_work());

            fs::remove_file(&path).unwrap();
            let mut file = File::create(&path).unwrap();
            assert!(is_at_work());
            file.write_all(b"whole").unwrap();
            drop(file);
            // A process that another test is starting may hold a copy of the descriptor for a moment.
            assert!((0..2000).any(|_| {
                std::thread::sleep(std::time::Duration::from_millis(10));
                !is_at_work()
            }));
        }
    }
}
