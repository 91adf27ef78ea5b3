//! The operator's own agents: the prompt on stdin, the reply on stdout.

use serde_json::Value;

use super::{Adapter, Launch, Transcript};
use crate::process::Process;

pub(crate) struct Command;

impl Adapter for Command {
    fn prepare(&self, launch: &Launch<'_>, mut process: Process) -> std::io::Result<Process> {
        for (name, value) in
            [("PX_MODEL", &launch.choice.model), ("PX_EFFORT", &launch.choice.effort)]
        {
            if let Some(value) = value {
                process.env = process.env.with(name, value);
            }
        }
        Ok(process)
    }

    fn read(&self, _: &Value, _: &mut Transcript) {}

    fn streams_json(&self) -> bool {
        false
    }

    fn login(&self) -> &'static str {
        "check the credentials that its command uses"
    }
}
