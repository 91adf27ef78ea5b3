use px_core::ecosystem::{Ecosystem, MemberStatus};
use px_core::{Result, frontend};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Write an empty ecosystem.json in this folder
    Init {
        /// Its name [default: this folder's]
        name: Option<String>,
    },
    /// Make a repository a member
    Add {
        /// Its checkout
        path: String,
        /// Its id [default: its folder's name]
        #[arg(long)]
        id: Option<String>,
        /// Its role
        #[arg(long, default_value = "other", value_parser = ["platform", "client", "library", "infra", "bench", "other"])]
        role: String,
        /// A member that it depends on (repeatable)
        #[arg(long, value_name = "ID")]
        depends_on: Vec<String>,
    },
    /// List the members, with their branches and waiting handoffs
    Status,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let ecosystem = Ecosystem::open(&session.context)?;
    Ok(match args.action.unwrap_or(Action::Status) {
        Action::Init { name } => {
            let path = ecosystem.init(name.as_deref())?;
            Report::new(
                json!({}),
                format!("wrote {}\nNext: px ecosystem add <path>", path.display()),
            )
            .with("path", path.to_string_lossy())
        }
        Action::Add { path, id, role, depends_on } => {
            let id = ecosystem.add(&path, id.as_deref(), &role, &depends_on)?;
            Report::new(json!({"id": id}), format!("{id} is a member"))
        }
        Action::Status => {
            let status = ecosystem.status()?;
            let table = frontend::table(
                ["MEMBER", "ROLE", "BRANCH", "HANDOFFS", "PATH"],
                status.members.iter().map(row),
            );
            Report::new(&status, format!("{} in {}\n\n{table}", status.name, status.root.display()))
        }
    })
}

fn row(member: &MemberStatus) -> [String; 5] {
    let branch = member.branch.as_ref().map(ToString::to_string).unwrap_or_default();
    [
        member.id.clone(),
        member.role.clone().unwrap_or_default(),
        branch + if member.dirty { " (uncommitted changes)" } else { "" },
        member.handoffs.to_string(),
        member
            .path
            .as_ref()
            .map_or("not on this machine".into(), |path| path.display().to_string()),
    ]
}
