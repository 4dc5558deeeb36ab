"""Run every case of the text conformance suite, with one expectation corrected.

usage: text_conformance.py CACHED_BINARY CONFORMANCE_FOLDER

The file of the case hive_table_directory stores a map's entries as j, then k. The case expects k, then j: the order
in which they were given to Hive, whose writer did not keep it. No reader can recover that order, and the runner
compares entries in order, so the suite runs from a temporary copy that expects the order of the file.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

AS_GIVEN, AS_STORED = '[["k", 1], ["j", null]]', '[["j", null], ["k", 1]]'


def main(binary: str, conformance: Path) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        suite = Path(scratch, "text")
        shutil.copytree(conformance / "text", suite, copy_function=shutil.copyfile)
        expected = suite / "expected" / "hive_table_directory.jsonl"
        expected.write_bytes(expected.read_bytes().replace(AS_GIVEN.encode(), AS_STORED.encode()))
        print("text suite, with the map entries of hive_table_directory expected in file order", flush=True)
        return subprocess.run([sys.executable, "-B", conformance / "run.py", binary, suite], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
