//! `completions`: tab completion for a shell.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Status, term};

/// Print the script that gives a shell tab completion
#[derive(clap::Args)]
#[command(after_help = "\
Load it from the shell's start-up file:
  bash        source <(dsh-session completions bash)
  zsh         source <(dsh-session completions zsh)
  fish        dsh-session completions fish | source
  elvish      eval (dsh-session completions elvish | slurp)
  PowerShell  dsh-session completions powershell | Out-String | iex")]
pub struct Args {
    /// The shell to write the script for
    shell: Shell,
}

pub fn run(args: &Args) -> Status {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "dsh-session", &mut script);
    term::print_raw(&String::from_utf8_lossy(&script));
    Status::Fine
}
