use clap::ValueEnum;
use px_core::Result;
use serde_json::json;

use crate::report::Report;
use crate::session::Session;

const POSIX: &str = r#"px() {
    local px_file px_exit=0
    px_file=$(mktemp) || return
    PX_CD_FILE=$px_file command px "$@" || px_exit=$?
    if [ -s "$px_file" ]; then cd -- "$(cat -- "$px_file")" || px_exit=1; fi
    command rm -f -- "$px_file"
    return "$px_exit"
}
"#;

const FISH: &str = r#"function px
    set -l px_file (mktemp); or return
    PX_CD_FILE=$px_file command px $argv
    set -l px_exit $status
    if test -s $px_file
        cd (string collect <$px_file); or set px_exit 1
    end
    command rm -f -- $px_file
    return $px_exit
end
"#;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "In ~/.bashrc or ~/.zshrc:  eval \"$(px shell-init bash)\"\nIn config.fish:            px shell-init fish | source"
)]
pub(crate) struct Args {
    /// The shell
    #[arg(default_value = "bash")]
    shell: Shell,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

pub(super) async fn run(args: Args, _: &Session) -> Result<Report> {
    let script = match args.shell {
        Shell::Bash | Shell::Zsh => POSIX,
        Shell::Fish => FISH,
    };
    Ok(Report::new(json!({"script": script}), script))
}
