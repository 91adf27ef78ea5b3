//! The README's picture: the real `xab` in a pseudo-terminal, written out as SVG.

use std::fmt::Write;

use anyhow::Result;
use px_tests::{Script, Terminal, World};
use vt100::{Color, Screen};

use crate::programs::Programs;
use crate::workspace;

const SIZE: (u16, u16) = (104, 23);
const CELL: (u16, u16) = (9, 18);
const MARGIN: u16 = 10;
const BACKGROUND: &str = "#1d1f21";
const FOREGROUND: &str = "#d8dcda";
const PALETTE: [&str; 8] =
    ["#1d1f21", "#f07178", "#a6d189", "#f0c674", "#81a2be", "#c792ea", "#7fd1cc", "#d8dcda"];

const UPLOAD: &str = "def upload(path):\n    data = read(path)\n    send(data)\n";

pub(crate) fn run() -> Result<()> {
    let world = Programs::build("dev")?.install(World::temporary())?;
    world.crew(Script::default(), Script::default());
    diverge(&world);
    let xab = world.root.path.join("bin/xab").to_string_lossy().into_owned();
    let command = [&xab, "--source-ref", "main", "--target-ref", "release"];
    let mut terminal = Terminal::start(&world, &command, SIZE);
    terminal.sees("agent calls\n").press("jjjj").sees("+    send(data, retries");
    let path = workspace::root().join("docs/xab.svg");
    std::fs::write(&path, svg(&terminal.screen())?)?;
    println!("wrote {}", path.display());
    Ok(())
}

/// Its dates are fixed, so that the picture changes only when the interface does.
fn diverge(world: &World) {
    let date = "@1700000000 +0000";
    let repo = world.with("GIT_AUTHOR_DATE", date).with("GIT_COMMITTER_DATE", date);
    repo.write("upload.py", UPLOAD);
    repo.git("add --all; git commit -q --amend --reset-author -m Start; git branch release");
    let leak = repo.commit("Close the socket after a timeout", &[("socket.py", "close()\n")]);
    let typo = repo.commit("Correct the help of --verbose", &[("help.txt", "Say more.\n")]);
    repo.commit("Refuse an empty file name", &[("names.py", "assert name\n")]);
    let limited = UPLOAD.replace("send(data)", "send(data, timeout=30)");
    repo.commit("Give uploads a time limit", &[("upload.py", &limited)]);
    let retried = limited.replace("timeout=30", "retries=3, timeout=30");
    repo.commit("Retry failed uploads", &[("upload.py", &retried)]);
    repo.commit("Log each request", &[("log.py", "log(request)\n")]);
    repo.git("revert --no-edit HEAD");
    repo.commit("Translate the greeting", &[("fr.txt", "Bonjour\n")]);
    repo.sh(&format!("git checkout -q release; git cherry-pick -x {leak}; git cherry-pick {typo}"));
    repo.commit("Compress uploads", &[("upload.py", &UPLOAD.replace("(data)", "(pack(data))"))]);
    repo.git("checkout -q main");
}

fn svg(screen: &Screen) -> Result<String> {
    let width = SIZE.0 * CELL.0 + 2 * MARGIN;
    let height = SIZE.1 * CELL.1 + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" font-size=\"15\" \
         font-family=\"Menlo, 'DejaVu Sans Mono', Consolas, monospace\" xml:space=\"preserve\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n"
    );
    let look = |cell: &vt100::Cell| (cell.fgcolor(), cell.bold(), cell.dim(), cell.inverse());
    for row in 0..SIZE.1 {
        let cells: Vec<_> = (0..SIZE.0).filter_map(|column| screen.cell(row, column)).collect();
        let mut x = MARGIN;
        let y = MARGIN + row * CELL.1;
        for run in cells.chunk_by(|one, other| look(one) == look(other)) {
            let (colour, bold, dim, inverse) = look(run[0]);
            let length = run.len() as u16 * CELL.0;
            let mut fill = match colour {
                Color::Idx(index) => PALETTE[usize::from(index % 8)],
                _ => FOREGROUND,
            };
            if inverse {
                writeln!(
                    svg,
                    r#"<rect x="{x}" y="{y}" width="{length}" height="{}" fill="{fill}"/>"#,
                    CELL.1
                )?;
                fill = BACKGROUND;
            }
            let text: String = run.iter().map(|cell| format!("{:1}", cell.contents())).collect();
            if !text.trim().is_empty() {
                let text = text.replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}");
                let weight = if bold { r#" font-weight="bold""# } else { "" };
                let opacity = if dim { r#" opacity=".6""# } else { "" };
                let place = format!(r#"x="{x}" y="{}" textLength="{length}""#, y + 14);
                writeln!(svg, r#"<text {place} fill="{fill}"{weight}{opacity}>{text}</text>"#)?;
            }
            x += length;
        }
    }
    Ok(svg + "</svg>\n")
}
