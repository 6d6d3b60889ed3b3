"""A masterless minion in a scratch folder, driven in this process."""

import json
from pathlib import Path
from textwrap import dedent

from saltern.config import load_minion
from saltern.minion.connection import MinionConnection
from saltern.minion.node import MinionNode
from saltern.registry import Context
from saltern.registry.running import run_function


class Site:
    def __init__(self, root: Path):
        self.root = root
        self.work = root / "work"
        self.config_dir = root / "conf"
        for name in ("conf", "states", "pillar", "work"):
            (root / name).mkdir()
        self.settings = {}
        self.configure(
            id="web01.example.test",
            root_dir=str(root / "sysroot"),
            file_client="local",
            file_roots={"base": [str(root / "states")]},
            pillar_roots={"base": [str(root / "pillar")]},
        )

    def configure(self, **settings):
        self.settings |= settings
        self.write("conf/minion", json.dumps(self.settings))

    def write(self, path, content):
        """Write below the root. Text is dedented, and @WORK@ becomes the work folder."""
        if isinstance(content, str):
            content = dedent(content).replace("@WORK@", str(self.work)).encode()
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def context(self):
        config = load_minion(str(self.config_dir))
        return Context(config, MinionNode(config, MinionConnection(config)))

    def call(self, function, /, *args, **kwargs):
        """Return a function's value; its errors are raised."""
        return self.context().call(function, *args, **kwargs)

    def run(self, function, /, *args, **kwargs):
        """Run a function as a job, and return its value and exit status."""
        return run_function(self.context(), function, args, kwargs)

    def state(self, function, name, /, **arguments):
        """Run one state and return its result."""
        (result,) = self.call("state.single", function, str(name), **arguments).values()
        return result

    def apply(self, sls, **kwargs):
        """Apply SLS text and return the results by state ID, in the order of the run."""
        self.write("states/main.sls", sls)
        results = self.call("state.apply", "main", **kwargs)
        ordered = sorted(results.items(), key=lambda item: item[1]["__run_num__"])
        return {key.split("_|-")[1]: result for key, result in ordered}
