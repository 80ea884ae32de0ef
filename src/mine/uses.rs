//! The framework APIs that a script uses, as far as its text shows.

use crate::model::{Framework, leaf};
use crate::pattern;
use crate::syntax::{Script, root};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Use {
    pub api: String,
    /// The receiver's class is a guess.
    pub is_method: bool,
    /// It is passed as a value, and called by something else.
    pub is_handed_over: bool,
}

pub(super) fn framework(script: &Script) -> Option<Framework> {
    let named = script.imports.iter().filter_map(|import| Framework::api_name(&format!("{}.", import.path)));
    named.filter_map(|name| Framework::of_api(&name)).next()
}

/// Uses in source order. A module counts once more where its instance is called.
pub(super) fn in_script(script: &Script) -> Vec<Use> {
    let resolver = script.resolver();
    let resolve = |dotted: &str| Framework::api_name(&resolver.resolve(dotted)?);
    // The API whose result each variable holds.
    let mut makers = std::collections::BTreeMap::new();
    for (target, value) in &script.assignments {
        let first = script.calls.partition_point(|site| site.span.end <= value.start);
        let inside = script.calls[first..].iter().take_while(|site| site.span.end <= value.end);
        let head = inside.filter(|site| site.span.start == value.start).find_map(|site| site.dotted.as_deref());
        if let Some(path) = head.and_then(|dotted| resolver.resolve(dotted)) {
            makers.insert(script.text(target), Framework::api_name(&path));
        }
    }
    let framework = framework(script);
    let mut uses = Vec::new();
    for site in &script.calls {
        let named = site.dotted.as_deref().and_then(|dotted| resolve(dotted).or_else(|| makers.get(dotted)?.clone()));
        if let Some(api) = named {
            uses.push((site.span.end, Use { api, is_method: false, is_handed_over: false }));
        } else if let Some((receiver, name)) = &site.method {
            let receiver = script.text(receiver);
            let foreign = site.dotted.as_deref().is_some_and(|dotted| resolver.resolve(dotted).is_some())
                || receiver == "self"
                || receiver.starts_with(['"', '\''])
                || makers.get(receiver) == Some(&None);
            let maker = makers.get(receiver).cloned().flatten().or_else(|| resolve(receiver.split('(').next()?));
            if let Some(class) = framework.filter(|_| !foreign).and_then(|framework| class_of(framework, maker, name)) {
                uses.push((
                    site.span.end,
                    Use { api: format!("{class}.{name}"), is_method: true, is_handed_over: false },
                ));
            }
        }
    }
    // A function that is handed to a helper, or applied as a decorator.
    let callees: std::collections::BTreeSet<usize> = script.calls.iter().map(|site| site.callee.start).collect();
    for (span, dotted) in script.references.iter().filter(|(span, _)| !callees.contains(&span.start)) {
        let is_constant = pattern!(
            r"^(__\w+__|[A-Z_0-9]+|(b?float|q?u?int|complex)\d*(_\w+)?|bool|string|long|half|double|newaxis|nn|keras|layers|functional)$"
        );
        if let Some(api) = resolve(dotted).filter(|api| !is_constant.is_match(leaf(api))) {
            uses.push((span.end, Use { api, is_method: false, is_handed_over: true }));
        }
    }
    uses.sort_by_key(|(end, _)| *end);
    uses.into_iter().map(|(_, found)| found).collect()
}

/// The class that has `method`, for a receiver that the API `maker` returned.
fn class_of(framework: Framework, maker: Option<String>, method: &str) -> Option<String> {
    let of_python = ["append", "extend", "format", "items", "keys", "join", "__init__", "read", "write", "numpy"];
    if of_python.contains(&method) {
        return None;
    }
    let is_class = |name: &str| leaf(name).starts_with(char::is_uppercase) && !leaf(name).ends_with("Tensor");
    let of_model = ["fit", "predict", "evaluate", "compile", "train_step", "train_on_batch", "save", "summary"];
    let of_dataset = ["map", "batch", "shuffle", "filter", "window", "prefetch", "cache", "interleave", "flat_map"];
    match (framework, maker) {
        (Framework::Tensorflow, _) if of_model.contains(&method) => Some("tf.keras.Model".into()),
        (Framework::Tensorflow, _) if of_dataset.contains(&method) => Some("tf.data.Dataset".into()),
        (Framework::Tensorflow, _) if ["gradient", "jacobian", "watch"].contains(&method) => {
            Some("tf.GradientTape".into())
        }
        (_, Some(maker)) if is_class(&maker) && root(&maker) == framework.prefix() => Some(maker),
        (Framework::Torch, _) => Some("torch.Tensor".into()),
        (Framework::Tensorflow, _) => None,
    }
}
