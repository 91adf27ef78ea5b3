mod checkouts;
mod packs;
mod picks;
mod presence;
mod refs;
mod trees;
