use px_core::git::Evidence;

pub(super) fn explain(evidence: Evidence) -> &'static str {
    match evidence {
        Evidence::Ancestor => "it is in the target's history",
        Evidence::Trailer => "a \"cherry picked from\" line names it",
        Evidence::PatchId => "the patch is the same",
        Evidence::SameLines => "the same lines change, under other context",
        Evidence::Metadata => "the author and date match, and the changes overlap",
        Evidence::SameSubject => "the subject matches, and nearly all of the change",
        _ => "picking it changes nothing",
    }
}
