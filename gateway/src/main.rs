#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Huge pages would double an idle gateway's heap, and gain it no speed. This runs before `main`,
/// by which time the heap is mapped. The allocator's `no_thp` feature would turn them off for the
/// servers that the gateway starts, too.
#[cfg(target_os = "linux")]
#[used]
#[expect(unsafe_code)]
// SAFETY: it only sets a number in the allocator, which needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
static WITHOUT_HUGE_PAGES: extern "C" fn() = {
    extern "C" fn set() {
        mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    }
    set
};

fn main() -> std::process::ExitCode {
    wicket_gateway::cli::main()
}
