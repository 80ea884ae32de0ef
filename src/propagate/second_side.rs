//! Whether anything but the reporter's word stands against what a script does.

use anyhow::Result;

use super::{Chase, opening};
use crate::model::{Case, Follow, Framework, Outcome, Symptom, Trial, leaf};
use crate::pattern;
use crate::witness::leads::compiles;

/// The reason for setting aside an exception that has no second side.
pub(super) const REPORTERS_WORD: &str = "Only the reporter says that this input should be accepted";

impl Chase<'_> {
    /// For a wrong result. A compiler is not among them: the `mode` witness has had its say.
    pub(super) fn result_has_second_side(&self) -> bool {
        self.case.is_acknowledged || calls_a_reference(&self.case.code, self.case.api.as_deref().unwrap_or(""))
    }

    /// For a quoted exception. Most that recur are the proper answer to a mistake in the script.
    pub(super) fn exception_has_second_side(&self, symptom: &Symptom, call: Option<&Trial>) -> Result<bool> {
        let words = symptom.to_string();
        let blames_itself =
            pattern!(r"^(Internal\w*|System|Inductor)Error|^(BackendCompilerFailed|LoweringException)|report a bug");
        if self.case.is_acknowledged || blames_itself.is_match(&words) {
            return Ok(true);
        }
        let returns = |lab, case: &Case| anyhow::Ok(opening::run(lab, case)?.outcome() == Outcome::Returned);
        if self.base.map(|base| returns(base, self.case)).transpose()? == Some(true) {
            return Ok(true);
        }
        Ok(!states_a_limit(symptom)
            && (call.is_some_and(|trial| trial.follow == Follow::Backward)
                || (compiles(self.case) && returns(self.lab, &uncompiled(self.case))?)))
    }
}

pub(super) fn states_a_limit(symptom: &Symptom) -> bool {
    pattern!(r"(?i)unsupported|not (\w+ )?(support|implemented)|unimplemented|no (registered|gradient)")
        .is_match(&symptom.to_string())
}

/// Whether `code` calls the namesake of `api` in NumPy, SciPy or `math`. The framework's own `math` is none of them.
fn calls_a_reference(code: &str, api: &str) -> bool {
    let name = leaf(api).to_lowercase();
    pattern!(r"([\w.]+)\.(\w+)\(").captures_iter(code).any(|called| {
        matches!(called[1].split('.').next(), Some("np" | "numpy" | "scipy" | "math"))
            && called[2].replace("arc", "a") == name.trim_start_matches("reduce_")
    })
}

fn uncompiled(case: &Case) -> Case {
    let code = match case.framework {
        Framework::Torch => {
            let eager = "_eager = lambda model=None, **options: _eager if model is None else model";
            let code = pattern!(r"\btorch\.compile\b").replace_all(&case.code, "_eager");
            format!("{eager}\n{code}")
        }
        Framework::Tensorflow => pattern!(r"_compile ?= ?True").replace_all(&case.code, "_compile=False").into_owned(),
    };
    Case { code, ..case.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_framework_is_not_its_own_reference() {
        assert!(calls_a_reference("print(abs(np.arcsin(x)))", "tf.math.asin"));
        assert!(calls_a_reference("y=scipy.special.erf(x)", "torch.erf"));
        assert!(!calls_a_reference("tf.math.asin(x)", "tf.math.asin"));
        assert!(!calls_a_reference("tf.experimental.numpy.sum(x)", "tf.reduce_sum"));
    }
}
