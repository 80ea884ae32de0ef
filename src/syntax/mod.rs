//! Python source as facts with byte ranges. The only module that knows tree-sitter.

mod expression;
mod lines;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

pub(crate) use expression::expression;
pub(crate) use lines::{logical_line_end, map_code};
pub(crate) use walk::{MOST_DEPTH, is_over_limit, within};

pub(crate) type Span = Range<usize>;

/// What one parse of a script found. Names are tracked without regard to scope or order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Script {
    pub source: String,
    /// The first line, from 0, that is not Python 3.
    pub error_line: Option<usize>,
    /// The top-level ones.
    pub statements: Vec<Span>,
    /// Those inside blocks.
    pub inner_statements: Vec<Span>,
    pub imports: Vec<Import>,
    /// Inner calls come before the calls around them, as they do when the script runs.
    pub calls: Vec<CallSite>,
    /// Every whole dotted name that is read, such as `x` or `torch.nn.functional.relu`.
    pub references: Vec<(Span, String)>,
    pub bound: BTreeSet<String>,
    pub assignments: Vec<(Span, Span)>,
    /// The contents of string literals.
    pub strings: Vec<Span>,
    /// The string literals whole.
    pub literals: Vec<Literal>,
    /// Statements that are just an expression, at any depth.
    pub expression_statements: Vec<Span>,
    /// The bodies of functions that TorchScript compiles from their source.
    pub scripted: Vec<Span>,
    /// The top-level functions and classes.
    pub definitions: Vec<Definition>,
    /// The script is one expression or annotation that computes nothing, as printed output is.
    pub is_inert: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Definition {
    pub name: String,
    /// A function's parameters, or a class's bases, without the brackets.
    pub takes: String,
    /// `None` for a function.
    pub methods: Option<Vec<Definition>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Literal {
    /// Such as `rb"`.
    pub prefix: Span,
    /// An f-string has several.
    pub contents: Vec<Span>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Import {
    /// The name that it binds, or `*`.
    pub binding: String,
    /// What the name stands for.
    pub path: String,
    pub statement: Span,
}

impl Import {
    pub(crate) fn package(&self) -> &str {
        root(&self.path)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CallSite {
    pub span: Span,
    pub callee: Span,
    /// The callee, if it is a plain dotted name.
    pub dotted: Option<String>,
    /// For `receiver.name(...)`: the receiver and the name.
    pub method: Option<(Span, String)>,
    pub args: Vec<SiteArg>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SiteArg {
    pub keyword: Option<String>,
    pub value: Span,
    /// `*args` or `**kwargs`.
    pub splat: bool,
}

impl Script {
    pub(crate) fn parse(source: &str) -> Self {
        walk::parse(source)
    }

    pub(crate) fn text(&self, span: &Span) -> &str {
        &self.source[span.clone()]
    }

    /// The first part of every name that the script reads.
    pub(crate) fn used(&self) -> BTreeSet<&str> {
        self.references.iter().map(|(_, name)| root(name)).collect()
    }

    /// What each imported name, and each plain alias of one, stands for.
    pub(crate) fn resolver(&self) -> Resolver {
        let named = self.imports.iter().filter(|import| import.binding != "*");
        let mut resolver =
            Resolver { paths: named.map(|import| (import.binding.clone(), import.path.clone())).collect() };
        if let Some(star) = self.imports.iter().rfind(|import| import.binding == "*") {
            for name in self.used().into_iter().filter(|name| !self.bound.contains(*name) && !is_builtin(name)) {
                resolver.paths.insert(name.to_owned(), format!("{}.{name}", star.path));
            }
        }
        let names: HashSet<&Span> = self.references.iter().map(|(span, _)| span).collect();
        for (target, value) in &self.assignments {
            let is_name = names.contains(value);
            if let Some(path) = is_name.then(|| resolver.resolve(self.text(value))).flatten() {
                resolver.paths.entry(self.text(target).to_owned()).or_insert(path);
            }
        }
        resolver
    }

    /// The import path of each name that it reads, where that has one.
    pub(crate) fn paths(&self) -> Vec<String> {
        let resolver = self.resolver();
        self.references.iter().filter_map(|(_, name)| resolver.resolve(name)).collect()
    }

    /// The source with `lines` first, as far as `from __future__` lets them be.
    pub(crate) fn after(&self, lines: &str) -> String {
        let future = self.statements.iter().rfind(|span| self.text(span).starts_with("from __future__"));
        match future {
            Some(span) => self.edited(vec![(span.end..span.end, format!("\n{lines}"))]),
            None => format!("{lines}\n{}", self.source),
        }
    }

    /// The source with each span replaced. An edit inside an earlier one is dropped.
    pub(crate) fn edited(&self, mut edits: Vec<(Span, String)>) -> String {
        edits.sort_by_key(|(span, _)| (span.start, !span.is_empty(), std::cmp::Reverse(span.end)));
        let mut source = String::with_capacity(self.source.len());
        let mut done = 0;
        for (span, replacement) in edits {
            if span.start >= done {
                source.push_str(&self.source[done..span.start]);
                source.push_str(&replacement);
                done = span.end;
            }
        }
        source + &self.source[done..]
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Resolver {
    paths: BTreeMap<String, String>,
}

impl Resolver {
    /// The full import path of a dotted name, if it starts at an import.
    pub(crate) fn resolve(&self, dotted: &str) -> Option<String> {
        let first = root(dotted);
        Some(format!("{}{}", self.paths.get(first)?, &dotted[first.len()..]))
    }
}

pub(crate) fn root(dotted: &str) -> &str {
    dotted.split('.').next().unwrap_or(dotted)
}

fn listed(list: &'static str) -> BTreeSet<&'static str> {
    list.split_whitespace().collect()
}

pub(crate) fn is_builtin(name: &str) -> bool {
    static NAMES: std::sync::LazyLock<BTreeSet<&str>> =
        std::sync::LazyLock::new(|| listed(include_str!("../../data/python-builtins.txt")));
    NAMES.contains(name)
}

pub(crate) fn is_standard_module(name: &str) -> bool {
    static NAMES: std::sync::LazyLock<BTreeSet<&str>> =
        std::sync::LazyLock::new(|| listed(include_str!("../../data/python-modules.txt")));
    NAMES.contains(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_resolve_through_imports_and_aliases() {
        let script = Script::parse("import torch.nn as nn\nfrom torch import linalg as la\nF = nn.functional\n");
        let resolver = script.resolver();
        assert_eq!(resolver.resolve("F.relu").unwrap(), "torch.nn.functional.relu");
        assert_eq!(resolver.resolve("la.det").unwrap(), "torch.linalg.det");
        assert_eq!(resolver.resolve("x.det"), None);
    }

    #[test]
    fn every_way_to_bind_a_name_is_seen() {
        let script = Script::parse(
            "def f(a, b=c, *d, e: int = 1, **g):\n    for h, (i, j) in k:\n        with l as m:\n            n = [o for o in p if (q := 1)]\n            r.s = lambda t: t\n",
        );
        let free: Vec<_> = script.used().into_iter().filter(|name| !script.bound.contains(*name)).collect();
        assert_eq!(free, ["c", "int", "k", "l", "p", "r"]);
    }

    #[test]
    fn calls_are_listed_in_the_order_they_run() {
        let script = Script::parse("f(g(1), key=h()).m()");
        let callees: Vec<_> = script.calls.iter().map(|site| script.text(&site.callee)).collect();
        assert_eq!(callees, ["g", "h", "f", "f(g(1), key=h()).m"]);
    }
}
