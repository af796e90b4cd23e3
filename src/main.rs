mod cli;

use std::process::ExitCode;

/// Much is allocated on one thread and freed on another, which the system's allocators do slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run().into()
}
