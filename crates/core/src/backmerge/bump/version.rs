//! Versions, as far as Go, Cargo, npm and Python order them alike.

use std::cmp::Ordering;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Version(pub(super) String);

impl Version {
    /// The leading numbers, and the rest without a build label.
    fn parts(&self) -> (Vec<u64>, &str) {
        let text = self.0.trim_start_matches('v').split('+').next().unwrap_or_default();
        let end = text.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(text.len());
        let mut numbers: Vec<u64> = text[..end].split('.').flat_map(str::parse).collect();
        while numbers.pop_if(|last| *last == 0).is_some() {}
        (numbers, &text[end..])
    }

    /// Whether both have one major version, or one minor one below 1.
    pub(super) fn is_in_line_with(&self, other: &Self) -> bool {
        let line = |version: &Self| {
            version.parts().0.into_iter().enumerate().take(2).find(|(_, number)| *number > 0)
        };
        line(self) == line(other)
    }

    pub(super) fn is_below(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|version| {
            let (numbers, rest) = version.parts();
            // A prerelease comes before its release, and Python's `post` after it.
            let stage = match rest {
                "" => Ordering::Equal,
                _ if rest.starts_with("post") => Ordering::Greater,
                _ => Ordering::Less,
            };
            let pieces = rest.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
            let natural = pieces.map(|it| (if it[0].is_ascii_digit() { it.len() } else { 0 }, it));
            (numbers, stage, natural.collect::<Vec<_>>())
        });
        one < other
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn versions_are_in_order() {
        let order = "v0.0.0-20210101000000-ffff v0.0.0-20220101000000-aaaa 0.9 0.10.0 1.0rc2 1.0rc10 \
                     1.0.0 1.0.post1 v1.0.1-0.20200101000000-aaaa v1.0.1+incompatible";
        let order: Vec<_> = order.split(' ').map(|it| Version(it.into())).collect();
        for (place, one) in order.iter().enumerate() {
            for (other_place, other) in order.iter().enumerate() {
                assert_eq!(one.is_below(other), place < other_place, "{one:?} {other:?}");
            }
        }
    }
}
