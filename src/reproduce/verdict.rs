//! Gathers the evidence on one case: a twin run, the way that the script ends, and the checks on its calls.

use anyhow::Result;

use super::blame::REPORTERS_WORD;
use super::clearing::{self, Facts};
use super::locate::Trace;
use super::twin::Twin;
use super::{Evidence, Examiner, Fault, Reproduction, Tools, first_run};
use crate::lab::protocol::{Event, Job, Raised};
use crate::lab::{Run, side_by_side};
use crate::model::{Case, Claim, Exception, Outcome, SkipReason, Status, Symptom};
use crate::pattern;
use crate::witness::output::{recurrence, shows_results};
use crate::witness::survival;

/// With `is_last_look`, the script has been clean once, and now gets a new interpreter too.
pub(super) fn reach(tools: Tools, case: &mut Case, is_last_look: bool) -> Result<Reproduction> {
    let free_switch = first_run::choose_kernels(case);
    let twin = match tools.examiner(case).twin_runs()? {
        Some((Twin::Differs(fault), output)) => return Ok(Reproduction { output, ..Reproduction::of(*fault) }),
        twin => twin.map(|(twin, _)| twin),
    };
    // A corrupted heap may show only as an interpreter shuts down, which a fork skips.
    let (job, settings) = (Job::Fresh { source: case.code.clone() }, case.settings.clone());
    let compiles = case.compiles();
    let fresh = || tools.lab.run(&job, &settings, 2 * tools.lab.time_limit(false));
    let (fresh, run) = side_by_side(
        || (is_last_look && !compiles).then(fresh).transpose(),
        || first_run::first_run(tools.lab, case, free_switch),
    );
    let run = fresh?.filter(|fresh| survival::objection(&fresh.outcome(), false).is_some()).map_or(run, Ok)?;
    let found = tools.examiner(case).judge_run(&run, twin)?;
    Ok(Reproduction { output: if found.output.is_empty() { run.output } else { found.output }, ..found })
}

fn raised(run: &Run) -> Vec<Raised> {
    run.events
        .iter()
        .filter_map(|event| if let Event::Raised(raised) = event { Some(raised.clone()) } else { None })
        .collect()
}

impl Examiner<'_> {
    fn judge_run(&self, run: &Run, twin: Option<Twin>) -> Result<Reproduction> {
        let outcome = run.outcome();
        let died = self.judge.objection(&outcome).filter(|_| !matches!(outcome, Outcome::Raised(_)));
        if died.is_none() && matches!(outcome, Outcome::Stopped(_) | Outcome::Killed { .. }) {
            return Ok(Reproduction::inconclusive("reached_limit", format!("it {}", ending(&outcome))));
        }
        let (trace, caught) =
            side_by_side(|| self.trace(), || if died.is_some() { Ok(Vec::new()) } else { self.caught() });
        let (trace, uncaught) = (trace?, raised(run));
        let errors: Vec<Raised> = uncaught.iter().cloned().chain(caught?).collect();
        let symptom_of = |raised: &Raised| {
            let symptom = self.judge.objection(&Outcome::Raised(raised.error.clone()));
            // Python can say the words of an internal assert, but only native code has one.
            symptom.filter(|symptom| raised.is_native || !matches!(symptom, Symptom::InternalAssert(_)))
        };
        let is_frameworks =
            |raised: &&Raised| !raised.is_own && !raised.error.is_script_fault() && obstacle(&raised.error).is_none();
        let failures = errors.iter().enumerate().filter(|(_, raised)| is_frameworks(raised));
        let failures = failures.filter_map(|(at, raised)| Some((symptom_of(raised)?, at >= uncaught.len())));
        // A device tells of its fault after the script has ended.
        let late = survival::objection(&outcome, false).filter(|_| uncaught.is_empty());
        let failure = died.or(late).map(|symptom| (symptom, false)).or_else(|| {
            failures
                .filter(|(symptom, _)| !symptom.is_own_check())
                .min_by_key(|(symptom, _)| matches!(symptom, Symptom::Exception { .. }))
        });
        let failed = failure.map(|(symptom, is_caught)| self.judge_failure(&trace, symptom, is_caught)).transpose()?;
        let is_expected = matches!(twin, Some(Twin::Expected(_)));
        let mut chains = errors.iter().flat_map(|raised| raised.causes.iter().chain([&raised.error]));
        let recurs =
            failed.is_some() || chains.any(|error| self.judge.objection(&Outcome::Raised(error.clone())).is_some());
        match failed {
            Some(found) if found.is_claim() || found.fault.is_none() => Ok(found),
            // An error that only the reporter objects to must not hide what a check finds.
            failed => {
                let found = self.judge_result(run, &trace, &errors, twin, recurs)?;
                Ok(failed.filter(|_| !found.is_claim() && !is_expected).unwrap_or(found))
            }
        }
    }

    /// The exceptions that pass through a script that may catch them.
    fn caught(&self) -> Result<Vec<Raised>> {
        let case = self.case;
        if !pattern!(r"\bexcept\b|(?i:raises)|suppress\(|\bmain\(|run_tests").is_match(&case.code) {
            return Ok(Vec::new());
        }
        // Recording switches the compilers off. Dynamo would compile the watcher.
        let eager = case.compiles().then(|| self.catalogue.recording(0));
        let job = Job::Script { source: case.code.clone(), record: eager.as_ref(), watch: true };
        Ok(raised(&self.lab.run(&job, &case.settings, self.lab.time_limit(false))?))
    }

    /// For a script that dies, or that meets an internal assert or the exception that its report quotes.
    fn judge_failure(&self, trace: &Trace, symptom: Symptom, is_caught: bool) -> Result<Reproduction> {
        let located = self.locate(trace, Some(&symptom))?;
        let alone = located.trial.clone().filter(|trial| trial.setup.is_data() && !super::blame::forges(trial));
        let doubt = |reason, detail| Reproduction { recurs: Some(true), ..Reproduction::inconclusive(reason, detail) };
        let evidence = match alone {
            Some(trial) => Evidence::Call(trial),
            // A script may be slow for its loops or its training. Only one call that never ends is a hang.
            None if symptom == Symptom::Hang => {
                return Ok(Reproduction::inconclusive(
                    "reached_limit",
                    "it reached the time limit, but no one call does",
                ));
            }
            None => match self.script_to_blame(&symptom)? {
                Ok(source) => Evidence::Script { source, is_caught },
                Err(why) => return Ok(doubt("not_the_framework", format!("{symptom}, but {why}"))),
            },
        };
        let is_backed = !matches!(symptom, Symptom::Exception { .. })
            || self.exception_has_evidence(&symptom, located.trial.as_ref())?;
        let (api, detail) = (located.api.unwrap_or_else(|| self.guessed_api()), symptom.to_string());
        let fault =
            Fault { api, symptom, detail, evidence, twin: None, set_aside: (!is_backed).then_some(REPORTERS_WORD) };
        Ok(Reproduction { carried: located.trial, ..Reproduction::of(fault) })
    }

    /// For a script that ends in an ordinary way. `error_recurs` is whether it meets an exception that the report quotes.
    fn judge_result(
        &self,
        run: &Run,
        trace: &Trace,
        errors: &[Raised],
        twin: Option<Twin>,
        error_recurs: bool,
    ) -> Result<Reproduction> {
        let (case, outcome) = (self.case, run.outcome());
        // A session's bare expressions show their values only in the recording.
        let output = if shows_results(&run.output) || case.compiles() { &run.output } else { &trace.output };
        let mut examined = self.examine(trace)?;
        if let Some(fault) = examined.fault.take() {
            let carried = examined.trial.filter(|_| fault.trial().is_some_and(|trial| trial.setup.is_data()));
            return Ok(Reproduction { output: output.clone(), carried, ..Reproduction::of(fault) });
        }
        if let (Outcome::Raised(error), None) = (&outcome, &examined.unrelated)
            && let Some(reason) = obstacle(error)
        {
            return Ok(Reproduction::new(Status::Skipped, reason, outcome));
        }
        let located = self.locate(trace, None)?;
        let (twin, unrelated) = match twin {
            Some(Twin::Unrelated(fault)) => (None, Some(*fault)),
            Some(Twin::NeverCalled) if case.compiles() && self.is_refused_when_compiled(trace)? => {
                (None, examined.unrelated)
            }
            twin => (twin, examined.unrelated),
        };
        let facts = Facts {
            case,
            outcome: &outcome,
            errors,
            error_recurs,
            printed: recurrence(&case.quoted, &case.code, output),
            shows_results: shows_results(output),
            culprit: trace.culprit(case, self.catalogue),
            is_in_flight: trace.in_flight.as_ref().is_some_and(|seen| trace.named.contains(seen)),
            check_accepts: examined.is_cleared,
            refusal_mends: examined.refusal_mends,
            doubt: examined.doubt,
            twin: twin.as_ref(),
            other_fault: unrelated.as_ref().map(|fault| format!("{}: {}", fault.api, fault.detail)),
        };
        let (status, reason, missing) = clearing::decide(&facts);
        // A culprit that now refuses its input may have siblings that still take it.
        let refuses =
            facts.is_in_flight && case.claim != Claim::Exception && errors.iter().all(|it| it.error.is_refusal());
        let is_sound = status == Status::NotReproduced
            || matches!(reason, "clean_on_cpu_only" | "edited" | "no_witness")
            || (refuses && matches!(reason, "failed_before_culprit" | "other_exception"));
        let carried = match case.claim {
            _ if case.compiles() && matches!(twin, Some(Twin::Agrees)) => None,
            Claim::Value | Claim::Performance | Claim::MissingCheck => examined.trial,
            Claim::Unstated if status != Status::NotReproduced => examined.trial,
            _ => located.trial,
        };
        Ok(Reproduction {
            recurs: clearing::recurs(&facts).or((status == Status::NotReproduced).then_some(false)),
            api: located.api,
            output: output.clone(),
            carried: carried.filter(|_| is_sound && clearing::recurs(&facts) != Some(true)),
            compiles_rightly: case.compiles()
                && is_sound
                && matches!(twin, Some(Twin::Agrees))
                && clearing::recurs(&facts) != Some(true),
            unrelated,
            ..Reproduction::new(
                status,
                reason,
                format!("it {}{}{missing}", ending(&outcome), if missing.is_empty() { "" } else { "; " }),
            )
        })
    }
}

fn ending(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Raised(_) => format!("raised {outcome}"),
        Outcome::Killed { .. } => format!("was ended by {outcome}"),
        _ => outcome.to_string(),
    }
}

/// What the script turned out to need.
fn obstacle(Exception { name, message }: &Exception) -> Option<SkipReason> {
    let kinds = [
        (
            SkipReason::NeedsNetwork,
            pattern!(r"^(URLError|gaierror|Connection\w*Error|Dist\w+Error)|URL fetch failure|name resolution"),
        ),
        (
            SkipReason::MissingApi,
            pattern!(
                r"(?x)^(AttributeError:\ module|ModuleNotFoundError:\ No\ module\ named|ImportError:.*\ from)
                \ '(torch|tensorflow|keras|functorch)[.'] | not\ (available|supported)\ (with|in)\ Keras\ \d | deprecated\ in\ Keras\ \d
                | Invalid\ filepath\ extension\ for\ saving"
            ),
        ),
        (SkipReason::MissingPackage, pattern!(r"^ModuleNotFoundError: No module named '\w+'|pip install")),
        (
            SkipReason::MissingFile,
            pattern!(
                r"^FileNotFoundError|No such file or directory|Permission denied|Could not open '|does not exist at"
            ),
        ),
        (
            SkipReason::NeedsHardware,
            pattern!(
                r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|driver on your system|\b(MPS|CUDA|XPU)\S* (backend|is not available)"
            ),
        ),
    ];
    let text = format!("{name}: {message}");
    kinds.into_iter().find(|(_, said)| said.is_match(&text)).map(|(reason, _)| reason)
}
