//! From a change to the framework's source to the APIs that run the changed code.

mod diff;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

pub(crate) use diff::Symbol;

use crate::error::BadInput;
use crate::index::{Index, subwords};
use crate::lab::Lab;
use crate::model::{Api, Form, folded, leaf};
use crate::{file, pattern};

/// Callers of a private Python function, and then theirs.
const MOST_HOPS: usize = 3;

#[derive(Debug, Serialize)]
pub(crate) struct Reached {
    pub api: String,
    pub aliases: Vec<String>,
    pub private: bool,
    pub why: String,
}

/// Each input is a diff's file, `-` for one on standard input, or a function's name.
pub(crate) fn read(inputs: &[String]) -> Result<Vec<Symbol>> {
    let mut symbols = Vec::new();
    for input in inputs {
        let bad = |cause: String| BadInput(format!("{input}: {cause}"));
        let is_name =
            pattern!(r"^\w+((::|\.)\w+)*$").is_match(input) && !pattern!(r"\.(diff|patch|txt)$").is_match(input);
        let text = match File::open(input) {
            _ if input == "-" => file::text(std::io::stdin()),
            Ok(opened) if !Path::new(input).is_dir() => file::text(opened),
            _ if is_name => {
                symbols.push(Symbol { name: input.clone(), file: String::new(), is_guess: false });
                continue;
            }
            opened => bail!(bad(opened.map_or_else(|error| error.to_string(), |_| "it is a folder".into()))),
        };
        // `git diff --color` leaves these.
        let text = pattern!(r"\x1b\[[\d;]*m").replace_all(&text.map_err(bad)?, "").into_owned();
        let listed =
            diff::symbols(&text).or_else(|| (text.trim().is_empty() || text.contains("diff --git ")).then(Vec::new));
        symbols.extend(listed.ok_or_else(|| bad("not a unified diff, such as `git diff` prints".into()))?);
    }
    Ok(symbols)
}

/// A function's name without the words that only say which part of an operator it is.
fn operator_words(name: &str) -> Vec<String> {
    let is_part = pattern!(
        r"^(structured|meta|native|cpu|cuda|kernel|impl|out|stub|template|check|shape|compute|backward|jvp|forward|decomp|lowering|batch_rule|op|functor|tensor|helper|utils?|ops|symint)$"
    );
    subwords(name.trim_end_matches("_batch_rule"))
        .map(str::to_lowercase)
        .filter(|word| !is_part.is_match(word))
        .collect()
}

/// From 0 to 1, how much of the longer name the two share.
fn likeness(ours: &[String], theirs: &[String]) -> f32 {
    match ours.concat() == theirs.concat() {
        true => f32::from(!ours.is_empty()),
        false => {
            ours.iter().filter(|word| theirs.contains(word)).count() as f32 / (ours.len().max(theirs.len()) + 1) as f32
        }
    }
}

/// The functions and classes of `symbol`'s file, as the release has it, that call it.
fn python_callers(lab: &Lab, symbol: &Symbol) -> BTreeSet<String> {
    let inside = symbol.file.split_once('/').map_or("", |(_, rest)| rest);
    let is_inside = inside.ends_with(".py") && !inside.contains("..") && !inside.starts_with('/');
    let source =
        std::fs::read_to_string(lab.release.folder.join(inside)).ok().filter(|_| is_inside).unwrap_or_default();
    let starts: Vec<_> = pattern!(r"(?m)^(?:def|class) (\w+)").captures_iter(&source).collect();
    let end = |at: usize| starts.get(at + 1).map_or(source.len(), |next| next.get_match().start());
    let bodies =
        Vec::from_iter(starts.iter().enumerate().map(|(at, it)| (&it[1], &source[it.get_match().end()..end(at)])));
    let mut found = BTreeSet::from([symbol.name.clone()]);
    for _ in 0..MOST_HOPS {
        let uses = |body: &str| pattern!(r"[ (](\w+)[(),]").captures_iter(body).any(|used| found.contains(&used[1]));
        found.extend(Vec::from_iter(bodies.iter().filter(|(_, body)| uses(body)).map(|(name, _)| (*name).to_owned())));
    }
    found.remove(&symbol.name);
    found
}

/// The APIs in the index's scope that run any of `symbols`, the likeliest first.
pub(crate) fn reached(lab: &Lab, index: &Index, symbols: &[Symbol]) -> Result<Vec<Reached>> {
    let apis = &index.catalogue.apis;
    let words: Vec<Vec<String>> = apis.iter().map(|api| operator_words(leaf(&api.name))).collect();
    // For each API, the sum of its evidence, and the best piece.
    let mut scores: Vec<(f32, f32, String)> = vec![Default::default(); apis.len()];
    for symbol in symbols {
        let name =
            symbol.name.rsplit([':', '.']).find(|part| !["Compute", "impl", "meta"].contains(part)).unwrap_or_default();
        let own = operator_words(name);
        let mut evidence: Vec<(usize, f32, String)> = Vec::new();
        let mut runs = |users: Vec<(usize, String)>, weight: f32, verb: &str| {
            // What few APIs run is more theirs.
            let weight = weight * (1.0 + 1.0 / (users.len() as f32).sqrt());
            evidence.extend(
                users.into_iter().map(|(at, what)| (at, weight + likeness(&own, &words[at]), format!("{verb} {what}"))),
            );
        };
        let (is_python, is_table) = (symbol.file.contains(".py"), symbol.file.ends_with(".yaml"));
        if !symbol.is_guess && !is_python {
            let is_it = |part: &str| {
                part == name
                    || part
                        .strip_prefix("structured_")
                        .is_some_and(|rest| rest == name || pattern!(r"_[A-Z]\w+$").replace(rest, "") == name)
            };
            runs(index.entering(|function| function.split("::").any(is_it)), 1.0, "it enters");
        }
        // Decompositions, lowerings, meta functions and formulas are named after their operators.
        let is_compilers =
            pattern!(r"_(decomp|refs|prims|inductor|meta_registrations)|autograd/|functorch/").is_match(&symbol.file);
        if !symbol.is_guess && (is_compilers || is_table || (symbol.file.is_empty() && !symbol.name.contains("::"))) {
            let is_it = |step: &str| {
                step.strip_prefix("lowering ") == Some(name) || likeness(&own, &operator_words(step)) == 1.0
            };
            runs(index.lowered_to(lab, is_it)?, 0.6, "it or its gradient is made of");
        }
        let callers = if is_python { python_callers(lab, symbol) } else { BTreeSet::new() };
        // Many classes have a method of one name, and only those in the changed file are meant.
        let is_elsewhere = |api: &Api| {
            let class = api.name.rsplit('.').nth(1).unwrap_or_default();
            is_python && api.form == Form::Method && class != "Tensor" && !callers.contains(class)
        };
        let is_called = |api: &Api, name: &str| api.names().any(|own| own == name || leaf(own) == name);
        for (at, api) in apis.iter().enumerate() {
            let share = likeness(&own, &words[at]);
            evidence.extend(match () {
                () if is_elsewhere(api) => None,
                () if !symbol.is_guess && is_called(api, &symbol.name) => {
                    Some((at, 3.0, format!("it is {}", symbol.name)))
                }
                () if callers.contains(leaf(&api.name)) => {
                    Some((at, 1.2, format!("it calls {name}, in {}", symbol.file)))
                }
                () if share == 1.0 && !symbol.is_guess => Some((at, 1.0, format!("{name} is named after it"))),
                () if symbol.is_guess
                    && !own.is_empty()
                    && strsim::normalized_levenshtein(&own.concat(), &folded(leaf(&api.name))) > 0.85 =>
                {
                    Some((at, 0.5, format!("{} is named after it", symbol.file)))
                }
                () => None,
            });
        }
        evidence.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        evidence.dedup_by_key(|(at, ..)| *at);
        for (at, weight, why) in evidence {
            let (sum, best, reason) = &mut scores[at];
            *sum += weight;
            if weight > *best {
                (*best, *reason) = (weight, why);
            }
        }
    }
    let mut found: Vec<_> =
        apis.iter().zip(scores).filter(|(api, (sum, ..))| *sum > 0.0 && index.includes(api)).collect();
    let rank = |(api, (sum, ..)): &(&Api, (f32, f32, String))| if api.private { sum / 2.0 } else { *sum };
    found.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
    let row = |(api, (.., why)): (&Api, (f32, f32, String))| Reached {
        api: api.name.clone(),
        aliases: api.aliases.clone(),
        private: api.private,
        why,
    };
    Ok(found.into_iter().map(row).collect())
}
