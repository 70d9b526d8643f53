//! The system calls that lead out of a sandbox, and that Landlock does not see on every kernel.

use std::collections::BTreeMap;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, NETLINK_ROUTE, SOCK_DGRAM, SOCK_RAW, c_int};
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule,
    TargetArch,
};

const REFUSED: &[libc::c_long] = &[
    // A ring makes sockets and connects them with no further system call.
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    // The user's keyring.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Other programs' shared memory and queues, which have no path.
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
    // Watching other programs.
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
];

/// A socket's type, without its flags.
const TYPE: SeccompCmpOp = MaskedEq(0xf);

/// The x32 ABI passes for x86-64, and has this bit in each call's number.
const X32: i64 = 0x4000_0000;
const X32_IOCTL: i64 = 514;

#[expect(unsafe_code)]
pub fn check() -> Result<(), String> {
    architecture().map_err(|_| "it cannot filter system calls on this kind of processor")?;
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: the call reads one number, which outlives it.
    let found =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &action) };
    let error = std::io::Error::last_os_error();
    if found == 0 { Ok(()) } else { Err(format!("it needs seccomp filters: {error}")) }
}

fn architecture() -> Result<TargetArch, BackendError> {
    std::env::consts::ARCH.try_into()
}

/// A call of another architecture, such as a 32-bit program's, ends the process.
pub fn filter(network: bool) -> Result<BpfProgram, BackendError> {
    let mut rules: BTreeMap<i64, _> = REFUSED.iter().map(|it| (*it, Vec::new())).collect();
    // Unix sockets are refused either way: Docker's or tmux's would run anything for the server.
    // Routing sockets only tell the machine's addresses, which DNS look-ups ask for.
    let sockets = [
        rule(&[(0, Ne, AF_INET), (0, Ne, AF_INET6), (0, Ne, AF_NETLINK)])?,
        rule(&[(0, Eq, AF_NETLINK), (2, Ne, NETLINK_ROUTE)])?,
    ];
    rules.insert(libc::SYS_socket, if network { sockets.into() } else { Vec::new() });
    // One of a pair of datagram sockets can send to any address, and a raw one is the same.
    let pairs = [(0, Ne, AF_UNIX), (1, TYPE, SOCK_DGRAM), (1, TYPE, SOCK_RAW)];
    rules.insert(libc::SYS_socketpair, any_of(pairs)?);
    // Typing into the terminal that is its standard error.
    let typing = any_of([libc::TIOCSTI, libc::TIOCLINUX].map(|it| (1, Eq, it as c_int)))?;
    rules.insert(libc::SYS_ioctl, typing.clone());
    // Setting another process's limits, which can end it.
    let limits =
        vec![SeccompCondition::new(0, Dword, Ne, 0)?, SeccompCondition::new(2, Qword, Ne, 0)?];
    rules.insert(libc::SYS_prlimit64, vec![SeccompRule::new(limits)?]);
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = rules.keys().map(|it| (it | X32, Vec::new())).collect();
        rules.extend(twins.into_iter().chain([(X32_IOCTL | X32, typing)]));
    }
    let refusal = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, architecture()?)?.try_into()
}

/// An argument's place, and what it is compared with.
type Condition = (u8, SeccompCmpOp, c_int);

fn rule(all: &[Condition]) -> Result<SeccompRule, BackendError> {
    let condition = |(at, comparison, value): &Condition| {
        SeccompCondition::new(*at, Dword, comparison.clone(), value.cast_unsigned().into())
    };
    SeccompRule::new(all.iter().map(condition).collect::<Result<_, _>>()?)
}

fn any_of(
    conditions: impl IntoIterator<Item = Condition>,
) -> Result<Vec<SeccompRule>, BackendError> {
    conditions.into_iter().map(|it| rule(&[it])).collect()
}
