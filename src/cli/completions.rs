//! `rprof completions`

use clap_complete::Shell;

use super::output::print;

/// Print a script that lets a shell complete rprof's commands and options
///
/// For bash, add `source <(rprof completions bash)` to ~/.bashrc. For zsh, save the script as
/// _rprof in a directory of $fpath. For fish, save it as ~/.config/fish/completions/rprof.fish.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(args: Args, whole: &clap::Command) -> anyhow::Result<u8> {
    // The generator would offer hidden commands too.
    let shown = whole.get_subcommands().filter(|it| !it.is_hide_set());
    let mut command = clap::Command::new("rprof")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(shown.cloned());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rprof", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(0)
}
