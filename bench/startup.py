"""Short commands, against `check-jsonschema` with its built-in Mergify schema on the same file."""

import sys
import tempfile
import timeit
from pathlib import Path

import pullwright
from bench.measuring import PULLWRIGHT, SHARED, VLLM_RULES, best_of, require_shared


def main():
    require_shared()
    facts = SHARED / "reference/summary-facts.json"
    peer = Path(sys.executable).with_name("check-jsonschema")
    commands = {
        "check-jsonschema": [peer, "--builtin-schema", "vendor.mergify", VLLM_RULES],
        "python -c pass": [sys.executable, "-c", "pass"],
        "pullwright --help": [PULLWRIGHT, "--help"],
        "check, one file": [PULLWRIGHT, "check", "--config", VLLM_RULES],
        "simulate, one pull request": [PULLWRIGHT, "simulate", "--config", VLLM_RULES, "--facts", facts],
    }
    with tempfile.TemporaryDirectory() as outside_any_repository:
        costs = best_of(10, commands, outside_any_repository)
    for name, cost in costs.items():
        ratio = cost.seconds / costs["check-jsonschema"].seconds
        print(f"{name:28} {cost.seconds:6.3f} s {cost.megabytes:5.0f} MB {ratio:5.2f} of check-jsonschema")
    rules, given = pullwright.load(VLLM_RULES), {"title": "Fix Qwen", "files": [f"vllm/v1/{n}.py" for n in range(5)]}
    seconds = min(timeit.repeat(lambda: rules.evaluate(given), number=200, repeat=5)) / 200
    print(f"{'Rules.evaluate':28} {seconds * 1000:6.3f} ms, or {1 / seconds:,.0f} pull requests a second")


if __name__ == "__main__":
    main()
