"""`${{ … }}`: Jinja's expression syntax, evaluated over JSON data alone and within fixed bounds."""

from .data import as_text
from .errors import EvaluationError, ExpressionError, LongEvaluationError
from .landing import Part
from .syntax import has_expression
from .template import Template, compile_string, compile_template

__all__ = [
    "EvaluationError",
    "ExpressionError",
    "LongEvaluationError",
    "Part",
    "Template",
    "as_text",
    "compile_string",
    "compile_template",
    "has_expression",
]
