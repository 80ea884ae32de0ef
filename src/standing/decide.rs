//! A report's standing, from its verdicts on releases. It runs nothing.

use super::{OnRelease, Standing};
use crate::model::{Hunt, Status};
use crate::reproduce::REPORTERS_WORD;
use crate::triage::verify::State;

pub(super) fn state(hunt: &Hunt) -> State {
    match hunt.status {
        Status::Reproduced if hunt.set_aside.is_none() => State::Fails,
        Status::NotReproduced => State::Passes,
        _ => State::Unknown,
    }
}

/// Why the library is right to do what the report describes, where a run has shown that.
fn excuse(hunt: &Hunt) -> Option<String> {
    let detail = hunt.detail.as_deref().unwrap_or_default();
    let why = detail.rsplit_once("; ").map_or(detail, |(_, why)| why);
    match hunt.reason.as_deref() {
        Some("not_a_bug") => Some(format!("it is filed as no bug ({detail}), and no script of it shows one")),
        // These say that the run could not tell, and not that the library is right.
        _ if why.contains("no run can be compared") || why.contains("may be at fault") => None,
        Some("expected_difference" | "not_the_framework") if hunt.recurs == Some(true) => Some(why.to_owned()),
        _ => hunt.set_aside.clone().filter(|why| why != REPORTERS_WORD),
    }
}

/// With its reason, unless that is the bug's own description. Both lists go from the oldest release, and are not empty.
pub(super) fn standing(hunts: &[Hunt], states: &[State]) -> (Standing, Option<String>) {
    let (last, earlier) = states.split_last().expect("a release");
    let newest = hunts.last().expect("a release");
    let missing = newest.set_aside.iter().chain(&newest.detail).cloned().collect::<Vec<_>>().join(": ");
    match last {
        State::Fails if earlier.contains(&State::Passes) => (Standing::Regression, None),
        State::Fails => (Standing::Live, None),
        State::Passes if earlier.contains(&State::Fails) => (Standing::Fixed, None),
        State::Unknown if earlier.contains(&State::Fails) => {
            (Standing::Unknown, Some(format!("an older release has the bug; on the newest, {missing}")))
        }
        _ => match hunts.iter().rev().find_map(excuse) {
            Some(why) => (Standing::NotABug, Some(why)),
            None if *last == State::Passes => {
                (Standing::Unknown, Some("the newest release passes, but none that was tried shows the bug".into()))
            }
            None => (Standing::Unknown, Some(missing)),
        },
    }
}

/// The start of the last run of failing releases, and the first that passes after it.
pub(super) fn edges(releases: &[OnRelease]) -> (Option<String>, Option<String>) {
    let Some(last_bad) = releases.iter().rposition(|seen| seen.state == State::Fails) else { return (None, None) };
    let run = releases[..=last_bad].iter().rev().take_while(|seen| seen.state != State::Passes);
    let first_bad = run.filter(|seen| seen.state == State::Fails).last();
    let first_fixed = releases[last_bad..].iter().find(|seen| seen.state == State::Passes);
    (first_bad.map(|seen| seen.release.clone()), first_fixed.map(|seen| seen.release.clone()))
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;
    use crate::model::Report;

    fn hunt(reason: &str, detail: &str, recurs: Option<bool>) -> Hunt {
        Hunt { reason: Some(reason.into()), detail: Some(detail.into()), recurs, ..Hunt::of(&Report::default()) }
    }

    #[test]
    fn only_a_failure_beside_a_pass_is_a_regression_or_a_fix() {
        let of = |states: &[State]| standing(&vec![hunt("no_witness", "", None); states.len()], states).0;
        assert_eq!([of(&[Passes, Fails]), of(&[Fails, Passes])], [Standing::Regression, Standing::Fixed]);
        assert_eq!([of(&[Fails]), of(&[Unknown, Fails]), of(&[Fails, Fails])], [Standing::Live; 3]);
        assert_eq!([of(&[Passes]), of(&[Unknown, Passes]), of(&[Fails, Unknown])], [Standing::Unknown; 3]);
    }

    #[test]
    fn no_bug_needs_the_behaviour_to_recur_and_a_reason_for_it() {
        let of = |hunt: Hunt| standing(&[hunt], &[Unknown]);
        let rounding = |recurs| hunt("expected_difference", "it returned; it rounds", recurs);
        assert_eq!(of(rounding(Some(true))), (Standing::NotABug, Some("it rounds".into())));
        assert_eq!(of(rounding(None)).0, Standing::Unknown);
        assert_eq!(of(hunt("unsupported_expectation", "", Some(true))).0, Standing::Unknown);
        assert_eq!(
            of(Hunt { set_aside: Some(REPORTERS_WORD.into()), ..hunt("", "", Some(true)) }).0,
            Standing::Unknown
        );
    }

    #[test]
    fn the_edges_are_those_of_the_last_failing_run() {
        let seen =
            |(at, state): (usize, State)| OnRelease { release: at.to_string(), commit: None, state, detail: "".into() };
        let releases: Vec<_> = [Fails, Passes, Unknown, Fails, Unknown, Fails, Unknown, Passes]
            .into_iter()
            .enumerate()
            .map(seen)
            .collect();
        assert_eq!(edges(&releases), (Some("3".into()), Some("7".into())));
        assert_eq!(edges(&releases[1..3]), (None, None));
    }
}
