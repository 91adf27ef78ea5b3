//! Which files of a checkout px has made, told by the times at which it was at work there.
//!
//! A list of the files would take a walk through every build folder, before and after each step.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::time::SystemTime;

use crate::Checkout;

const RECORD: &str = "making";

/// Nanoseconds since 1970, by the clock that dates files.
type Moment = i128;

/// While this lives, the files that appear in a checkout count as px's own. If px is killed, or
/// cannot record this, they count as a person's.
#[derive(Debug)]
pub struct Making(Option<(File, Moment)>);

impl Checkout {
    /// Begins a time in which px, or a step of its own, works here.
    pub fn making(&self) -> Making {
        let file = File::options().append(true).create(true).open(self.own_file(RECORD));
        Making(file.and_then(|file| now(&file).map(|start| (file, start))).ok())
    }
}

impl Drop for Making {
    fn drop(&mut self) {
        if let Some((file, start)) = &mut self.0
            && let Ok(end) = now(file)
        {
            let _ = file.write_all(format!("{start} {end}\n").as_bytes());
        }
    }
}

/// The times at which px has worked in one checkout.
pub(super) struct Periods {
    periods: Vec<RangeInclusive<Moment>>,
    first: Option<Moment>,
}

impl Periods {
    pub(super) fn of(checkout: &Checkout) -> Self {
        let text = std::fs::read_to_string(checkout.own_file(RECORD)).unwrap_or_default();
        let period = |line: &str| {
            let (start, end) = line.split_once(' ')?;
            Some(start.parse().ok()?..=end.parse().ok()?)
        };
        let periods = text.lines().filter_map(period).collect();
        Self { periods, first: checkout.made_at().and_then(moment) }
    }

    /// Whether `file` was both made and last changed in them.
    pub(super) fn cover(&self, file: &Metadata) -> bool {
        // macOS dates a file's birth back along with its content.
        let born = file.created().ok().and_then(moment).filter(|born| Some(*born) >= self.first);
        let is_ours = |time| self.periods.iter().any(|period| period.contains(&time));
        is_ours(changed(file)) && born.is_none_or(is_ours)
    }
}

fn now(file: &File) -> io::Result<Moment> {
    px_os::touch(file)?;
    Ok(changed(&file.metadata()?))
}

fn changed(file: &Metadata) -> Moment {
    let [_, (seconds, nanos)] = px_os::file_times(file);
    Moment::from(seconds) * 1_000_000_000 + Moment::from(nanos)
}

fn moment(time: SystemTime) -> Option<Moment> {
    time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
}
