//! An open release, and the one way to judge a report on it, for the command line, the bot and the Python package.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use anyhow::Result;

use crate::config::{Config, HuntConfig};
use crate::index::{Builder, Catalogue, Index, Scope};
use crate::lab::protocol::Job;
use crate::lab::{Lab, side_by_side};
use crate::mine::{self, Abilities};
use crate::model::{BugKind, Case, Check, Claim, Finding, Hunt, Mined, Report, SkipReason, Status, Symptom, Trial};
use crate::propagate::{Family, Hunter};
use crate::reproduce::{Fault, Hit, REPORTERS_WORD, Reproduction, Tools, states_a_limit};
use crate::triage::{self, Rules};

/// Of what a script printed.
const SHOWN_LINES: usize = 12;

pub(crate) struct Session {
    pub lab: Lab,
    /// An earlier release, for the `release` witness.
    pub base: Option<Lab>,
    pub scope: Scope,
    pub config: Config,
    pub rules: Rules,
    catalogue: Lazy<Catalogue>,
    index: Lazy<Index>,
}

/// How far a report is followed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    FirstVerdict,
    /// Reduced and confirmed, with its stage. That needs no index.
    Confirmed,
    Family,
}

/// Made by the first thread that needs it. After a failure, the next one tries again.
struct Lazy<T>(OnceLock<T>, Mutex<()>);

impl<T> Lazy<T> {
    fn new() -> Self {
        Self(OnceLock::new(), Mutex::default())
    }

    fn get(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _making = self.0.get().is_none().then(|| self.1.lock());
        match self.0.get() {
            Some(value) => Ok(value),
            None => make().map(|value| self.0.get_or_init(|| value)),
        }
    }
}

impl Session {
    /// `apis` are the patterns of `--api`.
    pub(crate) fn new(lab: Lab, base: Option<Lab>, config: &Config, apis: &[String]) -> Result<Self> {
        let (rules, scope) = (Rules::load(&config.triage.rules)?, Scope::new(apis)?);
        Ok(Self { lab, base, scope, config: config.clone(), rules, catalogue: Lazy::new(), index: Lazy::new() })
    }

    /// The same release, with only these APIs in scope.
    pub(crate) fn narrowed(self, apis: &[String]) -> Result<Self> {
        Ok(Self { scope: Scope::new(apis)?, index: Lazy::new(), ..self })
    }

    fn builder(&self) -> Builder<'_> {
        Builder { lab: &self.lab, config: &self.config.index, scope: self.scope.clone() }
    }

    /// The release's APIs. Listing them takes seconds, once.
    pub(crate) fn catalogue(&self) -> Result<&Catalogue> {
        self.catalogue.get(|| self.builder().catalogue())
    }

    /// Building it takes minutes, once.
    pub(crate) fn index(&self) -> Result<&Index> {
        self.index.get(|| self.builder().open())
    }

    /// The index, if anything has needed it.
    pub(crate) fn opened_index(&self) -> Option<&Index> {
        self.index.0.get()
    }

    pub(crate) fn hunter(&self) -> Result<Hunter<'_>> {
        Ok(Hunter {
            lab: &self.lab,
            base: self.base.as_ref(),
            index: self.index()?,
            rules: &self.rules,
            config: &self.config.hunt,
        })
    }

    /// The answer for `report`, and the findings that it led to. `tell` gets the first verdict as soon as it is
    /// known. A fault of ours is that report's answer, and an error only if nothing else could run either.
    pub(crate) fn hunt(&self, report: &Report, tell: impl Fn(&Hunt)) -> Result<(Hunt, Vec<Finding>)> {
        self.judge(report, Depth::Family, tell)
    }

    /// The same, as far as `depth`.
    pub(crate) fn judge(&self, report: &Report, depth: Depth, tell: impl Fn(&Hunt)) -> Result<(Hunt, Vec<Finding>)> {
        let (lab, base, catalogue) = (&self.lab, self.base.as_ref(), self.catalogue()?);
        let siblings = if depth == Depth::Family { self.config.hunt.siblings } else { 0 };
        let config = &HuntConfig { siblings, ..self.config.hunt.clone() };
        let tools =
            Tools { lab, base, catalogue, rules: &self.rules, config, starts_compilers: depth == Depth::Family };
        let fault = match catch_unwind(AssertUnwindSafe(|| self.answer(tools, report, depth, tell))) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => "kinfuzz panicked".to_owned(),
        };
        lab.run(&Job::script(""), &lab.release.framework.settings(), lab.time_limit(false))?;
        let mut hunt = Hunt::of(report);
        hunt.conclude(Status::Inconclusive, "internal_error", fault);
        Ok((hunt, Vec::new()))
    }

    fn answer(
        &self,
        tools: Tools,
        report: &Report,
        depth: Depth,
        tell: impl Fn(&Hunt),
    ) -> Result<(Hunt, Vec<Finding>)> {
        let started = Instant::now();
        let seconds = || (started.elapsed().as_secs_f64() * 10.0).round() / 10.0;
        let release = &self.lab.release;
        let accelerators = self.lab.options.devices.iter().map(|device| device.kind.clone()).collect();
        let (mut hunt, mut hits, mut unrelated) = (Hunt::of(report), Vec::new(), None);
        let name = |hunt: &mut Hunt, api: Option<String>| {
            let known = api.as_deref().and_then(|name| tools.catalogue.find(name));
            hunt.aliases = known.map(|api| api.aliases.clone()).unwrap_or_default();
            hunt.api = known.map(|api| api.name.clone()).or(api);
        };
        let processor = crate::lab::processor().unwrap_or_default();
        match mine::extract(report, &Abilities { accelerators, packages: release.packages.clone(), processor }) {
            Mined::Skip(skip) => {
                (hunt.framework, hunt.api) = (skip.framework, skip.api);
                hunt.conclude(Status::Skipped, skip.reason, skip.detail);
            }
            Mined::Run(case) if case.framework != release.framework => {
                (hunt.framework, hunt.api) = (Some(case.framework), case.api);
                hunt.conclude(Status::Skipped, SkipReason::OtherFramework, format!("it needs {}", case.framework));
            }
            Mined::Run(case) => {
                let (case, found) = tools.reproduce(case)?;
                note_verdict(&mut hunt, &case, &found);
                name(&mut hunt, found.api.clone().or(case.api.clone()));
                hunt.verdict_seconds = seconds();
                tell(&hunt);
                if depth != Depth::FirstVerdict {
                    (hits, unrelated) = self.follow_up(tools, &case, found, &mut hunt)?;
                }
            }
        }
        let mut findings: Vec<Finding> = Vec::new();
        for Hit { symptom, affected, .. } in hits {
            match findings.iter_mut().find(|known| known.symptom == symptom) {
                Some(known) => known.add_sibling(&known.affected[0].provenance.clone(), affected),
                None => findings.push(triage::finding(release.framework, symptom, &report.source, affected)),
            }
        }
        findings
            .extend(unrelated.map(|hit| triage::finding(release.framework, hit.symptom, &report.source, hit.affected)));
        hunt.expected = findings.first().map(|finding| finding.expected.clone());
        hunt.seconds = seconds();
        Ok((hunt, findings))
    }

    /// Confirms the first verdict, finds its stage and tries the siblings. Returns the family's hits, the report's own
    /// first, and a bug that the report is not about.
    fn follow_up(
        &self,
        tools: Tools,
        case: &Case,
        found: Reproduction,
        hunt: &mut Hunt,
    ) -> Result<(Vec<Hit>, Option<Hit>)> {
        let examiner = tools.examiner(case);
        let Reproduction { fault: whole, unrelated, mut carried, compiles_rightly, .. } = found;
        let wants_family = tools.config.siblings > 0;
        let (mut fault, mut stage) = (whole.clone(), None);
        let is_compilers = |fault: &&Fault| fault.twin == Some(Check::Compiled);
        if let Some((whole, check)) =
            whole.as_ref().filter(|it| !is_compilers(it)).and_then(|it| Some((it, it.twin.as_ref()?)))
        {
            let found = examiner.fault_in_call(whole, check)?;
            carried = found.as_ref().and_then(Fault::trial).cloned();
            fault = Some(found.map_or_else(|| examiner.fault_in_source(whole, None), Ok)?);
        } else if let Some(whole) = whole.as_ref().filter(is_compilers) {
            (fault, carried) = examiner.fault_in_program(whole)?.unzip();
            if fault.is_none() {
                let found = stage.insert(examiner.stage(whole)?);
                fault = Some(examiner.fault_in_source(whole, found.0)?);
            }
        } else if compiles_rightly && wants_family {
            carried = examiner.sound_program()?;
        }
        let confirm = || {
            // The script as it was written is the last word.
            let tried = fault.iter().chain(whole.iter().filter(|whole| whole.twin.is_some()));
            tried.map(|fault| examiner.confirmed_fault(fault)).find_map(Result::transpose).transpose()
        };
        let shown = fault.as_ref().map(|fault| (&fault.symptom, &*fault.detail));
        let spread = |trial: &Trial| self.hunter()?.family(case, trial, shown, &[]);
        let find_stage = fault.as_ref().filter(|fault| is_compilers(fault) && stage.is_none());
        // Confirming keeps only one worker busy, and the rest does not wait for its answer.
        let (own, (found_stage, family)) = side_by_side(confirm, || {
            (
                find_stage.map(|fault| examiner.stage(fault)).transpose(),
                carried.as_ref().filter(|_| wants_family).map(spread).transpose(),
            )
        });
        let (own, stage, mut family) = (own?, stage.or(found_stage?), family?.unwrap_or_default());
        if own.is_none() && carried.as_ref().is_some_and(Trial::compiles) {
            family
                .keep_if(|hit, trial| Ok(examiner.confirmed_twin(&hit.affected.api, trial, &hit.symptom)?.is_some()))?;
        }
        // Siblings that raise the report's exception have no more against them than the culprit has.
        let is_unbacked = match (&fault, family.hits.iter().find(|hit| hit.raises())) {
            (Some(fault), _) => fault.set_aside.is_some(),
            (None, Some(hit)) => {
                states_a_limit(&hit.symptom)
                    && !examiner.exception_has_evidence(&hit.symptom, hit.affected.trial.as_ref())?
            }
            _ => false,
        };
        if is_unbacked {
            set_exceptions_aside(&mut family);
        }
        let mut hits = Vec::new();
        if let Some(mut own) = own {
            own.affected.control = own.affected.control.take().or(family.control);
            let check = fault.as_ref().and_then(|fault| fault.twin.as_ref().or(fault.trial()?.check.as_ref()));
            (hunt.stage, hunt.pass) =
                stage.unwrap_or((check.and_then(|check| (check.definition().stage)(check)), None));
            (own.affected.stage, own.affected.pass) = (hunt.stage, hunt.pass.clone());
            (hunt.kind, hunt.set_aside) = (Some(own.symptom.kind()), own.affected.set_aside.clone());
            (hunt.detail, hunt.reproducer) = (Some(own.detail.clone()), Some(own.affected.reproducer.clone()));
            if fault.is_some_and(|fault| fault.twin.is_some()) {
                (hunt.api, hunt.aliases) = (Some(own.affected.api.clone()), own.affected.aliases.clone());
            }
            hits.push(own);
        } else if let Some(fault) = fault {
            hunt.set_aside = None;
            hunt.conclude(Status::Inconclusive, "unreliable", format!("{}, but not in new interpreters", fault.detail));
        }
        (hunt.siblings, hunt.tests, hunt.tests_objected) = (family.siblings, family.tests, family.objections);
        hits.extend(family.hits);
        let unrelated = unrelated.map(|fault| examiner.confirmed_fault(&fault)).transpose()?.flatten();
        hunt.witness = hits.iter().chain(&unrelated).next().map(|hit| hit.symptom.witness());
        Ok((hits, unrelated))
    }
}

fn note_verdict(hunt: &mut Hunt, case: &Case, found: &Reproduction) {
    (hunt.framework, hunt.status, hunt.recurs) = (Some(case.framework), found.status, found.recurs);
    (hunt.reason, hunt.detail) = (found.reason.clone(), Some(found.detail.clone()));
    hunt.set_aside = found.fault.as_ref().and_then(|fault| fault.set_aside).map(str::to_owned);
    hunt.edits = case.edits.iter().map(ToString::to_string).collect();
    hunt.kind = Some(match case.claim {
        Claim::Value => BugKind::Value,
        Claim::Performance => BugKind::Performance,
        _ => BugKind::Status,
    });
    let lines: Vec<String> = found.output.trim().lines().map(|line| format!("{line:.200}")).collect();
    hunt.output = Some(lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")).filter(|text| !text.is_empty());
}

fn set_exceptions_aside(family: &mut Family) {
    for Hit { affected, .. } in family.hits.iter_mut().filter(|hit| matches!(hit.symptom, Symptom::Exception { .. })) {
        affected.set_aside.get_or_insert_with(|| REPORTERS_WORD.to_owned());
        let rows = family.siblings.iter_mut().filter(|sibling| sibling.api == affected.api);
        rows.for_each(|sibling| sibling.set_aside.clone_from(&affected.set_aside));
    }
}
