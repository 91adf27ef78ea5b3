//! One Backlog.md task file. px changes its status and assignee, and keeps every other byte.

use std::ops::Range;
use std::path::Path;

use px_agents::store::{self, FileError};
use px_git::RepoPath;
use serde::Deserialize;

use crate::shared::model::Slug;

#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(crate) slug: Slug,
    pub(crate) path: RepoPath,
    pub(crate) title: String,
    pub(crate) status: String,
    pub(crate) dependencies: Vec<String>,
    pub(crate) bytes: Vec<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    id: Option<String>,
    title: Option<String>,
    status: Option<String>,
    dependencies: Option<Vec<String>>,
}

/// The id with which a task's file name begins.
pub(crate) fn id_in_name(path: &RepoPath) -> Option<Slug> {
    let name = path.as_path().file_name()?.to_string_lossy().to_lowercase();
    let id = name.strip_suffix(".md")?.split(' ').next()?;
    id.parse().ok().filter(|_| id.contains(|c: char| c.is_ascii_digit()))
}

impl Task {
    /// `label` names the file in an error.
    pub(crate) fn parse(path: RepoPath, label: &Path, bytes: Vec<u8>) -> Result<Self, FileError> {
        let problem = "a task must be UTF-8 text that starts with front matter between `---` lines";
        let front = FrontMatter::of(&bytes).ok_or_else(|| FileError::invalid(label, problem))?;
        // Backlog.md itself accepts values that YAML does not, such as `assignee: @name`. Lines
        // that px has no use for are blanked, so that an error still names the right line.
        let used = ["id", "title", "status", "dependencies"].map(|key| front.field(key));
        let lines = front.lines.iter().enumerate().map(|(number, line)| {
            let is_used = used.iter().flatten().any(|lines| lines.contains(&number));
            if is_used { *line } else { b"\n" }
        });
        let yaml = lines.collect::<Vec<_>>().concat();
        let fields: Option<Fields> = serde_saphyr::from_str(&store::decode(&yaml))
            .map_err(|error| FileError::invalid(label, error))?;
        let Fields { id, title, status, dependencies } = fields.unwrap_or_default();
        let slug = id.and_then(|id| id.parse().ok()).or_else(|| id_in_name(&path));
        let slug = slug.ok_or_else(|| FileError::invalid(label, "the task has no id"))?;
        Ok(Self {
            title: title.unwrap_or_else(|| slug.to_string()).trim().to_owned(),
            status: status.unwrap_or_default().trim().to_owned(),
            dependencies: dependencies.unwrap_or_default(),
            slug,
            path,
            bytes,
        })
    }

    pub(crate) fn file_name(&self) -> String {
        self.path.as_path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// The lines of a file, up to the one that closes its front matter.
struct FrontMatter<'a> {
    lines: Vec<&'a [u8]>,
}

impl<'a> FrontMatter<'a> {
    fn of(bytes: &'a [u8]) -> Option<Self> {
        let mut lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let text = |number: usize| store::decode(lines[number]).trim_end().to_owned();
        let open = (0..lines.len()).find(|number| !text(*number).is_empty())?;
        let close = (open + 1..lines.len()).find(|number| text(*number) == "---")?;
        let is_opened = text(open) == "---";
        lines.truncate(close);
        is_opened.then_some(Self { lines })
    }

    /// The numbers of the lines that hold `key` and its value.
    fn field(&self, key: &str) -> Option<Range<usize>> {
        let is_key = |line: &&[u8]| {
            line.strip_prefix(key.as_bytes())
                .is_some_and(|rest| rest.trim_ascii_start().starts_with(b":"))
        };
        let start = self.lines.iter().position(is_key)?;
        let is_filler = |line: &[u8]| matches!(line.trim_ascii().first(), None | Some(b'#'));
        let rest = self.lines[start + 1..].iter();
        let inside = rest.take_while(|line| is_filler(line) || b" \t-]".contains(&line[0]));
        let inside: Vec<_> = inside.collect();
        let length = inside.iter().rposition(|line| !is_filler(line)).map_or(0, |last| last + 1);
        Some(start..start + 1 + length)
    }
}

/// `bytes` with the lines of `key` replaced by what `write` makes of them, or with them added.
fn replace(bytes: &[u8], key: &str, write: impl FnOnce(&[String]) -> Vec<String>) -> Vec<u8> {
    let Some(front) = FrontMatter::of(bytes) else { return bytes.to_vec() };
    let lines = front.field(key).unwrap_or(front.lines.len()..front.lines.len());
    let offset = |line: usize| front.lines[..line].iter().map(|line| line.len()).sum::<usize>();
    let model = front.lines.get(lines.start).unwrap_or(&front.lines[0]);
    let ending = if model.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let old = front.lines[lines.clone()].iter();
    let old: Vec<_> =
        old.map(|line| store::decode(line).trim_end_matches(['\r', '\n']).to_owned()).collect();
    let new = write(&old).join(ending) + ending;
    [&bytes[..offset(lines.start)], new.as_bytes(), &bytes[offset(lines.end)..]].concat()
}

/// `value` as YAML, in quotes if the text that it replaces had them or if it needs them.
fn scalar(value: &str, old: &str) -> String {
    let is_plain = value.starts_with(char::is_alphabetic)
        && value.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c))
        && !["null", "true", "false"].contains(&value.to_lowercase().as_str());
    match old.trim_start().chars().next() {
        Some('"') => serde_json::Value::from(value).to_string(),
        first if is_plain && first != Some('\'') => value.to_owned(),
        _ => format!("'{}'", value.replace('\'', "''")),
    }
}

/// Splits what follows a key into its value, and the comment or spaces after that.
fn value_and_rest(lines: &[String]) -> (&str, &str) {
    let after_key =
        lines.first().and_then(|line| line.split_once(':')).map_or("", |(_, rest)| rest);
    let value = after_key.split(" #").next().unwrap_or_default().trim_end();
    after_key.split_at(value.len())
}

pub(crate) fn with_status(bytes: &[u8], status: &str) -> Vec<u8> {
    replace(bytes, "status", |old| {
        let (value, rest) = value_and_rest(old);
        vec![format!("status: {}{rest}", scalar(status, value))]
    })
}

pub(crate) fn with_assignee(bytes: &[u8], name: &str) -> Vec<u8> {
    replace(bytes, "assignee", |old| {
        let name = scalar(name, "");
        match (value_and_rest(old), old.get(1).and_then(|item| item.split_once('-'))) {
            (("", _), Some((indent, _))) => vec![old[0].clone(), format!("{indent}- {name}")],
            ((_, rest), _) => vec![format!("assignee: [{name}]{rest}")],
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: &[u8]) -> Result<Task, FileError> {
        Task::parse("t/task-7 - X.md".into(), "task.md".as_ref(), bytes.to_vec())
    }

    #[test]
    fn an_edit_keeps_every_other_byte() {
        let file = |status: &str, assignee: &str| {
            let front = format!(
                "\u{feff}---\r\nid: TASK-7\r\nstatus: '{status}' # why\r\nassignee:\r\n{assignee}\r\n\
                 # kept\r\nlabels: []\r\n---\r\nstatus: body"
            );
            [front.as_bytes(), b" caf\xe9"].concat()
        };
        let edited =
            with_assignee(&with_status(&file("To Do", "  - a\r\n  - b"), "active"), "codex");
        assert_eq!(edited, file("active", "  - codex"));
    }

    #[test]
    fn missing_fields_are_added_and_odd_names_are_quoted() {
        let edited = with_assignee(&with_status(b"---\nid: task-7\n---\n", "Done"), "a: b");
        assert_eq!(edited, b"---\nid: task-7\nstatus: Done\nassignee: ['a: b']\n---\n");
    }

    #[test]
    fn reads_folded_titles_and_skips_what_only_backlog_md_accepts() {
        let text = "---\nid: TASK-7\nassignee: @me\ntitle: >-\n  Two\n  lines\ndependencies:\n- task-1\n---\n";
        let task = parse(text.as_bytes()).unwrap();
        assert_eq!((task.slug.as_str(), task.title.as_str()), ("task-7", "Two lines"));
        assert_eq!(task.dependencies, ["task-1"]);
    }

    #[test]
    fn an_error_names_the_line() {
        let error = parse(b"---\nid: task-7\nlabels: []\ntitle: Fix: this\n---\n").unwrap_err();
        assert!(error.to_string().contains("line 4"), "{error}");
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_status_reads_back_and_the_body_is_kept(
            old in "To Do|'a'|\"a\" # why|",
            status in "null|true|12|[!-~é日]([ -~é日]{0,10}[!-~])?",
            ending in "\r?\n",
            body in any::<Vec<u8>>(),
        ) {
            let front = format!("---\nid: task-7\nstatus: {old}\n---\n").replace('\n', &ending);
            let edited = with_assignee(&with_status(&[front.as_bytes(), &body].concat(), &status), &status);
            prop_assert!(edited.ends_with(&body));
            prop_assert_eq!(Task::parse("t.md".into(), "t.md".as_ref(), edited).unwrap().status, status);
        }

        #[test]
        fn any_file_keeps_its_id_through_an_edit(front in "(status: |assignee:|title: |  - |\r?\n|[#'\"\\[>]|(?s:.)){0,20}") {
            let file = format!("---\nid: task-7\n{front}\n---\n");
            let edited = with_assignee(&with_status(file.as_bytes(), "Done"), "a");
            prop_assert!(edited.starts_with(b"---\nid: task-7\n"));
            let read = Task::parse("t.md".into(), "t.md".as_ref(), edited);
            prop_assert!(read.ok().is_none_or(|task| task.status == "Done"));
        }
    }
}
