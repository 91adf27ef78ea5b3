//! The top-level keys of a YAML file, found by lines.
//!
//! Backlog.md accepts values that YAML does not, such as `assignee: @name`. So px parses only the
//! lines of the keys that it needs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use px_agents::store::{self, FileError};
use serde::de::DeserializeOwned;

/// Lines that keep their endings.
pub(crate) struct KeyedLines<'a>(pub(crate) Vec<&'a [u8]>);

/// One key, and the numbers of the lines that hold it and its value.
pub(crate) struct Field {
    /// As it is typed.
    pub(crate) key: String,
    pub(crate) lines: Range<usize>,
}

impl Field {
    /// The key's letters and digits in lower case, so that `depends_on` and `DependsOn` are one.
    pub(crate) fn name(&self) -> String {
        plain(&self.key)
    }
}

/// The letters and digits of `text`, in lower case.
pub(crate) fn plain(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl<'a> KeyedLines<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self(bytes.split_inclusive(|byte| *byte == b'\n').collect())
    }

    /// Every key that is indented as the first one is.
    pub(crate) fn fields(&self) -> Vec<Field> {
        let mut fields: Vec<Field> = Vec::new();
        let mut depth = None;
        for (number, line) in self.0.iter().enumerate() {
            let line = store::decode(line);
            let text = line.trim();
            if text.is_empty() || text.starts_with('#') || text == "---" {
                continue;
            }
            let indent = line.len() - line.trim_start().len();
            let is_inside = indent > *depth.get_or_insert(indent) || text.starts_with(['-', ']']);
            match (fields.last_mut(), text.split_once(':')) {
                (_, Some((key, _))) if !is_inside => {
                    fields.push(Field { key: key.trim().to_owned(), lines: number..number + 1 });
                }
                (Some(last), _) => last.lines.end = number + 1,
                (None, _) => {}
            }
        }
        fields
    }

    /// The first key with this [name](Field::name).
    pub(crate) fn field(&self, name: &str) -> Option<Field> {
        self.fields().into_iter().find(|field| field.name() == name)
    }

    /// The value of `field`, unless it has none. `label` names the file in an error.
    pub(crate) fn value<T: DeserializeOwned>(
        &self,
        field: &Field,
        label: &Path,
    ) -> Result<Option<T>, FileError> {
        let text = store::decode(&self.0[field.lines.clone()].concat()).into_owned();
        // YAML wants a space after the colon, and an error must name the right line.
        let yaml = "\n".repeat(field.lines.start) + &text.replacen(':', ": ", 1);
        let parsed: BTreeMap<String, Option<T>> =
            serde_saphyr::from_str(&yaml).map_err(|error| FileError::invalid(label, error))?;
        Ok(parsed.into_values().next().flatten())
    }
}
