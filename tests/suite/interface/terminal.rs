use px_tests::{Script, Terminal, World};
use rustix::process::{Pid, Signal, kill_process};

use super::{REFS, SMALL, diverged, xab};
use crate::support::{XAB, assert_has, eventually, has_ended};

fn busy() -> World {
    diverged(
        Script::default(),
        Script::default().on("review", r#"echo $$ > "$RECORDS/pid"; echo reading; await never"#),
    )
}

#[test]
fn the_terminal_is_given_back_however_xab_ends() {
    for (ending, code) in [("quit", 130), ("ctrl-c", 130), ("sigterm", 130), ("panic", 1)] {
        let world = busy();
        let usual = Terminal::start(&world, &["/bin/sh", "-c", "read _"], SMALL).modes();
        let mut screen =
            xab(&world.with("PANIC_WHEN_EXISTS", world.root.path.join("panic")), &REFS);
        screen.sees("to carry").press("\ry").sees("| reading");
        assert!(screen.screen().alternate_screen() && screen.modes() != usual);

        let pid = Pid::from_raw(screen.pid() as i32).unwrap();
        match ending {
            "quit" => drop(screen.press("qy")),
            "ctrl-c" => drop(screen.press("\x03")),
            "sigterm" => kill_process(pid, Signal::TERM).unwrap(),
            _ => world.root.write("panic", ""),
        }
        let exit = screen.exit_code();
        assert!(exit == code || (ending == "panic" && exit == 130), "{ending}: {exit}");
        let after = screen.screen();
        assert!(
            !after.alternate_screen() && !after.hide_cursor() && !after.bracketed_paste(),
            "{ending}"
        );
        assert_eq!(format!("{:?}", after.mouse_protocol_mode()), "None");
        assert_eq!(screen.modes(), usual, "{ending}");
        assert_has(
            screen.text(),
            if ending == "panic" { "a planted panic" } else { "interrupted" },
        );
        eventually("the agent ends", || has_ended(&world.root.read("records/pid")));
    }
}

#[test]
fn no_color_leaves_no_colour() {
    let world = busy();
    let has_colour = |dir| {
        let screen = xab(dir, &REFS).sees("1 conflict").screen();
        let mut cells = (0..24).flat_map(|row| (0..80).map(move |column| (row, column)));
        cells.any(|(row, column)| screen.cell(row, column).unwrap().fgcolor() != Default::default())
    };
    assert!(has_colour(&world));
    assert!(!has_colour(&world.with("NO_COLOR", "1")));
}

#[test]
fn arrows_the_wheel_and_any_size_work() {
    let world = busy();
    let mut screen = xab(&world, &REFS);
    screen.sees("1 of 3").press("\x1b[B").sees("2 of 3").press("\x1b[<65;5;8M").sees("3 of 3");
    screen
        .sees("+main")
        .resize((40, 12))
        .sees("Conflicts in:")
        .press("\x1b[<65;30;6M")
        .loses("Conflicts in:");
    screen
        .sees("3 of 3")
        .press("?")
        .sees("Keys")
        .resize((3, 2))
        .sees("xab")
        .resize(SMALL)
        .sees("zoom");
    assert_eq!(screen.press("qq").exit_code(), 0);
}

#[test]
fn a_dumb_terminal_gets_plain_progress() {
    let world = busy();
    let mut screen = xab(&world.with("TERM", "dumb"), &[&REFS[..], &["--no-agent"]].concat());
    assert_eq!(screen.exit_code(), 2);
    assert!(!screen.written().contains('\x1b'));
    assert_has(screen.written(), "1 applied");
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_fg() {
    let world = World::temporary();
    let mut screen = Terminal::start(&world, &["/bin/bash", "--norc", "-i"], SMALL);
    screen.press(&format!("'{XAB}' --missions\r")).sees("There is no mission");
    screen.press("\x1a").sees("Stopped");
    assert!(!screen.screen().alternate_screen());
    screen.press("fg\r").sees("There is no mission").press("q").loses("There is no mission");
    assert_eq!(screen.press("exit\r").exit_code(), 0);
}
