//! The functions that a patch changes, as far as its own lines tell.

use crate::pattern;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Symbol {
    pub name: String,
    /// Empty where a person named the function.
    pub file: String,
    /// It is only the file's name, since no line says which function changed.
    pub is_guess: bool,
}

/// The function, class or operator that `line` starts to define, and how deep it is indented.
fn definition<'l>(file: &str, line: &'l str) -> Option<(usize, &'l str)> {
    let patterns = match file.rsplit('.').next()? {
        "py" | "pyi" => vec![pattern!(r"^\s*(?:async )?(?:def|class) (\w+)")],
        "yaml" => vec![pattern!(r"^- (?:name|func): (\w+)")],
        "cpp" | "cc" | "h" | "hpp" | "cu" | "cuh" | "c" | "mm" => vec![
            pattern!(r"^TORCH_\w+_FUNC2?\((\w+)"),
            pattern!(r#"^REGISTER_OP\("(\w+)"#),
            pattern!(r"^(?:class|struct) (?:[A-Z_]+ )?(\w+)[^;]*$"),
            pattern!(r"^(?:[A-Za-z][^(=;]*?[\s*&:])?([A-Za-z_]\w*[a-z]\w*)\s*\("),
        ],
        _ => return None,
    };
    let name = patterns.into_iter().find_map(|pattern| pattern.captures(line)?.get(1))?;
    Some((line.len() - line.trim_start().len(), name.as_str()))
}

fn is_code(file: &str) -> bool {
    let is_aside =
        pattern!(r"(^|/)(tests?|testing|docs?|benchmarks?|\.github|\.ci)/|(^|/)test_|_test\.\w+$").is_match(file);
    !is_aside && pattern!(r"\.(pyi?|yaml|cpp|cc|h|hpp|cuh?|c|mm)$").is_match(file)
}

/// `None` if `text` is no unified diff.
pub(crate) fn symbols(text: &str) -> Option<Vec<Symbol>> {
    let (mut found, mut seen, mut has_hunks) = (Vec::new(), std::collections::HashSet::new(), false);
    // The definitions around the present line, the outermost first, and the lines that its hunk has left.
    let (mut file, mut around, mut left) = ("", Vec::<(usize, &str)>::new(), [0usize; 2]);
    for line in text.lines() {
        if left == [0, 0] {
            if let Some(path) = pattern!(r"^(?:\+\+\+|---) (?:[ab]/)?([^\t]+)").captures(line).and_then(|it| it.get(1))
            {
                file = Some(path.as_str().trim_end()).filter(|path| *path != "/dev/null").unwrap_or(file);
            } else if let Some(head) = pattern!(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@ ?(.*)").captures(line) {
                left = [1, 2].map(|at| head.get(at).map_or(1, |count| count.as_str().parse().unwrap_or(0)));
                around = Vec::from_iter(head.get(3).and_then(|context| definition(file, context.as_str())));
                has_hunks = true;
            }
            continue;
        }
        let (mark, code) = line.split_at_checked(1).unwrap_or((" ", ""));
        left = [
            left[0].saturating_sub(usize::from(mark != "+" && mark != "\\")),
            left[1].saturating_sub(usize::from(mark != "-" && mark != "\\")),
        ];
        if let Some((depth, name)) = definition(file, code) {
            around.retain(|(outer, _)| *outer < depth);
            around.push((depth, name));
        }
        let is_change =
            ["+", "-"].contains(&mark) && !pattern!(r"^\s*($|//|/?\*|#|import |from \S+ import)").is_match(code);
        if is_change && is_code(file) {
            let stem = file
                .rsplit('/')
                .find(|part| !part.starts_with("__init__"))
                .unwrap_or(file)
                .split('.')
                .next()
                .unwrap_or(file);
            // A method's name means nothing without its class, so only the outermost counts.
            let (name, is_guess) =
                around.first().filter(|(depth, _)| *depth == 0).map_or((stem, true), |(_, name)| (name, false));
            let inner = around.iter().filter(|_| is_guess).map(|(_, name)| (*name, false));
            let new = inner.chain([(name, is_guess)]).filter(|(name, _)| seen.insert((file, *name)));
            found.extend(new.map(|(name, is_guess)| Symbol { name: name.to_owned(), file: file.to_owned(), is_guess }));
        }
        if code.starts_with('}') {
            around.clear();
        }
    }
    has_hunks.then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(file: &str, context: &str, lines: &str) -> Vec<String> {
        let count = |other| lines.lines().filter(|line| !line.starts_with(other)).count();
        let diff = format!(
            "--- a/{file}\n+++ b/{file}\n@@ -1,{} +1,{} @@ {context}\n{lines}\n-- \n2.40\n",
            count('+'),
            count('-')
        );
        symbols(&diff).unwrap().into_iter().map(|it| it.name + if it.is_guess { "?" } else { "" }).collect()
    }

    #[test]
    fn a_changed_line_belongs_to_the_definition_above_it() {
        assert_eq!(
            names("a/Pool.cpp", "Tensor first(", "   x();\n+  y();\n }\n static void second(int a) {\n-  z();"),
            ["first", "second"]
        );
        assert_eq!(
            names("a/Pool.cpp", "Tensor first(", " }\n TORCH_META_FUNC(avg_pool2d)\n+  check();"),
            ["avg_pool2d"]
        );
        assert_eq!(names("a/Pool.cpp", "namespace at {", "+  constexpr int most = 3;"), ["Pool?"]);
        assert_eq!(names("k/op.cc", "class FooOp : public OpKernel {", "+    OP_REQUIRES(a, b);"), ["FooOp"]);
        assert_eq!(names("nn/conv.py", "class Conv2d(Base):", "     def forward(self):\n+        pass"), ["Conv2d"]);
        assert_eq!(names("derivatives.yaml", "", " - name: sin(Tensor self)\n-  self: a\n+  self: b"), ["sin"]);
    }

    #[test]
    fn comments_tests_and_documents_change_no_function() {
        assert!(names("a/Pool.cpp", "Tensor first(", "+  // Why.\n+#include <a>").is_empty());
        assert!(
            names("test/test_nn.py", "def test_a():", "+    a()").is_empty()
                && names("README.md", "", "+a(b)").is_empty()
        );
        assert_eq!(symbols("just words"), None);
    }
}
