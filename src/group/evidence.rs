//! What shows that two observations have one cause. Equal words in a symptom do not.

use crate::frameworks::operators::key;
use crate::model::{Affected, Check, Setup, Symptom, Thread, Trial, Witness};
use crate::pattern;

pub(crate) struct Clue {
    /// Equal for two observations that share the clue.
    pub key: String,
    /// What it says of them.
    pub why: String,
}

fn clue(key: String, why: impl Into<String>) -> Clue {
    Clue { key, why: why.into() }
}

/// How the call was run: one operator's eager kernel, its compiled code and its converted model are three things.
fn manner(trial: Option<&Trial>) -> &'static str {
    match trial {
        Some(Trial { setup: Setup::Program(program), .. }) if program.transform.converts => "converted",
        Some(trial) if trial.compiles() => "compiled",
        _ => "eager",
    }
}

/// The call's trial, unless its API is only a guess at what a whole script is about.
fn pinned(affected: &Affected) -> Option<&Trial> {
    affected.trial.as_ref().filter(|trial| !matches!(trial.setup, Setup::Whole(_)))
}

/// Clues that name a place in the framework's code, whatever the symptom.
fn places(symptom: &Symptom, affected: &Affected) -> Vec<Clue> {
    let mut found = Vec::new();
    // All generated kernels have one name.
    if let Some(frames) = affected.crash_site().filter(|frames| !frames[0].starts_with("compiled ")) {
        found.push(clue(frames.join("\n"), format!("both die in {}", frames[0])));
    }
    // An assert of `false` stands in many places of one file.
    if matches!(symptom, Symptom::InternalAssert(condition) if !pattern!(r"^(false|#)? ?in ").is_match(condition)) {
        found.push(clue(symptom.to_string(), format!("both meet the same {symptom}")));
    }
    if let Some(pass) = affected.pass.as_ref().filter(|pass| pass.contains(" aten.")) {
        found.push(clue(pass.clone(), format!("both fail in the {pass}")));
    }
    // Unlike a pass, such an option changes one thing.
    if let Some(option) = affected.pass.as_ref().filter(|pass| pass.starts_with("option ")) {
        found.push(clue(option.clone(), format!("both are gone without the {option}")));
    }
    found
}

/// A pass of patterns is none, since it holds hundreds of unrelated rewrites.
fn rewriting_pass(affected: &Affected) -> Option<Clue> {
    let pass = affected.pass.as_ref().filter(|pass| !pattern!("pattern|^lowering ").is_match(pass))?;
    Some(clue(pass.clone(), format!("both are gone without the pass {}", pass.trim_start_matches("pass "))))
}

/// Any one of these makes two observations with equal symptoms one finding.
pub(super) fn binding(symptom: &Symptom, affected: &Affected) -> Vec<Clue> {
    let (mut found, trial) = (places(symptom, affected), pinned(affected));
    let manner = manner(affected.trial.as_ref());
    // These witnesses say only that a result differs, so it is the input that tells two faults of one operator apart.
    let is_general = manner != "eager" || matches!(symptom.witness(), Witness::Mode | Witness::Reference);
    let is_telling = !is_general && !matches!(symptom, Symptom::Wrong { .. }) && !symptom.is_own_check();
    if trial.is_some() || is_telling {
        let oddities = trial.filter(|_| is_general).map(Trial::oddities).filter(|found| !found.is_empty());
        for oddity in oddities.map_or(vec![""], Vec::from_iter) {
            let why = format!("both come down to {}, which fails alike", affected.api);
            found.extend(affected.names().map(|name| clue(format!("{} {manner} {oddity}", key(name)), &*why)));
            // Many functions are built on one op.
            let lowering = affected.pass.as_ref().filter(|pass| pass.starts_with("lowering "));
            found.extend(lowering.map(|it| clue(format!("{it} {manner} {oddity}"), format!("both fail in the {it}"))));
        }
    }
    if let Some(Check::Related { partner, .. }) = trial.and_then(|it| it.check.as_ref()) {
        let mut pair = [affected.api.as_str(), partner.api.as_str()];
        pair.sort_unstable();
        found.push(clue(pair.join(" "), format!("both hold {} and {} to each other", pair[0], pair[1])));
    }
    // A pass can make a value wrong in many ways, but these faults come of one assumption each.
    if pattern!("^shares memory|^gives a zero").is_match(&symptom.to_string()) {
        found.extend(rewriting_pass(affected));
    }
    if !affected.reproducer.is_empty() {
        found.push(clue(affected.reproducer.clone(), "both reduce to the same script"));
    }
    let issues = affected.provenance.reports.iter().filter(|source| Thread::parse(source, None).is_some());
    let is_culprit = !affected.provenance.findings.is_empty();
    found.extend(issues.filter(|_| is_culprit).map(|it| clue(format!("{it} {}", affected.api), "it is one report")));
    found.extend(affected.provenance.findings.iter().map(|id| clue(id.clone(), "they have one id")));
    found.iter_mut().for_each(|clue| clue.key = format!("{symptom}\n{}", clue.key));
    found
}

/// Those, and the clues that are worth a person's look. These hold across symptoms too.
pub(crate) fn clues(symptom: &Symptom, affected: &Affected) -> Vec<Clue> {
    let mut found = binding(symptom, affected);
    found.extend(places(symptom, affected));
    found.extend(rewriting_pass(affected).filter(|clue| clue.key.starts_with("pass ")));
    if let Some((trial, oddities)) = pinned(affected).map(|it| (it, it.oddities())).filter(|(_, it)| !it.is_empty()) {
        let oddities = Vec::from_iter(oddities).join(" and ");
        let place = format!("{} {} {:?} {oddities}", key(&affected.api), manner(Some(trial)), trial.follow);
        found.push(clue(place, format!("both give {} {oddities}", affected.api)));
    }
    found
}

/// Whether both crashed, and in code that has nothing in common.
pub(crate) fn are_apart(ours: &[String], theirs: &[String]) -> bool {
    !ours.is_empty() && !theirs.is_empty() && !ours.iter().any(|frame| theirs.contains(frame))
}
