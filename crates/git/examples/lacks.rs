//! Lists the commits of one branch that another lacks.
//!
//! `cargo run -p px-git --example lacks -- <repository> <source> <target>`

use std::io::Write;

use px_git::{CompareOptions, Repo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [path, source, target] = &args[..] else {
        return Err("usage: lacks <repository> <source> <target>".into());
    };
    let repo = Repo::open(path.as_ref(), std::env::vars_os())?;
    let source = repo.resolve(source)?;
    let target = repo.resolve(target)?;
    for entry in repo.compare(source, target, &CompareOptions::default())?.commits {
        if !entry.presence.is_present() {
            writeln!(std::io::stdout(), "{} {}", entry.commit.id.short(), entry.commit.subject())?;
        }
    }
    Ok(())
}
