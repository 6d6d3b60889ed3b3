import sys
from pathlib import Path

from support.census.tally import describe, uncalled

record, *modules = sys.argv[1:]
missing = uncalled(set(Path(record).read_text().splitlines()), modules)
print(describe(missing))
sys.exit(bool(missing))
