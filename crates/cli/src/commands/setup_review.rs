use clap::ValueEnum;
use px_core::Result;
use px_core::mission::{Provider, ReviewSetup};
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Forgejo's token comes from FORGEJO_TOKEN or FORGEJO_TOKEN_FILE; GitHub and GitLab use the login of gh and glab.\n\
px pushes each mission to the remote, and without --pr its base too, unless that is protected."
)]
pub(crate) struct Args {
    /// The kind of forge [default: the configured one, or forgejo]
    #[arg(long)]
    provider: Option<Kind>,
    /// The address of its server; GitHub and GitLab need one only for your own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The repository there, which must exist
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The name of the git remote [default: review]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The remote's address, if it is not the repository's page with .git
    #[arg(long, value_name = "URL")]
    remote_url: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Kind {
    #[value(alias = "gitea")]
    Forgejo,
    Github,
    Gitlab,
    None,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut wanted = ReviewSetup::default();
    wanted.provider = args.provider.map(|kind| match kind {
        Kind::Forgejo => Provider::Forgejo,
        Kind::Github => Provider::Github,
        Kind::Gitlab => Provider::Gitlab,
        Kind::None => Provider::None,
    });
    wanted.base_url = args.base_url;
    wanted.repo = args.repo;
    wanted.remote = args.remote;
    wanted.remote_url = args.remote_url;
    let url = session.project()?.setup_review(&wanted).await?;
    let text = url
        .as_ref()
        .map_or("Reviews stay local.".into(), |url| format!("Missions are pushed to {url}"));
    Ok(Report::new(json!({"remoteUrl": url}), text))
}
