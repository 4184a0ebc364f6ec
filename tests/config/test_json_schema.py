import csv
import json

import pytest
import yaml
from jsonschema import Draft7Validator

from pullwright.config.fields import Options
from pullwright.config.rulefile import load
from pullwright.config.schema import Settings
from pullwright.config.upgrade import upgrade
from pullwright.language.attributes import ATTRIBUTES
from pullwright.language.conditions import parse_comparison
from pullwright.language.times import parse_duration
from pullwright.model.finding import InvalidFile, Source
from tests.support import as_yaml, pullwright, rule


@pytest.fixture(scope="module")
def validator():
    schema = pullwright("schema", status=0).json
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema, format_checker=Draft7Validator.FORMAT_CHECKER)


@pytest.fixture(scope="module")
def published(shared):
    return json.loads((shared / "reference/mergify-configuration-schema.json").read_text(encoding="utf-8"))


def loads(document):
    try:
        load(Source("rules.yml", as_yaml(document)))
    except InvalidFile:
        return False
    return True


def one_rule(*conditions, **actions):
    return {"pull_request_rules": [rule("it", list(conditions), **actions)]}


def test_real_files_pass_unless_they_are_retired(validator, shared):
    with (shared / "cases/rules.tsv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["expect"] != "broken"]
    assert len(rows) > 100
    for row in rows:
        source = Source.decode(row["file"], (shared / "cases/rules" / row["file"]).read_bytes())
        assert validator.is_valid(yaml.load(source.text, yaml.CSafeLoader)) == (row["expect"] == "runs"), row["file"]
        if row["expect"] == "retired":
            validator.validate(yaml.load(upgrade(source).source.text, yaml.CSafeLoader))


@pytest.mark.parametrize(
    "document",
    [
        None,
        {"$schema": "x.json", "shared": [1], "queue_rules": None},
        one_rule("-draft", "¬ closed", "#files>=2", "status-success:ci", merge=None, label={"add": [1.5, True]}),
        one_rule({"or": [{"not": {"and": ["commits[-1].author ~= a"]}}, "commits[*].commit_verification_verified"]}),
        one_rule(backport={"branches": [3.1], "labels": None}, request_reviews={"users": {"ana": 2}}),
        {"pull_request_rules": [{"name": 1, "conditions": True, "actions": None}]},
        {"commands_restrictions": {"rebase": {"conditions": [{"or": ["sender-permission>=write"]}]}}},
        {"queue_rules": [{"name": "a", "batch_size": {"min": 1, "max": 3}, "checks_timeout": "2 h"}]},
        {"scopes": {"source": {"files": {"docs": {"include": ["docs/**"]}}}}},
    ],
)
def test_what_loads_passes(validator, document):
    assert loads(document)
    validator.validate(document)


@pytest.mark.parametrize(
    "document",
    [
        {"pull_request_rule": []},
        {"pull_request_rules": [{"name": "it", "actions": {}}]},
        one_rule("lable=bug"),
        one_rule("labels=bug"),
        one_rule("label"),
        one_rule("draft=true"),
        one_rule("sender=ana"),
        one_rule("current-time>=09:00"),
        one_rule(None),
        one_rule({"label=kind": "bug"}),
        one_rule({"or": [{"and": ["lable=bug"]}]}),
        one_rule({"not": ["draft"]}),
        one_rule({"and": [], "or": []}),
        one_rule(labels={}),
        one_rule(label={"add": "bug"}),
        one_rule(merge={"method": "sqash"}),
        one_rule(merge={"strict": True}),
        {"queue_rules": [{"name": "a", "batch_max_wait_time": 30}]},
        {"queue_rules": [{"name": "a", "batch_size": 0}]},
        {"scopes": {"source": {"files": {"a b": {}}}}},
    ],
)
def test_mistakes_fail(validator, document):
    assert not loads(document)
    assert not validator.is_valid(document)


def test_completion_offers_the_attributes(validator):
    offered = {example.split()[0].lstrip("#") for example in validator.schema["definitions"]["Condition"]["examples"]}
    assert offered == {name for name, attribute in ATTRIBUTES.items() if not attribute.only_in}


class Published:
    """Builds a small rule file for each key and each fixed value of Mergify's schema."""

    def __init__(self, schema):
        self.schema = schema

    def shapes(self, schema):
        if "$ref" in schema:
            return self.shapes(self.schema["$defs"][schema["$ref"].rpartition("/")[2]])
        choices = schema.get("anyOf") or schema.get("oneOf")
        return [shape for each in choices for shape in self.shapes(each)] if choices else [schema]

    def values(self, schema, key=""):
        if key.endswith("conditions") or key == "if":
            yield from ([], ["draft", {"or": [{"not": "closed"}, {"and": True}]}], True)
            return
        for shape in self.shapes(schema):
            kind = shape.get("type")
            if "enum" in shape or "const" in shape:
                yield from shape.get("enum") or [shape["const"]]
            elif "properties" in shape and kind == "object":
                least = self.least(shape)
                yield least
                for name, each in shape["properties"].items():
                    yield from (least | {name: value} for value in self.values(each, name))
            elif kind == "object":
                inner = next(iter(shape.get("patternProperties", {}).values()), shape.get("additionalProperties"))
                yield from ({"ab": value} for value in (self.values(inner) if isinstance(inner, dict) else [1]))
            elif kind == "array":
                yield from ([value] for value in self.values(shape["items"], key))
            elif kind == "integer":
                yield from (shape[bound] for bound in ("minimum", "maximum") if bound in shape)
                yield 1
            elif kind == "string":
                yield "5 min" if key.endswith(("time", "timeout")) else "(a)" if key == "from_labels" else "default"
            else:
                yield from {"boolean": [True, False], "null": [None]}[kind]

    def least(self, shape):
        return {name: next(self.values(shape["properties"][name], name)) for name in shape.get("required", ())}

    def defaults(self, schema, model, path=()):
        """Each default, beside ours."""
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        for shape in self.shapes(schema):
            if "items" in shape:
                yield from self.defaults(shape["items"], model, path)
            for key, each in shape.get("properties", {}).items():
                inner = next(models_in(fields[key].annotation), None)
                if inner:
                    yield from self.defaults(each, inner, (*path, key))
                elif "default" in each:
                    yield ".".join((*path, key)[-2:]), each["default"], fields[key].default


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Options):
        yield annotation
    for each in getattr(annotation, "__args__", ()):
        yield from models_in(each)


def test_every_published_key_and_value_loads(published):
    documents = list(Published(published).values(published))
    assert len(documents) > 500
    assert [document for document in documents if not loads(completed(document))] == []


def completed(value):
    """With what the keys ask of each other, which the published schema says only in words."""
    if not isinstance(value, dict):
        return [completed(each) for each in value] if isinstance(value, list) else value
    value = {key: completed(each) for key, each in value.items()}
    if value.get("barrier_files"):
        value["source"] = {"files": {"ab": {}}}
    if "trailers" in value:
        value["body"] = "empty"
    if "min" in value:
        value["max"] = max(value.values())
    if "github_actions" in value:
        value["github_actions"] = value["github_actions"] or {"workflow": {}}
    return value


def test_the_defaults_are_the_published_ones(published):
    def plain(key, value):
        if key.endswith("wait_time"):
            return parse_duration(value)
        return list(value) if isinstance(value, tuple) else value

    pairs = list(Published(published).defaults(published, Settings))
    assert len(pairs) > 100
    differing = {key: (theirs, ours) for key, theirs, ours in pairs if plain(key, theirs) != plain(key, ours)}
    # These name the product.
    assert differing.keys() == {"backport.body", "copy.body", "close.message"}, differing


def test_every_published_attribute_takes_its_operators(published):
    samples = {
        "number": "1",
        "count": "1",
        "timestamp": "2027-01-01",
        "current time": "2027-01-01",
        "schedule": "Mon-Fri",
    }
    for name, schema in published["$defs"]["PullRequestAttributes"]["properties"].items():
        attribute = ATTRIBUTES[name]
        count = "#" * (attribute.kind.value == "count")
        choices = [value for shape in Published(published).shapes(schema) for value in shape.get("enum", ())]
        for operator in schema.get("x-allowed-operators", "="):
            if count and operator in ("~=", "*="):
                continue  # Of these lists only the size is known.
            for value in choices or [samples.get(attribute.kind.value, "a")]:
                interval = name == "current-datetime" and operator in ("=", "!=")
                text = f"{count}{name} {operator} {value}{'/2027-01-02' * interval}"
                assert parse_comparison(text).operator == operator
        assert bool(attribute.operators) == bool(schema.get("x-allowed-operators", "=") or count), name
