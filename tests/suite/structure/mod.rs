//! The shape of the source.

mod modules;

use std::path::Path;

use px_tests::World;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Local, Type};

use self::modules::Crate;

const CRATES: [&str; 9] =
    ["os", "git", "agents", "forge", "review", "workers", "core", "cli", "tui"];
const WORKFLOWS: [&str; 6] = ["prove", "mission", "backmerge", "review_code", "tdd", "ecosystem"];

fn read(name: &str) -> Crate {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(name).join("src"))
}

#[test]
fn no_modules_form_a_circle() {
    let circle = |name: &str| Some(format!("{name}: {}", read(name).circle()?));
    assert_eq!(CRATES.into_iter().filter_map(circle).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_circle_is_found_behind_a_re_export_in_a_macro_and_between_folders() {
    let world = World::temporary();
    world.write("lib.rs", "mod a; mod b; pub use a::one::One;");
    world.write("a/mod.rs", "pub mod one; pub mod two;");
    world.write("a/one.rs", "pub struct One;");
    world.write("b.rs", "use crate::One; pub fn make() -> One { One }");
    let circle_with = |two: &str| {
        world.write("a/two.rs", two);
        Crate::read(&world.path).circle()
    };
    assert_eq!(circle_with("use super::one::One;"), None);
    assert_eq!(circle_with("fn f() { dbg!(crate::b::make()); }").unwrap(), "a -> b -> a");
    world.write("a/one.rs", "use super::two::Two; pub struct One(Two);");
    assert_eq!(circle_with("use crate::One;").unwrap(), "a::one -> a::two -> a::one");
}

#[test]
fn no_workflow_uses_another_and_nothing_shared_uses_one() {
    let core = read("core");
    let is_workflow = |name: &String| WORKFLOWS.contains(&name.as_str());
    for (from, to) in core.uses() {
        let (Some(user), Some(used)) = (from.first(), to.first()) else { continue };
        let is_bound = is_workflow(user) || user == "shared";
        assert!(!(is_bound && is_workflow(used) && user != used), "{from:?} uses {to:?}");
    }
}

#[test]
fn each_folder_of_the_loop_and_of_missions_uses_only_those_before_it() {
    let of_loop =
        "model ledger workspace agent gates proof checks reviewing attempt landing change_loop";
    let of_missions = "record project claim forge session work land run view upkeep watch api";
    for (name, above, order) in [("review", &[][..], of_loop), ("core", &["mission"], of_missions)]
    {
        let rank = |module: &[String]| {
            let is_inside = module.iter().zip(above).all(|(part, above)| part == above);
            let folder = module.get(above.len()).filter(|_| is_inside)?;
            let rank = order.split(' ').position(|known| known == folder);
            Some(rank.unwrap_or_else(|| panic!("{folder} has no place in the order")))
        };
        for (from, to) in read(name).uses() {
            let ranks = rank(&from).zip(rank(&to));
            assert!(ranks.is_none_or(|(user, used)| used <= user), "{from:?} uses {to:?}");
        }
    }
}

/// A workflow may make its own branch, and a mission may rebase its own. Only the loop does more.
#[test]
fn only_the_loop_moves_a_branch_past_a_change() {
    let mut grep = std::process::Command::new("grep");
    let calls = r"\.(move_branch|advance_branch)\(|checkout\.advance\(";
    grep.args(["-rlE", calls])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/core/src"));
    let output = String::from_utf8(grep.output().unwrap().stdout).unwrap();
    let mut files: Vec<_> = output.lines().collect();
    files.sort_unstable();
    let own_branches = [
        "backmerge/publish.rs",
        "backmerge/run.rs",
        "ecosystem/change.rs",
        "mission/land/integrate.rs",
        "mission/work/draft.rs",
        "mission/work/rebase.rs",
        "tdd/run.rs",
    ];
    assert_eq!(files, own_branches);
}

#[test]
fn libraries_get_the_terminal_the_environment_and_the_clock_from_their_caller() {
    let forbidden = [
        "env::var",
        "env::var_os",
        "env::vars",
        "env::vars_os",
        "env::current_dir",
        "env::temp_dir",
        "io::stdin",
        "io::stdout",
        "io::stderr",
        "process::exit",
        "Clock::system",
        "SystemTime::now",
        "Timestamp::now",
        "ZonedDateTime::now",
    ];
    let mut found = Vec::new();
    for name in ["git", "agents", "forge", "review", "workers", "core"] {
        for (path, module) in read(name).0 {
            let mut paths = module.paths.iter().map(|path| path.join("::"));
            if paths.any(|path| forbidden.iter().any(|ending| path.ends_with(ending))) {
                found.push(format!("{name}::{}", path.join("::")));
            }
        }
    }
    // These are what a frontend calls to make them.
    assert_eq!(found, ["agents::host", "core::frontend"]);
}

/// `px-git` is left out: `Repo` and `Checkout` are its whole interface, with a file for each topic.
#[test]
fn a_type_s_methods_live_beside_it() {
    let mut strays = Vec::new();
    for name in CRATES.into_iter().filter(|name| *name != "git") {
        let source = read(name);
        for (path, module) in &source.0 {
            for item in &module.items {
                let Item::Impl(block @ syn::ItemImpl { trait_: None, .. }) = item else { continue };
                let Type::Path(own) = &*block.self_ty else { continue };
                let own: Vec<_> = own.path.segments.iter().map(|it| it.ident.to_string()).collect();
                if source.home_of(path, &own).is_some_and(|home| home != *path) {
                    strays.push(format!("{name}::{}: {}", path.join("::"), own.join("::")));
                }
            }
        }
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn one_file_has_unsafe_code() {
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rl", "unsafe_code", "../crates"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    assert_eq!(grep.output().unwrap().stdout, b"../crates/os/src/sandbox/notifications.rs\n");
}

#[test]
fn one_let_binds_one_thing() {
    struct Pairs(usize);
    impl Visit<'_> for Pairs {
        fn visit_local(&mut self, local: &Local) {
            let is_pair = |init: &syn::LocalInit| {
                matches!(*init.expr, Expr::Tuple(_)) && init.diverge.is_none()
            };
            let binds_one = matches!(local.pat, syn::Pat::Ident(_));
            self.0 += usize::from(!binds_one && local.init.as_ref().is_some_and(is_pair));
            visit::visit_local(self, local);
        }
    }
    let mut found = Vec::new();
    for name in CRATES {
        for (path, module) in read(name).0 {
            let mut pairs = Pairs(0);
            module.items.iter().for_each(|item| pairs.visit_item(item));
            found.extend((pairs.0 > 0).then(|| format!("{name}::{}", path.join("::"))));
        }
    }
    assert_eq!(found, [""; 0]);
}
