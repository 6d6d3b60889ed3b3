"""Jobs that leave evidence of having run, outside anything that Saltern keeps."""

import contextlib
import random
import threading
from collections.abc import Iterator

from support.fleet import Master

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.errors import SalternError
from saltern.messages.jobs import Job
from saltern.messages.operator import Publish, Published

# The limit is lifted because a "full disk" must not hide the evidence.
_SCRIPT = (
    'ulimit -S -f unlimited; echo "began {token}" >> "$MARKS"; {pause}'
    'echo "ended {token}" >> "$MARKS"; echo {token}'
)
_PATIENCE = 3.0


def client_of(master: Master) -> MasterClient:
    return MasterClient(load_master(str(master.config_dir)))


class Load:
    """Some jobs are instant and some slow; some must start at once, and some may queue."""

    def __init__(self, master: Master, chance: random.Random) -> None:
        self._client, self._chance = client_of(master), chance
        self._lock = threading.Lock()
        self.tokens: list[str] = []
        self.promised: dict[str, list[str]] = {}  # the targets of each job that the master took

    @contextlib.contextmanager
    def running(self, interval: float) -> Iterator[None]:
        """Publish in the background, so that jobs also meet a fleet that is recovering."""
        done = threading.Event()

        def work() -> None:
            while not done.wait(interval):
                self.publish()

        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def publish(self, slow: bool = False) -> str:
        with self._lock:
            token = f"job{len(self.tokens)}"
            self.tokens.append(token)
        pause = self._chance.choices(["", "sleep 0.3; ", "sleep 1.5; "], [16, 3, 1])[0]
        start_within, queue = self._chance.choice([(1, False), (5, False), (8, True)])
        if slow:
            pause, start_within, queue = "sleep 2; ", 8, True
        script = _SCRIPT.format(token=token, pause=pause)
        job = Job("cmd.run", [script], {"python_shell": True}, target="*")
        job.metadata = {"mark": token}
        request = Publish(job, start_within=start_within, queue=queue, watch=False)
        # A master that is down or stopped may or may not have taken the job. Its store tells.
        with (
            contextlib.suppress(SalternError, TimeoutError),
            contextlib.closing(self._client.connect()) as channel,
        ):
            self.promised[token] = channel.start(request, Published)(_PATIENCE).minions
        return token
