use std::collections::BTreeSet;

use jiff::Timestamp;

use super::*;
use crate::model::{
    Affected, Arg, BugKind, Call, Check, Form, Framework, Setup, Symptom, Tensor, Trial, Value, Witness,
};

fn differs() -> Symptom {
    Symptom::Wrong { witness: Witness::Mode, kind: BugKind::Value, fault: "differs from eager execution".into() }
}

fn compiled(api: &str, number: f64) -> Affected {
    let value = Tensor::filled("float32", vec![2], Value::Float(number)).into();
    let args = vec![Arg { name: "x".into(), value, pass: Default::default(), init: false }];
    let trial = Trial::new(Framework::Torch, Call { api: api.into(), form: Form::Function, args });
    let reproducer = format!("{api}({number})");
    Affected {
        api: api.into(),
        reproducer,
        trial: Some(trial.checked_by(Some(Check::Compiled))),
        ..Affected::default()
    }
}

fn crash(api: &str, frames: &str) -> Affected {
    Affected { api: api.into(), stack: frames.split_whitespace().map(str::to_owned).collect(), ..Affected::default() }
}

/// What report number `at` showed, at that second.
fn family(at: i64, symptom: Symptom, rows: &[Affected]) -> Finding {
    let mut finding = Finding::new(Framework::Torch, symptom, &at.to_string(), rows[0].clone());
    finding.affected[0].provenance.time = Timestamp::from_second(at).unwrap();
    let culprit = finding.affected[0].provenance.clone();
    rows[1..].iter().for_each(|row| finding.add_sibling(&culprit, row.clone()));
    finding
}

fn decision(at: i64, ruling: Ruling, id: &str) -> Decision {
    Decision { time: Timestamp::from_second(at).unwrap(), ..Decision::now(ruling, vec![id.to_owned()], None) }
}

fn grouped(families: &[Finding], decisions: &[Decision]) -> Vec<Group> {
    let outlines: Vec<Outline> = families.iter().flat_map(Finding::observations).map(|it| Outline::of(&it)).collect();
    group(&outlines, decisions)
}

fn are_one(symptom: Symptom, a: Affected, b: Affected) -> bool {
    grouped(&[family(1, symptom.clone(), &[a]), family(2, symptom, &[b])], &[]).len() == 1
}

#[test]
fn equal_words_are_no_evidence_but_an_operator_with_its_trigger_is() {
    assert!(!are_one(differs(), compiled("torch.add", 1.0), compiled("torch.mul", 1.0)));
    assert!(are_one(differs(), compiled("torch.add", 1.0), compiled("torch.Tensor.add_", 2.0)));
    assert!(!are_one(differs(), compiled("torch.add", f64::NAN), compiled("torch.add", -0.0)));
    let script = |text: &str| {
        let mut affected = Affected { reproducer: text.into(), ..compiled("torch.compile", 1.0) };
        affected.trial.as_mut().unwrap().setup = Setup::Whole(text.into());
        affected
    };
    assert!(!are_one(differs(), script("a"), script("b")) && are_one(differs(), script("a"), script("a")));
    let in_pass = |api| Affected { pass: Some("decomposition aten.celu".into()), ..compiled(api, 1.0) };
    assert!(are_one(differs(), in_pass("torch.celu"), in_pass("torch.selu")));
}

#[test]
fn a_pair_that_disagrees_is_one_finding_from_either_side() {
    let against = |api, partner| {
        let (mut affected, partner) = (compiled(api, 1.0), compiled(partner, 1.0).trial.unwrap().focus);
        affected.trial = affected.trial.map(|it| it.checked_by(Some(Check::Related { partner, in_value: true })));
        affected
    };
    assert!(are_one(differs(), against("torch.f", "torch.nn.G"), against("torch.nn.G", "torch.f")));
    assert!(!are_one(differs(), against("torch.f", "torch.nn.G"), against("torch.h", "torch.nn.G")));
}

#[test]
fn crashes_are_one_by_their_frames() {
    let are_one = |a: (&str, &str), b: (&str, &str)| are_one(Symptom::MemoryFault, crash(a.0, a.1), crash(b.0, b.1));
    assert!(
        are_one(("a", "f g h"), ("b", "f g h")) && are_one(("a", "f g"), ("a", "g")) && are_one(("a", "f"), ("a", ""))
    );
    assert!(!are_one(("a", "f"), ("a", "h")) && !are_one(("a", ""), ("b", "")));
}

#[test]
fn a_decision_reaches_a_later_report_of_its_cause_and_nothing_else() {
    let of = |at, apis: &[&str]| family(at, Symptom::Hang, &Vec::from_iter(apis.iter().map(|api| crash(api, ""))));
    let families = [of(1, &["a", "b"]), of(2, &["x"]), of(11, &["b", "c"]), of(12, &["d", "a"]), of(13, &["c", "x"])];
    let dismissed = |decisions: &[Decision]| {
        let groups = grouped(&families, decisions);
        families.each_ref().map(|it| groups.iter().any(|group| group.ids.contains(&it.id) && group.decision.is_some()))
    };
    let invalid = decision(10, Ruling::Invalid, &families[0].id);
    assert_eq!(dismissed(std::slice::from_ref(&invalid)), [true, false, true, false, false]);
    for ruling in [Ruling::Undo, Ruling::Approve] {
        assert_eq!(dismissed(&[invalid.clone(), decision(20, ruling, &families[0].id)]), [false; 5]);
    }
}

#[test]
fn a_split_lasts_until_it_is_undone() {
    let whole = [family(1, Symptom::Hang, &[crash("a", ""), crash("b", "")])];
    let sibling = &whole[0].affected[1].provenance.id;
    let split = decision(2, Ruling::Split, sibling);
    let ids = |decisions: &[Decision]| Vec::from_iter(grouped(&whole, decisions).into_iter().flat_map(|it| it.ids));
    assert_eq!(ids(std::slice::from_ref(&split)), [whole[0].id.clone(), sibling.clone()]);
    assert_eq!(ids(&[split, decision(3, Ruling::Undo, sibling)]), [whole[0].id.clone()]);
}

#[test]
fn the_order_of_arrival_does_not_matter_and_a_new_family_takes_nothing_from_a_finding() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..300 {
        let mut families: Vec<Finding> = Vec::new();
        for at in 0..rng.i64(2..9) {
            let apis = BTreeSet::from_iter((0..rng.usize(1..4)).map(|_| rng.char('a'..='h').to_string()));
            let rows: Vec<Affected> = apis.iter().map(|api| crash(api, ["", "f", "g"][rng.usize(..3)])).collect();
            families.push(family(at, [Symptom::Hang, Symptom::MemoryFault][rng.usize(..2)].clone(), &rows));
        }
        let decisions = [decision(3, Ruling::Invalid, &families[0].id)];
        let (before, after) = (grouped(&families[..families.len() - 1], &decisions), grouped(&families, &decisions));
        for (old, new) in before.iter().zip(&after) {
            assert!(
                new.ids.starts_with(&old.ids) && new.members.starts_with(&old.members) && new.decision == old.decision
            );
        }
        rng.shuffle(&mut families);
        assert_eq!(grouped(&families, &decisions), after);
    }
}

#[test]
fn duplicates_need_evidence_and_the_same_fate() {
    let crashes = family(1, Symptom::Signal("SIGFPE".into()), &[compiled("torch.add", f64::NAN)]);
    let mut causes = Causes::new();
    causes.add("crash", &crashes, &crashes.affected[0], Some(true));
    let count = |number, is_live| {
        causes.duplicates(&"own", &family(2, differs(), &[compiled("torch.add", number)]), is_live).len()
    };
    assert_eq!([count(f64::NAN, None), count(f64::NAN, Some(false)), count(1.0, None)], [1, 0, 0]);
}

#[test]
fn one_option_of_a_compiler_joins_two_operators_and_one_pass_does_not() {
    let under = |pass: &str| {
        let [a, b] =
            ["torch.minimum", "torch.amax"].map(|api| Affected { pass: Some(pass.into()), ..compiled(api, 1.0) });
        are_one(differs(), a, b)
    };
    assert!(under("option fast_min_max") && !under("algsimp"));
}

#[test]
fn functions_that_fail_in_one_op_are_one_finding_if_their_inputs_are_odd_alike() {
    let of = |api, number, op: &str| Affected { pass: Some(format!("lowering {op}")), ..compiled(api, number) };
    let meets = |other| are_one(differs(), of("tf.math.log", f64::INFINITY, "Log"), other);
    assert!(meets(of("tf.keras.ops.log2", f64::INFINITY, "Log")));
    assert!(!meets(of("tf.keras.ops.log2", f64::NAN, "Log")) && !meets(of("tf.exp", f64::INFINITY, "Exp")));
}

#[test]
fn one_pass_joins_faults_of_aliasing_or_of_a_zeros_sign() {
    let under = |fault: &str, passes: [&str; 2]| {
        let symptom = Symptom::Wrong { witness: Witness::Mode, kind: BugKind::Value, fault: fault.into() };
        let of = |api, pass: &str| Affected { pass: Some(pass.into()), ..compiled(api, 1.0) };
        are_one(symptom, of("torch.add", passes[0]), of("torch.mul", passes[1]))
    };
    for fault in ["shares memory otherwise than eager execution", "gives a zero another sign than eager execution"] {
        assert!(under(fault, ["pass fold"; 2]) && under(fault, ["algsimp"; 2]));
        assert!(!under(fault, ["pass fold", "pass fuse"]) && !under(fault, ["pass pattern_matcher"; 2]));
    }
}
