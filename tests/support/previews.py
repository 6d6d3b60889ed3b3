"""Today's trees and proposed copies of them, previewed in this process."""

import json
import shutil
from textwrap import dedent

from saltern.config import load_master
from saltern.master.workers.preview import Previewer
from saltern.preview.offsite import Host
from saltern.preview.proposal import find_proposal
from saltern.preview.report import report


class Review:
    def __init__(self, root):
        self.root, self.settings = root, {}
        self.hosts = [Host("web1", {"os": "Debian"}), Host("web2", {"os": "Alpine"})]
        self.write({"states/top.sls": "base: {'*': [app]}", "states/app.sls": "idle: test.nop"})
        self.write({"pillar/top.sls": "base: {'*': [app]}", "pillar/app.sls": "port: 80"})

    def write(self, files):
        """None removes a file."""
        for path, text in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if text is None else file.write_text(dedent(text))

    def config(self):
        roots = {
            "file_roots": {"base": [str(self.root / "states")]},
            "pillar_roots": {"base": [str(self.root / "pillar")]},
        }
        settings = roots | {"root_dir": str(self.root / "master")} | self.settings
        self.write({"conf/master": json.dumps(settings)})
        return load_master(str(self.root / "conf"))

    def propose(self, edits):
        """Copy the trees that the edits lie in, and give `fleet.diff`'s arguments for them."""
        shutil.rmtree(self.root / "new", ignore_errors=True)
        trees = {path.partition("/")[0] for path in edits} or {"states"}
        for tree in trees:
            shutil.copytree(self.root / tree, self.root / "new" / tree, symlinks=True)
        self.write({f"new/{path}": text for path, text in edits.items()})
        return {tree: str(self.root / "new" / tree) for tree in trees}

    def diff(self, edits):
        return self.compare(**self.propose(edits))

    def compare(self, states=None, pillar=None):
        config = self.config()
        previewer = Previewer(config, find_proposal(config, states, pillar, "base"))
        return report({host.id: previewer.preview(host).verdict for host in self.hosts})
