//! Says whether a script in which nothing was found clears its report, and whether its behaviour recurs. It runs nothing.

use super::twin::{NEVER_CALLED, Twin};
use crate::lab::protocol::Raised;
use crate::model::{Case, Claim, Edit, Outcome, Status, reads_as_a_check};
use crate::pattern;
use crate::witness::output::Recurrence;
use crate::witness::script;

/// What became of the script's calls to the API that the report blames.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Culprit {
    NotCalled,
    /// The script ended before one of them.
    PartlyCalled,
    AllReturned,
    SomeRefused,
    AllRefused,
}

pub(super) struct Facts<'a> {
    pub case: &'a Case,
    pub outcome: &'a Outcome,
    /// Caught or not.
    pub errors: &'a [Raised],
    /// One of them is the one that the report quotes.
    pub error_recurs: bool,
    pub printed: Recurrence,
    pub shows_results: bool,
    pub culprit: Culprit,
    /// The script ended inside a call to the culprit.
    pub is_in_flight: bool,
    /// A check that can see the reported symptom accepts each of the culprit's calls.
    pub check_accepts: bool,
    /// The check for the reported symptom allows the culprit's refusal.
    pub refusal_mends: bool,
    /// An objection that did not stand, and why.
    pub doubt: Option<(&'static str, String)>,
    pub twin: Option<&'a Twin>,
    pub other_fault: Option<String>,
}

fn is_refusal(raised: &Raised) -> bool {
    !raised.is_own && raised.error.is_refusal()
}

pub(super) fn recurs(facts: &Facts) -> Option<bool> {
    let Facts { case, errors, .. } = facts;
    let agrees = matches!(facts.twin, Some(Twin::Agrees));
    let own_check_fails = errors.iter().any(|raised| script::is_own_check(&Outcome::Raised(raised.error.clone())));
    let names_its_type = |raised: &Raised| !raised.is_own && !agrees && case.quoted.contains(&raised.error.name);
    let shows = match case.claim {
        _ if facts.error_recurs || matches!(facts.twin, Some(Twin::OwnDoing(_))) => true,
        Claim::Crash | Claim::Hang => return None,
        Claim::MissingCheck if facts.twin.is_none() => facts.culprit == Culprit::AllReturned,
        Claim::Exception if !errors.is_empty() => {
            return (own_check_fails || (!script::quotes_an_error(&case.quoted) && errors.iter().any(names_its_type)))
                .then_some(true);
        }
        _ => own_check_fails || facts.printed == Recurrence::Recurs || (facts.printed == Recurrence::Likely && !agrees),
    };
    shows.then_some(true).or((facts.printed == Recurrence::Corrected).then_some(false))
}

/// The status, its reason, and what was missing for another.
pub(super) fn decide(facts: &Facts) -> (Status, &'static str, String) {
    let cleared = tested(facts).and_then(|reason| {
        let mut losses = facts.case.edits.iter().filter_map(|edit| match edit {
            Edit::Harmless(_) => None,
            Edit::Loss(words) => Some(("edited", format!("but kinfuzz {words}"))),
            Edit::MovedToCpu => Some(("clean_on_cpu_only", "but it was written for CUDA".to_owned())),
        });
        losses.next().map_or(Ok(reason), Err)
    });
    match cleared {
        Ok(reason) => (Status::NotReproduced, reason, String::new()),
        Err((reason, missing)) => (Status::Inconclusive, reason, missing),
    }
}

/// Why the run shows that the reported bug is gone, or why it does not.
fn tested(facts: &Facts) -> Result<&'static str, (&'static str, String)> {
    let Facts { case, outcome, errors, culprit, .. } = *facts;
    let doubt = |reason, missing: &str| Err((reason, missing.to_owned()));
    let first_error = || match outcome {
        Outcome::Raised(_) => "that error".to_owned(),
        _ => format!("the caught {}", Outcome::Raised(errors[0].error.clone())),
    };
    if let Some(fault) = &facts.other_fault {
        return doubt("other_fault", &format!("another bug shows, in {fault}"));
    }
    match facts.twin {
        Some(Twin::Expected(why)) => return doubt("expected_difference", why),
        Some(Twin::OwnDoing(why)) => return doubt("not_the_framework", why),
        _ if matches!(outcome, Outcome::Raised(error) if error.is_script_fault()) => {
            return doubt("script_error", "the script is broken");
        }
        Some(Twin::Undecided(why)) if recurs(facts) != Some(true) && is_about_a_compiler(case) => {
            return doubt("no_witness", why);
        }
        Some(Twin::NeverCalled) if recurs(facts) != Some(true) && is_about_a_compiler(case) => {
            return doubt("no_witness", NEVER_CALLED);
        }
        _ => {}
    }
    if let Some(doubt) = &facts.doubt {
        return Err(doubt.clone());
    } else if recurs(facts) == Some(true) {
        return doubt(
            "unsupported_expectation",
            "that is what the report describes, but no second side says that it is wrong",
        );
    } else if matches!(facts.twin, Some(Twin::Agrees)) && is_about_a_compiler(case) {
        let is_about_results = is_bare(case) || facts.printed == Recurrence::Corrected || script::compares(&case.code);
        let may_refuse = matches!(case.claim, Claim::Crash | Claim::MissingCheck) && errors.iter().all(is_refusal);
        return match (case.claim, unjudged_transform(&without_judged(case))) {
            _ if !errors.is_empty() && !may_refuse => {
                doubt("other_exception", &format!("{} comes without the compiler too", first_error()))
            }
            (Claim::Crash | Claim::Hang | Claim::Exception, _) if errors.is_empty() => Ok("ran_cleanly"),
            (_, Some(name)) => doubt("no_witness", &format!("nothing judges {name}")),
            _ if facts.printed == Recurrence::Likely => {
                doubt("no_witness", "compiled and eager results agree, but both may be wrong")
            }
            (claim, _) if claim == Claim::Performance || (claim == Claim::Unstated && !is_about_results) => {
                doubt("no_witness", "compiled and eager results agree, but the report may be about something else")
            }
            _ => Ok("witness_accepts"),
        };
    }
    match culprit {
        Culprit::NotCalled | Culprit::PartlyCalled if !errors.is_empty() => {
            return doubt(
                "failed_before_culprit",
                &format!("the reported call was not reached, after {}", first_error()),
            );
        }
        Culprit::NotCalled => return doubt("culprit_not_called", "the reported call was never made"),
        _ if matches!(outcome, Outcome::Exited(_)) => {
            return doubt("no_witness", "an exit status does not say what went wrong");
        }
        _ => {}
    }
    let is_refused = errors.iter().all(is_refusal);
    let by_culprit = facts.is_in_flight || matches!(culprit, Culprit::SomeRefused | Culprit::AllRefused);
    let is_silent = !facts.shows_results;
    match case.claim {
        Claim::Crash | Claim::Hang if errors.is_empty() => Ok("ran_cleanly"),
        Claim::Crash | Claim::Hang
            if is_refused && (by_culprit || errors.iter().all(|it| reads_as_a_check(&it.error.message))) =>
        {
            Ok("rejected_properly")
        }
        Claim::MissingCheck if is_refused && culprit == Culprit::AllRefused => Ok("rejected_properly"),
        Claim::Value if is_refused && culprit == Culprit::AllRefused && facts.refusal_mends => Ok("rejected_properly"),
        _ if !errors.is_empty() => doubt("other_exception", &format!("the report does not quote {}", first_error())),
        Claim::Exception if is_silent || script::quotes_an_error(&case.quoted) => Ok("ran_cleanly"),
        Claim::Unstated if is_silent && is_bare(case) => Ok("ran_cleanly"),
        Claim::Value | Claim::Performance | Claim::Unstated => {
            let is_seeded = !case.code.contains("rand") || case.code.contains("seed");
            let agrees_now = facts.printed == Recurrence::Corrected || (is_silent && script::compares(&case.code));
            match unjudged_transform(&case.code) {
                _ if case.claim != Claim::Performance && is_seeded && agrees_now => Ok("witness_accepts"),
                None if facts.check_accepts && case.claim != Claim::Unstated => Ok("witness_accepts"),
                Some(name) => doubt("no_witness", &format!("nothing judges {name}")),
                None => doubt("no_witness", "no check objects, but none can see what the report describes"),
            }
        }
        _ => doubt("no_witness", "no check objects, and the report quotes no error to look for"),
    }
}

/// A script without a report can be about nothing but the way that it ends, and what it prints.
fn is_bare(case: &Case) -> bool {
    case.claim == Claim::Unstated && case.quoted.lines().next().is_none_or(str::is_empty)
}

/// A script may compile in passing, and show a bug that eager execution has too.
fn is_about_a_compiler(case: &Case) -> bool {
    let title = case.quoted.lines().next().unwrap_or("");
    title.is_empty()
        || pattern!(r"(?i)compil|inductor|dynamo|\baot|\bpt2|xla|\bjit|tf\.function|graph|grappler|eager|export|vmap|vectori[sz]ed_map")
            .is_match(title)
}

/// The script without the names of the transforms that its twin runs have judged.
fn without_judged(case: &Case) -> String {
    let used = case.framework.profile().harnesses.iter().filter(|harness| (harness.is_used)(case));
    used.fold(case.code.clone(), |code, harness| (harness.judges)().replace_all(&code, "").into_owned())
}

/// A transform that the script uses and that has no second side here, so that its calls' checks say nothing of it.
fn unjudged_transform(code: &str) -> Option<&str> {
    let transform = pattern!(
        r"\b(torch\.(export|onnx|jit|fx|func|ao|distributed)|functorch|vmap|vectorized_map|aoti\w*|FakeTensor\w*|saved_model|TFLiteConverter|get_concrete_function|load_model)\b"
    );
    transform.find(code).map(|name| name.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Exception, Framework};

    const CLAIMS: [Claim; 7] = [
        Claim::Crash,
        Claim::Hang,
        Claim::Exception,
        Claim::MissingCheck,
        Claim::Value,
        Claim::Performance,
        Claim::Unstated,
    ];

    fn clean<'a>(case: &'a Case) -> Facts<'a> {
        Facts {
            case,
            outcome: &Outcome::Returned,
            errors: &[],
            error_recurs: false,
            printed: Recurrence::Unknown,
            shows_results: false,
            culprit: Culprit::AllReturned,
            is_in_flight: false,
            check_accepts: true,
            refusal_mends: false,
            doubt: None,
            twin: None,
            other_fault: None,
        }
    }

    fn case(claim: Claim) -> Case {
        Case::new(Framework::Torch, "torch.sin(x)".into(), claim)
    }

    #[test]
    fn a_clean_run_clears_only_what_it_could_have_shown() {
        let reasons =
            CLAIMS.map(|claim| decide(&Facts { check_accepts: false, shows_results: true, ..clean(&case(claim)) }).1);
        assert_eq!(
            reasons,
            [
                "ran_cleanly",
                "ran_cleanly",
                "no_witness",
                "unsupported_expectation",
                "no_witness",
                "no_witness",
                "no_witness"
            ]
        );
    }

    #[test]
    fn whatever_the_claim_nothing_clears_after_a_loss_another_fault_or_a_missing_call() {
        for (claim, twin) in CLAIMS.into_iter().flat_map(|claim| [(claim, None), (claim, Some(&Twin::Agrees))]) {
            for edit in [Edit::Loss("dropped a line".into()), Edit::MovedToCpu] {
                let edited = Case { edits: vec![edit], ..case(claim) };
                assert_eq!(decide(&Facts { twin, ..clean(&edited) }).0, Status::Inconclusive);
            }
            let case = case(claim);
            assert_eq!(decide(&Facts { twin, other_fault: Some("x".into()), ..clean(&case) }).1, "other_fault");
            assert_eq!(decide(&Facts { twin, error_recurs: true, ..clean(&case) }).0, Status::Inconclusive);
            assert_eq!(decide(&Facts { culprit: Culprit::NotCalled, ..clean(&case) }).0, Status::Inconclusive);
        }
    }

    #[test]
    fn an_error_mends_a_crash_but_not_a_wrong_value_or_another_error() {
        let reason = |claim, name: &str, message: &str| {
            let error = Exception { name: name.into(), message: message.into() };
            let (outcome, errors) = (
                Outcome::Raised(error.clone()),
                [Raised { error, causes: Vec::new(), is_own: false, is_native: true }],
            );
            decide(&Facts { outcome: &outcome, errors: &errors, culprit: Culprit::AllRefused, ..clean(&case(claim)) }).1
        };
        assert_eq!(reason(Claim::Crash, "ValueError", "stride is 0"), "rejected_properly");
        assert_eq!(reason(Claim::Crash, "TypeError", "unexpected keyword argument"), "other_exception");
        assert_eq!(reason(Claim::Value, "ValueError", "stride is 0"), "other_exception");
        assert_eq!(reason(Claim::Exception, "ValueError", "stride is 0"), "other_exception");
    }
}
