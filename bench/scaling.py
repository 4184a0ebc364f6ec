"""Time and memory of whole processes: at ten times the usual size, and on input that would take without end.

Run it as `python -m bench.scaling`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

RUNS = 3
# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), status)
"""


class BadInput(NamedTuple):
    says: str
    rules: Callable[[], str]
    facts: Callable[[], dict] = dict


def rule_file(*lists_of_conditions, **actions):
    rules = [{"name": f"r{n}", "conditions": some, "actions": actions} for n, some in enumerate(lists_of_conditions)]
    return json.dumps({"pull_request_rules": rules}, indent=1)


def commenting(template):
    return lambda: rule_file([], comment={"message": template})


def usual_rules(count):
    """Seven conditions a rule, as in the largest real files, and no pattern twice."""
    paths = (r"files~=^src/area_{0}/.*\.py$", r"files~=^tests/.*area_{0}.*\.py", "files*=docs/area_{0}/**/*.md")
    others = ("files=tools/area_{0}.sh", r"title~=(?i)\barea.?{0}\b")
    lists = (["label!=stale", "-closed", {"or": [text.format(n) for text in paths + others]}] for n in range(count))
    return rule_file(*lists, label={"add": ["area"]})


def changing(count):
    files = [f"src/area_{number % 50 * 7}/some_folder/file_number_{number}.py" for number in range(count)]
    return {"title": "Fix area 7", "files": files}


def nested_aliases():
    return "shared:\n  - &a0 x\n" + "".join(f"  - &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9))


def long_title():
    return {"title": "Fix the scheduler so that long prompts no longer starve the decode queue under load!"}


def long_body(piece="a"):
    return lambda: {"body-raw": piece * (65_536 // len(piece))}


SLOW, WORK = "took too long", "too much work"
BAD_INPUT = {
    "nested repeats on a title": BadInput(
        "1 rule does not match", lambda: rule_file([r"title~=^(\w+\s?)+$"]), long_title
    ),
    "500 exponential patterns": BadInput(
        SLOW, lambda: rule_file(*([rf"title~=^(.|..)+\1[{n}]$"] for n in range(500))), long_title
    ),
    "500 quadratic patterns": BadInput(
        "Nothing to do", lambda: rule_file(*([f"body~=.*[{n}x]"] for n in range(500))), lambda: {"body": "a" * 4000}
    ),
    "a slow pattern on 30,000 files": BadInput(
        SLOW, lambda: rule_file([r"files~=(.*)(.*).*\1\2[XY]"]), lambda: changing(30_000)
    ),
    "repeats of repeats": BadInput("multiply to", lambda: rule_file(["title~=((a{999}){999}){999}"])),
    "wide ranges": BadInput("multiply to", lambda: rule_file(["title~=(?i)" + "[\u0100-\uffff]" * 2000])),
    "4 MiB of patterns": BadInput(
        "characters of patterns", lambda: rule_file(*([f"files~={n}" + "abcdefgh" * 90] for n in range(5000)))
    ),
    "globs with many braces": BadInput(
        "characters of patterns", lambda: rule_file(*([f"files*={n}" + "{a,b}" * 7 + "*x" * 50] for n in range(999)))
    ),
    "100,000 conditions": BadInput(
        "different conditions", lambda: rule_file([f"title~=a{n}.*" for n in range(100_000)])
    ),
    "100,000 mistakes": BadInput("not read further", lambda: rule_file([f"fiels{n}=a" for n in range(100_000)])),
    "4 MiB of lists": BadInput("200,000 values", lambda: "shared:\n" + "- [abcdefghijklmnopq]\n" * 190_000),
    "nested aliases": BadInput("aliases written out", nested_aliases),
    "an alias cycle": BadInput("in a cycle", lambda: "shared: &a [*a]"),
    "a long alias": BadInput("No anchor", lambda: "shared: *" + "a" * 1_000_000),
    "3,000 levels": BadInput("levels deep", lambda: "shared: " + "{not: " * 3000 + "a" + "}" * 3000),
    "huge numbers": BadInput("whole number", lambda: rule_file(["#files>" + "9" * 100_000])),
    "endless intervals": BadInput(
        "Nothing to do", lambda: rule_file([f"current-datetime=XXXX-XX-XX/XXXX-02-29T00:{n:02}" for n in range(60)])
    ),
    "nested template loops": BadInput(WORK, commenting("{% for a in range(9999) %}" * 3 + "x" + "{% endfor %}" * 3)),
    "a 100 MB template string": BadInput(WORK, commenting("{{ 'x' * 100000000 }}")),
    "a long text, many times in a list": BadInput(WORK, commenting("{{ ([body] * 99999) | sort }}"), long_body()),
    "a 5 MB template": BadInput("4 MiB", lambda: commenting("x" * 5_000_000)()),
    "a filter that multiplies": BadInput(WORK, commenting("{{ body | wordwrap(1, wrapstring=body) }}"), long_body()),
    "a body of <!--": BadInput("Would do", commenting("{{ body | markdownify | truncate }}"), long_body("<!--")),
}


def measure(rules, facts, runs=RUNS):
    """CPU seconds and peak megabytes, the least of some runs, and the exit status. Without facts, of `check`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules.yml").write_text(rules)
        Path(folder, "facts.json").write_text(json.dumps(facts))
        command = ["check"] if facts is None else ["simulate", "--facts", "facts.json"]
        line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "pullwright", *command, "--config", "rules.yml"]
        rows = [subprocess.check_output(line, cwd=folder).split() for _ in range(runs)]
    return [min(map(float, column)) for column in zip(*rows, strict=True)]


def growth(title, sizes, inputs):
    """Also less the cost of starting, which would hide growth that is faster than linear."""
    start, small, large = (measure(*inputs(size)) for size in (1, *sizes))
    if start[2] or small[2] or large[2]:
        sys.exit(f"{title}: the command failed.")
    print(f"{title}, {sizes[0]:,} and {sizes[1]:,}")
    for index, (unit, digits) in enumerate((("s", 2), ("MB", 0))):
        base, one, ten = start[index], small[index], large[index]
        # A difference this small is noise, and so would be a ratio to it.
        net = f"{(ten - base) / (one - base):.1f}x" if one - base > 0.05 * base else "too little to tell"
        print(f"  {one:6.{digits}f} {ten:6.{digits}f} {unit:2}  {ten / one:4.1f}x   less start-up: {net}")


def main():
    growth("simulate: rules", (200, 2000), lambda count: (usual_rules(count), changing(20)))
    growth("check: rules", (200, 2000), lambda count: (usual_rules(count), None))
    growth("simulate on 200 rules: files", (3000, 30_000), lambda count: (usual_rules(200), changing(count)))
    print("Bad input")
    for name, case in BAD_INPUT.items():
        seconds, megabytes, _ = measure(case.rules(), case.facts(), runs=1)
        print(f"  {seconds:6.2f} s {megabytes:4.0f} MB  {name}")


if __name__ == "__main__":
    main()
