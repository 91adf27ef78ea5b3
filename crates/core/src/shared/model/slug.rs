//! The name of a mission or a run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A text that is no slug.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not the name of a mission")]
pub struct InvalidSlug(pub(crate) String);

/// The numbers and words of a slug.
pub(crate) type NaturalKey = Vec<Result<u64, String>>;

const MAX_WORDS_LENGTH: usize = 48;
const MAX_LENGTH: usize = 120;

/// A mission's name. It is safe as a folder, in a branch name and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Slug {
    /// The first words of `text`, in ASCII.
    pub(crate) fn from_words(text: &str) -> Self {
        let start: String = text.trim().chars().take(400).filter(|c| !"'’".contains(*c)).collect();
        let ascii = deunicode::deunicode(&start).to_lowercase();
        let mut slug = String::new();
        for word in ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty()) {
            if !slug.is_empty() && slug.len() + word.len() >= MAX_WORDS_LENGTH {
                break;
            }
            slug.extend(["-", word]);
        }
        slug.truncate(MAX_WORDS_LENGTH + 1);
        match slug.strip_prefix('-') {
            Some(words) => Self(words.to_owned()),
            None => Self(format!("mission-{:06x}", px_agents::digest(text) >> 40)),
        }
    }

    /// This slug, then with `-2`, `-3` and so on.
    pub(crate) fn variants(&self) -> impl Iterator<Item = Self> {
        std::iter::once(self.clone())
            .chain((2..).map(move |number| Self(format!("{self}-{number}"))))
    }

    /// Sorts `task-9` before `task-10`. Ids that differ only in zero padding have the same key.
    pub(crate) fn natural_key(&self) -> NaturalKey {
        self.0.split(['-', '.']).map(|part| part.parse().map_err(|_| part.to_owned())).collect()
    }

    /// Whether `prefix` can stand for it. `task-1` does not for `task-12` or `task-1.2`.
    pub(crate) fn starts_with(&self, prefix: &Self) -> bool {
        let is_in_number = |c: char| c.is_ascii_digit() || c == '.';
        let rest = self.0.strip_prefix(&prefix.0);
        rest.is_some_and(|rest| {
            !(prefix.0.ends_with(is_in_number) && rest.starts_with(is_in_number))
        })
    }

    /// The slug.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Any letter case names the same mission.
impl FromStr for Slug {
    type Err = InvalidSlug;

    fn from_str(text: &str) -> Result<Self, InvalidSlug> {
        let slug = text.trim().to_ascii_lowercase();
        let is_valid = slug.len() <= MAX_LENGTH
            && slug.starts_with(|c: char| c.is_ascii_alphanumeric())
            && slug.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            && !(slug.contains("..") || slug.ends_with('.') || slug.ends_with(".lock"));
        if is_valid { Ok(Self(slug)) } else { Err(InvalidSlug(text.to_owned())) }
    }
}

impl TryFrom<String> for Slug {
    type Error = InvalidSlug;

    fn try_from(text: String) -> Result<Self, InvalidSlug> {
        text.parse()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_gives_a_valid_slug() {
        let cases = [
            ("Fix \"login\" in a/b", "fix-login-in-a-b"),
            ("--force: don't räksmörgås", "force-dont-raksmorgas"),
            ("../../etc", "etc"),
            ("ログイン", "roguin"),
        ];
        for (text, slug) in cases {
            assert_eq!(Slug::from_words(text).as_str(), slug);
        }
        for text in ["???", &"x".repeat(500), &"word ".repeat(500)] {
            let slug = Slug::from_words(text);
            assert_eq!(slug.as_str().parse::<Slug>().unwrap(), slug);
            assert!(slug.as_str().len() <= MAX_WORDS_LENGTH);
        }
    }
}

#[cfg(test)]
mod properties {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn every_slug_reads_back_and_can_name_a_branch(text in r"(\.lock|[-./ aZ9]|(?s:.)){0,30}") {
            for slug in text.parse().into_iter().chain([Slug::from_words(&text)]) {
                prop_assert_eq!(&slug.as_str().parse::<Slug>().unwrap(), &slug);
                slug.as_str().parse::<px_git::BranchName>().unwrap();
            }
        }
    }
}
