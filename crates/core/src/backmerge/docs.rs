//! Choosing which of a project's documents each commit's prompts get.

use std::collections::HashSet;

use px_agents::store;
use px_git::{RepoPath, SourceCommit};
use px_review::PathSet;
use serde::Serialize;

use super::planned::Planned;
use crate::Result;
use crate::shared::settings::{Place, UserSide};

const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const DOC_FOLDERS: [&str; 2] = ["ai-docs", "docs"];
const DOC_ENDINGS: [&str; 5] = ["md", "mdx", "txt", "rst", "adoc"];

/// A document for a prompt. One that is over the budget is only named.
#[derive(Serialize)]
pub(super) struct Doc {
    pub(super) path: RepoPath,
    pub(super) text: Option<String>,
}

struct Route {
    paths: PathSet,
    /// Each is a sequence of words.
    keywords: Vec<Vec<String>>,
    docs: Vec<RepoPath>,
}

pub(super) struct Documents {
    pub(super) side: UserSide,
    always: Vec<RepoPath>,
    configured: Vec<Route>,
    /// Documents that were found, each with the words of its name.
    discovered: Vec<(RepoPath, Vec<String>)>,
    budget: usize,
}

impl Documents {
    /// Documents come from the target, which they describe, or else from the user's checkout.
    pub(super) fn discover(plan: &Planned) -> Result<Self> {
        let repo = &plan.repo;
        let config = &plan.config;
        let tree = repo.tree_of(plan.target)?;
        let checkout = repo.opened_checkout().map(|checkout| Place::Folder(checkout.path().into()));
        let side = UserSide::new(
            &plan.context,
            repo,
            [Some(Place::Tree(tree, plan.target_ref.clone())), checkout],
        );
        let existing =
            |names: &mut dyn Iterator<Item = &str>, must_exist: bool| -> Result<Vec<_>> {
                let mut found = Vec::new();
                for path in names.map(|name| RepoPath::from(name.trim())) {
                    let inside = path.as_path().components().all(|part| part.as_os_str() != "..");
                    if inside && side.read(&[path.as_path()])?.is_some() {
                        found.push(path);
                    } else if must_exist {
                        plan.context.warn(format!(
                            "the config names the document {path}, which does not exist"
                        ));
                    }
                }
                Ok(found)
            };

        let mut always = existing(&mut config.instruction_files.iter().map(String::as_str), true)?;
        always.extend(existing(&mut INSTRUCTION_FILES.into_iter(), false)?);
        let mut configured = Vec::new();
        for route in &config.doc_routes {
            configured.push(Route {
                paths: PathSet::new(&route.path_globs)?,
                keywords: route.keywords.iter().map(|keyword| words(keyword)).collect(),
                docs: existing(&mut route.docs.iter().map(String::as_str), true)?,
            });
        }
        let mut discovered = Vec::new();
        for folder in DOC_FOLDERS {
            for (path, _) in repo.files(tree, &folder.into())? {
                let file = path.as_path();
                let is_doc =
                    file.extension().is_some_and(|end| DOC_ENDINGS.iter().any(|e| end == *e));
                let name = words(&file.file_stem().unwrap_or_default().to_string_lossy());
                if is_doc && !name.is_empty() && !configured.iter().any(|r| r.docs.contains(&path))
                {
                    discovered.push((path, name));
                }
            }
        }
        Ok(Self { side, always, configured, discovered, budget: config.doc_budget_bytes })
    }

    /// The documents for a commit, the most important first: instruction files, configured
    /// routes, then those whose name occurs in its subject or its paths.
    pub(super) fn route(&self, source: &SourceCommit) -> Vec<RepoPath> {
        let message = words(&source.commit.text());
        let routed = self.configured.iter().filter(|route| {
            let mentions = |keyword: &Vec<String>| {
                !keyword.is_empty() && message.windows(keyword.len()).any(|words| words == keyword)
            };
            source.changes.iter().any(|change| route.paths.contains(&change.path))
                || route.keywords.iter().any(mentions)
        });
        let paths = source.changes.iter().flat_map(|change| words(&change.path.to_string()));
        let topic: HashSet<_> = paths.chain(words(&source.commit.subject())).collect();
        let named =
            self.discovered.iter().filter(|(_, name)| name.iter().all(|w| topic.contains(w)));

        let mut seen = HashSet::new();
        let docs = self.always.iter().chain(routed.flat_map(|route| &route.docs));
        docs.chain(named.map(|(path, _)| path)).filter(|path| seen.insert(*path)).cloned().collect()
    }

    /// Reads documents whole, for as long as the budget lasts.
    pub(super) fn read(&self, paths: &[RepoPath]) -> Result<Vec<Doc>> {
        let mut room = self.budget;
        let mut docs = Vec::new();
        for path in paths {
            let bytes = self.side.read(&[path.as_path()])?.map(|(_, bytes)| bytes);
            let bytes = bytes.filter(|bytes| bytes.len() <= room);
            room -= bytes.as_ref().map_or(0, Vec::len);
            docs.push(Doc {
                path: path.clone(),
                text: bytes.map(|bytes| store::decode(&bytes).into()),
            });
        }
        Ok(docs)
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
