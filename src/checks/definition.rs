//! What defines a check, and what it is told when it is asked whether it fits.

use regex::Regex;

use super::sides::Sides;
use super::sketch::Sketch;
use crate::frameworks::operators::Trait;
use crate::literal::Literals;
use crate::model::{Baseline, BugKind, Call, Case, Change, Check, Claim, Follow, Framework, Stage, Value, Witness};
use crate::pattern;
use crate::text::template::Template;

pub(crate) struct Definition {
    /// Defines `check()`, which returns or raises `Objection` or `Undecided`. It has `operands()` and `call`.
    pub python: &'static Template,
    pub witness: Witness,
    pub expected: fn(&Check) -> String,
    pub kind: BugKind,
    /// The call in the form that the check needs, if it has one.
    pub prepare: fn(&Check, Call) -> Option<Call>,
    /// Why a call is meant to do what the check objects to, if it is.
    pub exemption: fn(&Call) -> Option<&'static str>,
    /// The forms of it that fit a report's call.
    pub for_report: fn(&Reported) -> Vec<Wanted>,
    /// The forms of it that a fuzzer's change makes telling.
    pub for_mutant: fn(&Mutant) -> Vec<Check>,
    pub for_control: fn(&Check) -> Option<Check>,
    /// The check for a test and its control that were made from the culprit's call.
    pub for_other_call: fn(&Check, culprit: &Call, test: &Call, control: &Call) -> Check,
    /// The values that only its template needs.
    pub values: fn(&Check, &Call, Literals) -> minijinja::Value,
    /// The second function that it calls.
    pub baseline: fn(&Check, &Call) -> Option<Baseline>,
    /// The same without what its objection, in these words, did not need.
    pub narrowed: fn(&Check, detail: &str) -> Check,
    /// Short reproducers of its objection. Where none shows it, the whole check is the reproducer.
    pub brief: fn(&Check, &Sketch) -> Vec<Sides>,
    /// The transform that it tests.
    pub stage: fn(&Check) -> Option<Stage>,
    /// By accepting, it rules out the symptom that it looks for.
    pub clears: bool,
    /// Its first run in a child imports or traces for seconds.
    pub starts_slowly: bool,
    /// It changes the lead operand, which so comes first.
    pub varies_the_lead: bool,
    /// It holds something that was made for the call as it is, so the call cannot be made smaller.
    pub is_tailored: bool,
    /// Its objection means something only where a report blames the call.
    pub needs_a_complaint: bool,
    /// An error is as good as the right result.
    pub accepts_a_refusal: bool,
    /// It can judge a call that draws random numbers.
    pub allows_chance: bool,
}

impl Definition {
    pub(super) const fn new(python: &'static Template, witness: Witness, expected: fn(&Check) -> String) -> Self {
        Self {
            python,
            witness,
            expected,
            kind: BugKind::Value,
            prepare: |_, call| Some(call),
            exemption: |_| None,
            for_report: |_| Vec::new(),
            for_mutant: |_| Vec::new(),
            for_control: |check| Some(check.clone()),
            for_other_call: |check, _, _, _| check.clone(),
            values: |_, _, _| minijinja::context! {},
            baseline: |_, _| None,
            narrowed: |check, _| check.clone(),
            brief: |_, sketch| sketch.against(None),
            stage: |_| None,
            clears: true,
            starts_slowly: false,
            varies_the_lead: false,
            is_tailored: false,
            needs_a_complaint: false,
            accepts_a_refusal: false,
            allows_chance: false,
        }
    }

    /// For a check that holds its own control, and that tries only some of what a script may do.
    pub(super) const fn with_own_control(
        python: &'static Template,
        witness: Witness,
        expected: fn(&Check) -> String,
    ) -> Self {
        Self { for_control: |_| None, clears: false, ..Self::new(python, witness, expected) }
    }

    /// For a check of time or memory, which measures its own control.
    pub(super) const fn of_cost(python: &'static Template, expected: fn(&Check) -> String) -> Self {
        Self {
            kind: BugKind::Performance,
            prepare: |_, call| Some(call.sampled()),
            for_control: |_| None,
            is_tailored: true,
            allows_chance: true,
            ..Self::new(python, Witness::Cost, expected)
        }
    }
}

/// One of a report's calls.
pub(crate) struct Reported<'a> {
    pub case: &'a Case,
    pub call: &'a Call,
    /// Other APIs' calls on the same operands.
    pub partners: &'a [Call],
    pub device: Option<&'a str>,
}

pub(crate) struct Wanted {
    pub check: Check,
    pub follow: Follow,
    /// It looks for the symptom that the report describes. That only puts it first.
    pub is_apt: bool,
}

/// A valid call whose last change was `change`, and whose other changes were mild.
pub(crate) struct Mutant<'a> {
    pub call: &'a Call,
    pub change: Change,
    /// The changed argument.
    pub value: &'a Value,
    pub is_only_change: bool,
    pub has_in_place_form: bool,
    pub framework: Framework,
}

pub(crate) fn differentiates(case: &Case) -> bool {
    pattern!(r"\.(backward|gradient)\(|\b(grad|grad_and_value|jacobian|hessian|[jh]vp|v[jh]p|jac(fwd|rev)|(grad)?gradcheck)\(|ForwardAccumulator|make_dual")
        .is_match(&case.code)
}

impl Reported<'_> {
    pub(super) fn says(&self, words: &Regex) -> bool {
        words.is_match(&self.case.quoted)
    }

    fn gradient_words() -> &'static Regex {
        pattern!(r"(?i)grad|slope|deriv|backward|jacobian|hessian|autodiff|jvp|vjp")
    }

    pub(super) fn says_gradient(&self) -> bool {
        self.says(Self::gradient_words())
    }

    pub(super) fn says_nan(&self) -> bool {
        self.says(pattern!(r"(?i)\bnans?\b"))
    }

    pub(super) fn says_range(&self) -> bool {
        self.says(pattern!(r"(?i)\binf|overflow|underflow|precision|accura|\bhalf\b|float16|\b[fb][pf]16"))
    }

    pub(super) fn says_flushed(&self) -> bool {
        self.says(pattern!(r"(?i)flush|tiny|small|underflow|saturat|vanish"))
    }

    pub(super) fn is_about_a_value(&self) -> bool {
        matches!(self.case.claim, Claim::Value | Claim::Unstated)
    }

    pub(super) fn is_about_a_check(&self) -> bool {
        self.case.claim == Claim::MissingCheck
    }

    pub(super) fn differentiates(&self) -> bool {
        differentiates(self.case)
    }

    /// The pass that the title speaks of.
    pub(super) fn own_pass(&self) -> Follow {
        let title = self.case.quoted.lines().next().unwrap_or("");
        if self.differentiates() && Self::gradient_words().is_match(title) { Follow::Backward } else { Follow::Nothing }
    }

    /// Whether the magnitude of some floating element is so.
    pub(super) fn has(&self, is_so: fn(f64) -> bool) -> bool {
        let elements = self.call.args.iter().filter(|arg| arg.name != "out").flat_map(|arg| arg.value.scalars());
        elements.filter(|value| !matches!(value, Value::Int(_))).filter_map(Value::number).any(|it| is_so(it.abs()))
    }

    /// `check` of the result, if it `fits`, for a report that `describes` such a wrong value.
    pub(super) fn want(&self, fits: bool, check: Check, describes: bool) -> Vec<Wanted> {
        self.want_in(Follow::Nothing, fits, check, describes)
    }

    pub(super) fn want_in(&self, follow: Follow, fits: bool, check: Check, describes: bool) -> Vec<Wanted> {
        let is_its_kind =
            if check.kind("") == BugKind::Status { self.is_about_a_check() } else { self.is_about_a_value() };
        Vec::from_iter(fits.then_some(Wanted { check, follow, is_apt: describes && is_its_kind }))
    }

    /// The same for the result, and for the gradient if the script takes one.
    pub(super) fn want_in_each_pass(&self, fits: bool, check: Check, describes: bool) -> Vec<Wanted> {
        let passes = [Follow::Nothing].into_iter().chain(self.differentiates().then_some(Follow::Backward));
        passes.flat_map(|pass| self.want_in(pass, fits, check.clone(), describes && pass == self.own_pass())).collect()
    }
}

impl Mutant<'_> {
    /// Whether one of `changes` was made to real numbers in a tensor.
    pub(super) fn has_data(&self, changes: &[Change]) -> bool {
        changes.contains(&self.change)
            && self.value.tensors().iter().any(|it| it.is_floating() && !it.dtype.contains("complex"))
    }

    /// Whether a size or an index has left its usual range.
    pub(super) fn has_odd_whole_number(&self) -> bool {
        matches!(self.change, Change::Negative | Change::Zero | Change::Large | Change::Size)
            && self.value.scalars().iter().any(|scalar| matches!(scalar, Value::Int(_)))
    }
}

pub(super) fn numbers(call: &Call) -> impl Iterator<Item = f64> {
    call.args.iter().flat_map(|arg| arg.value.scalars()).filter_map(Value::number)
}

/// The call, if it has real numbers to take a slope for.
pub(super) fn with_real_lead(call: Call) -> Option<Call> {
    call.lead().is_some_and(|lead| !lead.dtype.contains("complex") && lead.size() > 0).then_some(call)
}

pub(crate) fn negative_magnitude(call: &Call) -> Option<&'static str> {
    let is_negative = |value: &Value| value.scalars().into_iter().filter_map(Value::number).any(|number| number < 0.0);
    let mut magnitudes =
        call.args.iter().filter(|arg| pattern!(r"^[ar]?tol$|^eps(ilon)?$|^(clip|max)_?norm$").is_match(&arg.name));
    magnitudes.any(|arg| is_negative(&arg.value)).then_some("a negative tolerance or norm means nothing")
}

pub(super) fn outside_its_domain(call: &Call) -> Option<&'static str> {
    Trait::PositiveDomain.of(&call.api).filter(|_| numbers(call).any(|number| number < 0.0))
}
