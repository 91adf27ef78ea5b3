use px_agents::Step;
use px_agents::text::bullets;
use px_review::Objection;

/// Why test-first work could not start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TddError {
    #[error("the selector `{0}` starts with a dash, and would be taken for a flag")]
    DashedSelector(String),
    #[error("the ticket's text is empty, so there is nothing to do")]
    EmptyText,
    #[error("there is no test command")]
    NoTestCommand,
    #[error("every test command fails already, in a way that hides a new failing test: {0}")]
    NothingPasses(String),
    #[error("the ticket was split into {count} slices, over the limit of {limit}")]
    TooManySlices { count: usize, limit: usize },
    #[error("the ticket was split into no slices")]
    NoSlices,
    #[error("the slice \"{title}\" did not pass {step}:{}", bullets(.objections))]
    NotAccepted { title: String, step: Step, objections: Vec<Objection> },
    #[error("Ollama sends the work of {0} to its cloud")]
    CloudModel(String),
}

impl TddError {
    pub(crate) fn hint(&self) -> &'static str {
        match self {
            Self::DashedSelector(_) => "give a ticket's id or address, or its text with --text",
            Self::NoTestCommand => {
                "run `px setup --command \"<command>\"`, or set forge.testCommands"
            }
            Self::NothingPasses(_) => {
                "mend the tests first; if a new checkout needs preparing, set adapters.missions.setupCommand"
            }
            Self::CloudModel(_) => "take it out of forge.localModels",
            Self::TooManySlices { .. } => "use `px rolling`, which plans one slice at a time",
            Self::EmptyText | Self::NoSlices => "say more about what is wanted, with --text",
            Self::NotAccepted { .. } => {
                "the earlier slices have landed; run the command again to retry this one"
            }
        }
    }

    pub(crate) fn is_failed_work(&self) -> bool {
        matches!(self, Self::TooManySlices { .. } | Self::NoSlices | Self::NotAccepted { .. })
    }
}
