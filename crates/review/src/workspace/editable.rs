//! Python packages that are installed in editable mode: a file in an environment names their source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use px_agents::{Environment, store};

/// A folder from which Python imports, and the file that tells it to.
pub(super) struct Link {
    pub(super) file: PathBuf,
    pub(super) source: PathBuf,
}

/// The links of each environment that a gate in `dir` may use. `named` are the paths in its text.
pub(super) fn links(dir: &Path, named: &[PathBuf], text: &str, env: &Environment) -> Vec<Link> {
    let is_own = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        folder.join("pyvenv.cfg").is_file() && (text.contains(&*name) || text.contains("uv run"))
    };
    let mut prefixes: BTreeSet<_> = entries(dir).filter(is_own).collect();
    let mut programs = named.to_vec();
    if prefixes.is_empty() {
        let found = ["python", "python3", "pytest"].map(|name| env.find_program(name, dir));
        programs.extend(found.into_iter().flatten());
        programs.extend(programs.clone().iter().filter_map(|it| it.canonicalize().ok()));
        let variables = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"];
        prefixes.extend(variables.iter().filter_map(|name| env.get(name)).map(PathBuf::from));
        if let Some(home) = env.get("HOME").map(Path::new) {
            prefixes.insert(home.join(".local"));
            prefixes.extend(entries(&home.join("Library/Python")));
        }
    }
    for prefix in programs.iter().filter_map(|program| program.parent()?.parent()) {
        // pyenv's programs only hand on to those of one of its versions.
        prefixes.extend(entries(&prefix.join("versions")));
        prefixes.extend([prefix.to_owned(), prefix.join("local")]);
    }
    let files = prefixes.iter().flat_map(|prefix| site_folders(prefix)).flat_map(|it| entries(&it));
    files.flat_map(links_in).collect()
}

/// The folders of an environment that packages are installed in.
pub(super) fn site_folders(prefix: &Path) -> Vec<PathBuf> {
    let is_python =
        |it: &PathBuf| it.file_name().is_some_and(|it| it.to_string_lossy().starts_with("py"));
    let versions = entries(&prefix.join("lib")).filter(is_python);
    versions.flat_map(|it| ["site-packages", "dist-packages"].map(|name| it.join(name))).collect()
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn links_in(file: PathBuf) -> Vec<Link> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_list = name.ends_with(".pth") || name.ends_with(".egg-link");
    // setuptools and hatch may write a module that maps each package to its folder.
    let is_map = name.starts_with('_') && name.contains("editable") && name.ends_with(".py");
    if !((is_list || is_map) && file.is_file()) {
        return Vec::new();
    }
    let bytes = store::read(&file).ok().flatten().unwrap_or_default();
    let text = store::decode(&bytes);
    let folder = file.parent().unwrap_or(&file);
    let sources: Vec<_> = match is_list {
        true => text.lines().map(|line| folder.join(line.trim_end())).collect(),
        false => {
            let packages = text.split(['\'', '"']).map(Path::new).filter(|it| it.is_absolute());
            let packages = packages
                .map(|it| it.parent().filter(|_| it.ends_with("__init__.py")).unwrap_or(it));
            packages.filter_map(|package| Some(package.parent()?.to_owned())).collect()
        }
    };
    let sources = sources.into_iter().filter_map(|source| source.canonicalize().ok());
    sources.map(|source| Link { file: file.clone(), source }).collect()
}
