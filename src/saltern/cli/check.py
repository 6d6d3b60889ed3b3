"""saltern check: compile a tree with no master, and list what would keep it from running."""

import argparse
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.cli.read_only import ReadOnlyNode
from saltern.compat.standalone import Standalone
from saltern.config import Config, load_minion
from saltern.dialect.merging import copy_data
from saltern.dialect.yaml import load_yaml_file
from saltern.engine.auditing import audit
from saltern.engine.compiler import compile_program
from saltern.engine.graph import Graph
from saltern.engine.loading import Loader, list_sls
from saltern.engine.problems import Problem, Problems
from saltern.errors import ArgumentError, PillarError, SourceError, describe_os_error
from saltern.logs import printable
from saltern.modules.saltutil.copying import sync_kinds
from saltern.pillar.compiling import compile_pillar
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.render.renderer import state_renderer
from saltern.render.top import ThisMinion, load_state_top, match_top

SALTENV = "base"

_CALL = re.compile(r"""\bsalt(?:\[['"](\w+\.\w+)['"]\]|\.(\w+\.\w+))\s*\(""")
_NOT_TEMPLATES = (".py", ".md", ".rst")
_LARGEST_TEMPLATE = 1 << 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tree", metavar="TREE", help="the root of a state tree")
    parser.add_argument("--pillar", metavar="DIR", help="the root of a pillar tree")
    parser.add_argument("--grains", metavar="FILE", help="YAML to lay over this host's grains")
    parser.add_argument("--id", help="the minion to compile for (default: the id grain, or check)")
    parser.add_argument(
        "--exclude",
        metavar="GLOB",
        action="append",
        default=[],
        help="SLS names to pass over, such as 'test.*'; may be repeated",
    )
    parser.add_argument(
        "--run-commands",
        action="store_true",
        help="let templates call functions that can change this host, such as cmd.run",
    )
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(options: argparse.Namespace, **settings: Any) -> int:
    """`settings` win over those that follow from the options."""
    with tempfile.TemporaryDirectory(prefix="saltern-check-") as scratch:
        config = _configure(options, scratch, settings)
        node = Standalone(config) if options.run_commands else ReadOnlyNode(config)
        check = _Check(Context(config, node), _passed_over(options))
        check.run()
    if isinstance(node, ReadOnlyNode):
        check.warnings += sorted(node.warnings)
    for label, findings in (("warning", check.warnings), ("error", check.errors)):
        for finding in findings:
            print(f"{label}: {printable(finding)}\n")
    print(
        f"SLS files: {len(check.covered)}, errors: {len(check.errors)}, "
        f"warnings: {len(check.warnings)}"
    )
    return int(bool(check.errors or (options.strict and check.warnings)))


def _configure(options: argparse.Namespace, scratch: str, settings: dict[str, Any]) -> Config:
    for folder in filter(None, (options.tree, options.pillar)):
        if not os.path.isdir(folder):
            raise ArgumentError(f"{folder} is not a folder")
    try:
        grains = (load_yaml_file(options.grains) if options.grains else None) or {}
    except OSError as error:
        raise ArgumentError(f"Cannot read {describe_os_error(error)}") from None
    if not isinstance(grains, dict):
        raise ArgumentError(f"{options.grains} must hold a mapping of grains")
    roots = {
        "file_roots": {SALTENV: [os.path.abspath(options.tree)]},
        "pillar_roots": {SALTENV: [os.path.abspath(options.pillar)] if options.pillar else []},
    }
    return load_minion(
        scratch,
        id=options.id or grains.get("id") or "check",
        root_dir=scratch,
        file_client="local",
        grains=grains,
        **roots | settings,
    )


def _passed_over(options: argparse.Namespace) -> list[str]:
    """Globs for the files that end in .sls but hold no states."""
    patterns = ["top", ".*", *options.exclude]
    inside = os.path.relpath(options.pillar or "/", options.tree)
    if not inside.startswith("."):
        patterns.append(f"{inside.replace('/', '.')}.*")
    return patterns


class _Check:
    def __init__(self, ctx: Context, passed_over: Collection[str]) -> None:
        self.ctx, self._passed_over = ctx, passed_over
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.covered: set[str] = set()
        self._chunks: list[Chunk] = []
        self._seen: set[Problem] = set()
        # Targets that are missing when an SLS is compiled alone, and their descriptions.
        self._loose_ends: list[tuple[tuple[str, str], str]] = []

    def run(self) -> None:
        ctx = self.ctx
        ctx.opts["test"] = True
        sync_kinds(ctx, None, [SALTENV])
        try:
            ctx.pillar = compile_pillar(Context(ctx.config, ctx.node)).data
        except PillarError as error:
            self.errors.append(f"Pillar does not render:\n{error.detail or error}")
            return
        self._compile(self._highstate(), alone=False)
        names = [name for name in list_sls(ctx.files, SALTENV) if self._is_wanted(name)]
        if not names:
            self.errors.append("The tree holds no SLS files.")
        for name in names:
            if name not in self.covered:
                self._compile([name], alone=True)
        self._judge_loose_ends()
        self.warnings += self._unknown_calls()

    def _is_wanted(self, name: str) -> bool:
        return not any(fnmatchcase(name, pattern) for pattern in self._passed_over)

    def _highstate(self) -> list[str]:
        try:
            top = load_state_top(self.ctx, self.ctx.shared(state_renderer), SALTENV)
        except SourceError as error:
            self.errors.append(str(error))
            return []
        return match_top(top, ThisMinion(self.ctx)).get(SALTENV, [])

    def _compile(self, names: list[str], alone: bool) -> None:
        loader = _CachingLoader(self.ctx)
        loader.load({SALTENV: names})
        warnings = Problems()
        for node in compile_program(loader).graph.states:
            if node.chunk.sls not in self.covered:
                self._chunks.append(node.chunk)
                audit(self.ctx, node.chunk, loader.problems, warnings)
        self.covered.update(sls for _, sls in loader.origins)
        self.warnings += map(loader.describe, dict.fromkeys(warnings))
        for problem in loader.certain_problems():
            if problem in self._seen:
                continue
            self._seen.add(problem)
            if alone and problem.missing:
                self._loose_ends.append((problem.missing, loader.describe(problem)))
            else:
                self.errors.append(loader.describe(problem))

    def _judge_loose_ends(self) -> None:
        """A top file may well bring an SLS together with the one that it needs."""
        whole = Graph(self._chunks)
        for reference, description in self._loose_ends:
            if found := whole.find(*reference):
                other = found[0].chunk.sls
                self.warnings.append(f"{description}\nIt works only together with '{other}'.")
            else:
                self.errors.append(description)

    def _unknown_calls(self) -> Iterator[str]:
        """Read templates for calls that this minion's grains and pillar may never reach."""
        files, reported = self.ctx.files, set()
        for path in files.walk("", SALTENV).files:
            info = files.find(path, SALTENV)
            if not info or info.size > _LARGEST_TEMPLATE or path.endswith(_NOT_TEMPLATES):
                continue
            if not self._is_wanted(path.replace("/", ".")):
                continue
            text = files.read(path, SALTENV).decode(errors="replace")
            for call in _CALL.finditer(text):
                name = call[1] or call[2]
                if name not in reported and self.ctx.find(name) is None:
                    reported.add(name)
                    line = text.count("\n", 0, call.start()) + 1
                    yield f"{path}, line {line}: {name} is named here, but not available."


def _rendered(ctx: Context) -> dict[tuple[str, str], Any]:
    return {}


class _CachingLoader(Loader):
    """Renders a file once, however many others include it."""

    def render(self, path: str, saltenv: str, sls: str) -> Any:
        cache = self.ctx.shared(_rendered)
        if (saltenv, sls) not in cache:
            cache[saltenv, sls] = super().render(path, saltenv, sls)
        return copy_data(cache[saltenv, sls])
