#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Huge pages would double an idle gateway's heap, and gain it no speed. The crate's `no_thp`
    // feature would turn them off for the servers that the gateway starts, too.
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    wicket_gateway::cli::main()
}
