//! Keeping a step's copy of a login and the user's own file in step, while either is renewed.
//!
//! A provider takes each refresh token once, so a renewal must reach the other side soon. From a
//! step, only new values of existing fields are taken: a new field could name a server or a command.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use px_os::OpenFolder;
use px_os::sandbox::real_path;
use serde_json::Value;

use crate::store;

const INTERVAL: Duration = Duration::from_millis(200);

/// The two are brought in step once more when this is dropped, and the copy is emptied.
pub(super) struct Login {
    users: PathBuf,
    folder: OpenFolder,
    name: OsString,
    /// What both had at the last look.
    agreed: Value,
}

impl Login {
    /// There is none unless `users` holds JSON.
    pub(super) fn of(users: &Path, copy: &Path) -> Option<Self> {
        Some(Self {
            users: real_path(users),
            folder: OpenFolder::at(copy.parent()?).ok()?,
            name: copy.file_name()?.into(),
            agreed: store::read_json(copy).ok()??,
        })
    }

    pub(super) async fn follow(logins: &mut [Self]) -> ! {
        loop {
            tokio::time::sleep(INTERVAL).await;
            // A file that is being written is read at the next look.
            logins.iter_mut().for_each(|login| drop(login.exchange()));
        }
    }

    fn exchange(&mut self) -> io::Result<()> {
        let mut copy = self.folder.file(&self.name)?;
        let bytes = store::read_limited(&copy, &self.users).map_err(io::Error::other)?;
        let steps: Value = serde_json::from_slice(&bytes)?;
        let users: Value = serde_json::from_slice(&std::fs::read(&self.users)?)?;
        let mut merged = users.clone();
        take_renewals(&mut merged, &self.agreed, &steps);
        let text = serde_json::to_vec_pretty(&merged)?;
        if merged != users {
            store::write(&self.users, &text).map_err(io::Error::other)?;
        }
        if users != self.agreed {
            io::Seek::rewind(&mut copy)?;
            copy.write_all(&text)?;
            copy.set_len(text.len() as u64)?;
        }
        self.agreed = merged;
        Ok(())
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        if let Err(error) = self.exchange() {
            tracing::debug!(%error, file = ?self.users, "a step's login is not taken over");
        }
        let _ = self.folder.file(&self.name).and_then(|copy| copy.set_len(0));
    }
}

/// Takes each text or number that the step has changed and the user has not. A program that loses a
/// race to renew blanks its login, so a blank one gives nothing.
fn take_renewals(users: &mut Value, agreed: &Value, steps: &Value) {
    match (users, steps) {
        (Value::Object(users), Value::Object(steps)) => {
            let is_blanked = |(name, value): (&String, &Value)| *value == "" && agreed[name] != "";
            if steps.iter().any(is_blanked) {
                return;
            }
            for (name, value) in users.iter_mut().filter(|(name, _)| !names_a_server(name)) {
                take_renewals(value, &agreed[name], steps.get(name).unwrap_or(&Value::Null));
            }
        }
        (users @ Value::String(_), Value::String(_))
        | (users @ Value::Number(_), Value::Number(_))
            if users == agreed =>
        {
            users.clone_from(steps)
        }
        _ => {}
    }
}

/// The user's own sessions would send their token there.
fn names_a_server(field: &str) -> bool {
    let field = field.to_ascii_lowercase();
    field == "type" || ["url", "uri", "endpoint", "host"].iter().any(|word| field.ends_with(word))
}
