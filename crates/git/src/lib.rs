//! Ancestry, patch equivalence, in-memory picks, worktrees and guarded ref moves.
//!
//! A [`Repo`] answers questions about history and writes objects without touching any checkout.
//! A [`Checkout`] is one worktree of it. Everything here blocks, and nothing reads the
//! environment or the clock: both are passed in.
//!
//! ```no_run
//! use px_git::{CompareOptions, Repo};
//!
//! let repo = Repo::open("runc".as_ref(), std::env::vars_os())?;
//! let (source, target) = (repo.resolve("main")?, repo.resolve("release-1.3")?);
//! for entry in repo.compare(source, target, &CompareOptions::default())?.commits {
//!     if !entry.presence.is_present() {
//!         println!("{} {}", entry.commit.id.short(), entry.commit.subject());
//!     }
//! }
//! # Ok::<(), px_git::Error>(())
//! ```

mod advance;
mod ancestry;
mod aside;
mod cache;
mod checkout;
mod clean;
mod commit;
mod controls;
mod error;
mod exchange;
mod gc;
mod held;
mod history;
mod hooks;
mod id;
mod isolated;
mod large;
mod layout;
mod lines;
mod locks;
mod notes;
mod objects;
mod packs;
mod parcel;
mod parse;
mod patch;
mod pick;
mod prerequisites;
mod presence;
mod private_repo;
mod program;
mod record;
mod refs;
mod reftable;
mod related;
mod relocation;
mod remote;
mod repo;
mod span;
mod staging;
mod status;
mod submodules;
mod three_way;
mod tree;
mod tree_edit;
mod untrusted;
mod words;
mod worktree;

pub use ancestry::Ancestry;
pub use aside::Making;
pub use checkout::Checkout;
pub use commit::{Commit, NewCommit, Signature};
pub use controls::{ControlChange, Controls};
pub use error::{Error, Result};
pub use exchange::Exchange;
pub use id::{BlobId, BranchName, CommitId, RepoPath, TreeId};
pub use objects::Packing;
pub use parcel::CheckoutState;
pub use patch::{DiffStat, FileStat, files_of, interdiff};
pub use pick::{Conflict, ConflictedFile, Glance, PathRemap, Pick};
pub use prerequisites::Prerequisites;
pub use presence::{CompareOptions, Comparison, Evidence, Presence, SourceCommit};
pub use private_repo::{
    Censor, PRIVATE_REPO_VARIABLE, PrivateRepo, Returned, SeenBy, Settings as PrivateSettings,
};
pub use program::REPOSITORY_VARIABLES;
pub use remote::Remote;
pub use repo::Repo;
pub use status::{DirtyFile, Status};
pub use tree::{Change, Entry, FileKind};
pub use worktree::Worktree;
