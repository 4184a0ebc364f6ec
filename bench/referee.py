"""The referee's long form: python -m bench.referee [ACTIONS [FIRST_SEED]]

It exits with 1 at any foul. `python -m tests.referee.game SEED` prints the record of one game.
"""

import logging
import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.referee import game

ACTIONS = 20_000
LEAST_SHARE = 0.05
"""Of landings, and of refusals, among the actions. With fewer, finding nothing would say little."""


def play(seed):
    logging.disable(logging.CRITICAL)
    finished = game.play(seed)
    return finished.tally, finished.fouls


def main(actions=ACTIONS, first_seed=1000):
    seeds = range(first_seed, first_seed + math.ceil(actions / game.MOVES))
    total, fouls = Counter(), 0
    with ProcessPoolExecutor() as pool:
        for seed, (tally, found) in zip(seeds, pool.map(play, seeds), strict=True):
            total += tally
            fouls += len(found)
            for foul in found:
                print(f"  game {seed}, {foul.promise}: {foul.text}", flush=True)
    counts = ", ".join(f"{total[name]:,} {name}" for name in ("actions", "landings", "refusals"))
    print(f"Referee, {len(seeds)} games: {counts}, {fouls} fouls")
    sys.exit(bool(fouls) or min(total["landings"], total["refusals"]) < LEAST_SHARE * actions)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
