use px_core::Result;
use px_core::agents::sandbox::{Allowed, HostPattern, UserPath};

use crate::report::Report;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A file or folder that they may read (repeatable, like the others)
    #[arg(long, value_name = "PATH", value_parser = path)]
    read: Vec<UserPath>,
    /// One that they may write to, or a socket that they may use
    #[arg(long, value_name = "PATH", value_parser = path)]
    write: Vec<UserPath>,
    /// A host that they may reach, such as example.com, *.example.com or localhost:5432
    #[arg(long, value_parser = host)]
    host: Vec<HostPattern>,
    /// A variable of yours that they get
    #[arg(long, value_name = "NAME", value_parser = variable)]
    env: Vec<String>,
}

fn path(text: &str) -> Result<UserPath, String> {
    text.to_owned().try_into()
}

fn host(text: &str) -> Result<HostPattern, String> {
    text.to_owned().try_into()
}

fn variable(text: &str) -> Result<String, String> {
    let is_name = !text.is_empty() && !text.contains(['=', '$', ' ', ',']);
    is_name.then(|| text.to_owned()).ok_or("give one name, with no `$` and no value".into())
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Report> {
    let mut more = Allowed::default();
    more.readable = args.read;
    more.writable = args.write;
    more.hosts = args.host;
    more.env = args.env;
    let (allowed, file) = session.project()?.allow(more)?;
    let text = match &allowed.flags()[..] {
        [] => "this repository is allowed nothing beyond agents.json".into(),
        flags => format!("{}\nto take one back, edit {}", flags.join("\n"), file.display()),
    };
    Ok(Report::new(&allowed, text))
}
