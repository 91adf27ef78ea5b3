use px_core::Result;
use px_core::agents::text::headline;

use crate::args::Which;
use crate::report::Report;
use crate::session::Session;

pub(super) type Args = Which;

pub(super) async fn run(which: Args, session: &Session) -> Result<Report> {
    let page = session.project()?.page(which.slug())?;
    let mission = &page.summary;
    let mut lines = vec![format!("# {}\n", headline(&mission.title, 100))];
    lines.push(format!("{}: {}", mission.slug, mission.standing()));
    lines.extend(
        mission
            .commit
            .map(|commit| format!("It landed on {} as {}.", mission.base, commit.short())),
    );
    lines
        .extend(mission.reverted_by.map(|commit| format!("{} has reverted that.", commit.short())));
    lines.extend(mission.pull_request.as_ref().map(|url| format!("Pull request: {url}")));
    let notice = mission.notice.as_ref().map(|notice| format!("{}: {notice}", mission.slug));
    let text = format!("{}\n\n{page}{}", lines.join("\n"), notice.unwrap_or_default());
    Ok(Report::new(&page, text))
}
