//! Names the faulty API: the one in the code that title, prose and traceback point at most.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::markdown::Document;
use super::uses::Use;
use crate::model::{Framework, folded, leaf};
use crate::pattern;

/// How strongly the report's words point at each name, by its folded last part.
pub(super) struct Mentions {
    title: Weights,
    prose: Weights,
    /// Functions in tracebacks and operators in error messages.
    logs: Weights,
    /// Full API names: the title's, then the prose's.
    named: Vec<(String, bool)>,
}

type Weights = HashMap<String, f64>;

impl Mentions {
    pub(crate) fn of(title: &str, document: &Document) -> Self {
        let mut mentions =
            Self { title: Weights::new(), prose: Weights::new(), logs: Weights::new(), named: Vec::new() };
        let prose = document.relevant().filter(|segment| !segment.fenced);
        let calls = prose.flat_map(|segment| pattern!(r"`(\w+)\(").captures_iter(&segment.text));
        mentions.read(title, true, &calls.filter_map(|call| Some(call.get(1)?.as_str())).collect());
        for segment in document.relevant() {
            // The form once put the description in a fence.
            if !segment.fenced || (segment.section.contains("current behavio") && !segment.text.contains("import ")) {
                let is_code = pattern!(r"^\s*(>>>|import |from \S+ import|[\w.]+ = |print\(|- [A-Z].*:|#)");
                let prose: Vec<&str> = segment.text.lines().filter(|line| !is_code.is_match(line)).collect();
                mentions.read(&pattern!(r"https?://\S+").replace_all(&prose.join("\n"), ""), false, &HashSet::new());
            }
            let in_log = pattern!(r"line \d+, in (\w+)|\[Op:(\w+)\]|aten::(\w+)|(?m:^-+> \d+ .*\.(\w+)\()");
            for found in in_log.captures_iter(&segment.text) {
                let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
                mentions.logs.insert(folded(name), 1.0);
            }
        }
        mentions
    }

    /// `called` are plain words that are elsewhere written as calls.
    fn read(&mut self, text: &str, is_title: bool, called: &HashSet<&str>) {
        let weights = if is_title { &mut self.title } else { &mut self.prose };
        let mut rank = 1.0;
        let mut previous = String::new();
        for found in pattern!(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z_][A-Za-z0-9_]*)*").find_iter(text) {
            let word = found.as_str();
            let name = leaf(word);
            let marked = text[..found.start()].ends_with('`') || text[found.end()..].starts_with('(');
            let spelled_as_code =
                name.contains(|c: char| c == '_' || c.is_ascii_digit()) || name[1..].contains(char::is_uppercase);
            let weight =
                if word.contains('.') || marked || spelled_as_code || called.contains(name) { 1.0 } else { 0.5 };
            let mut add = |key: String, weight: f64| {
                let sum = weights.entry(key).or_default();
                *sum = if is_title { sum.max(weight) } else { *sum + weight };
            };
            add(folded(name), weight * rank);
            // "batch norm" and "max pooling" name APIs too.
            add(format!("{previous}{}", folded(name)), 0.5 * f64::from(!previous.is_empty()));
            previous = folded(name);
            let spelled_out = pattern!(r"^(nn|F)\.").replace(word, |short: &regex::Captures| match &short[1] {
                "F" => "torch.nn.functional.",
                _ => "torch.nn.",
            });
            if let Some(api) = Framework::api_name(&spelled_out).filter(|api| !is_scaffolding(api) || is_title) {
                // The first API that a title names is its subject.
                rank *= if is_title && !is_scaffolding(&api) { 0.8 } else { 1.0 };
                self.named.push((api, is_title));
            }
        }
    }

    /// How much the words alone blame `api`.
    pub(crate) fn weight(&self, api: &str) -> f64 {
        let name = folded(leaf(api));
        let of = |weights: &Weights| weights.get(&name).copied().unwrap_or(0.0);
        let akin =
            |word: &String| word.len() > 4 && name.len() > 4 && (name.contains(word.as_str()) || word.contains(&name));
        let near_title =
            self.title.iter().filter(|(word, _)| akin(word)).map(|(_, weight)| *weight).fold(0.0, f64::max);
        let in_full = self.named.iter().any(|(named, is_title)| *is_title && named == api);
        10.0 * of(&self.title)
            + 2.0 * near_title
            + f64::from(in_full)
            + 2.5 * of(&self.prose).sqrt().min(2.0)
            + of(&self.logs)
    }

    /// The APIs that the words name in full, that the code uses and the words point at, or that it
    /// hands to a helper.
    pub(crate) fn named(&self, uses: &[Use]) -> Vec<String> {
        let pointed_at =
            uses.iter().filter(|used| used.is_handed_over || self.weight(&used.api) > 2.0).map(|used| &used.api);
        let all = self.named.iter().map(|(api, _)| api).chain(pointed_at).filter(|api| !is_scaffolding(api));
        Vec::from_iter(std::collections::BTreeSet::from_iter(all.cloned()))
    }

    pub(crate) fn culprit(&self, uses: &[Use]) -> Option<String> {
        let (mut scores, mut weights) = <(BTreeMap<&str, f64>, HashMap<&str, f64>)>::default();
        for (at, found) in uses.iter().enumerate() {
            let lateness = (at + 1) as f64 / uses.len() as f64;
            let prior = match (is_scaffolding(&found.api), found.is_method) {
                (true, _) => 0.0,
                (false, true) => 0.5 + 0.5 * lateness,
                (false, false) => 1.0 + 0.5 * lateness + f64::from(found.api.contains("raw_ops")),
            };
            let trust = if is_scaffolding(&found.api) { 0.25 } else { 1.0 };
            let weight = *weights.entry(&found.api).or_insert_with(|| self.weight(&found.api));
            scores.insert(&found.api, trust * weight + prior + 0.01 * lateness);
        }
        let in_code = scores.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let is_namespace = |api: &str| {
            pattern!(r"^(tf|torch)\.(keras|nn|data|lite|jit|math|linalg|org|so|cuda|\w*[0-9])$").is_match(api)
        };
        let named = self.named.iter().filter(|(api, _)| !is_namespace(api));
        let in_words = named.rev().max_by(|a, b| (self.weight(&a.0)).total_cmp(&self.weight(&b.0)));
        match (in_code, in_words) {
            // Code that uses nothing but scaffolding may reach the API through an operator.
            (Some((api, _)), Some((named, true))) if is_scaffolding(api) && !is_scaffolding(named) => {
                Some(named.clone())
            }
            (Some((api, _)), _) => Some(api.to_owned()),
            (None, named) => named.map(|(api, _)| api.clone()),
        }
    }
}

/// What scripts call to build inputs and drive the test, whatever the bug is in.
pub(crate) fn is_scaffolding(api: &str) -> bool {
    pattern!(
        r"(?x)^(tf|torch)\.(compat\.v1\.)?(
            constant|convert_to_tensor|identity|Variable|Tensor|tensor|as_tensor|from_numpy|\w+Tensor|TensorSpec|Size
          | (zeros|ones|full|empty|rand|randn|randint)(_like)?|arange|random\.(uniform|normal|set_seed)|manual_seed|saturate_cast
          | device|function|compile|print|no_grad|GradientTape(\.\w+)?|Module|nn\.(Module|Parameter|Sequential)|autograd\.grad
          | keras\.(models\.|layers\.)?(Model|Sequential|Input|Layer)|keras\.Model\.(compile|summary)|Session|placeholder
          | (config|testing|test|version|backends|cuda|_dynamo)\..*|debugging\.assert.*|allclose|equal|set_\w+|lite\..*
          | .*\.(item|tolist|to|cuda|cpu|clone|detach|eval|backward|size|float|double|half|long|requires_grad_|contiguous)
        )$"
    )
    .is_match(api)
}
