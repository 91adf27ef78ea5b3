//! The phrases by which xab knows the commits that it has made.

pub(super) const PICKED_FROM: &str = "(cherry picked from commit ";
/// Begins the paragraph which says that a commit is not git's own pick.
pub(super) const ADAPTED: &str = "Adapted for ";
/// Begins the subject of the commit that has only what a merge changed itself.
pub(super) const OWN_CHANGES: &str = "Changes made in: ";
