"""Print pip constraints that hold each direct dependency at its lower bound in pyproject.toml.

Everything else keeps its version from requirements-dev.txt.
"""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
pinned = Path("requirements-dev.txt").read_text().splitlines()
versions = {
    canonicalize_name(name): version
    for name, _, version in (line.partition("==") for line in pinned if not line.startswith("#"))
}
for group in (project["dependencies"], *project["optional-dependencies"].values()):
    for requirement in map(Requirement, group):
        [lowest] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        versions[canonicalize_name(requirement.name)] = lowest
versions[canonicalize_name("psycopg-binary")] = versions[canonicalize_name("psycopg")]

for name, version in versions.items():
    print(f"{name}=={version}")
