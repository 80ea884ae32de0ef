//! Finds the first bad and the first fixed release by binary search, with the confirmed reproducer.

use anyhow::Result;
use pep440_rs::Version;

use super::{Inquiry, OnRelease, on_release};
use crate::error::Interrupted;
use crate::lab::Lab;
use crate::triage::verify::{self, State};

/// Releases in a row that cannot tell, after which a search gives up on closing the gap.
const MOST_UNKNOWN: usize = 3;

pub(crate) struct Bisection<'a> {
    /// Each with its spec, the oldest first.
    pub versions: Vec<(Version, String)>,
    pub open: &'a dyn Fn(&str) -> Result<Lab>,
}

/// Of a release's name, such as `torch 2.5.1`.
pub(super) fn version(release: &str) -> Option<Version> {
    release.rsplit(' ').next()?.parse().ok()
}

impl Bisection<'_> {
    pub(crate) fn run(&self, inquiry: &mut Inquiry) -> Result<()> {
        let Some((_, finding)) = &mut inquiry.confirmed else { return Ok(()) };
        let known = inquiry.hunts.iter().filter_map(|(_, seen)| Some((version(&seen.release)?, seen.state)));
        let known: Vec<(Version, State)> = known.collect();
        let Some(last_bad) = known.iter().filter(|(_, state)| *state == State::Fails).map(|(it, _)| it).max() else {
            return Ok(());
        };
        let passing = || known.iter().filter(|(_, state)| *state == State::Passes).map(|(version, _)| version);
        let (before, after) =
            (passing().filter(|it| *it < last_bad).max(), passing().filter(|it| *it > last_bad).min());
        let failing = known.iter().filter(|(version, state)| *state == State::Fails && Some(version) > before);
        let first_bad = failing.map(|(version, _)| version).min().unwrap_or(last_bad);
        let mut probe = |(version, spec): &&(Version, String)| {
            let seen = match (self.open)(spec) {
                Ok(lab) => {
                    let observed = verify::observe_one(&lab, &mut finding.affected[0], &finding.symptom)?;
                    on_release(&lab, observed.state, format!("by the reproducer: {}", observed.detail))
                }
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => {
                    tracing::warn!("{error:#}");
                    let (release, detail) =
                        (format!("{} {version}", finding.framework), "it cannot be installed".into());
                    OnRelease { release, commit: None, state: State::Unknown, detail }
                }
            };
            tracing::info!("{}: {:?}", seen.release, seen.state);
            let state = seen.state;
            inquiry.bisected.push(seen);
            Ok(state)
        };
        let between = |low: Option<&Version>, high: &Version| -> Vec<_> {
            self.versions.iter().filter(|(version, _)| Some(version) > low && version < high).collect()
        };
        narrow(between(before, first_bad), State::Fails, before.is_none(), &mut probe)?;
        after.map_or(Ok(()), |after| narrow(between(Some(last_bad), after), State::Passes, false, &mut probe))
    }
}

/// Probes until two neighbours differ. `later` is the state beyond the end of `open`. With `is_open_ended`,
/// a release that cannot tell is taken to be too old for the script, as are all before it.
fn narrow<T>(
    mut open: Vec<T>,
    later: State,
    is_open_ended: bool,
    probe: &mut impl FnMut(&T) -> Result<State>,
) -> Result<()> {
    let mut unknown = 0;
    while !open.is_empty() && unknown < MOST_UNKNOWN {
        let middle = open.len() / 2;
        let state = probe(&open[middle])?;
        unknown = if state == State::Unknown && !is_open_ended { unknown + 1 } else { 0 };
        open.drain(match state {
            _ if state == later => middle..open.len(),
            State::Unknown if !is_open_ended => middle..middle + 1,
            _ => 0..middle + 1,
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_on_both_sides_of_the_change_in_few_steps_and_passes_over_a_broken_release() {
        for (count, first, broken) in (1..40).flat_map(|count| (0..=count).map(move |first| (count, first, count / 2)))
        {
            let mut seen = Vec::new();
            let mut probe = |at: &usize| {
                seen.push(*at);
                Ok([State::Passes, State::Fails, State::Unknown]
                    [if *at == broken { 2 } else { usize::from(*at >= first) }])
            };
            narrow((0..count).collect(), State::Fails, false, &mut probe).unwrap();
            assert!((first == count || seen.contains(&first)) && (first == 0 || seen.contains(&(first - 1))));
            assert!(seen.len() <= 8, "{seen:?}");
        }
    }

    #[test]
    fn releases_are_ordered_as_pip_orders_them() {
        let ordered = ["2.9.1", "2.10.0.dev20250901", "2.10.0rc1", "2.10.0", "2.10.0+cpu"]
            .map(|it| version(&format!("torch {it}")));
        assert!(ordered[0].is_some() && ordered.is_sorted());
    }
}
