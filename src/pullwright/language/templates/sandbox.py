"""Compiles and runs users' templates. Jinja2's sandbox limits what they can reach, and a `Meter` their work."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, lru_cache, partial, wraps
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter
from jinja2.utils import Cycler, Namespace
from jinja2.visitor import NodeTransformer

from pullwright.language.templates import filters
from pullwright.language.templates.filters import TemplateFailed
from pullwright.language.templates.limits import STEP, Meter, widths_in
from pullwright.model.text import shorten

_METER: ContextVar[Meter] = ContextVar("meter")
"""The meter of the current rendering. It is unset while compiling, so that Jinja2 cannot evaluate constants."""
_CHARGE_FILTER = "paid for"
"""The name of the filter that `_Metering` inserts. It has a space in it, so that no template can call it."""
_FORBIDDEN_METHODS = ("encode", "format_map")
_NOT_SUPPORTED = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport, nodes.EvalContextModifier)


class Compiled(NamedTuple):
    """A compiled template, and the variables that it uses."""

    template: jinja2.Template
    variables: frozenset[str]

    def pieces(self, values: Mapping[str, Any]) -> list[str]:
        """Renders the template, and returns its output in pieces. Raises TemplateFailed."""
        token = _METER.set(Meter())
        try:
            return list(self.template.generate(values))
        except jinja2.TemplateError as error:
            raise TemplateFailed(shorten(str(error), 200)) from None
        except RecursionError:
            raise TemplateFailed("the template, or the text that it is given, is nested too deeply") from None
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, AssertionError) as error:
            raise TemplateFailed(f"the template has the wrong arguments: {shorten(str(error), 200)}") from None
        finally:
            _METER.reset(token)


@lru_cache(maxsize=1024)
def compiled(source: str) -> Compiled:
    """Compiles a template with metering. Raises ValueError, with a sentence for the user."""
    environment = _environment()
    try:
        tree = environment.parse(source)
        _refuse_unsupported(tree, environment)
        tree = _Metering().visit(tree).set_environment(environment)
        return Compiled(environment.from_string(tree), frozenset(meta.find_undeclared_variables(tree)))
    except jinja2.TemplateSyntaxError as error:
        problem = shorten(str(error.message).rstrip("."), 200)
        raise ValueError(f"The template is not valid: {problem} (line {error.lineno} of the template).") from None
    except (RecursionError, SyntaxError, MemoryError):  # the last two are Python's compiler giving up
        raise ValueError("The template is nested too deeply.") from None


def _refuse_unsupported(tree: nodes.Template, environment: jinja2.Environment) -> None:
    """Raises ValueError for an unknown filter or test, or an unsupported statement.

    Inside an `if`, Jinja2 itself would find an unknown filter only when it runs, on somebody's pull request.
    """
    for kind, known, word in ((nodes.Filter, environment.filters, "filter"), (nodes.Test, environment.tests, "test")):
        for node in tree.find_all(kind):
            if node.name not in known:
                raise ValueError(f"The template uses `{shorten(node.name)}`, which is not a {word}.")
    if any(isinstance(node, _NOT_SUPPORTED) for node in tree.find_all(nodes.Stmt)):
        raise ValueError("A template cannot use `extends`, `include`, `import` or `autoescape`.")


class _Metering(NodeTransformer):
    """Rewrites a template to charge for what the sandbox has no hook for: loops, output, `~`, slices, comparisons."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        match node:
            case nodes.For():
                node.body.insert(0, nodes.ExprStmt(_charged(nodes.Const(0), _steps_in(node))))
                node.iter = _charged(node.iter)
                node.test = node.test and _charged(node.test, _steps_in(node))
            case nodes.Macro() | nodes.CallBlock() | nodes.Block():
                node.body.insert(0, nodes.ExprStmt(_charged(nodes.Const(0), _steps_in(node))))
            case nodes.Output() | nodes.Concat():
                node.nodes = [part if isinstance(part, nodes.TemplateData) else _charged(part) for part in node.nodes]
            case nodes.Compare() | nodes.Operand():
                node.expr = _charged(node.expr)
            case nodes.Pair():
                node.key = _charged(node.key)
            case nodes.Getitem() if isinstance(node.arg, nodes.Slice):
                return _charged(node)
        return node


def _charged(node: nodes.Node, more: int = 0) -> nodes.Filter:
    """Wraps a node so that evaluating it charges for its value's size, plus `more`."""
    return nodes.Filter(node, _CHARGE_FILTER, [nodes.Const(more)], [], None, None, lineno=node.lineno)


def _steps_in(node: nodes.Node) -> int:
    return sum(len(part.data) if isinstance(part, nodes.TemplateData) else STEP for part in node.find_all(nodes.Node))


def _charge(value: Any, more: int) -> Any:
    _METER.get().spend(more)
    _METER.get().weigh(value)
    return value


def _metered(name: str, function: Any) -> Callable[..., Any]:
    """Wraps a filter or test so that each call is charged to the meter."""
    # Jinja2 passes some functions its own context first, before the value.
    value_index = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        value, *options = *arguments[value_index:], *keywords.values()
        return _METER.get().call(name, value, options, partial(function, *arguments, **keywords))

    return call


def _format(value: Any, *arguments: Any, **keywords: Any) -> Any:
    return _Sandbox.operate("%", str(value), keywords or arguments)


class _OpaqueNamespace(Namespace):
    """Jinja2's `namespace`, but printed without its contents, which the meter has not charged for."""

    def __repr__(self) -> str:
        return "namespace"


class _SafeFormatter(SandboxedFormatter):
    """`str.format`, with each field charged to the meter."""

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return super().convert_field(_charge(value, 0), conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        return super().format_field(_charge(value, widths_in(format_spec)), format_spec)


class _Sandbox(SandboxedEnvironment):
    """A Jinja2 environment that allows attributes of plain data only, and meters operators and calls."""

    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)

    @classmethod
    def operate(cls, operator: str, left: Any, right: Any) -> Any:
        _METER.get().before_operator(operator, left, right)
        return _charge(cls.default_binop_table[operator](left, right), 0)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self.operate(operator, left, right)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_allowed = (
            isinstance(obj, str | list | tuple | dict | LoopContext | Namespace | Cycler)
            and attr not in _FORBIDDEN_METHODS
        )
        return is_allowed and super().is_safe_attribute(obj, attr, value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self._explain_if_missing(obj, attribute, super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self._explain_if_missing(obj, argument, super().getitem(obj, _charge(argument, STEP)))

    def _explain_if_missing(self, obj: Any, name: Any, value: Any) -> Any:
        """Replaces Jinja2's message for a missing field, which would name a Python class or print the object."""
        is_missing = isinstance(value, jinja2.Undefined)
        return self.undefined(f"the field `{shorten(str(name))}` is undefined") if is_missing else value

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        return super().wrap_str_format(value) and partial(_SafeFormatter(self).format, value.__self__)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        # Jinja2 hands a loop's variables along under names of its own.
        given = [*arguments, *(value for key, value in keywords.items() if key not in ("_loop_vars", "_block_vars"))]
        name = getattr(function, "__name__", "")
        owner = getattr(function, "__self__", "")
        return _METER.get().call(name, owner, given, partial(super().call, context, function, *arguments, **keywords))


@cache
def _environment() -> _Sandbox:
    environment = _Sandbox(undefined=jinja2.StrictUndefined, optimized=False)
    own = {"format": _format, "get_section": filters.get_section, "markdownify": filters.markdownify}
    del environment.filters["random"]  # each evaluation would choose anew, and assign one person after another
    usable = environment.filters | own | {"attr": environment.getattr}
    environment.filters = {name: _metered(name, function) for name, function in usable.items()} | {
        _CHARGE_FILTER: _charge
    }
    environment.tests = {name: _metered(name, function) for name, function in environment.tests.items()}
    del environment.globals["lipsum"]
    environment.globals["namespace"] = _OpaqueNamespace
    return environment
