//! One pass over a tree-sitter tree that collects a script's facts.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::{CallSite, Definition, Import, Literal, Script, SiteArg, lines, root};

/// How deep a syntax tree may be. Python's own compiler gives up at about this depth.
pub(crate) const MOST_DEPTH: usize = 1000;

thread_local! {
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static IS_TOO_DEEP: Cell<bool> = const { Cell::new(false) };
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        let language = tree_sitter_python::LANGUAGE.into();
        parser.set_language(&language).expect("the grammar suits this tree-sitter");
        parser
    });
}

/// What an identifier at this place does.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Read,
    Bind,
}

/// What `work` gives, unless it took longer than `time` or met a tree that is too deep. Every parse fails from then on.
pub(crate) fn within<T>(time: Duration, work: impl FnOnce() -> T) -> Option<T> {
    DEADLINE.set(Some(Instant::now() + time));
    IS_TOO_DEEP.set(false);
    let result = Some(work()).filter(|_| !is_over_limit());
    DEADLINE.set(None);
    result
}

pub(crate) fn is_over_limit() -> bool {
    DEADLINE.get().is_some_and(|deadline| IS_TOO_DEEP.get() || Instant::now() > deadline)
}

pub(super) fn parse(source: &str) -> Script {
    let script = parse_as(source, &lines::flattened(source));
    // An f-string may nest its own quotes, which misleads the flattening.
    let may_nest = script.error_line.is_some() && crate::pattern!(r#"[fF][rR]?["'].*\{.*["']"#).is_match(source);
    may_nest.then(|| parse_as(source, source.as_bytes())).filter(|raw| raw.error_line.is_none()).unwrap_or(script)
}

/// `text` has `source`'s tokens, in the same places.
fn parse_as(source: &str, text: &[u8]) -> Script {
    let mut script = Script { source: source.to_owned(), ..Script::default() };
    let mut go_on = |_: &ParseState| if is_over_limit() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut go_on);
        parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options))
    });
    let Some(tree) = tree else { return Script { error_line: Some(0), ..script } };
    let module = tree.root_node();
    // A stack of our own, because a report chooses how deep the tree is.
    let mut pending = vec![(module, Role::Read, 0)];
    while let Some((node, role, depth)) = pending.pop() {
        if depth > MOST_DEPTH {
            IS_TOO_DEEP.set(true);
            return Script { source: script.source, error_line: Some(0), ..Script::default() };
        }
        if let Some(wrong) = script.error_line.is_none().then(|| mistake(source, node)).flatten() {
            script.error_line = Some(source.as_bytes()[..wrong].iter().filter(|byte| **byte == b'\n').count());
        }
        if note(&mut script, source, node, role) {
            let first = pending.len();
            let mut cursor = node.walk();
            let mut more = cursor.goto_first_child();
            while more {
                if let Some(role) = role_of(node.kind(), cursor.field_name(), role) {
                    pending.push((cursor.node(), role, depth + 1));
                }
                more = cursor.goto_next_sibling();
            }
            pending[first..].reverse();
        }
    }
    if module.has_error() {
        script.error_line.get_or_insert(0);
    }
    script.calls.sort_by_key(|site| site.span.end);
    let statements = children(module);
    script.is_inert = script.calls.is_empty() && matches!(statements[..], [only] if is_inert(only));
    script.statements = statements.iter().map(Node::byte_range).collect();
    script.definitions = definitions(source, module);
    script
}

/// Where `node` itself is no Python 3. The grammar also takes Python 2, empty blocks and any indentation.
fn mistake(source: &str, node: Node) -> Option<usize> {
    if node.is_error() || node.is_missing() || matches!(node.kind(), "print_statement" | "exec_statement") {
        return Some(node.start_byte());
    } else if !matches!(node.kind(), "module" | "block") {
        return None;
    }
    let statements = children(node);
    let column = match node.kind() {
        "module" => 0,
        _ if statements.is_empty() => return Some(node.start_byte()),
        _ => statements[0].start_position().column,
    };
    let is_misplaced = |statement: &&Node| {
        statement.start_position().column != column
            && !source[..statement.start_byte()].trim_end_matches([' ', '\t', '\\', '\n']).ends_with(';')
    };
    statements.iter().find(is_misplaced).map(Node::start_byte)
}

fn definitions(source: &str, block: Node) -> Vec<Definition> {
    let definition = |statement: Node| {
        let node = statement.child_by_field_name("definition").unwrap_or(statement);
        let text = |field| node.child_by_field_name(field).map_or("", |part| &source[part.byte_range()]);
        let (takes, methods) = match node.kind() {
            "function_definition" => (text("parameters"), None),
            "class_definition" => (text("superclasses"), Some(definitions(source, node.child_by_field_name("body")?))),
            _ => return None,
        };
        Some(Definition {
            name: text("name").to_owned(),
            takes: takes.trim_matches(['(', ')', ' ']).to_owned(),
            methods,
        })
    };
    children(block).into_iter().filter_map(definition).collect()
}

/// The role of a child in `field` of a `parent` node, or `None` if it names nothing.
fn role_of(parent: &str, field: Option<&str>, inherited: Role) -> Option<Role> {
    Some(match (parent, field) {
        ("attribute", Some("attribute")) | ("keyword_argument", Some("name")) => return None,
        ("assignment" | "for_statement" | "for_in_clause", Some("left"))
        | ("function_definition" | "class_definition" | "named_expression", Some("name"))
        | ("as_pattern" | "except_clause", Some("alias"))
        | ("parameters" | "lambda_parameters" | "case_pattern", _) => Role::Bind,
        ("attribute" | "subscript", _) | (_, Some("value" | "type")) => Role::Read,
        _ => inherited,
    })
}

/// Records what `node` itself says, and returns whether to look inside it.
fn note(script: &mut Script, source: &str, node: Node, role: Role) -> bool {
    let field = |name| node.child_by_field_name(name);
    match node.kind() {
        "identifier" if role == Role::Bind => drop(script.bound.insert(source[node.byte_range()].to_owned())),
        "identifier" | "attribute" => {
            if let Some(name) = dotted(source, node) {
                script.references.push((node.byte_range(), name));
                return false;
            }
        }
        "import_statement" | "import_from_statement" => {
            let imports = imports(source, node);
            script.bound.extend(imports.iter().map(|import| import.binding.clone()));
            script.imports.extend(imports);
            return node.has_error();
        }
        "future_import_statement" => return false,
        "block" => script.inner_statements.extend(children(node).iter().map(Node::byte_range)),
        "call" => script.calls.extend(call_site(source, node)),
        "assignment" => {
            if let (Some(left), Some(right)) = (field("left"), field("right")) {
                script.assignments.push((left.byte_range(), right.byte_range()));
            }
        }
        "string" => script.literals.extend(literal(source, node)),
        "string_content" => script.strings.push(node.byte_range()),
        "expression_statement" if !node.named_child(0).is_some_and(|child| child.kind().ends_with("assignment")) => {
            script.expression_statements.push(node.byte_range());
        }
        "decorated_definition" => {
            let scripts = |child: &Node| child.kind() == "decorator" && source[child.byte_range()].contains("script");
            if children(node).iter().any(scripts) {
                script.scripted.push(node.byte_range());
            }
        }
        _ => {}
    }
    true
}

/// By its delimiters, since the grammar counts some of a raw string's backslashes to its end.
fn literal(source: &str, node: Node) -> Option<Literal> {
    let prefix = node.child(0).filter(|_| !node.has_error())?.byte_range();
    let quotes = source[prefix.clone()].trim_start_matches(char::is_alphabetic).len();
    let (mut start, mut contents) = (prefix.end, Vec::new());
    for field in children(node).iter().filter(|part| part.kind() == "interpolation") {
        contents.push(start..field.start_byte());
        start = field.end_byte();
    }
    contents.push(start..node.end_byte() - quotes);
    Some(Literal { prefix, contents })
}

fn children(node: Node) -> Vec<Node> {
    let mut cursor = node.walk();
    node.named_children(&mut cursor).filter(|child| !child.is_extra() || child.is_error()).collect()
}

fn dotted(source: &str, mut node: Node) -> Option<String> {
    let mut parts = Vec::new();
    while node.kind() == "attribute" {
        parts.push(&source[node.child_by_field_name("attribute")?.byte_range()]);
        node = node.child_by_field_name("object")?;
    }
    parts.push(&source[node.byte_range()]);
    parts.reverse();
    (node.kind() == "identifier").then(|| parts.join("."))
}

fn imports(source: &str, node: Node) -> Vec<Import> {
    let text = |node: Node| source[node.byte_range()].to_owned();
    let import = |binding, path| Import { binding, path, statement: node.byte_range() };
    let module = node.child_by_field_name("module_name").map(text);
    let mut cursor = node.walk();
    let mut found = Vec::new();
    for name in node.children_by_field_name("name", &mut cursor) {
        let alias = name.child_by_field_name("alias").map(text);
        let name = text(name.child_by_field_name("name").unwrap_or(name));
        found.push(match (&module, alias) {
            (Some(module), alias) => import(alias.unwrap_or(name.clone()), format!("{module}.{name}")),
            (None, Some(alias)) => import(alias, name),
            (None, None) => import(root(&name).to_owned(), root(&name).to_owned()),
        });
    }
    if let (Some(module), true) = (module, found.is_empty()) {
        found.push(import("*".to_owned(), module));
    }
    found
}

fn call_site(source: &str, node: Node) -> Option<CallSite> {
    let callee = node.child_by_field_name("function")?;
    let list = node.child_by_field_name("arguments")?;
    let arg = |node: Node| {
        let keyword = node.child_by_field_name("name").filter(|_| node.kind() == "keyword_argument");
        SiteArg {
            keyword: keyword.map(|name| source[name.byte_range()].to_owned()),
            value: keyword.and(node.child_by_field_name("value")).unwrap_or(node).byte_range(),
            splat: node.kind().ends_with("_splat"),
        }
    };
    let method = callee.child_by_field_name("object").zip(callee.child_by_field_name("attribute"));
    Some(CallSite {
        span: node.byte_range(),
        callee: callee.byte_range(),
        dotted: dotted(source, callee),
        method: method.map(|(receiver, name)| (receiver.byte_range(), source[name.byte_range()].to_owned())),
        args: match list.kind() {
            "argument_list" => children(list).into_iter().map(arg).collect(),
            _ => vec![arg(list)],
        },
    })
}

fn is_inert(statement: Node) -> bool {
    statement.kind() == "expression_statement"
        && children(statement).iter().all(|child| match child.kind() {
            "assignment" => child.child_by_field_name("right").is_none(),
            "augmented_assignment" | "binary_operator" | "subscript" | "unary_operator" | "yield" | "await" => false,
            _ => true,
        })
}
