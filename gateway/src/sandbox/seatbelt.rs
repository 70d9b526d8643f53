//! The Seatbelt profile for macOS's `sandbox-exec`. Paths are parameters, and never in its text.

use std::ffi::OsString;
use std::path::PathBuf;

/// Of the system's services, only those for users' names, the log and the time zone.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.boottime" "kern.hostname" "kern.maxfilesperproc"
    "kern.ngroups" "kern.secure_kernel" "kern.usrstack64" "kern.version" "vm.loadavg"
    "sysctl.proc_translated"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"
    "com.apple.logd" "com.apple.system.notification_center"))
(allow file-read-metadata)
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write-data (literal "/dev/null" "/dev/zero") (subpath "/dev/fd"))
"#;

/// The one Unix socket is that of DNS.
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket (socket-domain AF_ROUTE) (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow sysctl-read (sysctl-name-prefix "net.routetable."))
(allow mach-lookup
  (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd"
    "com.apple.dnssd.service" "com.apple.networkd" "com.apple.ocspd" "com.apple.trustd"
    "com.apple.trustd.agent"))
"#;

/// What comes between `sandbox-exec` and the command.
pub fn arguments<'a>(
    read: impl IntoIterator<Item = &'a PathBuf>,
    write: impl IntoIterator<Item = &'a PathBuf>,
    network: bool,
) -> Vec<OsString> {
    let mut profile = format!("{BASE}{}", if network { NETWORK } else { "" });
    let mut arguments = Vec::new();
    let read = read.into_iter().map(|it| (it, ""));
    let all = read.chain(write.into_iter().map(|it| (it, " file-write* file-link")));
    for (number, (path, more)) in all.enumerate() {
        profile += &format!(
            "(allow file-read* file-map-executable{more} (subpath (param \"P{number}\")))\n"
        );
        let mut parameter = OsString::from(format!("P{number}="));
        parameter.push(path);
        arguments.extend(["-D".into(), parameter]);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(network: bool) -> Vec<String> {
        let (read, write) = ([r#"/a")) (allow default"#.into()], ["/b c".into()]);
        arguments(&read, &write, network).into_iter().map(|it| it.into_string().unwrap()).collect()
    }

    #[test]
    fn paths_are_parameters_and_all_else_is_denied() {
        let texts = texts(false);
        assert_eq!(texts[..5], ["-D", r#"P0=/a")) (allow default"#, "-D", "P1=/b c", "-p"]);
        let profile = &texts[5];
        assert!(profile.starts_with("(version 1)\n(deny default)\n"));
        assert!(profile.ends_with(
            "(allow file-read* file-map-executable (subpath (param \"P0\")))\n\
             (allow file-read* file-map-executable file-write* file-link (subpath (param \"P1\")))\n"
        ));
        assert!(!profile.contains("allow default") && !profile.contains("network"));
    }

    #[test]
    fn the_network_opens_no_unix_socket_but_that_of_dns() {
        let profile = &texts(true)[5];
        let outbound: Vec<_> =
            profile.lines().filter(|it| it.contains("network-outbound")).collect();
        assert_eq!(
            outbound,
            [r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"#]
        );
        assert!(!profile.contains("network*"));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }
}
