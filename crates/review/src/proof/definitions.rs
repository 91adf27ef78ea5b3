//! Finding the text of a test by its name, in any language that indents its blocks.

use px_agents::store;
use px_git::{Entry, Repo, RepoPath, TreeId};

use crate::model::Result;

/// The files that a change touches, before it and after it.
pub(super) struct Definitions {
    old: Vec<(RepoPath, String)>,
    new: Vec<(RepoPath, String)>,
}

/// The text of one test.
pub(super) struct Definition<'a> {
    pub(super) file: &'a RepoPath,
    pub(super) text: String,
    /// It is the same for a test that has only been moved, renamed or indented.
    pub(super) body: String,
}

impl Definitions {
    pub(super) fn of(repo: &Repo, base: TreeId, tree: TreeId) -> Result<Self> {
        let mut all = Self { old: Vec::new(), new: Vec::new() };
        for change in repo.changes(base, tree)? {
            for (files, entry) in [(&mut all.old, change.old), (&mut all.new, change.new)] {
                files.push((change.path.clone(), text_of(repo, entry)?));
            }
        }
        Ok(all)
    }

    pub(super) fn before(&self, name: &str) -> Vec<Definition<'_>> {
        find(&self.old, name)
    }

    pub(super) fn after(&self, name: &str) -> Vec<Definition<'_>> {
        find(&self.new, name)
    }
}

/// It is empty for anything but a plain file of a usual size.
pub(super) fn text_of(repo: &Repo, entry: Option<Entry>) -> Result<String> {
    let Some(file) = entry.filter(|it| it.kind.is_file() && !repo.is_large(*it)) else {
        return Ok(String::new());
    };
    Ok(store::decode(&repo.content(file)?).into_owned())
}

fn find<'a>(files: &'a [(RepoPath, String)], name: &str) -> Vec<Definition<'a>> {
    let mut found = Vec::new();
    for (file, text) in files.iter().filter(|(_, text)| !name.is_empty() && text.contains(name)) {
        let lines: Vec<_> = text.lines().collect();
        for start in (0..lines.len()).filter(|index| defines(lines[*index], name)) {
            let text = block(&lines, start).join("\n");
            let body = text.replacen(name, "", 1).split_whitespace().collect();
            found.push(Definition { file, text, body });
        }
    }
    found
}

/// As in `def name(`, `func name(`, `void name(` or `it("name"`.
fn defines(line: &str, name: &str) -> bool {
    let is_quote = |c: char| "\"'`".contains(c);
    line.match_indices(name).any(|(start, _)| {
        let before = &line[..start];
        let after = &line[start + name.len()..];
        let keyword = before.split_whitespace().last().filter(|_| before.ends_with(' '));
        let is_function = after.starts_with('(')
            && keyword
                .is_some_and(|it| ["def", "fn", "func", "fun", "void", "function"].contains(&it));
        let callee = before.trim_start().trim_start_matches("await ").split(['(', '.']).next();
        let is_title = before.ends_with(is_quote)
            && after.starts_with(is_quote)
            && callee.is_some_and(|it| ["it", "test", "t", "specify"].contains(&it));
        is_function || is_title
    })
}

/// The line `start` with its decorators, and all that is indented under it.
fn block<'a>(lines: &'a [&'a str], start: usize) -> &'a [&'a str] {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let is_decorator =
        |line: &&&str| line.trim_start().starts_with('@') || line.trim_start().starts_with("#[");
    let first = start - lines[..start].iter().rev().take_while(is_decorator).count();
    let belongs = |line: &&&str| {
        line.trim().is_empty()
            || depth(line) > depth(lines[start])
            || (depth(line) == depth(lines[start])
                && line.trim_start().starts_with([')', '{', '}']))
    };
    let length = lines[start + 1..].iter().take_while(belongs).count();
    let block = &lines[first..=start + length];
    &block[..block.len() - block.iter().rev().take_while(|line| line.trim().is_empty()).count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_s_body_is_found_whatever_its_name_and_depth() {
        let body = |text: &str, name| {
            let files = [("file".into(), text.to_owned())];
            find(&files, name).into_iter().map(|it| it.body).collect::<Vec<_>>()
        };
        let python = "@mark\ndef test_a():\n    x()\n\n    y()\n\ndef test_ab():\n    test_a()\n";
        assert_eq!(body(python, "test_a"), ["@markdef():x()y()"]);
        let rust = "mod t {\n    #[test]\n    fn a() {\n        x();\n    }\n}\n";
        assert_eq!(body(rust, "a"), body("#[test]\nfn b() {\n    x();\n}\n", "b"));
        let script = "it('adds up', () => {\n  is(x, 'adds up')\n})\nit('more', f)\n";
        assert_eq!(body(script, "adds up"), ["it('',()=>{is(x,'addsup')})"]);
    }
}
