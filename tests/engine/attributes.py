"""What the tests of attributes share."""

from tests.engine.bot import call
from tests.support import rule, rule_file, write


def verdicts(pull, *conditions, options=(), env=None, **settings):
    """True, False or "unknown" for each condition, from one `simulate`."""
    rules = rule_file(*(rule(str(number), [condition]) for number, condition in enumerate(conditions)), **settings)
    result = call("simulate", pull, "--config", write("rules.yml", rules), "--format", "json", *options, env=env).json
    names = map(str, range(len(conditions)))
    return ["unknown" if name in result["undecided"] else name in result["matched"] for name in names]
