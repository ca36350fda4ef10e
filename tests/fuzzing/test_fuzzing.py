"""A short run of the mutation fuzzer. FUZZ_SCALE multiplies its length, and FUZZ_SEED selects other cases."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzzing.targets import TARGET_BUILDERS


@pytest.mark.long_running
def test_readers_with_mutated_files_raise_only_input_errors(tmp_path):
    case_count = 100 * int(os.environ.get("FUZZ_SCALE", 1))
    options = f"--cases={case_count}", f"--seed={os.environ.get('FUZZ_SEED', 0)}", f"--output-directory={tmp_path}"
    process = subprocess.run(
        [sys.executable, "-m", "tests.fuzzing", *options], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    case_counts = dict(re.findall(r"^(\S+): (\d+) cases", process.stdout, re.MULTILINE))
    assert list(case_counts) == list(TARGET_BUILDERS)
    # A restore applies every migration, so it has cases only from a FUZZ_SCALE of 5.
    assert all(int(count) for name, count in case_counts.items() if name != "restore")
