//! The chores of this workspace: `cargo xtask <command>`.
#![allow(clippy::print_stdout, reason = "its output is for whoever runs it")]

mod bench;
mod compat;
mod conformance;
mod demo;
mod dist;
mod evaluate;
mod generated;
mod picture;
mod programs;
mod release;
mod secret_rules;
mod soak;
mod soak_workers;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run a backmerge and a mission in a small repository, and leave it to look at
    Demo(demo::Args),
    /// Measure px and xab beside git
    Bench(bench::Args),
    /// Kill px and xab at random moments, and check that running them again loses nothing
    Soak(soak::Args),
    /// Kill workers, their server and px, and check that each mission lands once
    SoakWorkers(soak_workers::Args),
    /// Drive px with the real agent programs, against a stand-in model
    Conformance(conformance::Args),
    /// Give a real agent some missions and conflicts with hidden tests, through px and alone
    Evaluate(evaluate::Args),
    /// Check that what each release offered, and what users stored with it, still works
    Compat(compat::Args),
    /// Write the files in schemas/ from the types
    Generate,
    /// Renew the rules for secrets from gitleaks' `config/gitleaks.toml`
    SecretRules { file: std::path::PathBuf },
    /// Check that this commit can be published, and print the commands that would do it
    ReleaseCheck,
    /// Make an archive with both programs, their completions and their manual pages
    Dist(dist::Args),
    /// Make the README's picture from the real xab
    Picture,
    /// Run a shell script, then print the peak memory of its largest process in KiB
    #[command(hide = true)]
    PeakMemory { script: String },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Demo(args) => demo::run(&args),
        Command::Bench(args) => bench::run(args),
        Command::Soak(args) => soak::run(&args),
        Command::SoakWorkers(args) => soak_workers::run(&args),
        Command::Conformance(args) => conformance::run(&args),
        Command::Evaluate(args) => evaluate::run(&args),
        Command::Compat(args) => compat::run(&args),
        Command::Generate => generated::write(),
        Command::SecretRules { file } => secret_rules::run(&file),
        Command::ReleaseCheck => release::run(),
        Command::Dist(args) => dist::run(&args),
        Command::Picture => picture::run(),
        Command::PeakMemory { script } => bench::print_peak_memory(&script),
    }
}
