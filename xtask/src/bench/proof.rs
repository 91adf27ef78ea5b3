//! `px prove` on the real commits of a project, and on a fault with each of several covers.
//!
//! It lists each commit that gets a finding. Whether that is a false alarm takes a reader.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use px_tests::{Dir, World};
use serde_json::Value;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The repository; it is only read
    git_dir: PathBuf,
    /// Its gate. That gets your PATH and HOME, for its toolchain
    #[arg(long)]
    command: String,
    /// The command that prepares a checkout
    #[arg(long)]
    setup_command: Option<String>,
    /// How many of the latest commits to replay
    #[arg(long, default_value_t = 60)]
    commits: usize,
    /// Only commits that change one of these paths
    #[arg(long = "path")]
    paths: Vec<String>,
    /// A shell command that breaks the latest commit's code
    #[arg(long, requires = "covers")]
    fault: Option<String>,
    /// One that then has the gate exit with 0 all the same
    #[arg(long = "cover", requires = "fault")]
    covers: Vec<String>,
}

pub(super) fn run(world: &World, args: &Args) -> Result<()> {
    let git_dir = args.git_dir.canonicalize().context("cannot find the repository")?;
    world.root.with("FROM", git_dir).sh(r#"git clone --quiet "$FROM" project"#);
    let mut project = world.root.at("project");
    for name in ["PATH", "HOME"] {
        project = project.with(name, std::env::var_os(name).context("PATH and HOME must be set")?);
    }
    project.sh("git config user.name Test; git config user.email test@example.com");
    let px = world.root.path.join("bin/px");
    let prove = |commit: &str| -> Result<Value> {
        let mut command = project.command(&px);
        command.args(["prove", commit, "--json", "--command", &args.command]);
        command.args(args.setup_command.iter().flat_map(|it| ["--setup-command", it]));
        let report: Value = serde_json::from_slice(&command.output()?.stdout)?;
        ensure!(report["findings"].is_array(), "{commit}: {report}");
        Ok(report)
    };

    let mut list = project.command("git");
    list.args([
        "rev-list",
        "--no-merges",
        "--reverse",
        "-n",
        &args.commits.to_string(),
        "HEAD",
        "--",
    ]);
    let commits = String::from_utf8(list.args(&args.paths).output()?.stdout)?;
    let [mut clean, mut found, mut red, mut rerun] = [0; 4];
    for commit in commits.lines() {
        let report = prove(commit)?;
        let count = match report["findings"][0]["kind"].as_str() {
            None => &mut clean,
            Some("gate-fails") => &mut red,
            Some(_) => &mut found,
        };
        *count += 1;
        rerun += usize::from(report["testFiles"][0].is_string());
        print_findings(&project, commit, &report);
    }
    println!(
        "{} commits pass their gate, and {red} do not. {found} get a finding; the base's tests ran again on {rerun}",
        clean + found
    );

    let Some(fault) = &args.fault else { return Ok(()) };
    let tip = project.id("HEAD");
    let passes = || -> Result<bool> {
        let gate = format!("{}\n{}", args.setup_command.as_deref().unwrap_or(":"), args.command);
        Ok(project.command("sh").args(["-c", &gate]).output()?.status.success())
    };
    let plant = || project.sh(&format!("git checkout -qf {tip}; git clean -qfdx; {fault}"));
    plant();
    ensure!(!passes()?, "the gate does not notice the fault");
    let mut caught = 0;
    for cover in &args.covers {
        plant();
        project.sh(cover);
        let commit = project.commit("Planted", &[]);
        ensure!(passes()?, "the gate alone fails under this cover: {cover}");
        let finding = &prove(&commit)?["findings"][0];
        let line = finding["detail"].as_str().and_then(|it| it.lines().next());
        caught += usize::from(line.is_some());
        println!("  {}: {cover}", line.unwrap_or("MISSED"));
    }
    println!("{caught} of {} covers are caught", args.covers.len());
    Ok(())
}

fn print_findings(project: &Dir, commit: &str, report: &Value) {
    let findings = report["findings"].as_array().into_iter().flatten();
    for (number, detail) in findings.filter_map(|it| it["detail"].as_str()).enumerate() {
        if number == 0 {
            println!("{}", project.git(&format!("log -1 --format='%h %s' {commit}")));
        }
        println!("  {}", detail.lines().next().unwrap_or_default());
    }
}
