//! What the replies of a call and its partners give reason to suspect.

use serde::{Deserialize, Serialize};

use super::mutate::{Change, Input, Move};
use crate::frameworks::operators::Trait;
use crate::lab::protocol::Reply;
use crate::model::{Arg, Call, Check, Trial, Value};
use crate::propagate::Suspect;
use crate::relate::{Ground, Relation};
use crate::synthesis::dimensions;

/// A disagreement waits until the pair has been compared on this many mutants.
const PROBATION: u32 = 60;
/// A relation that breaks on more of them was never true.
const MOST_BROKEN: f32 = 0.12;

/// How one relation has held under mutation.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Bond {
    compared: u32,
    broken: u32,
    pub is_demoted: bool,
    /// The first disagreement, while the relation is on probation.
    held: Option<Box<Suspect>>,
}

impl Bond {
    pub(crate) fn note(&mut self, is_broken: bool, suspect: impl FnOnce() -> Option<Suspect>) {
        self.compared += 1;
        self.broken += u32::from(is_broken);
        if is_broken && self.held.is_none() {
            self.held = suspect().map(Box::new);
        }
    }

    /// The disagreement, once the relation has proved sound. An unsound one is demoted instead.
    pub(crate) fn release(&mut self) -> Option<Suspect> {
        if self.compared < PROBATION {
            return None;
        }
        self.is_demoted |= self.broken as f32 > MOST_BROKEN * self.compared as f32;
        self.held.take().filter(|_| !self.is_demoted).map(|suspect| *suspect)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Disagreement {
    Values,
    SourceAccepts,
    TargetAccepts,
}

/// How the two sides of a relation differ. The outer `None` is for replies that cannot be compared.
pub(super) fn compare(source: &Reply, target: &Reply) -> Option<Option<Disagreement>> {
    match (source, target) {
        // An in-place form keeps its operand's dtype.
        (Reply::Returned(ours), Reply::Returned(theirs)) => {
            Some((theirs.agrees == Some(false) && ours.dtype == theirs.dtype).then_some(Disagreement::Values))
        }
        (Reply::Returned(_), Reply::Raised(error)) => {
            error.refuses_values().then_some(Some(Disagreement::SourceAccepts))
        }
        (Reply::Raised(error), Reply::Returned(_)) => {
            error.refuses_values().then_some(Some(Disagreement::TargetAccepts))
        }
        (Reply::Raised(_), Reply::Raised(_)) => Some(None),
        _ => None,
    }
}

/// Whether a disagreement on `input` is a fault in itself. Different operators may well have
/// different domains, and two forms of one may take different types and have different defaults.
/// Each pair is source and target.
pub(super) fn is_binding(
    relation: &Relation,
    input: &Input,
    disagreement: Disagreement,
    test: [&Call; 2],
    seed: [&Call; 2],
) -> bool {
    // Documented likeness is about numbers; `nanmean` is "identical to" `mean` without NaN.
    let is_excepted =
        relation.ground == Ground::Documentation && (input.has(Change::Nan) || input.has(Change::Infinite));
    let is_fair = match disagreement {
        // Some APIs read the storage between a strided tensor's elements.
        Disagreement::Values if input.has(Change::Strided) && Trait::ReadsStrides.of(&test[0].api).is_some() => false,
        Disagreement::Values => share_conventions(input, test),
        _ if adds_an_option_that_may_clash(input, seed[0]) => false,
        Disagreement::SourceAccepts => shows_a_missing_check(input, test[0], test[1]),
        Disagreement::TargetAccepts => shows_a_missing_check(input, test[1], test[0]),
    };
    relation.is_promised()
        && is_fair
        && !is_excepted
        && !are_two_versions(test)
        && !input.has(Change::Type)
        && !input.has(Change::Omitted)
        && has_the_same_changes(test, seed)
}

/// The namespace of an API, if it has rules of its own.
fn dialect(call: &Call) -> Option<&str> {
    let namespace =
        crate::pattern!(r"\.(masked|foreach|quantized|ops|keras|numpy|raw_ops)\.|^torch\.(linalg\.|native_)");
    namespace.find(&call.api).map(|found| found.as_str())
}

/// Two dialects agree on arithmetic, but each has its own defaults, shapes and ways with NaN. A
/// quantised form promises no more than its name.
fn share_conventions(input: &Input, [ours, theirs]: [&Call; 2]) -> bool {
    use Change::*;
    let is_of_arithmetic =
        |made: &Move| matches!(made.change, Ordinary | Negative | Zero | Large | Subnormal | Strided | AllDtypes);
    ours.api.contains(".quantized.") == theirs.api.contains(".quantized.")
        && (dialect(ours) == dialect(theirs) || input.moves.iter().all(is_of_arithmetic))
}

/// A 1d and a 2d form may agree on a seed, but take different axes for the batch and the channels.
pub(super) fn reads_shapes_alike([ours, theirs]: [&Call; 2], exists: impl Fn(&str) -> bool) -> bool {
    // One function may serve the modules of each rank, unless it has a form for that rank, as `dropout` has.
    let serves = |plain: &Call, rank| ours.form != theirs.form && !exists(&format!("{}{rank}d", plain.api));
    match (dimensions(&ours.api), dimensions(&theirs.api)) {
        (Some(rank), None) => serves(theirs, rank),
        (None, Some(rank)) => serves(ours, rank),
        (ours, theirs) => ours == theirs,
    }
}

/// A raw op gets a new version because the new one behaves differently.
fn are_two_versions(pair: [&Call; 2]) -> bool {
    let [ours, theirs] = pair.map(|call| crate::pattern!(r"\.raw_ops\.\w+?([vV]\d)?$").captures(&call.api));
    ours.zip(theirs).is_some_and(|(ours, theirs)| {
        ours.get(1).map(|version| version.as_str()) != theirs.get(1).map(|version| version.as_str())
    })
}

/// An option that the seed lacks may be refused for being there at all, beside another that overrides it.
fn adds_an_option_that_may_clash(input: &Input, seed: &Call) -> bool {
    input.moves.iter().any(|made| !made.argument.is_empty() && seed.value(&made.argument).is_none())
}

/// One form often takes more shapes, layouts and dtypes than another, on purpose. None should take an
/// option's value that another calls wrong, and an in-place form should take nothing more at all.
fn shows_a_missing_check(input: &Input, accepter: &Call, refuser: &Call) -> bool {
    use Change::*;
    // With no elements, a form may return before it looks at its options.
    let has_work = input.call.tensors().iter().all(|tensor| tensor.size() > 0);
    let is_of_a_number = |made: &Move| {
        let is_option = input.call.value(&made.argument).is_some_and(|value| value.tensors().is_empty());
        is_option
            && has_work
            && matches!(made.change, Negative | Zero | Large | Boundary | Scrambled | Nan | Infinite | NearOverflow)
    };
    let is_of_a_shape = |made: &Move| matches!(made.change, Size | Rank | Empty | ZeroDim);
    // A private form may leave its checks to the public one.
    let is_bound =
        dialect(accepter).or(dialect(refuser)).is_none() && !crate::pattern!(r"\._[^_]").is_match(&accepter.api);
    let last = input.moves.last().filter(|_| is_bound);
    last.is_some_and(|last| match (accepter.is_in_place(), refuser.is_in_place()) {
        (false, true) => false,
        (true, false) => is_of_a_number(last) || is_of_a_shape(last),
        _ => is_of_a_number(last),
    })
}

/// Whether each changed argument reaches both sides as it is. A recipe may drop one, take a list's
/// first item, or round a number into a tensor, and then the two are asked different things.
fn has_the_same_changes(test: [&Call; 2], seed: [&Call; 2]) -> bool {
    let same = |a: &Value, b: &Value| a == b || a.items().is_some_and(|items| Some(items) == b.items());
    let reaches = |from: usize, to: usize| {
        let is_changed =
            |arg: &&Arg| !matches!(arg.value, Value::Weight(..)) && seed[from].value(&arg.name) != Some(&arg.value);
        test[from]
            .args
            .iter()
            .filter(is_changed)
            .all(|arg| test[to].args.iter().any(|other| same(&arg.value, &other.value)))
    };
    reaches(0, 1) && reaches(1, 0)
}

/// The trial that holds one side to the other, and the same on the seed. Each pair is source and target.
pub(super) fn suspect(model: &Trial, disagreement: Disagreement, test: [&Call; 2], seed: [&Call; 2]) -> Suspect {
    let trial = |[source, target]: [&Call; 2]| {
        let (focus, partner) =
            if disagreement == Disagreement::TargetAccepts { (target, source) } else { (source, target) };
        let check = Check::Related { partner: partner.clone(), in_value: disagreement == Disagreement::Values };
        model.around(focus.clone()).checked_by(Some(check))
    };
    Suspect { trial: trial(test), control: trial(seed) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Form, Framework};

    fn after(mutants: u32, broken_every: u32) -> (Option<Suspect>, bool) {
        let trial =
            Trial::new(Framework::Torch, Call { api: "torch.f".into(), form: Form::Function, args: Vec::new() });
        let mut bond = Bond::default();
        for at in 0..mutants {
            bond.note(at % broken_every == 0, || Some(Suspect { trial: trial.clone(), control: trial.clone() }));
        }
        (bond.release(), bond.is_demoted)
    }

    fn call(api: &str, option: Value) -> Call {
        let arg = Arg { name: "size".into(), value: option, pass: Default::default(), init: false };
        Call { api: api.into(), form: Form::Function, args: vec![arg] }
    }

    #[test]
    fn a_change_that_reaches_only_one_side_shows_nothing() {
        let seed = [&call("torch.f", Value::ints([1, 1])), &call("torch.g", Value::Int(1))];
        let changed = call("torch.f", Value::ints([1, -2]));
        assert!(!has_the_same_changes([&changed, seed[1]], seed));
        assert!(has_the_same_changes(
            [&changed, &call("torch.g", Value::Tuple(vec![Value::Int(1), Value::Int(-2)]))],
            seed
        ));
    }

    #[test]
    fn forms_for_different_ranks_promise_each_other_nothing() {
        let alike =
            |ours, theirs| reads_shapes_alike([&call(ours, Value::None), &call(theirs, Value::None)], |_| false);
        assert!(!alike("torch.nn.F1d", "torch.nn.F2d"));
        assert!(alike("torch.nn.F2d", "torch.f2d") && !alike("torch.f", "torch.f_3d"));
        let module = Call { form: crate::model::Form::Module, ..call("torch.nn.F3d", Value::None) };
        let plain = call("torch.f", Value::None);
        for pair in [[&module, &plain], [&plain, &module]] {
            assert!(reads_shapes_alike(pair, |api| api == "torch.f2d"));
            assert!(!reads_shapes_alike(pair, |api| api == "torch.f3d"));
        }
    }

    #[test]
    fn versions_of_a_raw_op_promise_each_other_nothing() {
        let differ = |ours, theirs| are_two_versions([&call(ours, Value::None), &call(theirs, Value::None)]);
        assert!(differ("tf.raw_ops.F", "tf.raw_ops.FV2") && differ("tf.raw_ops.FV2", "tf.raw_ops.FV3"));
        assert!(!differ("tf.f", "tf.raw_ops.FV2") && !differ("tf.raw_ops.F", "tf.raw_ops.G"));
    }

    #[test]
    fn two_dialects_owe_each_other_only_their_arithmetic() {
        let binds = |change, ours: &str, theirs: &str| {
            let moves = vec![Move { argument: "size".into(), change }];
            let input = Input { call: call(ours, Value::None), seed: 0, moves };
            share_conventions(&input, [&input.call, &call(theirs, Value::None)])
        };
        assert!(binds(Change::Negative, "torch.masked.f", "torch.f"));
        assert!(binds(Change::Nan, "torch.Tensor.f", "torch.f"));
        assert!(binds(Change::Empty, "torch.linalg.f", "torch.linalg.f_ex"));
        assert!(!binds(Change::Nan, "torch.masked.f", "torch.f"));
        assert!(!binds(Change::Empty, "torch.Tensor.f", "torch.linalg.f"));
        assert!(binds(Change::Large, "tf.f", "tf.raw_ops.F") && !binds(Change::Rank, "tf.f", "tf.raw_ops.F"));
        assert!(!binds(Change::Ordinary, "torch.nn.quantized.F", "torch.nn.F"));
    }

    #[test]
    fn a_stricter_form_shows_a_missing_check_only_where_it_has_no_reason_to_be_stricter() {
        let shows = |change, accepter: &str, refuser: &str| {
            let moves = vec![Move { argument: "size".into(), change }];
            let input = Input { call: call(accepter, Value::Int(-1)), seed: 0, moves };
            shows_a_missing_check(&input, &input.call, &call(refuser, Value::Int(-1)))
        };
        assert!(shows(Change::Negative, "torch.f", "torch.Tensor.f") && shows(Change::Size, "torch.f_", "torch.f"));
        assert!(!shows(Change::Negative, "torch.f", "torch.f_") && !shows(Change::Size, "torch.f", "torch.Tensor.f"));
        assert!(!shows(Change::Negative, "torch.f", "torch.masked.f"));
        assert!(!shows(Change::Negative, "tf.f", "tf.raw_ops.F"));
        assert!(!shows(Change::Negative, "torch.native_f", "torch.f"));
        assert!(
            !shows(Change::Negative, "torch._C._nn.f", "torch.f") && shows(Change::Negative, "torch.f", "torch._f")
        );
    }

    #[test]
    fn a_refusal_shows_nothing_on_an_empty_operand_or_with_an_added_option() {
        let bare = Call { args: Vec::new(), ..call("torch.f", Value::None) };
        let moves = vec![Move { argument: "size".into(), change: Change::Negative }];
        let mut input = Input { call: call("torch.f", Value::Int(-1)), seed: 0, moves };
        assert!(adds_an_option_that_may_clash(&input, &bare));
        assert!(!adds_an_option_that_may_clash(&input, &call("torch.f", Value::Int(1))));

        let empty = crate::model::Tensor::filled("float32", vec![0], Value::Float(1.0));
        input.call.args.push(Arg { name: "input".into(), value: empty.into(), pass: Default::default(), init: false });
        assert!(!shows_a_missing_check(&input, &input.call, &call("torch.Tensor.f", Value::Int(-1))));
    }

    #[test]
    fn a_rare_disagreement_is_reported_after_probation_and_a_common_one_demotes() {
        assert!(matches!(after(PROBATION - 1, 50), (None, false)));
        assert!(matches!(after(PROBATION, 50), (Some(_), false)));
        assert!(matches!(after(PROBATION, 3), (None, true)));
    }
}
