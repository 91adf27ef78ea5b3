#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    Backmerge,
    Runs,
    Missions,
}

impl Tab {
    pub(super) const ALL: [Self; 3] = [Self::Backmerge, Self::Runs, Self::Missions];

    pub(super) fn after(self, steps: usize) -> Self {
        Self::ALL[(self as usize + steps) % Self::ALL.len()]
    }
}
