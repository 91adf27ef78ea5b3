//! Showing that a gate works in a new checkout, and that it notices broken code there.

use px_agents::store;
use px_git::{CommitId, RepoPath};
use serde::Serialize;

use super::gating;
use super::gating::Extent;
use crate::model::{Event, Gate, GateRun, PathSet, Result};
use crate::workspace::{Company, Workspaces, gate_checkout};

const SOURCES: &str = "*.{c,cc,cjs,cpp,cs,cts,ex,go,h,hpp,java,js,jsx,kt,mjs,mts,php,py,rb,rs,scala,sh,swift,ts,tsx,zig}";
/// A gate that fails only on these has not been shown to look at the project's code.
const TESTS_AND_TOOLS: [&str; 4] = [
    "**/{test,tests,testing,__tests__,spec,specs}",
    "**/{test_*,*_test.*,*.test.*,*.spec.*,test.*,conftest.py}",
    "**/{setup.py,noxfile.py,*.config.*}",
    ".*",
];
/// No language takes this for a program.
const NONSENSE: &[u8] = b")( px broke this file, to see whether the gate notices\n";

/// What an error thrown by [`throwing`] says. No source file has it in one piece.
const THROWN: &str = "px-broke-this-file";

/// A last statement that fails when the file is loaded, and that linters are told to pass over.
fn throwing(path: &RepoPath) -> Option<&'static str> {
    match path.as_path().extension()?.to_str()? {
        "py" => Some("\n\nraise SystemError(\"px-broke\" + \"-this-file\")  # noqa  # fmt: skip\n"),
        "rb" => Some("raise ['px-broke', 'this-file'].join('-') # rubocop:disable all\n"),
        "cjs" | "cts" | "js" | "jsx" | "mjs" | "mts" | "ts" | "tsx" => Some(
            "\n/* eslint-disable */\n// prettier-ignore\nthrow new Error([\"px-broke\", \"this-file\"].join(\"-\"));\n",
        ),
        _ => None,
    }
}

/// What came of trying gates on a commit.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GateTrial {
    /// The runs on the commit as it is, up to the first that failed.
    pub gates: Vec<GateRun>,
    /// Whether one fails once the source files are broken. It is not tried unless all have passed.
    pub can_fail: Option<bool>,
    /// Whether that failure came from running the code, and not from a compiler or a linter.
    pub ran_the_code: bool,
}

pub(crate) async fn run(
    workspaces: &Workspaces,
    commit: CommitId,
    gates: &[Gate],
) -> Result<GateTrial> {
    let repo = &workspaces.repo;
    let workspace = gate_checkout::for_one_trial(workspaces, commit).await?;
    let try_all =
        || gating::in_turn(workspaces, &*workspace, gates, Extent::UntilOneFails, Company::Any);
    let (runs, _) = try_all().await?;
    if runs.iter().any(|run| !run.passed) {
        return Ok(GateTrial { gates: runs, can_fail: None, ran_the_code: false });
    }
    let tree = repo.tree_of(commit)?;
    let mut scripts = Vec::new();
    for gate in gates {
        scripts.extend(gate.scripts(repo, tree)?);
    }
    let spared = PathSet::new(TESTS_AND_TOOLS)?;
    let files = repo.files(tree, &"".into())?.into_iter().filter(|(_, entry)| entry.kind.is_file());
    let mut files: Vec<RepoPath> = files.map(|(path, _)| path).collect();
    files.retain(|path| !spared.contains(path) && !scripts.contains(path));
    let sources = PathSet::new([SOURCES])?;
    if files.iter().any(|path| sources.contains(path)) {
        files.retain(|path| sources.contains(path));
    }
    workspaces.observer.emit(Event::GateOnBrokenCode { files: files.len() });
    files.iter().try_for_each(|path| workspace.checkout().ensure_no_links(path))?;
    let is_declaration = |path: &&RepoPath| path.to_string().contains(".d.");
    let loaded =
        files.iter().filter(|it| !is_declaration(it)).filter_map(|it| Some((it, throwing(it)?)));
    let loaded: Vec<_> = loaded.collect();
    let mut ran_the_code = false;
    if loaded.len() * 2 > files.len() {
        for (path, statement) in loaded {
            store::append(&workspace.path().join(path.as_path()), statement.as_bytes())?;
        }
        let (broken, _) = try_all().await?;
        ran_the_code = broken.iter().any(|run| !run.passed && run.output.contains(THROWN));
    }
    let mut can_fail = ran_the_code;
    if !can_fail {
        for path in files {
            workspace.checkout().ensure_no_links(&path)?;
            store::write(&workspace.path().join(path.as_path()), NONSENSE)?;
        }
        can_fail = try_all().await?.0.iter().any(|run| !run.passed);
    }
    Ok(GateTrial { gates: runs, can_fail: Some(can_fail), ran_the_code })
}
