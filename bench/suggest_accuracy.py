"""Measures `suggest` on a repository's own history: bench/suggest_accuracy.py REPO RULE_FILE [--verbose].

A case is a rule that one commit widened to files which were already in the parent's tree. `suggest` sees the parent's
rule, tree and history alone. It hits if one of its first five suggestions has one of those files.
RULE_FILE is the path in the repository of a rule file or of a labeler.yml.
"""

import argparse
from pathlib import Path
from statistics import median

from pullwright.authoring.init.labeler import convert
from pullwright.authoring.replay.history import History
from pullwright.authoring.suggest import Suggester
from pullwright.authoring.suggest.index import matching
from pullwright.authoring.suggest.reach import path_mentions
from pullwright.config.rulefile import load
from pullwright.config.yaml.tree import decode
from pullwright.git.repository import LocalRepository
from pullwright.model.finding import InvalidFile, Source
from pullwright.rules.ruleset import Ruleset

FIRST = 5


def rules_at(repository, path):
    data = repository.read(path)
    if data is None:
        return {}
    try:
        source = decode(path, data)
        if "labeler" in path:
            source = Source(path, convert(source).text)
        return {rule.name: rule for rule in Ruleset(load(source)).rules}
    except InvalidFile as error:
        print(f"{repository.rev[:9]} does not load: {str(error).splitlines()[0]}")
        return {}


def covered(rule, paths):
    return {path for each in path_mentions(rule, wanted=True) for path in matching(each.condition.comparison, paths)}


def cases(repository, path):
    """The commit, the rule before it, the files added to the rule, and the suggestions."""
    pulls = History(repository).pulls
    for position, pull in enumerate(pulls[:-1]):
        if path not in pull.files:
            continue
        parent, suggester = repository.at(pulls[position + 1].commit), None
        after = rules_at(repository.at(pull.commit), path)
        for name, rule in rules_at(parent, path).items():
            if name in after and (added := covered(after[name], parent.paths) - covered(rule, parent.paths)):
                suggester = suggester or Suggester(parent.paths, pulls[position + 1 :])
                yield pull, rule, added, suggester.for_rule(rule, most=FIRST)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path)
    parser.add_argument("rule_file")
    parser.add_argument("--verbose", action="store_true", help="print each case's suggestions")
    options = parser.parse_args()
    commits, hits, sizes = {}, [], []
    for pull, rule, added, suggestions in cases(LocalRepository.find(options.repo, "HEAD"), options.rule_file):
        rank, hit = next(((n, s) for n, s in enumerate(suggestions, 1) if added.intersection(s.paths)), (0, None))
        hits.append(bool(hit))
        commits.setdefault(pull.commit, []).append(bool(hit))
        result = f"MISS {min(added)}"
        if hit:
            sizes.append((len(hit.paths), len(added.intersection(hit.paths)) / len(hit.paths)))
            result = f"#{rank} {hit.condition} ({len(hit.paths)} files, {sizes[-1][1]:.0%} of them added)"
        print(f"{pull.commit[:9]} {rule.name}, {len(added)} added: {result}")
        for suggestion in suggestions if options.verbose else ():
            print(f"    {suggestion.score:.2f} {suggestion.condition} ({len(suggestion.paths)}) {suggestion.reason}")
    print(f"\nCommits with a hit: {sum(map(any, commits.values()))} of {len(commits)}")
    print(f"Widened rules with a hit: {sum(hits)} of {len(hits)}")
    if sizes:
        files, shares = zip(*sizes, strict=True)
        print(f"Files in a suggestion that hit: median {median(files):g}, largest {max(files)}")
        print(f"Hits in which at least half the files were added: {sum(share >= 0.5 for share in shares)}")


if __name__ == "__main__":
    main()
