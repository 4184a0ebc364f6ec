"""Executes GraphQL against GitHub's published schema. The objects are in graph_nodes.py and graph_pulls.py.

An object is a dict of field values. A value may be a function, which gets the arguments that the query gives. A
connection is a plain list, paged here. A field or an argument that is not there is a Violation, never a null.
"""

import base64
import json
from collections import Counter
from functools import cache, lru_cache

import graphql

from ..loopback import Reply
from ..tools import GRAPHQL_SCHEMA
from . import credentials
from .graph_pulls import Root
from .model import Refusal, Violation

MAX_PAGE, MAX_NODES = 100, 500_000  # [docs: GraphQL rate limits]
ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}


@cache
def schema():
    published = graphql.build_schema(GRAPHQL_SCHEMA.read_text("utf-8"), assume_valid=True, no_location=True)
    # GitHub sends ids that have outgrown 32 bits as Int all the same.
    published.type_map["CheckRun"].fields["databaseId"].type = _WIDE_INT
    for name in ("IssueComment", "PullRequestReview", "PullRequestReviewComment"):
        published.type_map[name].fields["databaseId"].type = _WIDE_INT
    return published


_WIDE_INT = graphql.GraphQLScalarType("WideInt")


@lru_cache(512)
def _document(text):
    try:
        document = graphql.parse(text)
    except graphql.GraphQLError as error:
        raise Violation(f"the query is not GraphQL: {error}") from None
    if errors := graphql.validate(schema(), document):
        raise Violation(f"the query breaks the GraphQL schema: {errors[0]}")
    return document


@lru_cache(512)
def _fields_in(text):
    """Each field that a query selects, as its type's name and its own."""
    types, found = graphql.TypeInfo(schema()), set()

    class Collector(graphql.Visitor):
        def enter_field(self, node, *_):
            found.add((types.get_parent_type().name, node.name.value))

    graphql.visit(_document(text), graphql.TypeInfoVisitor(types, Collector()))
    return sorted(found)


def _is_slow_listing(document, variables):
    """More than 20 pull requests with their checks take longer than GitHub's ten seconds [cli/cli#6247]."""
    sizes = [size for calls, size in _connection_sizes(document, variables) if calls == 1]
    text = document.loc.source.body
    return "pullRequests(" in text and "statusCheckRollup" in text and variables.get("checks", True) and max(sizes) > 20


def answer(hub, request, user):
    if user is None:
        return Reply.of(401, {"message": "This endpoint requires you to be authenticated."})
    document, variables = _document(request.graphql), request.json.get("variables") or {}
    if errors := credentials.refusals_of_query(hub, _fields_in(request.graphql)):
        return Reply.of(200, {"errors": errors})
    if "slow listings" in hub.quirks and _is_slow_listing(document, variables):
        message = "Something went wrong while executing your query. This may be the result of a timeout"
        return Reply.of(502, {"data": None, "errors": [{"message": message}]})
    sizes = list(_connection_sizes(document, variables))
    nodes, cost = sum(calls * size for calls, size in sizes), max(1, round(sum(calls for calls, _ in sizes) / 100))
    if hub.quota and request.is_counted:
        hub.quota.spend("graphql", cost)
    if nodes > MAX_NODES:
        raise Violation(f"the query may return {nodes} nodes, and GitHub allows {MAX_NODES}")
    result = graphql.execute_sync(
        schema(),
        document,
        Root(hub, user).fields(cost, nodes),
        context_value=hub,
        variable_values=variables,
        operation_name=request.json.get("operationName"),
        field_resolver=_resolve,
    )
    errors = [_error(error) for error in result.errors or []]
    return Reply.of(200, {"data": result.data} | ({"errors": errors} if errors else {}))


def _error(error):
    cause = error.original_error
    if not isinstance(cause, Refusal):
        raise Violation(f"{error.message} (at {error.path})") from cause
    return {"type": ERROR_TYPES[cause.status], **error.formatted}


def _connection_sizes(document, variables):
    """For each connection, how often it may be asked for and its page size."""
    fragments = {each.name.value: each for each in document.definitions if each.kind == "fragment_definition"}

    def walk(node, calls):
        node = fragments[node.name.value] if node.kind == "fragment_spread" else node
        for argument in getattr(node, "arguments", None) or ():
            size = graphql.value_from_ast_untyped(argument.value, variables)
            if argument.name.value in ("first", "last") and isinstance(size, int):
                yield calls, size
                calls *= size
        for child in node.selection_set.selections if node.selection_set else ():
            yield from walk(child, calls)

    for definition in document.definitions:
        if definition.kind == "operation_definition":
            yield from walk(definition, 1)


def _resolve(source, info, **arguments):
    value = _value(source, info, **arguments)
    return credentials.visible(info.context, info.parent_type.name, info.field_name, value)


def _value(source, info, **arguments):
    if not arguments and isinstance(plain := source.get(info.field_name), str | int):
        return plain
    name = f"{info.parent_type.name}.{info.field_name}"
    if info.field_name not in source:
        raise Violation(f"the stand-in does not implement {name}")
    written = {argument.name.value for argument in info.field_nodes[0].arguments or ()}
    arguments = {key: value for key, value in arguments.items() if key in written and value is not None}
    paging = {key: arguments.pop(key) for key in ("first", "last", "after", "before") if key in arguments}
    value = source[info.field_name]
    if callable(value):
        value = value(**arguments)
    elif arguments:
        raise Violation(f"the stand-in does not implement the arguments of {name}")
    if graphql.get_named_type(info.return_type).name.endswith("Connection") and value is not None:
        page = _connection(name, *(value if isinstance(value, tuple) else (value, len(value))), **paging)
        return page | (_counts_by_state(value) if name == "StatusCheckRollup.contexts" else {})
    return value


def _counts_by_state(contexts):
    def counts(kind):
        of_kind = (each for each in contexts if each["__typename"] == kind)
        states = Counter(each.get("state") or each["conclusion"] or each["status"] for each in of_kind)
        return [{"state": state, "count": count} for state, count in states.items()]

    return {"checkRunCountsByState": counts("CheckRun"), "statusContextCountsByState": counts("StatusContext")}


def _connection(name, items, total, first=None, last=None, after=None, before=None):
    """Cursors hold a node's `_position` if it has one, so that they stay right when earlier nodes leave the list.

    An item with `_make` is built only if it is on the page.
    """
    if not all(0 <= size <= MAX_PAGE for size in (first or 0, last or 0)) or None not in (first, last):
        raise Violation(f"{name} takes either `first` or `last`, of at most {MAX_PAGE}")
    rows = [(item.get("_position", [index]), item) for index, item in enumerate(items)]
    after, before = after and _position(after), before and _position(before)
    start = sum(position <= after for position, _ in rows) if after else 0
    end = sum(position < before for position, _ in rows) if before else len(rows)
    start, end = (
        (start if last is None else max(start, end - last)),
        (end if first is None else min(end, start + first)),
    )

    def edges():
        if first is None and last is None:
            raise Violation(f"{name} needs `first` or `last`")
        return [
            {"cursor": _cursor(position), "node": item["_make"]() if "_make" in item else item}
            for position, item in rows[start:end]
        ]

    page = {
        "hasPreviousPage": start > 0,
        "hasNextPage": end < len(rows),
        "startCursor": _cursor(rows[start][0]) if start < end else None,
        "endCursor": _cursor(rows[end - 1][0]) if start < end else None,
    }
    return {"totalCount": total, "pageInfo": page, "edges": edges, "nodes": lambda: [edge["node"] for edge in edges()]}


def _cursor(position):
    return base64.b64encode(json.dumps(position).encode()).decode()


def _position(cursor):
    return json.loads(base64.b64decode(cursor))
