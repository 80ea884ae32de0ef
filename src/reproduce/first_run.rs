//! A report's first run, which settles its script and its settings.

use anyhow::Result;

use crate::lab::protocol::{Event, Job};
use crate::lab::{Lab, Run};
use crate::mine::{modernised, with_arguments};
use crate::model::{Case, Edit, Outcome};
use crate::pattern;
use crate::syntax::Script;
use crate::witness::{Judge, survival};

/// Outdated names that one script may have replaced.
const MOST_UPDATES: usize = 6;

/// Sets the framework's kernel switch, unless the report has. Returns the switch if it did.
pub(super) fn choose_kernels(case: &mut Case) -> Option<&'static str> {
    let switch = case.framework.kernel_switch().filter(|switch| !case.settings.contains_key(*switch))?;
    let is_on = pattern!(r"(?i)onednn|\b_?mkl").is_match(&case.quoted);
    case.settings.insert(switch.to_owned(), u8::from(is_on).to_string());
    Some(switch)
}

/// A crash is looked for in both positions of `free_switch`.
pub(super) fn first_run(lab: &Lab, case: &mut Case, free_switch: Option<&str>) -> Result<Run> {
    let judge = Judge::of(case);
    let mut first = up_to_date(lab, &judge, case)?;
    if let Some(Event::ChildCrashed { source, arguments }) =
        first.events.iter().find(|it| matches!(it, Event::ChildCrashed { .. }))
    {
        case.code = with_arguments(&Script::parse(source), arguments);
        case.edits.push(Edit::Loss("ran the program of the child process that crashed".into()));
        first = run(lab, case)?;
    }
    let is_sound = matches!(first.outcome(), Outcome::Returned | Outcome::Raised(_))
        && judge.objection(&first.outcome()).is_none();
    if let Some(switch) = free_switch.filter(|_| is_sound) {
        let mut other = case.clone();
        other.settings.insert(switch.to_owned(), if case.settings[switch] == "1" { "0" } else { "1" }.to_owned());
        let second = run(lab, &other)?;
        if survival::objection(&second.outcome(), false).is_some() {
            *case = other;
            return Ok(second);
        }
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
        case.edits.push(Edit::Harmless(format!("respelled what has moved, after {outcome}")));
        last = run(lab, case)?;
    }
    Ok(last)
}

pub(super) fn run(lab: &Lab, case: &Case) -> Result<Run> {
    let settings = if case.compiles() { lab.for_compiling(&case.settings) } else { case.settings.clone() };
    lab.run(&Job::script(&case.code), &settings, lab.time_limit(case.compiles()))
}
