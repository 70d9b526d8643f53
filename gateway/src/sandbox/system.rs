//! The system's own folders, which every sandbox may read.

use std::path::Path;

use super::reach::Reach;

/// Their other folders hold people's work, such as `/usr/src/app` and Homebrew's `var`.
const PREFIXES: &[&str] =
    &["/", "/usr", "/usr/local", "/opt/homebrew", "/opt/local", "/home/linuxbrew/.linuxbrew"];

const IN_PREFIXES: &[&str] = &[
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "libexec",
    "share",
    "include",
    "etc",
    "ssl",
    "Cellar",
    "Frameworks",
];

#[cfg(not(target_os = "macos"))]
const FOLDERS: &[&str] = &[
    "/nix/store",
    "/proc",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
    "/var/lib/ca-certificates",
    // It is often a link, to a file that is replaced when the network changes.
    "/etc/resolv.conf",
    "/run/resolvconf",
    "/run/systemd/resolve",
];

/// Not all of `/System`, since the user's files are also under `/System/Volumes/Data`.
#[cfg(target_os = "macos")]
const FOLDERS: &[&str] = &[
    "/Applications/Xcode.app",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/etc/resolv.conf",
    "/nix/store",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

const CERTIFICATE_VARIABLES: &[&str] = &[
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

pub fn allow(reach: &mut Reach) {
    PREFIXES.iter().for_each(|prefix| reach.allow_in(Path::new(prefix), IN_PREFIXES));
    FOLDERS.iter().for_each(|folder| reach.allow(folder));
    if reach.network {
        for name in CERTIFICATE_VARIABLES {
            reach.variable(name).into_iter().for_each(|path| reach.allow(path));
        }
    }
}
