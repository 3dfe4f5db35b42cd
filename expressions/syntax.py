"""Finds the expressions in a string, and parses each with Jinja's parser."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import TOKEN_FLOAT, Token, TokenStream
from jinja2.parser import Parser

from ..core.exact_json import fraction_of
from .errors import ExpressionError

OPENING = "${{"
_ENVIRONMENT = Environment()
_BRACE_OR_STRING = re.compile(r"""[{}]|"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|["']""", re.DOTALL)
_OTHER_LANGUAGES = {
    "&&": "write `and`",
    "||": "write `or`, or `| default(…)` for a field that may be missing",
    "===": "write `==`",
    "??": "write `| default(…)`",
    "?.": "write `a.b | default(…)`",
    "?": "write `a if condition else b`",
    OPENING: "inside an expression, write names without ${{ }}",
    "$": "the data is `input`, `item` or `nodes.ID`, with no $",
    "\u201c": "use straight quotes",
    "\u2018": "use straight quotes",
    "!": "write `not`",
    " = ": "compare with `==`",
}


def has_expression(text: str) -> bool:
    return OPENING in text


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The literal texts and the sources of expressions in a string, in order; the latter with True."""
    position = 0
    while (start := text.find(OPENING, position)) >= 0:
        if start > position:
            yield text[position:start], False
        end = _closing(text, start)
        yield text[start + len(OPENING) : end].strip(), True
        position = end + 2
    if position < len(text):
        yield text[position:], False


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _BRACE_OR_STRING.finditer(text, start + len(OPENING)):
        if token[0] in "\"'":
            raise ExpressionError(f"a quote is not closed in {shortened(text[start:])}")
        if token[0] == "}" and depth == 0 and text.startswith("}}", token.start()):
            return token.start()
        depth = max(depth + (token[0] == "{") - (token[0] == "}"), 0)
    raise ExpressionError(
        f"{shortened(text[start:])} is not closed with }}}}", "for a literal ${{, write ${{ '${{' }}"
    )


def shortened(source: str) -> str:
    line = " ".join(source[:400].split())
    return line if len(line) <= 100 else line[:100] + "…"


def _with_exact_numbers(tokens: TokenStream, source: str) -> Iterator[Token]:
    spellings = _ENVIRONMENT.lexer.tokeniter(source, None, state="variable")
    fractions = (text for _, kind, text in spellings if kind == TOKEN_FLOAT)
    for token in tokens:
        if token.type == TOKEN_FLOAT:
            number: Any = fraction_of(Decimal(next(fractions)))
            token = token._replace(value=number)
        yield token


def parse(source: str) -> nodes.Expr:
    if not source:
        raise ExpressionError("it is empty")
    try:
        parser = Parser(_ENVIRONMENT, source, state="variable")
        parser.stream = TokenStream(_with_exact_numbers(parser.stream, source), None, None)
        tree = parser.parse_expression()
        if not parser.stream.eos:
            parser.fail(f"unexpected '{parser.stream.current.value}'")
    except TemplateSyntaxError as error:
        code = _BRACE_OR_STRING.sub(lambda token: token[0] if len(token[0]) == 1 else "", source)
        hints = (hint for sign, hint in _OTHER_LANGUAGES.items() if sign in code.replace("!=", ""))
        message = re.sub("'?end of template'?", "end of the expression", str(error.message))
        raise ExpressionError(message, next(hints, None)) from None
    except RecursionError:
        raise ExpressionError("it is nested too deeply") from None
    except (ValueError, ArithmeticError):
        raise ExpressionError("a number is past the limit of 4,000 digits") from None
    return tree
