"""A rule's expression: refused early if it is unsafe, evaluated by simpleeval, and explained."""

import ast
import re
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from decimal import Overflow
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from simpleeval import EvalWithCompoundTypes, InvalidExpression  # type: ignore[import-untyped]

from pytest_uaef._util.forks import ForkSafeLock, on_fork
from pytest_uaef._util.text import join_truncated
from pytest_uaef.errors import ConfigError, suggest
from pytest_uaef.metrics.business.operands import attach_checks, checked
from pytest_uaef.metrics.business.values import FUNCTIONS, OPERATORS, Uncheckable, shown

MAX_LENGTH = 1000
MAX_NESTING = 50
MAX_SECONDS = 1.0

Lookup = Callable[[str], Any]

_LOOPS = (ast.GeneratorExp, ast.ListComp)
_PATHS = (ast.Name, ast.Attribute, ast.Subscript)
_ALLOWED = {
    *OPERATORS,
    *_LOOPS,
    *_PATHS,
    *(ast.Constant, ast.List, ast.Call, ast.IfExp, ast.Compare, ast.BinOp, ast.UnaryOp),
    *(ast.BoolOp, ast.And, ast.Or, ast.comprehension, ast.Load, ast.Store),
}
_CONSTANTS = {"true": True, "false": False, "null": None}
# Signs and spaces as a word processor writes them. Quoted text is left alone.
_SIGNS = {"≤": "<=", "≥": ">=", "≠": "!=", "÷": "/", "\u00d7": "*", "\u2212": "-", "\u2013": "-"}
_PASTED = re.compile(rf"""'[^']*'|"[^"]*"|[\s{"".join(_SIGNS)}]""")
_CONTRARY = {
    ast.Lt: "is not less than",
    ast.LtE: "is more than",
    ast.Gt: "is not more than",
    ast.GtE: "is less than",
    ast.Eq: "is not",
    ast.NotEq: "equals",
    ast.In: "is not in",
    ast.NotIn: "is in",
}


class Fields(Mapping[str, Any]):
    """A mapping that reads a value only when it is wanted, and says why one is absent."""

    def __init__(self, readers: Mapping[str, Callable[[], Any]], absent: str) -> None:
        self._readers, self._absent = readers, absent

    def __getitem__(self, key: str) -> Any:
        if key not in self._readers:
            raise Uncheckable(self._absent.format(key))
        return self._readers[key]()

    def __contains__(self, key: object) -> bool:
        return key in self._readers

    def __iter__(self) -> Any:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)


class _Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    deadline = 0.0

    def __init__(self) -> None:
        super().__init__(OPERATORS, dict(FUNCTIONS), {})
        # A dot reads a key. It never reaches a Python attribute.
        self.nodes[ast.Attribute] = lambda node: self._item(node.value, node.attr)
        self.nodes[ast.Subscript] = lambda node: self._item(node.value, self._eval(node.slice))

    def _item(self, node: ast.expr, key: Any) -> Any:
        whole = self._eval(node)
        try:
            return whole[int(key) if isinstance(whole, list) else key]
        except (LookupError, TypeError, ValueError):
            raise Uncheckable(f"{ast.unparse(node)} has no {shown(key)}") from None

    def _eval(self, node: ast.AST) -> Any:
        if time.thread_time() > self.deadline:
            raise ConfigError(f"a rule ran for over {MAX_SECONDS:g} s. Loop over less.")
        return checked(node, super()._eval(node))


# Making one changes the warning filters, which is not safe in threads, so there is only one.
_evaluator, _evaluating = _Evaluator(), ForkSafeLock()
# A thread of the parent may have been inside a loop of a rule, which changes the evaluator.
on_fork(after_in_child=_evaluator.__init__)  # type: ignore[misc]


class Miss(NamedTuple):
    """`sides` are those of the comparison that failed, if one did."""

    reason: str
    sides: tuple[Any, Any] | None = None


class Expression:
    """`names` are those that it reads. Use `parsed` to make one."""

    def __init__(self, tree: ast.expr) -> None:
        self._tree = tree
        self.names = _free_names(tree) - _CONSTANTS.keys()

    def value(self, lookup: Lookup) -> Any:
        # Read first: a name may stand for another expression, and the evaluator is not re-entrant.
        known = {name: _attempt(lookup, name) for name in self.names} | _CONSTANTS

        def read(node: ast.Name) -> Any:
            if isinstance(found := known[node.id], Uncheckable):
                raise found
            return found

        with _evaluating:
            _evaluator.names, _evaluator.deadline = read, time.thread_time() + MAX_SECONDS
            try:
                return _evaluator.eval("", self._tree)
            except InvalidExpression as error:
                raise ConfigError(f"{ast.unparse(self._tree)}: {error}. Loop over less.") from None
            except ConfigError:
                raise
            except ZeroDivisionError:
                raise Uncheckable("it divides by zero") from None
            except (ArithmeticError, TypeError, ValueError) as error:
                cause = "a number is too large" if isinstance(error, Overflow) else None
                raise Uncheckable(cause or f"{ast.unparse(self._tree)} has no value") from None
            finally:
                _evaluator.names = {}

    def holds(self, lookup: Lookup) -> bool:
        if type(verdict := self.value(lookup)) is not bool:
            raise Uncheckable(f"{ast.unparse(self._tree)} is {shown(verdict)}, not true or false")
        return verdict

    def filled(self, lookup: Lookup) -> str:
        """The text, with each name's value after it."""
        return ast.unparse(_Filler(self.names, lookup).visit(deepcopy(self._tree)))

    def miss(self, lookup: Lookup) -> Miss:
        """Why it is false: the first part that fails, with its numbers."""
        match self._tree:
            case ast.BoolOp(ast.And(), parts):
                return next(p for p in map(Expression, parts) if not p.value(lookup)).miss(lookup)
            case ast.Call(ast.Name("all"), [loop]) if isinstance(loop, _LOOPS):
                return _first_failing_item(loop, lookup)
            case ast.Compare(first, operators, others):
                pairs = pairwise(map(Expression, [first, *others]))
                for each, (left, right) in zip(operators, pairs, strict=True):
                    sides = left.value(lookup), right.value(lookup)
                    if not OPERATORS[type(each)](*sides):
                        words = left._worked(lookup), _CONTRARY[type(each)], right._worked(lookup)
                        return Miss(" ".join(words), sides)
        return Miss(f"it is not so that {self.filled(lookup)}")

    def _worked(self, lookup: Lookup) -> str:
        if isinstance(self._tree, _PATHS):
            return self.filled(lookup)
        value = shown(self.value(lookup))
        return f"{self.filled(lookup)} = {value}" if self.names else value


def _first_failing_item(loop: ast.GeneratorExp | ast.ListComp, lookup: Lookup) -> Miss:
    loop = deepcopy(loop)
    names = [ast.unparse(each.target) for each in loop.generators]
    loop.generators[-1].ifs.append(ast.UnaryOp(ast.Not(), loop.elt))
    item = ast.List([ast.Name(name, ast.Load()) for name in names], ast.Load())
    failing = Expression(ast.ListComp(item, loop.generators)).value(lookup)
    bound = dict(zip(names, failing[0], strict=True))
    miss = Expression(loop.elt).miss(lambda name: bound[name] if name in bound else lookup(name))
    items = join_truncated([shown(failing[0][-1]), *failing[1:]], 1)
    return miss._replace(reason=f"{miss.reason}, for {items}")


def _attempt(lookup: Lookup, name: str) -> Any:
    try:
        return lookup(name)
    except Uncheckable as problem:
        return problem


class _Filler(ast.NodeTransformer):
    def __init__(self, names: set[str], lookup: Lookup) -> None:
        self._names, self._lookup = names, lookup

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _PATHS) and (part := Expression(node)).names <= self._names:
            value = _attempt(lambda _: part.value(self._lookup), "")
            if part.names and not isinstance(value, Uncheckable):
                return ast.Name(f"{ast.unparse(node)} ({shown(value)})")
        return self.generic_visit(node)


def _free_names(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, _LOOPS):
        names = _free_names(node.elt)
        for each in reversed(node.generators):
            names = names.union(*map(_free_names, each.ifs)) - _free_names(each.target)
            names |= _free_names(each.iter)
        return names
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return set().union(*map(_free_names, children))


@lru_cache(maxsize=4096)
def parsed(text: str) -> Expression:
    """The expression, or a ValueError that says what to write instead."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"it is over {MAX_LENGTH} characters long. Name its parts under `values`")
    try:
        tree = ast.parse(_PASTED.sub(_typed, text.strip()), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        hint = "Compare with ==, <= or >=, and write 1500 for 1,500 and 0.95 for 95%"
        raise ValueError(f"{text!r} is not an expression. {hint}") from None
    _refuse_unsafe(tree, 0)
    attach_checks(tree)
    return Expression(tree)


def _typed(found: re.Match[str]) -> str:
    return " " if found[0].isspace() else _SIGNS.get(found[0], found[0])


def _refuse_unsafe(node: ast.AST, depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError("it is nested too deeply. Name its parts under `values`")
    match node:
        case ast.Call(function) if (name := ast.unparse(function)) not in FUNCTIONS:
            raise ValueError(f"{name}() is not a function of rules. {suggest(name, FUNCTIONS)}")
        case ast.Attribute(_, name) if name.startswith("__"):
            raise ValueError(f".{name} is not allowed. A dot reads only a field of the data")
        case ast.comprehension(target) if not isinstance(target, ast.Name):
            raise ValueError("a loop takes one name. Write `for row in rows`")
        case ast.Tuple():
            raise ValueError("it has a stray comma. Write 1500 for 1,500, and a list as [1, 2]")
    if type(node) not in _ALLOWED:
        what = ast.unparse(node) or f"the operator {type(node).__name__}"
        hint = "Use comparisons, + - * / // % **, and, or, not, in, or a rule in Python"
        raise ValueError(f"{what} is not allowed. {hint}")
    for child in ast.iter_child_nodes(node):
        _refuse_unsafe(child, depth + 1)
