"""Things outside Saltern that its daemons wait for: a pillar source, a git remote, a log collector.

Each works until it is told to hang.
"""

import contextlib
import socket
import threading
from collections.abc import Iterator

from dulwich import porcelain
from dulwich.server import DictBackend, TCPGitServer
from support.fleet import HOST, Fleet, write


class Externals:
    """Make it before the fleet's nodes, so that they all log to its collector."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._pillar_hangs = fleet, fleet.root / "pillar-hangs"
        self._collector = str(fleet.root / "collector")
        self._logs_flow, self._git_answers = threading.Event(), threading.Event()
        for working in (self._logs_flow, self._git_answers):
            working.set()
            fleet.on_close(working.set)
        self._collect_logs()
        fleet.config |= {"log_file": f"file://{self._collector}", "log_level_logfile": "info"}
        wait = f"while [ -e {self._pillar_hangs} ]; do sleep 0.2; done"
        self.master_config = {
            "ext_pillar": [{"cmd_yaml": f"{wait}; echo 'from_outside: true'"}],
            "fileserver_backend": ["roots", "gitfs"],
            "gitfs_remotes": [f"git://{HOST}:{self._serve_git()}/"],
            "gitfs_update_interval": 1,
        }

    @contextlib.contextmanager
    def pillar_hung(self) -> Iterator[None]:
        self._pillar_hangs.touch()
        yield
        self._pillar_hangs.unlink()

    @contextlib.contextmanager
    def git_hung(self) -> Iterator[None]:
        self._git_answers.clear()
        yield
        self._git_answers.set()

    @contextlib.contextmanager
    def logs_hung(self) -> Iterator[None]:
        """Its socket is filled, so that the very next record of any daemon has to wait."""
        self._logs_flow.clear()
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as filler:
            filler.settimeout(0.1)
            with contextlib.suppress(TimeoutError):
                filler.connect(self._collector)
                while True:
                    filler.send(b"x")
        yield
        self._logs_flow.set()

    def _collect_logs(self) -> None:
        collector = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        collector.bind(self._collector)
        self._fleet.on_close(lambda: collector.shutdown(socket.SHUT_RD))

        def read() -> None:
            with collector:
                while collector.recv(1):
                    self._logs_flow.wait()

        threading.Thread(target=read, daemon=True).start()

    def _serve_git(self) -> int:
        repository = porcelain.init(self._fleet.root / "git")
        self._fleet.on_close(repository.close)
        repository.refs.set_symbolic_ref(b"HEAD", b"refs/heads/master")
        porcelain.add(repository, [write(self._fleet.root / "git/from_git", "text")])
        author = b"Test <test@example.com>"
        porcelain.commit(repository, b"First", author=author, committer=author)
        answers = self._git_answers

        class Server(TCPGitServer):
            def verify_request(self, *_: object) -> bool:
                return answers.wait()

            def handle_error(self, *_: object) -> None:
                """A master that is killed hangs up half-way."""

        server = Server(DictBackend({b"/": repository}), HOST, 0)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for action in (server.server_close, server.shutdown, answers.set):
            self._fleet.on_close(action)
        return server.server_address[1]
