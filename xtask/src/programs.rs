//! Building `px` and `xab`, and putting them on a world's `PATH`.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, ensure};
use px_tests::World;
use serde_json::Value;

use crate::workspace;

pub(crate) struct Programs(Vec<PathBuf>);

impl Programs {
    /// Those in `folder`, or else a new build.
    pub(crate) fn given_or_built(folder: Option<&Path>, profile: &str) -> Result<Self> {
        let Some(folder) = folder.map(std::path::absolute).transpose()? else {
            return Self::build(profile);
        };
        Ok(Self(["px", "xab"].map(|name| folder.join(name)).into()))
    }

    pub(crate) fn build(profile: &str) -> Result<Self> {
        Self::build_from(workspace::root(), profile)
    }

    /// Builds the workspace at `root` in this one's target folder, which has its dependencies.
    pub(crate) fn build_from(root: &Path, profile: &str) -> Result<Self> {
        // With the whole workspace and its examples, the features are those that the tests were built with.
        let built = workspace::cargo(root)
            .env("CARGO_TARGET_DIR", workspace::target(""))
            .args(["build", "--workspace", "--bin=px", "--bin=xab", "--profile", profile])
            .args((profile == "dev").then_some("--examples"))
            .arg("--message-format=json-render-diagnostics")
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(built.status.success(), "the build failed");
        let messages =
            serde_json::Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
        let programs = messages.filter(|message| message["target"]["kind"][0] == "bin");
        Ok(Self(programs.filter_map(|it| Some(it["executable"].as_str()?.into())).collect()))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.iter().find(|program| program.ends_with(name)).cloned().unwrap_or_default()
    }

    #[cfg(test)]
    pub(crate) fn at(paths: Vec<PathBuf>) -> Self {
        Self(paths)
    }

    /// Copies that the next build does not replace.
    pub(crate) fn copy_to(&self, folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder)?;
        let copy = |program: &PathBuf| {
            let copy = folder.join(program.file_name().unwrap_or_default());
            std::fs::copy(program, &copy).map(|_| copy)
        };
        Ok(Self(self.0.iter().map(copy).collect::<Result<_, _>>()?))
    }

    /// Takes the place of any that the world has.
    pub(crate) fn install(&self, world: World) -> Result<World> {
        for program in &self.0 {
            let link = world.root.path.join("bin").join(program.file_name().unwrap_or_default());
            let _ = std::fs::remove_file(&link);
            std::os::unix::fs::symlink(program, link)?;
        }
        Ok(world)
    }
}
