"""Runs the benchmarks that are named, or all of them: python -m bench [NAME...]"""

import subprocess
import sys

NAMES = ("startup", "action", "history", "scaling", "actions", "editor", "dashboard", "queue", "server", "referee")

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from {', '.join(NAMES)}.")
failed = False
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    # A process each, so that none inherits another's memory or threads.
    failed |= subprocess.run([sys.executable, "-m", f"bench.{name}"]).returncode != 0
sys.exit(failed)
