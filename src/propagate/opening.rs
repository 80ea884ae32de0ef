//! A report's first run, which settles its script and its settings.

use anyhow::Result;

use crate::lab::protocol::Job;
use crate::lab::{Lab, Run};
use crate::mine::modernised;
use crate::model::{Case, Claim, Outcome, Settings};
use crate::pattern;
use crate::witness::Judge;
use crate::witness::leads::compiles;

/// Outdated names that one script may have replaced.
const MOST_UPDATES: usize = 6;

/// Where neither the script nor `configured` sets the framework's kernel switch, a crash is looked
/// for in both positions.
pub(super) fn first_run(lab: &Lab, judge: &Judge, case: &mut Case, configured: &Settings) -> Result<Run> {
    case.settings = configured.clone().into_iter().chain(case.settings.clone()).collect();
    let Some(switch) = case.framework.kernel_switch().filter(|switch| !case.settings.contains_key(*switch)) else {
        return up_to_date(lab, judge, case);
    };
    let set = |case: &mut Case, is_on: bool| case.settings.insert(switch.to_owned(), u8::from(is_on).to_string());
    let was_on = pattern!(r"(?i)onednn|\b_?mkl").is_match(&case.quoted);
    set(case, was_on);
    let first = up_to_date(lab, judge, case)?;
    if case.claim == Claim::Crash && judge.objection(&first.outcome()).is_none() {
        set(case, !was_on);
        let other = run(lab, case)?;
        if judge.objection(&other.outcome()).is_some() {
            return Ok(other);
        }
        set(case, was_on);
    }
    Ok(first)
}

fn up_to_date(lab: &Lab, judge: &Judge, case: &mut Case) -> Result<Run> {
    let mut last = run(lab, case)?;
    for _ in 0..MOST_UPDATES {
        let outcome = last.outcome();
        let Outcome::Raised(error) = &outcome else { break };
        // The missing name may be the very thing that is reported.
        let Some(code) = modernised(&case.code, error).filter(|_| judge.objection(&outcome).is_none()) else { break };
        case.code = code;
        last = run(lab, case)?;
    }
    Ok(last)
}

pub(super) fn run(lab: &Lab, case: &Case) -> Result<Run> {
    lab.run(&Job::script(&case.code), &case.settings, lab.time_limit(compiles(case)))
}
