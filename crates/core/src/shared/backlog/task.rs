//! One Backlog.md task file. px changes its status and assignee, and keeps every other byte.

use std::path::Path;

use px_agents::store::{self, FileError};
use px_git::RepoPath;

use crate::shared::keyed_lines::{Field, KeyedLines};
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

/// The names under which people list what a task waits for.
const DEPENDENCIES: [&str; 6] =
    ["dependencies", "dependency", "dependson", "depends", "deps", "blockedby"];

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
        let front = front_matter(&bytes).ok_or_else(|| FileError::invalid(label, problem))?;
        let fields = front.fields();
        let text = |name: &str| {
            let mut named = fields.iter().filter(|field| field.name() == name);
            match (named.next(), named.next()) {
                (_, Some(_)) => Err(FileError::invalid(label, format!("`{name}` is given twice"))),
                (Some(field), None) => front.value::<String>(field, label),
                (None, None) => Ok(None),
            }
        };
        let [id, title, status] = [text("id")?, text("title")?, text("status")?];
        let mut dependencies = Vec::new();
        for field in &fields {
            ensure_no_near_miss(field, label)?;
            if DEPENDENCIES.contains(&&*field.name()) {
                dependencies.extend(ids(&front, field, label)?);
            }
        }
        let slug = id.and_then(|id| id.parse().ok()).or_else(|| id_in_name(&path));
        let slug = slug.ok_or_else(|| FileError::invalid(label, "the task has no id"))?;
        Ok(Self {
            title: title.unwrap_or_else(|| slug.to_string()).trim().to_owned(),
            status: status.unwrap_or_default().trim().to_owned(),
            dependencies,
            slug,
            path,
            bytes,
        })
    }

    /// Whether its `labels` have `label`, in any letter case.
    pub(crate) fn has_label(&self, label: &str) -> bool {
        let Some(front) = front_matter(&self.bytes) else { return false };
        let fields = front.fields();
        let lists = fields.iter().filter(|field| field.name() == "labels");
        let mut own = lists.flat_map(|field| ids(&front, field, self.path.as_path())).flatten();
        own.any(|own| own.to_lowercase() == label.to_lowercase())
    }

    pub(crate) fn file_name(&self) -> String {
        self.path.as_path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// A task that px read with its status or a dependency missing would start too soon.
fn ensure_no_near_miss(field: &Field, label: &Path) -> Result<(), FileError> {
    let name = field.name();
    let is_known = name == "status" || DEPENDENCIES.contains(&&*name);
    let slips = [("status", 1), ("dependencies", 2), ("dependson", 1)];
    match slips.iter().find(|(key, most)| !is_known && strsim::osa_distance(&name, key) <= *most) {
        Some((key, _)) => {
            let problem = format!("the key `{}` looks like `{key}`; correct it", field.key);
            Err(FileError::invalid(label, problem))
        }
        None => Ok(()),
    }
}

/// A list of ids, or one text with commas or spaces between them.
fn ids(front: &KeyedLines<'_>, field: &Field, label: &Path) -> Result<Vec<String>, FileError> {
    let as_text = |error| front.value(field, label).map(Vec::from_iter).map_err(|_| error);
    let listed: Vec<String> =
        front.value(field, label).map(Option::unwrap_or_default).or_else(as_text)?;
    let words = listed.iter().flat_map(|text| text.split([',', ';', ' ']));
    let ids = words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none"));
    Ok(ids.map(str::to_owned).collect())
}

/// The lines of a file, up to the one that closes its front matter.
fn front_matter(bytes: &[u8]) -> Option<KeyedLines<'_>> {
    let KeyedLines(mut lines) = KeyedLines::of(bytes);
    let text = |number: usize| store::decode(lines[number]).trim_end().to_owned();
    let open = (0..lines.len()).find(|number| !text(*number).is_empty())?;
    let close = (open + 1..lines.len()).find(|number| text(*number) == "---")?;
    let is_opened = text(open) == "---";
    lines.truncate(close);
    is_opened.then_some(KeyedLines(lines))
}

/// `bytes` with the lines of `key` replaced by what `write` makes of them, or with them added.
/// It is given the key as it is typed there, with its colon.
fn replace(bytes: &[u8], key: &str, write: impl FnOnce(&str, &[String]) -> Vec<String>) -> Vec<u8> {
    let Some(front) = front_matter(bytes) else { return bytes.to_vec() };
    let all = &front.0;
    let field = front.field(key).unwrap_or(Field { key: key.into(), lines: all.len()..all.len() });
    let lines = field.lines;
    let offset = |line: usize| all[..line].iter().map(|line| line.len()).sum::<usize>();
    let model = all.get(lines.start).unwrap_or(&all[0]);
    let ending = if model.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let first = front.fields().first().map_or(&[][..], |first| all[first.lines.start]);
    let indent = " ".repeat(first.len() - first.trim_ascii_start().len());
    let old = all[lines.clone()].iter();
    let old: Vec<_> =
        old.map(|line| store::decode(line).trim_end_matches(['\r', '\n']).to_owned()).collect();
    let new = write(&format!("{indent}{}:", field.key), &old).join(ending) + ending;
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
    replace(bytes, "status", |key, old| {
        let (value, rest) = value_and_rest(old);
        vec![format!("{key} {}{rest}", scalar(status, value))]
    })
}

pub(crate) fn with_assignee(bytes: &[u8], name: &str) -> Vec<u8> {
    replace(bytes, "assignee", |key, old| {
        let name = scalar(name, "");
        match (value_and_rest(old), old.get(1).and_then(|item| item.split_once('-'))) {
            (("", _), Some((indent, _))) => vec![old[0].clone(), format!("{indent}- {name}")],
            ((_, rest), _) => vec![format!("{key} [{name}]{rest}")],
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
    fn dependencies_are_read_however_they_are_typed_and_a_near_miss_is_named() {
        for typed in [
            "Dependencies: [task-1, 2]",
            "depends_on:\n  - task-1\n  - 2",
            "dependsOn: task-1, 2",
            "dependencies:task-1\nblocked-by: 2",
            "\"DEPENDS ON\" : 'task-1 2'",
        ] {
            let task = parse(format!("---\nSTATUS: Blocked\n{typed}\n---\n").as_bytes()).unwrap();
            assert_eq!(task.dependencies, ["task-1", "2"], "{typed}");
            assert_eq!(task.status, "Blocked");
        }
        assert_eq!(parse(b"---\n  id: a-1\n  status: Blocked\n---\n").unwrap().status, "Blocked");
        for (typed, named) in [("dependancies: []", "`dependancies`"), ("Status: a", "twice")] {
            let error = parse(format!("---\nstatus: b\n{typed}\n---\n").as_bytes()).unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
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
