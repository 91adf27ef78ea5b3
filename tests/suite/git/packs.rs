use px_tests::{History, World};

use crate::support::Drive;

#[test]
fn every_version_of_a_packed_file_is_read_exactly() {
    // Over 64 KiB, so that a delta has copies of the greatest length.
    let version = |number: usize| {
        (0..9000).map(|line| format!("{line} {:9}\n", line < number * 7)).collect::<String>()
    };
    for by_offset in [true, false] {
        let world = World::temporary();
        let mut history = History::default();
        (0..30)
            .for_each(|number| history.commit("main", "Edit", [("d/f".into(), version(number))]));
        history.write_to(&world);
        world.git(&format!("-c repack.useDeltaBaseOffset={by_offset} repack -adfq"));
        let repo = world.open();
        for number in 0..30 {
            let tree =
                repo.tree_of(repo.resolve(&format!("main~{}", 29 - number)).unwrap()).unwrap();
            assert!(
                repo.read_file(tree, &"d/f".into()).unwrap().unwrap() == version(number).as_bytes()
            );
        }
    }
}
