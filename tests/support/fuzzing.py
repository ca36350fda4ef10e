"""The size and the seed of randomised tests, which the environment may override for a longer run."""

import os

FUZZ_SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
FUZZ_SEED = int(os.environ.get("FUZZ_SEED", "0"))
