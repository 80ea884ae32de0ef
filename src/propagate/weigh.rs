//! What one test's result says about a sibling. It runs nothing.

use crate::model::{Arg, BugKind, Call, Case, Check, Claim, Follow, Limit, Symptom, Trial, Value, leaf};
use crate::reproduce::is_about;
use crate::synthesis::means_the_same;
use crate::synthesis::trigger::Trigger;
use crate::witness::{Opinion, script};

/// The fault that siblings are tested for.
pub(super) struct Sought<'a> {
    pub case: &'a Case,
    pub culprit: &'a Trial,
    /// What the culprit shows and the particulars, if it still does.
    pub fault: Option<(&'a Symptom, &'a str)>,
    /// The options without which it does not.
    pub needed: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Weight {
    Affected(Symptom, String),
    Unaffected(String),
    /// Something is wrong with it, so no other test clears it.
    Doubt(String),
    Untested(String),
    /// Its other tests are as large.
    TooSlow(String),
}

impl Sought<'_> {
    /// `lacks` is the part of the trigger that the test has lost.
    pub(super) fn weigh(&self, test: &Trial, opinion: Opinion, lacks: Option<&str>) -> Weight {
        let detail = opinion.detail();
        match &opinion {
            // With a forward pass that accepted the input, a refusal in the gradient is no check.
            Opinion::Objects(symptom, _) if script::is_deliberate(symptom) && test.follow == Follow::Nothing => {
                Weight::Doubt(format!("the report's error, but it reads as a deliberate check: {detail}"))
            }
            Opinion::Objects(symptom, _) if self.is_the_fault(test, &opinion, symptom) => {
                Weight::Affected(symptom.clone(), detail)
            }
            Opinion::Objects(..) => Weight::Doubt(format!("another fault: {detail}")),
            Opinion::Stopped(Limit::Time) => Weight::TooSlow(detail),
            Opinion::Rejected(error) if error.name == "TypeError" || !error.is_refusal() => {
                Weight::Untested(format!("the call is not valid: {detail}"))
            }
            Opinion::Undecided(_) | Opinion::Stopped(_) => Weight::Untested(detail),
            Opinion::Accepts | Opinion::Rejected(_) => match lacks {
                Some(part) => Weight::Untested(format!("it does not take the culprit's `{part}`")),
                None if test.check.is_none() && opinion == Opinion::Accepts => Weight::Unaffected("returned".into()),
                None => Weight::Unaffected(detail),
            },
        }
    }

    fn is_the_fault(&self, test: &Trial, opinion: &Opinion, symptom: &Symptom) -> bool {
        let witness = |trial: &Trial| trial.check.as_ref().map(Check::witness);
        match (self.fault, self.case.claim) {
            // One missing check may end in any kind of death.
            _ if test.check.is_none() => true,
            (Some((known, detail)), _) if witness(test) == witness(self.culprit) => {
                // An error may name its operator.
                let [own, culprits] = [test, self.culprit].map(|trial| leaf(&trial.focus.api));
                let renamed = Opinion::Objects(symptom.clone(), opinion.detail().replace(own, culprits));
                [opinion, &renamed].iter().any(|it| it.is_like(known, detail))
                    || (detail.is_empty() && symptom == known)
            }
            (Some((known, _)), _) => matches!(symptom, Symptom::Wrong { .. }) && symptom.kind() == known.kind(),
            (None, _)
                if test.compiles() && !is_about(symptom, &format!("{}\n{}", self.case.quoted, self.case.code)) =>
            {
                false
            }
            (None, Claim::Crash) => !matches!(symptom, Symptom::Wrong { .. }),
            (None, Claim::Exception) => symptom.to_string().starts_with("rejects"),
            (None, Claim::MissingCheck) => matches!(symptom, Symptom::Wrong { kind: BugKind::Status, .. }),
            (None, _) => matches!(symptom, Symptom::Wrong { kind: BugKind::Value | BugKind::Performance, .. }),
        }
    }

    /// The first of `triggers`, or of the needed options, that has not reached `test`.
    pub(super) fn lacking(&self, triggers: &[Trigger], test: &Call, control: &Call) -> Option<String> {
        let has_option = |name: &str, value: &Value| match value {
            Value::Dtype(dtype) if test.tensors().iter().any(|tensor| tensor.dtype == *dtype) => true,
            Value::Dtype(_) => test.args.iter().any(|arg| arg.value == *value),
            _ => test.args.iter().any(|arg| means_the_same(&arg.name, name) || arg.value == *value),
        };
        let has_reached =
            |trigger: &&Trigger| match (trigger.harmless.as_ref().and_then(Value::tensor), trigger.harmful.tensor()) {
                (Some(good), Some(bad)) => {
                    let is_typed = |dtype: &str| {
                        let is_asked =
                            test.args.iter().any(|arg| matches!(&arg.value, Value::Dtype(asked) if asked == dtype));
                        is_asked || test.tensors().iter().any(|tensor| tensor.dtype == dtype)
                    };
                    let layout = |tensor: &crate::model::Tensor| std::mem::discriminant(&tensor.layout);
                    // Under another dtype, the same numbers are no longer at its limits.
                    let is_of_shape = good.dtype == bad.dtype && good.shape != bad.shape;
                    (is_of_shape || is_typed(&bad.dtype))
                        && (layout(good) == layout(bad)
                            || test.tensors().into_iter().any(|it| layout(it) == layout(bad)))
                }
                _ => has_option(&trigger.argument, &trigger.harmful) || (triggers.len() == 1 && test != control),
            };
        // Where every call fails, any of the culprit's arguments may be the trigger.
        let is_unknown = triggers.is_empty() && self.fault.is_some();
        let is_lost = |arg: &&Arg| match arg.value.tensor() {
            Some(tensor) => is_unknown && test.tensors().iter().all(|own| own.dtype != tensor.dtype),
            None if !arg.value.is_portable() => test.args.iter().all(|own| own.value != arg.value),
            None => {
                (self.needed.contains(&arg.name) || (is_unknown && matches!(arg.value, Value::Dtype(_))))
                    && !has_option(&arg.name, &arg.value)
            }
        };
        let lost = self.culprit.focus.args.iter().find(is_lost).map(|arg| &arg.name);
        lost.or(triggers.iter().find(|trigger| !has_reached(trigger)).map(|trigger| &trigger.argument)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Exception, Form, Framework, Tensor, Witness};

    fn call(dtype: &str, number: i128, mode: Option<&str>) -> Call {
        let arg = |name: &str, value| Arg { name: name.into(), value, pass: Default::default(), init: false };
        let mut args = vec![arg("other", Tensor::filled(dtype, vec![1], Value::Int(number)).into())];
        args.extend(mode.map(|mode| arg("rounding_mode", Value::Text(mode.into()))));
        Call { api: "torch.div".into(), form: Form::Function, args }
    }

    fn with_sought<T>(check: Option<Check>, fault: Option<(&Symptom, &str)>, test: impl Fn(&Sought) -> T) -> T {
        let case = Case::new(Framework::Torch, String::new(), Claim::Crash);
        let culprit = Trial::new(Framework::Torch, call("int64", -1, Some("trunc"))).checked_by(check);
        test(&Sought { case: &case, culprit: &culprit, fault, needed: vec!["rounding_mode".into()] })
    }

    #[test]
    fn a_test_that_has_lost_a_keyword_or_a_dtype_clears_nothing() {
        let triggers = Trigger::between(&call("int64", 1, Some("trunc")), &call("int64", -1, Some("trunc")));
        with_sought(None, None, |sought| {
            let lacking = |test: Call| sought.lacking(&triggers, &test, &call("int64", 1, None));
            assert_eq!(lacking(call("int64", -1, Some("trunc"))), None);
            assert_eq!(lacking(call("int64", -1, None)).unwrap(), "rounding_mode");
            assert_eq!(lacking(call("float32", -1, Some("trunc"))).unwrap(), "other");
            assert!(matches!(sought.weigh(sought.culprit, Opinion::Accepts, Some("other")), Weight::Untested(_)));
        });
    }

    #[test]
    fn only_a_refusal_of_the_input_clears_a_sibling() {
        let clears = |name: &str| {
            let opinion = Opinion::Rejected(Exception { name: name.into(), message: "no".into() });
            with_sought(None, None, |it| matches!(it.weigh(it.culprit, opinion.clone(), None), Weight::Unaffected(_)))
        };
        assert_eq!(
            ["ValueError", "TypeError", "NotImplementedError", "NameError"].map(clears),
            [true, false, false, false]
        );
    }

    #[test]
    fn a_compilers_other_error_is_another_fault() {
        let symptom = Symptom::Wrong {
            witness: Witness::Mode,
            kind: BugKind::Status,
            fault: "rejects it (InductorError)".into(),
        };
        let is_affected = |said: &str| {
            with_sought(Some(Check::Compiled), Some((&symptom, "rejects it: no lowering for size 3")), |it| {
                matches!(
                    it.weigh(it.culprit, Opinion::Objects(symptom.clone(), said.into()), None),
                    Weight::Affected(..)
                )
            })
        };
        assert!(is_affected("rejects it: no lowering for size 14"));
        assert!(!is_affected("rejects it: C++ compile error"));
    }
}
