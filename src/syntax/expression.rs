//! One Python expression as a value, in which bare names are placeholders.

use tree_sitter::{Node, Parser};

use crate::model::{Arg, Call, Form, Framework, Pass, Value};

/// `source` as data. A name such as `x` or `x.dtype` becomes `Opaque`, and a call `Made`. It is
/// `None` for anything else that computes, such as an operator.
pub(crate) fn expression(source: &str) -> Option<Value> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    let tree = parser.parse(source, None)?;
    let root = Some(tree.root_node()).filter(|root| !root.has_error() && root.named_child_count() == 1)?;
    let statement = root.named_child(0)?;
    value(if statement.kind() == "expression_statement" { statement.named_child(0)? } else { statement }, source)
}

fn value(node: Node, source: &str) -> Option<Value> {
    let text = &source[node.byte_range()];
    let items = || node.named_children(&mut node.walk()).map(|item| value(item, source)).collect::<Option<Vec<_>>>();
    Some(match node.kind() {
        "none" => Value::None,
        "true" | "false" => Value::Bool(node.kind() == "true"),
        "integer" | "float" | "unary_operator" => {
            text.parse().map(Value::Int).or(text.parse().map(Value::Float)).ok()?
        }
        "string" => Value::Text(text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?.to_owned()),
        "list" => Value::List(items()?),
        "tuple" => Value::Tuple(items()?),
        "identifier" | "attribute" if Framework::of_api(text).is_some() => Value::Constant(text.to_owned()),
        "identifier" | "attribute" => Value::Opaque(text.to_owned()),
        "call" => Value::Made(Box::new(call(node, source)?), None),
        _ => return None,
    })
}

fn call(node: Node, source: &str) -> Option<Call> {
    let (callee, list) = (node.child_by_field_name("function")?, node.child_by_field_name("arguments")?);
    let text = |node: Node| source[node.byte_range()].to_owned();
    let positional = |value| Arg { name: String::new(), value, pass: Pass::Position, init: false };
    let mut call = Call { api: text(callee), form: Form::Function, args: Vec::new() };
    if Framework::of_api(&call.api).is_none() || call.api.contains('(') {
        call.args.push(positional(value(callee.child_by_field_name("object")?, source)?));
        (call.api, call.form) =
            (format!("torch.Tensor.{}", text(callee.child_by_field_name("attribute")?)), Form::Method);
    }
    for arg in list.named_children(&mut list.walk()) {
        call.args.push(match arg.child_by_field_name("name").filter(|_| arg.kind() == "keyword_argument") {
            Some(name) => {
                let value = value(arg.child_by_field_name("value")?, source)?;
                Arg { name: text(name), value, pass: Pass::Keyword, init: false }
            }
            None => positional(value(arg, source)?),
        });
    }
    Some(call)
}
