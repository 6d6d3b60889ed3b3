"""The tags that Salt adds to Jinja."""

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

_FORMATS = ("yaml", "json", "text")


class SaltTags(Extension):
    tags = {"do", "break", "continue", "profile"} | {
        f"{verb}_{kind}" for verb in ("import", "load") for kind in _FORMATS
    }

    def parse(self, parser: Parser) -> list[nodes.Node]:
        token = parser.stream.current
        verb, _, kind = token.value.partition("_")
        if verb == "import":
            made = _import(parser, kind)
        else:
            next(parser.stream)
            made = _load(parser, kind) if verb == "load" else _statement(parser, verb)
        return [node.set_lineno(token.lineno) for node in made]


def _statement(parser: Parser, tag: str) -> list[nodes.Node]:
    if tag == "do":
        return [nodes.ExprStmt(parser.parse_tuple())]
    if tag == "profile":
        return _profile(parser)
    return [nodes.Break() if tag == "break" else nodes.Continue()]


def _import(parser: Parser, kind: str) -> list[nodes.Node]:
    """`{% import_yaml PATH as NAME %}`: import a template, and parse what it prints."""
    statement = parser.parse_import()
    parsed = _filter(nodes.Name(statement.target, "load"), f"load_{kind}")
    return [statement, nodes.Assign(nodes.Name(statement.target, "store"), parsed)]


def _load(parser: Parser, kind: str) -> list[nodes.Node]:
    """`{% load_yaml as NAME %}...{% endload %}`: parse what the block prints."""
    parser.stream.expect("name:as")
    target = parser.parse_assign_target()
    body = parser.parse_statements(("name:endload",), drop_needle=True)
    macro = f"_load_{parser.free_identifier().name}"
    printed = nodes.Call(nodes.Name(macro, "load"), [], [], None, None)
    return [
        nodes.Macro(macro, [], [], body),
        nodes.Assign(target, _filter(printed, f"load_{kind}")),
    ]


def _profile(parser: Parser) -> list[nodes.Node]:
    """`{% profile as LABEL %}...{% endprofile %}`: log how long the block takes."""
    parser.stream.expect("name:as")
    label = parser.parse_expression()
    body = parser.parse_statements(("name:endprofile",), drop_needle=True)
    timer = f"_profile_{parser.free_identifier().name}"
    return [
        nodes.Assign(nodes.Name(timer, "store"), _filter(label, "_start_timer")),
        *body,
        nodes.ExprStmt(_filter(nodes.Name(timer, "load"), "_stop_timer")),
    ]


def _filter(value: nodes.Expr, name: str) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None)
