//! Whether a script's failure is the framework's doing, and whether more than the reporter's word stands against it.

use anyhow::Result;

use super::{Examiner, first_run};
use crate::lab::protocol::Job;
use crate::model::{Follow, Outcome, Symptom, Trial, Value, Witness};
use crate::reduce::{self, Budget};
use crate::syntax::Script;
use crate::{pattern, triage};

/// The reason for setting aside an exception that has no second side.
pub(crate) const REPORTERS_WORD: &str = "Only the reporter says that this input should be accepted";

impl Examiner<'_> {
    /// For a failure that no one call shows: as much of the script as it takes, or why the framework is not to blame.
    pub(super) fn script_to_blame(&self, symptom: &Symptom) -> Result<Result<String, String>> {
        let (case, mode) = (self.case, self.script_mode());
        let mut source = case.code.clone();
        // A death is a bug whatever leads to it, but a shorter script may raise rightly.
        if symptom.witness() != Witness::Survival {
            return Ok(Ok(source));
        } else if !mode.compiled {
            let fails = |shorter: &String| {
                let outcome =
                    self.lab.run(&Job::script(shorter), &case.settings, self.lab.time_limit(false) / 6)?.outcome();
                Ok(self.judge.objection(&outcome).as_ref() == Some(symptom))
            };
            source = reduce::smallest(source, Budget { rounds: 30, width: 1 }, reduce::script::cuts, |all| {
                all.iter().map(fails).collect()
            })?;
        }
        if let Some(tool) = unsafe_tool(&Script::parse(&source)) {
            return Ok(Err(format!("it takes {tool}, which can cause that without any fault of the framework")));
        }
        let foreign = triage::stack(self.lab, &source, symptom, &mode)?.foreign;
        Ok(foreign.map_or(Ok(source), |library| Err(format!("it dies in {library}"))))
    }

    /// For a quoted exception. Most that recur are the proper answer to a mistake in the script.
    pub(crate) fn exception_has_evidence(&self, symptom: &Symptom, call: Option<&Trial>) -> Result<bool> {
        let blames_itself =
            pattern!(r"^(Internal\w*|System|Inductor)Error|^(BackendCompilerFailed|LoweringException)|report a bug");
        let is_limit = states_a_limit(symptom);
        if !is_limit
            && (blames_itself.is_match(&symptom.to_string())
                || call.is_some_and(|trial| trial.follow == Follow::Backward))
        {
            return Ok(!self.case.compiles() || own_extension(&self.case.code).is_none());
        }
        // A script that catches the exception returns on any release.
        let Some(base) = self.base else { return Ok(false) };
        Ok(match call {
            Some(trial) => {
                base.outcomes(std::slice::from_ref(trial), crate::lab::Purpose::Patient)? == [Outcome::Returned]
            }
            None => {
                !self.case.code.contains("except") && first_run::run(base, self.case)?.outcome() == Outcome::Returned
            }
        })
    }
}

pub(crate) fn states_a_limit(symptom: &Symptom) -> bool {
    pattern!(r"(?i)unsupported|not (\w+ )?(support|implemented)|unimplemented|no (registered|gradient)")
        .is_match(&symptom.to_string())
}

fn is_forged_assert(text: &str) -> bool {
    pattern!(r"INTERNAL ASSERT FAILED at.*\w\.\w+").is_match(text)
}

/// Whether the call is given the words of an internal assert, which an error message may repeat.
pub(super) fn forges(trial: &Trial) -> bool {
    let steps = trial.program().map(|program| program.steps).unwrap_or_default();
    let mut scalars = steps.iter().flat_map(|step| &step.call.args).flat_map(|arg| arg.value.scalars());
    scalars.any(|value| matches!(value, Value::Text(text) if text.contains("INTERNAL ASSERT FAILED")))
}

/// What `script` uses that can end a process or damage its memory. Plain Python and NumPy cannot.
pub(super) fn unsafe_tool(script: &Script) -> Option<String> {
    let tool = pattern!(
        r"(?x)^(ctypes|cffi|mmap|numba|triton)\. | ^os\.(abort|kill|killpg)$ | ^signal\.(raise_signal|pthread_kill)$ | ^faulthandler\._
        | ^sys\.setrecursionlimit$ | ^resource\.setrlimit$ | ^numpy\..*(as_strided|ctypeslib) | \.cpp_extension\. | \.load_(op_)?library$"
    );
    let is_docstring = |start: usize| {
        script.expression_statements.iter().any(|it| it.contains(&start) && script.text(it).starts_with(['"', '\'']))
    };
    let forged = script.strings.iter().any(|span| is_forged_assert(script.text(span)) && !is_docstring(span.start));
    let raw =
        pattern!(r"__array_interface__|refcheck *= *False").find(&script.source).map(|found| found.as_str().to_owned());
    let named = script.paths().into_iter().find(|path| tool.is_match(path)).or(raw);
    named.map(|name| format!("`{name}`")).or(forged.then(|| "its own copy of the assert's words".to_owned()))
}

/// What the script adds to the compiler, and must get right itself.
pub(super) fn own_extension(code: &str) -> Option<String> {
    let registers = pattern!(
        r"\b(def vmap|register_(vmap|fake|lowering|decomposition|backend|replacement|graph_pattern)|custom_op|Library|library\.define|allow_in_graph|impl_abstract|assume_constant_result|substitute_in_graph|\w+_custom_\w*pass)\b"
    );
    let script = Script::parse(code);
    let backends =
        script.calls.iter().flat_map(|site| &site.args).filter(|arg| arg.keyword.as_deref() == Some("backend"));
    let is_own = |text: &str| {
        text.starts_with("lambda") || script.definitions.iter().any(|it| text.split('(').next() == Some(&it.name))
    };
    let own_backend = backends.map(|arg| script.text(&arg.value)).any(is_own);
    registers
        .find(code)
        .map(|name| format!("`{}`", name.as_str()))
        .or(own_backend.then(|| "a backend of its own".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_can_kill_a_process_is_found_under_any_name() {
        let tool = |code: &str| unsafe_tool(&Script::parse(code));
        assert_eq!(tool("from os import abort as stop\nstop()").unwrap(), "`os.abort`");
        assert_eq!(tool("import ctypes as c\nc.memset(x.data_ptr(), 0, 99)").unwrap(), "`ctypes.memset`");
        assert!(tool("from numpy.lib.stride_tricks import as_strided\nas_strided(x)").is_some());
        assert_eq!(tool("import ctypes, os, torch\ntorch.as_strided(x)\nos.getpid()"), None);
        assert_eq!(tool("'INTERNAL ASSERT FAILED at a.cpp:1'\nassert 'INTERNAL ASSERT FAILED' in text"), None);
    }
}
