/// The exit codes of both programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[expect(clippy::exhaustive_enums, reason = "scripts rely on there being no other")]
pub enum Exit {
    /// Everything asked for was done.
    Done = 0,
    /// Usage, a bad ref or config, a missing program, or every agent exhausted.
    CouldNotRun = 1,
    /// It ran, and some work did not pass.
    DidNotPass = 2,
    /// Running it again resumes.
    Interrupted = 130,
}

impl From<Exit> for std::process::ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
