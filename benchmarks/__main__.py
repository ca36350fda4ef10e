"""python -m benchmarks [NAME [PART ...]]: every benchmark, one of them, or some of its parts."""

import subprocess
import sys
from importlib import import_module

NAMES = [
    "scoring",
    "prompts",
    "gpu",
    "sampling",
    "reports",
    "files",
    "pages",
    "rating",
    "calibration",
    "comparisons",
    "recruitment",
]

if not sys.argv[1:]:
    for name in NAMES:
        print(f"\n{name}", flush=True)
        # A process each, so that none inherits another's memory or threads.
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
elif sys.argv[1] in NAMES:
    import_module(f"benchmarks.{sys.argv[1]}").main(sys.argv[2:])
else:
    sys.exit(f"{__doc__} The names are {', '.join(NAMES)}.")
