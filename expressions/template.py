"""Templates: JSON whose strings may hold expressions, compiled once and evaluated for each attempt."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from ..core import exact_json
from . import authorship, quoting
from .closures import Builder, Closure, Path, constant, static_path
from .data import elements, is_list, joined, written
from .errors import EvaluationError, ExpressionError, MissingError
from .ingredients import ingredients
from .quoting import Part, Quoting
from .scope import Scope
from .syntax import has_expression, parse, pieces, shortened
from .weighing import weighed
from .withheld import PARTS, refuse_partial

_Result = TypeVar("_Result")

_QUOTINGS: dict[str, Quoting] = {"url": quoting.url, "path": quoting.path}


class Template:
    """What a template reads, and the ways to evaluate it.

    `names` holds the top-level names; a KeyError from it means that a name has no value. Results share
    structure with `names` and with the template, so nobody may change them. Each method raises
    `EvaluationError` and, if `quick`, `LongEvaluationError` in place of doing long work or reading rows.
    """

    def __init__(self, value: Closure, paths: Iterable[Path] = (), constant: bool = False) -> None:
        self._value = value
        self._pieces: list[str | _Expression] | None = None
        self.constant = constant
        #: Each name that it reads, with the keys that follow it outright.
        self.paths = frozenset(paths)
        self.names = frozenset(str(path[0]) for path in self.paths)
        self.secrets = self._keys_of("secrets")
        #: None if it may read any node.
        self.nodes = None if ("nodes",) in self.paths else self._keys_of("nodes")
        #: The parts of an object or a list, and the text of a string.
        self.members: dict[str, Template] | None = None
        self.elements: tuple[Template, ...] | None = None
        self.source: str | None = None
        #: The name and fields, if it is exactly one expression such as `input.rows`.
        self.reference: tuple[str, ...] | None = None

    def _keys_of(self, name: str) -> frozenset[str]:
        return frozenset(str(path[1]) for path in self.paths if path[0] == name)

    @cached_property
    def weighed(self) -> frozenset[str]:
        """The names that decide something in it, as in a comparison, and are not just written out."""
        parts = self.members.values() if self.members else self.elements or self._pieces or ()
        return frozenset().union(*(each.weighed for each in parts if not isinstance(each, str)))

    def evaluate(self, names: Mapping[str, Any], quick: bool = False) -> Any:
        return self._value(Scope(names, quick))

    def verdict(self, names: Mapping[str, Any], quick: bool = False) -> Any:
        """The value, for one who takes it as a condition."""
        only = self._only()
        return (only.verdict if only else self._value)(Scope(names, quick))

    def parts(self, names: Mapping[str, Any], quick: bool = False) -> list[Part]:
        scope = Scope(names, quick)
        if self._pieces is None:
            return [Part(written(scope, self._value(scope)), not self.constant, not self.constant)]
        result = []
        for each in self._pieces:
            part = Part(each, False) if isinstance(each, str) else Part(each.text(scope), True, each.foreign)
            scope.allocate(len(part.text))
            result.append(part)
        return result

    def text(self, names: Mapping[str, Any], quick: bool = False) -> str:
        return "".join([part.text for part in self.parts(names, quick)])

    def url(self, names: Mapping[str, Any], quick: bool = False) -> str:
        return self._quoted(quoting.url, names, quick)

    def path(self, names: Mapping[str, Any], quick: bool = False) -> str:
        return self._quoted(quoting.path, names, quick)

    def link(self, names: Mapping[str, Any], quick: bool = False) -> Any:
        """A far side's link as it gave it, relative or not. One that is put together here is a `url`.

        There is none if all that it takes from the `response` is null or empty.
        """
        value, only = self.evaluate(names, quick), self._only()
        if not (value and isinstance(value, str)):
            return value
        expressions = [piece for piece in self._pieces or () if not isinstance(piece, str)]
        taken = [each for piece in expressions for each in piece.taken_from("response", Scope(names, quick))]
        if taken and all(each in (None, "") for each in taken):
            return None
        if None in taken:
            raise EvaluationError("one value in the URL is null and another is not; use `cursor`", "BAD_NEXT")
        return self.url(names, quick) if only is None or only.joins_texts else value

    def holding(self, kind_at: Callable[[Path], str | None], names: Mapping[str, Any], quick: bool) -> Any:
        """A value with URLs or paths in it, such as a list of attachments. `kind_at` says where they are."""
        value, only = self.evaluate(names, quick), self._only()
        if isinstance(value, str):
            quoted = _QUOTINGS.get(kind_at(()) or "")
            return self._quoted(quoted, names, quick) if quoted else value
        if only is None or not only.foreign:
            return value
        disguised = None
        for place, text in _texts(Scope(names, quick), value, ()):
            quoted = _QUOTINGS.get(kind_at(place) or "")
            if quoted and (danger := quoted([Part(text, True, True)]).danger):
                disguised = disguised or dict(_texts(Scope(names, quick), only.disguised(names, quick), ()))
                if quoted([_cleared(Part(text, True, True), disguised.get(place))]).danger:
                    raise EvaluationError(danger, "UNSAFE_VALUE")
        return value

    def _only(self) -> "_Expression | None":
        pieces = self._pieces or []
        return pieces[0] if len(pieces) == 1 and not isinstance(pieces[0], str) else None

    def _quoted(self, quoted: Quoting, names: Mapping[str, Any], quick: bool) -> str:
        parts = self.parts(names, quick)
        try:
            text, danger = quoted(parts)
        except UnicodeError:
            raise EvaluationError("a value is not valid Unicode text") from None
        if danger:
            for position, piece in enumerate(self._pieces or []):
                if not isinstance(piece, str):
                    parts[position] = _cleared(parts[position], piece.disguised(names, quick))
            if quoted(parts).danger:
                raise EvaluationError(danger, "UNSAFE_VALUE")
        return text


def _cleared(part: Part, disguised: Any) -> Part:
    """The part without the dots that are proved to be the author's."""
    proved = authorship.differs_only_in_disguise(part.text, disguised)
    return part._replace(text=disguised) if proved else part


def _texts(scope: Scope, value: Any, place: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict) or is_list(value):
        for key, part in value.items() if isinstance(value, dict) else enumerate(elements(scope, value)):
            yield from _texts(scope, part, (*place, key))


@lru_cache(maxsize=8192)
def compile_template(json_text: str) -> Template:
    return _compile(exact_json.loads(json_text))


def _compile(data: Any) -> Template:
    if isinstance(data, str):
        return compile_string(data)
    if isinstance(data, dict):
        members = {_checked_key(key): _compile(part) for key, part in data.items()}
        values = [(key, part._value) for key, part in members.items()]
        template = _container(data, members.values(), lambda scope: {key: at(scope) for key, at in values})
        template.members = members
        return template
    if isinstance(data, list):
        elements = tuple(map(_compile, data))
        template = _container(data, elements, lambda scope: [part._value(scope) for part in elements])
        template.elements = elements
        return template
    return Template(constant(data), constant=True)


def _checked_key(key: str) -> str:
    if has_expression(key):
        raise ExpressionError(
            "a key cannot hold an expression", "make the whole object one expression: ${{ {item.key: 1} }}"
        )
    return key


def _container(data: Any, parts: Iterable[Template], value: Closure) -> Template:
    changing = [part for part in parts if not part.constant]
    if not changing:
        return Template(constant(data), constant=True)
    return Template(value, (path for part in changing for path in part.paths))


@lru_cache(maxsize=8192)
def compile_string(text: str) -> Template:
    template = _with_expressions(text) if has_expression(text) else Template(constant(text), constant=True)
    template.source = text
    return template


def _with_expressions(text: str) -> Template:
    found = [(_Expression(piece) if is_source else piece) for piece, is_source in pieces(text)]
    texts = [constant(piece) if isinstance(piece, str) else piece.text for piece in found]
    paths = [path for piece in found if not isinstance(piece, str) for path in piece.paths]
    if len(found) == 1 and not isinstance(only := found[0], str):
        template = Template(only.value, paths)
        template.reference = only.reference
    else:
        template = Template(lambda scope: joined(scope, (piece(scope) for piece in texts)), paths)
    template._pieces = found
    return template


def _whole(value: Closure, paths: Iterable[Path]) -> Closure:
    def checked(scope: Scope) -> Any:
        refuse_partial(scope, found := value(scope))
        return found

    return checked if any(path[-1] in PARTS for path in paths) else value


class _Expression:
    """One `${{ … }}`, whose errors name it."""

    def __init__(self, source: str) -> None:
        self._source = source
        builder = Builder()
        try:
            tree = parse(source)
            self.value = self._guarded(_whole(builder.build(tree), builder.paths))
            self.text = self._guarded(builder.build_text(tree))
        except ExpressionError as error:
            raise ExpressionError(self._about(error), error.suggestion) from None
        self.paths = builder.paths
        self.foreign = any(path[0] != "vars" for path in self.paths)
        path = static_path(tree)
        self.reference = tuple(map(str, path)) if path and all(isinstance(k, str) for k in path) else None

    @cached_property
    def verdict(self) -> Closure:
        return self._guarded(Builder().build(parse(self._source), decides=True))

    @cached_property
    def joins_texts(self) -> bool:
        return authorship.joins_texts(parse(self._source))

    @cached_property
    def weighed(self) -> set[str]:
        return weighed(parse(self._source))

    def taken_from(self, root: str, scope: Scope) -> list[Any]:
        return self._guarded(ingredients(self._source, root))(scope)

    @cached_property
    def _disguised(self) -> Closure:
        authorship.disguise_literals(tree := parse(self._source))
        return self._guarded(Builder().build(tree))

    def disguised(self, names: Mapping[str, Any], quick: bool) -> Any:
        """The value with the author's dots disguised, or None if there is none then."""
        try:
            return self._disguised(Scope({**names, "vars": authorship.disguised(names.get("vars"))}, quick))
        except EvaluationError:
            return None

    def _about(self, problem: object) -> str:
        return f"in ${{{{ {shortened(self._source)} }}}}: {problem}"

    def _guarded(self, closure: Callable[[Scope], _Result]) -> Callable[[Scope], _Result]:
        def evaluate(scope: Scope) -> _Result:
            try:
                return closure(scope)
            except (EvaluationError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
                code = error.code if isinstance(error, EvaluationError) else "BAD_VALUE"
                raise EvaluationError(self._about(self._explained(error)), code) from None

        return evaluate

    def _explained(self, error: Exception) -> str:
        # A message may quote a value cut short or changed, which no later redaction would recognise.
        if any(path[0] == "secrets" for path in self.paths) and not self._is_about_other_data(error):
            return "a value does not fit; it is not shown, because the expression reads a secret"
        if isinstance(error, RecursionError):
            return "the data is nested too deeply"
        if isinstance(error, ZeroDivisionError):
            return "division by zero"
        if isinstance(error, OverflowError):
            return "a number or a date is out of range"
        return str(error)[:1000]

    def _is_about_other_data(self, error: Exception) -> bool:
        """Whether a field that the author named outright is missing from something that is no secret."""
        if not isinstance(error, MissingError) or error.key not in self._source:
            return False
        root = error.where.partition(".")[0]
        return error.where == "secrets" if root == "secrets" else any(path[0] == root for path in self.paths)
