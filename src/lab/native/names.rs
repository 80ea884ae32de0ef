//! C++ symbols as names that instances of one template, and builds for each CPU, share.

use std::collections::BTreeSet;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::pattern;

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    // Drops the `.isra.0` and `.part.1` of compiler-made copies.
    let symbol = symbol.split('.').next().unwrap_or(symbol);
    let text = Symbol::new(symbol).ok().and_then(|parsed| parsed.demangle_with_options(&options.no_return_type()).ok());
    text.unwrap_or_else(|| symbol.to_owned())
}

pub(super) fn of_symbol(symbol: &str) -> String {
    plain_name(&demangled(symbol, DemangleOptions::new().no_params()))
}

/// A demangled name without templates, arguments, lambdas and the namespaces that only tell builds apart.
pub(crate) fn plain_name(name: &str) -> String {
    let name = pattern!(r"\(anonymous namespace\)::|\b(AVX\w*|DEFAULT)::|^void |\[abi:\w+\]").replace_all(name, "");
    let outer = outside(&name, "<({", ">)}").replace(" const", "");
    let parts: Vec<&str> = outer
        .split("::")
        .map(str::trim)
        .filter(|part| !part.is_empty() && *part != "operator" && !part.starts_with('$'))
        .collect();
    parts.join("::")
}

pub(super) fn argument_types(symbol: &str) -> BTreeSet<String> {
    let whole = demangled(symbol, DemangleOptions::new()).replace("(anonymous namespace)::", "");
    let whole = outside(&whole, "<{", ">}");
    let list = whole.rsplit_once('(').map_or("", |(_, list)| list.split(')').next().unwrap_or(""));
    list.split(',').map(|kind| kind.trim().to_owned()).filter(|kind| !kind.is_empty()).collect()
}

/// `text` without whatever is between brackets.
fn outside(text: &str, opening: &str, closing: &str) -> String {
    let mut depth = 0usize;
    let is_outside = |c: &char| {
        depth += usize::from(opening.contains(*c));
        let is_outside = depth == 0;
        depth = depth.saturating_sub(usize::from(closing.contains(*c)));
        is_outside
    };
    text.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn templates_lambdas_and_cpu_namespaces_are_stripped() {
        assert_eq!(of_symbol("_ZN2at6native12_GLOBAL__N_14poolIfEEvRKNS_6TensorEl.isra.0"), "at::native::pool");
        assert_eq!(
            plain_name("at::native::AVX2::sin_kernel(at::Iter&)::{lambda()#1}::operator()() const"),
            "at::native::sin_kernel"
        );
    }

    #[test]
    fn argument_types_come_from_the_symbol() {
        let types = argument_types("_ZN2at6native4poolERKNS_6TensorES3_l");
        assert_eq!(Vec::from_iter(types), ["at::Tensor const&", "long"]);
    }
}
