//! Choosing among a report's findings.

use std::str::FromStr;

use px_review::{FindingId, PanelFinding, PanelReport, Severity};

use super::ReviewError;
use crate::Result;

/// Some of a report's findings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// Those of this severity or above.
    AtLeast(Severity),
    /// These.
    Ids(Vec<FindingId>),
}

/// A text that is no [`Selection`].
#[derive(Debug, thiserror::Error)]
#[error("expected a severity, or the ids of findings")]
#[non_exhaustive]
pub struct InvalidSelection;

impl FromStr for Selection {
    type Err = InvalidSelection;

    fn from_str(text: &str) -> Result<Self, InvalidSelection> {
        let ids: Vec<_> =
            text.split([',', ' ']).filter(|id| !id.is_empty()).map(Into::into).collect();
        match text.parse() {
            Ok(severity) => Ok(Self::AtLeast(severity)),
            Err(_) if ids.is_empty() => Err(InvalidSelection),
            Err(_) => Ok(Self::Ids(ids)),
        }
    }
}

impl Selection {
    /// The findings of `report` that this means.
    pub fn of<'a>(&self, report: &'a PanelReport) -> Result<Vec<&'a PanelFinding>> {
        let all = report.findings.iter();
        Ok(match self {
            Self::AtLeast(severity) => {
                all.filter(|found| found.finding.severity >= *severity).collect()
            }
            Self::Ids(ids) => match ids.iter().find(|id| all.clone().all(|found| found.id != **id))
            {
                Some(unknown) => return Err(ReviewError::UnknownFinding(unknown.clone()).into()),
                None => all.filter(|found| ids.contains(&found.id)).collect(),
            },
        })
    }
}
