//! Every API of a release: names folded, signatures typed, private ones marked.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::error::BadInput;
use crate::lab::Lab;
use crate::lab::protocol::{Event, Job, Recording};
use crate::model::{Api, Call, Form, Framework, Kind, Outcome, Param, Passing, Signature, Value, folded, leaf};
use crate::pattern;
use crate::synthesis::binding;

/// Its operators have better names elsewhere. A plugin's, in other namespaces, have none.
const ATEN: &str = "torch.ops.aten.";

#[derive(Debug)]
pub(crate) struct Catalogue {
    pub apis: Vec<Api>,
    positions: HashMap<String, usize>,
}

/// One object, as the worker found it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Entry {
    names: Vec<String>,
    form: Form,
    defined_as: String,
    builtin: bool,
    /// A bare ATen operator, which a built-in of the same name also stands for.
    operator: bool,
    signatures: Vec<Vec<Declared>>,
    doc: String,
}

#[derive(Debug, Deserialize)]
struct Declared {
    #[serde(rename = "type")]
    annotation: String,
    #[serde(flatten)]
    param: Param,
}

impl Catalogue {
    pub(crate) fn new(mut apis: Vec<Api>) -> Self {
        // Modules that import `Tensor` for their annotations give its methods names that nobody uses.
        for api in &mut apis {
            api.aliases.retain(|alias| !crate::pattern!(r"^torch\..+\.Tensor(\.|$)").is_match(alias));
        }
        let names = apis.iter().enumerate().flat_map(|(at, api)| api.names().map(move |name| (name.to_owned(), at)));
        Self { positions: names.collect(), apis }
    }

    /// Asks the release. Also returns each API's docstring.
    pub(super) fn introspect(lab: &Lab) -> Result<(Self, Vec<(String, String)>)> {
        let run = lab.run(&Job::Catalogue {}, &lab.release.framework.settings(), lab.time_limit(true))?;
        if run.outcome() != Outcome::Returned {
            bail!("cannot list the APIs of {}: {}\n{}", lab.release, run.outcome(), run.log);
        }
        let entries =
            run.events.into_iter().filter_map(|event| if let Event::Api(entry) = event { Some(entry) } else { None });
        let mut entries: Vec<Entry> = entries.map(serde_json::from_value).collect::<Result<_, _>>()?;
        fold(&mut entries);
        let mut docs = Vec::new();
        let mut apis = Vec::new();
        for mut entry in entries.into_iter().filter(|entry| !entry.names.is_empty()) {
            entry
                .names
                .sort_by_cached_key(|name| (standing(name), leaf(name) != entry.defined_as, name.len(), name.clone()));
            entry.names.dedup();
            let name = entry.names.remove(0);
            let summary = summary(&entry.doc);
            docs.extend((!entry.doc.is_empty()).then(|| (name.clone(), entry.doc)));
            let signatures = entry.signatures.into_iter().map(typed).collect();
            apis.push(Api {
                private: is_private(&name),
                name,
                aliases: entry.names,
                form: entry.form,
                signatures,
                summary,
            });
        }
        apis.sort_by(|a, b| a.name.cmp(&b.name));
        let mut catalogue = Self::new(apis);
        catalogue.follow_references();
        Ok((catalogue, docs))
    }

    pub(crate) fn docstrings(lab: &Lab) -> Result<Vec<(String, String)>> {
        Ok(Self::introspect(lab)?.1)
    }

    /// A method's whole docstring is often "See torch.add".
    fn follow_references(&mut self) {
        for at in 0..self.apis.len() {
            let cited =
                pattern!(r"^(?:See|In-place version of) (?:torch\.)?([\w.]*\w)").captures(&self.apis[at].summary);
            let cited = cited.and_then(|cited| {
                self.find(&format!("torch.{}", leaf(&cited[1]))).or(self.find(&format!("torch.{}", &cited[1])))
            });
            if let Some(summary) = cited.map(|api| api.summary.clone()) {
                self.apis[at].summary = summary;
            }
        }
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Api> {
        self.position(name).map(|at| &self.apis[at])
    }

    /// The API that a person means by `name`, or an error with suggestions.
    pub(crate) fn named_by_user(&self, name: &str) -> Result<&Api, BadInput> {
        let spelled = Framework::api_name(name).unwrap_or_else(|| name.to_owned());
        self.find(&spelled).ok_or_else(|| match self.suggestions(&spelled).join(", ") {
            near if near.is_empty() => BadInput(format!("this release has no API {name}")),
            near => BadInput(format!("this release has no API {name}; did you mean {near}?")),
        })
    }

    /// Known names that are spelled much like `name`, best first.
    fn suggestions(&self, name: &str) -> Vec<&str> {
        let likeness = |known: &str| {
            strsim::normalized_levenshtein(&folded(leaf(name)), &folded(leaf(known)))
                + 0.2 * strsim::normalized_levenshtein(name, known)
        };
        let closest = self
            .apis
            .iter()
            .filter_map(|api| api.names().map(|known| (likeness(known), known)).max_by(|a, b| a.0.total_cmp(&b.0)));
        let mut near: Vec<(f64, &str)> = closest.filter(|(likeness, _)| *likeness > 0.65).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        near.into_iter().take(5).map(|(_, known)| known).collect()
    }

    /// Orders to record every API, keeping `quota` calls from each place.
    pub(crate) fn recording(&self, quota: usize) -> Recording {
        // An alias that is another object, such as `torch.absolute`, must be recognised too.
        let names = self.apis.iter().flat_map(|api| {
            let may_differ =
                |alias: &str| alias.contains(".linalg.") || (alias.contains(".compat.") && api.form == Form::Function);
            let other_objects =
                api.aliases.iter().filter(move |alias| leaf(alias) != leaf(&api.name) || may_differ(alias));
            std::iter::once(&api.name).chain(other_objects).map(|name| (name.clone(), api.form))
        });
        Recording { apis: names.filter(|(name, _)| !name.starts_with(ATEN)).collect(), quota }
    }

    /// A recorded call under its API's own name, with every argument named.
    pub(crate) fn bind(&self, call: &Call) -> Option<Call> {
        Some(binding::bind(call, self.find(&call.api)?))
    }
}

/// Moves the names of operators and documented aliases to the entry that implements them.
fn fold(entries: &mut [Entry]) {
    let mut builtins: HashMap<String, usize> = HashMap::new();
    let mut named: HashMap<String, usize> = HashMap::new();
    for (at, entry) in entries.iter().enumerate() {
        named.extend(entry.names.iter().map(|name| (name.clone(), at)));
        if entry.builtin && (entry.form == Form::Function || !builtins.contains_key(&entry.defined_as)) {
            builtins.insert(entry.defined_as.clone(), at);
        }
    }
    let says_alias = pattern!(r"(?m)^\s*Alias (?:for|of) :(?:func|meth):`~?(?:torch\.)?([\w.]+?)(?:\(\))?`\.?\s*$");
    for operators in [true, false] {
        for at in 0..entries.len() {
            let entry = &entries[at];
            let home = match says_alias.captures(&entry.doc) {
                _ if operators => builtins.get(&entry.defined_as).filter(|_| entry.operator),
                Some(cited) if entry.form == Form::Method => named.get(&format!("torch.Tensor.{}", leaf(&cited[1]))),
                Some(cited) => named.get(&format!("torch.{}", &cited[1])),
                None => None,
            };
            if let Some(&home) = home.filter(|home| **home != at && !entries[**home].names.is_empty()) {
                let names = std::mem::take(&mut entries[at].names);
                entries[home].names.extend(names);
            }
        }
    }
}

fn is_private(name: &str) -> bool {
    name.contains("._") || name.starts_with(ATEN)
}

/// Lower for a name that users would rather read.
fn standing(name: &str) -> (bool, bool, bool, bool) {
    (is_private(name), name.starts_with("torch.ops."), name.contains(".compat."), name.contains(".experimental."))
}

fn typed(declared: Vec<Declared>) -> Signature {
    let mut params: Vec<Param> = Vec::new();
    for Declared { annotation, mut param } in declared {
        param.kind = kind_of(&annotation, &param);
        param.default = param.default.filter(Value::is_portable);
        // TensorFlow's `name` only labels a node.
        let is_label = param.name == "name" && param.optional;
        if is_label {
            param.kind = Kind::Object;
        }
        if !params.iter().any(|earlier| earlier.name == param.name) {
            params.push(param);
        }
    }
    Signature { params }
}

/// Reads an annotation as Python, an operator schema or an `OpDef` writes it.
fn kind_of(annotation: &str, param: &Param) -> Kind {
    let annotation = annotation.to_lowercase();
    let many = pattern!(r"list|tuple|sequence|_size|size\b|shape").is_match(&annotation);
    let either = |one, several| if many { several } else { one };
    match annotation.as_str() {
        _ if param.passing == Passing::Rest => Kind::Any,
        _ if pattern!(r"^(layout|device|memory_format|generator|qscheme)$").is_match(&param.name) => Kind::Object,
        "type" => Kind::Dtype,
        "list(type)" => Kind::Dtypes,
        "shape" => Kind::Ints,
        "list(string)" | "list(shape)" | "list(func)" | "func" => Kind::Object,
        text if text.contains("callable") => Kind::Object,
        _ if param.name.ends_with("dtype") => Kind::Dtype,
        text if pattern!(r"tensor\b").is_match(text) => either(Kind::Tensor, Kind::Tensors),
        text if pattern!(r"(\b|_|sym)int\b|_size").is_match(text) && !text.contains("float") => {
            either(Kind::Int, Kind::Ints)
        }
        text if pattern!(r"(\b|_)(float|number|scalar|complex)\b").is_match(text) => either(Kind::Float, Kind::Floats),
        text if text.contains("bool") => either(Kind::Bool, Kind::Object),
        text if pattern!(r"\bstr(ing)?\b").is_match(text) => either(Kind::Text, Kind::Object),
        _ => param.default.as_ref().map_or(Kind::Any, Kind::of),
    }
}

/// The first sentence, after any signature lines and without markup.
fn summary(doc: &str) -> String {
    let is_prose = |paragraph: &&str| !pattern!(r"^\s*([\w.]+\(|\.\.|$)").is_match(paragraph);
    let paragraph = doc.split("\n\n").find(is_prose).unwrap_or("");
    let plain = pattern!(r":\w+:|[`~*\\]|\(deprecated[^)]*\)").replace_all(paragraph, "");
    let words = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    let sentence = words.split(". ").next().unwrap_or("").trim_end_matches('.');
    if sentence.ends_with(": add doc") { String::new() } else { format!("{sentence:.200}") }
}
