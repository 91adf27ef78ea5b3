use ratatui::crossterm::event::Event;

/// Why the drawing thread wakes.
pub(super) enum Wake {
    Input(Event),
    /// A job has something for its screen.
    Job,
    /// The engine has something to say outside a run, such as of a settings file.
    Warning(String),
    /// A signal came, or the terminal has gone.
    Stop,
}
