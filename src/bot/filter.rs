//! Which of a tracker's issues are read.

use crate::config::{Closed, Preset, Watch};
use crate::github::Issue;

const TORCH_BUGS: &str = "module: crash,module: correctness (silent),module: regression,module: error checking,\
    module: edge cases,module: NaNs and Infs,module: numerical-stability,module: performance,module: memory usage,\
    high priority,topic: fuzzer";
const TORCH_OTHERS: &str = "feature,enhancement,function request,module: docs,module: build,module: ci,skipped";
const TENSORFLOW_BUGS: &str = "type:bug,type:performance";
const TENSORFLOW_OTHERS: &str = "type:feature,type:build/install,type:docs-bug,type:docs-feature";
const FOREIGN_HARDWARE: &str = "module: rocm,module: mps,module: xpu,module: arm,module: m1,module: vulkan,\
    module: windows,module: macos,comp:tpus,comp:lite,comp:micro";

pub(super) struct Filter {
    /// If there are any, an issue needs one of them.
    labels: Vec<String>,
    skip_labels: Vec<String>,
    min_comments: u64,
    pub closed: Closed,
}

impl Filter {
    pub(crate) fn of(watch: &Watch) -> Self {
        let usual = match &*watch.repository.to_string() {
            "pytorch/pytorch" => Preset::Pytorch,
            "tensorflow/tensorflow" => Preset::Tensorflow,
            _ => Preset::Everything,
        };
        // Bug labels come late or never, and mining tells bugs from the rest, so only Citadel asks for one.
        let (labels, skip_labels, min_comments, closed): (&[&str], &[&str], _, _) = match watch.preset.unwrap_or(usual)
        {
            Preset::Pytorch => (&[], &[TORCH_OTHERS], 0, Closed::All),
            Preset::Tensorflow => (&[], &[TENSORFLOW_OTHERS], 0, Closed::All),
            Preset::Citadel => (
                &[TORCH_BUGS, TENSORFLOW_BUGS, "bug"],
                &[TORCH_OTHERS, TENSORFLOW_OTHERS, FOREIGN_HARDWARE],
                3,
                Closed::Fixed,
            ),
            Preset::Everything => (&[], &[], 0, Closed::All),
        };
        let listed = |lists: &[&str]| lists.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
        Self {
            labels: watch.labels.clone().unwrap_or_else(|| listed(labels)),
            skip_labels: watch.skip_labels.clone().unwrap_or_else(|| listed(skip_labels)),
            min_comments: watch.min_comments.unwrap_or(min_comments),
            closed: watch.closed.unwrap_or(closed),
        }
    }

    /// Whether a closed issue has a linked fix costs a request, and is asked later.
    pub(crate) fn passes(&self, issue: &Issue) -> bool {
        let has_any = |of: &[String]| issue.labels().any(|label| of.iter().any(|it| it.eq_ignore_ascii_case(label)));
        (self.labels.is_empty() || has_any(&self.labels))
            && !has_any(&self.skip_labels)
            && issue.comments >= self.min_comments
            && !(issue.is_closed() && self.closed == Closed::None)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn passes(watch: &str, labels: &[&str], comments: u64) -> bool {
        let issue = serde_json::from_value(json!({"labels": labels, "comments": comments})).unwrap();
        Filter::of(&serde_norway::from_str(watch).unwrap()).passes(&issue)
    }

    #[test]
    fn presets_follow_the_repository_and_keys_replace_their_parts() {
        assert!(passes("repository: PyTorch/pytorch", &[], 0));
        assert!(!passes("repository: pytorch/pytorch", &["module: ci"], 0));
        assert!(!passes("repository: tensorflow/tensorflow", &["type:bug", "type:build/install"], 0));
        let strict = "{repository: pytorch/pytorch, preset: citadel}";
        assert!(passes(strict, &["module: edge cases"], 3));
        assert!(!passes(strict, &["module: edge cases"], 2));
        assert!(!passes(strict, &["triaged"], 3));
        assert!(!passes(strict, &["module: crash", "module: mps"], 3));
        assert!(passes(&strict.replace('}', ", min_comments: 0, labels: [Triaged]}"), &["triaged"], 0));
    }
}
