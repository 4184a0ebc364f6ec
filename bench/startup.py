"""Short commands, against `check-jsonschema` with its built-in Mergify schema on the same file."""

import sys
import tempfile
import timeit
from pathlib import Path

import pullwright
from bench.measuring import PULLWRIGHT, SHARED, VLLM_RULES, best_of, require_shared

# The peer is quickest on a short file, and a filter makes us import Jinja2.
WORST_CASE = """\
pull_request_rules:
  - name: thanks
    conditions: [-draft]
    actions:
      comment:
        message: Thank you, {{ author | capitalize }}.
"""


def compare(title, rules):
    facts = SHARED / "reference/summary-facts.json"
    peer = Path(sys.executable).with_name("check-jsonschema")
    commands = {
        "check-jsonschema": [peer, "--builtin-schema", "vendor.mergify", rules],
        "python -c pass": [sys.executable, "-c", "pass"],
        "pullwright --help": [PULLWRIGHT, "--help"],
        "check, one file": [PULLWRIGHT, "check", "--config", rules],
        "simulate, one pull request": [PULLWRIGHT, "simulate", "--config", rules, "--facts", facts],
    }
    with tempfile.TemporaryDirectory() as outside_any_repository:
        costs = best_of(10, commands, outside_any_repository)
    print(title)
    for name, cost in costs.items():
        ratio = cost.seconds / costs["check-jsonschema"].seconds
        print(f"  {name:26} {cost.seconds:6.3f} s {cost.megabytes:5.0f} MB {ratio:5.2f} of check-jsonschema")


def main():
    require_shared()
    compare("vLLM's rules", VLLM_RULES)
    with tempfile.TemporaryDirectory() as folder:
        (short := Path(folder, "rules.yml")).write_text(WORST_CASE)
        compare("One rule, with a filter in its template", short)
    rules, given = pullwright.load(VLLM_RULES), {"title": "Fix Qwen", "files": [f"vllm/v1/{n}.py" for n in range(5)]}
    seconds = min(timeit.repeat(lambda: rules.evaluate(given), number=200, repeat=5)) / 200
    print(f"{'Rules.evaluate':28} {seconds * 1000:6.3f} ms, or {1 / seconds:,.0f} pull requests a second")


if __name__ == "__main__":
    main()
