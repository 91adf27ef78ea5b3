//! Having the tests of the base judge any commits, whoever wrote them. It needs no agent.

use std::collections::BTreeSet;

use px_git::{CommitId, Repo};
use px_review::{Candidate, Proof, ProofFinding, Purpose, Scratch};
use serde_json::{Value, json};

use crate::shared::change_loop;
use crate::shared::sarif::{locations, log, message};
use crate::shared::settings::{Config, FILE_NAME, Place, UserSide, detect};
use crate::{Context, Error, Result};

/// What to prove, and how.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `<base>..<head>`, or one commit. By default it is what `HEAD` adds to the primary branch.
    pub range: Option<String>,
    /// The gate, in place of that of the base.
    pub command: Option<String>,
    /// The command that prepares a checkout for that gate.
    pub setup_command: Option<String>,
    /// Take back each hunk in turn, and list those that no test notices.
    pub hunks: bool,
}

/// Runs the gate on the base and on the head, and the head's code under the tests of the base.
pub async fn prove(context: &Context, options: &Options) -> Result<Proof> {
    let repo = context.repo()?;
    let home =
        repo.opened_checkout().map_or_else(|| repo.common_dir().into(), |it| it.path().to_owned());
    let own = Place::Folder(home.clone());
    let (base, head) = match &options.range {
        Some(range) => ends(&repo, range)?,
        None => {
            let config = Config::load(&UserSide::new(context, &repo, [Some(own.clone())]))?;
            let primary = config.primary(&repo)?.ok_or(Error::NothingToProve)?;
            (repo.branch_tip(&primary)?, repo.resolve("HEAD")?)
        }
    };
    let candidate = Candidate::new(&repo, repo.merge_base(base, head)?, head, &[])?;
    if candidate.base == head {
        return Err(Error::NothingToProve);
    }

    // A checkout of the change has the change's settings, if that has any.
    let is_the_change_s = repo.entry(candidate.tree, &FILE_NAME.into())?.is_some();
    let of_base = Place::Tree(repo.tree_of(base)?, base.short().to_string());
    let places = [Some(of_base), (!is_the_change_s).then_some(own)];
    let mut config = Config::load(&UserSide::new(context, &repo, places))?;
    let scratch = Scratch::new(&repo, &context.host.work_folder());
    let settings = &mut config.adapters;
    if options.command.is_some() {
        settings.verification.command.clone_from(&options.command);
        settings.missions.setup_command =
            options.setup_command.clone().or(settings.missions.setup_command.take());
    } else if settings.verification.command().is_none() {
        let lease = scratch.lease(Purpose::Reading, candidate.base)?;
        let recipe = detect(lease.checkout().path(), &context.host.env).recipes.into_iter().next();
        let recipe = recipe.ok_or(Error::NoTestCommand)?;
        context.note(format!("no gate is set, so px runs `{}`", recipe.test));
        settings.verification.command = Some(recipe.test);
        settings.missions.setup_command = recipe.set_up;
    }
    let gates = config.verification(None, &BTreeSet::new())?;
    if gates.is_empty() {
        return Err(Error::NoTestCommand);
    }
    let hunks = options.hunks || config.adapters.verification.hunks;
    let change_loop = change_loop::build(context, &repo, &scratch, &config, &home, None);
    Ok(change_loop.runner().prove(&candidate, &gates, hunks).await?)
}

/// An end that is left out is `HEAD`, as in git. Two dots and three mean the same here.
fn ends(repo: &Repo, range: &str) -> Result<(CommitId, CommitId)> {
    let resolve = |end: &str| repo.resolve(if end.is_empty() { "HEAD" } else { end });
    match range.split_once("...").or(range.split_once("..")) {
        Some((base, head)) => Ok((resolve(base)?, resolve(head)?)),
        None => {
            let commit = repo.commit(resolve(range)?)?;
            Ok((*commit.parents.first().ok_or(Error::NothingToProve)?, commit.id))
        }
    }
}

/// `proof` as a SARIF log with one run. Each kind of finding is a rule.
pub fn sarif(proof: &Proof) -> Value {
    let rules: BTreeSet<_> = proof.findings.iter().map(|it| it.kind.to_string()).collect();
    let result = |finding: &ProofFinding| {
        json!({
            "ruleId": finding.kind,
            "level": "error",
            "message": message(&finding.detail),
            "partialFingerprints": {"pxFinding/v1": finding.id},
            "locations": locations(finding.file.as_ref().map(ToString::to_string).as_deref(), None),
        })
    };
    let results: Vec<_> = proof.findings.iter().map(result).collect();
    log("px prove", &Vec::from_iter(rules), &results, &[])
}
