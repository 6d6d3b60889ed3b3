"""A POSIX shell on the host, which runs one script at a time.

The login shell may be of any kind, so it gets only a fixed line that starts `/bin/sh`. Scripts come
on stdin, a line each. `read` takes no byte beyond its line, so a script can read data that follows.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from shlex import quote

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.ssh.causes import HostError, explain
from saltern.ssh.connection import Connection
from saltern.ssh.openssh import password_environment, ssh_command
from saltern.ssh.protocol import marker_of
from saltern.ssh.roster.entry import Host

# No quote, backslash or `!`, which csh and fish would read differently.
_LOOP = (
    'm={nonce}; say() {{ echo "$m%$m $*"; }}; [ -t 0 ] && stty raw -echo; say ready; '
    'while IFS= read -r s; do eval "$(printf %b "$s")"; done'
)


class Said(Struct):
    text: str  # all that came before the shell's own line
    word: str


class Shell:
    def __init__(self, connection: Connection, nonce: str) -> None:
        self.connection, self.nonce = connection, nonce
        self._marker = marker_of(nonce) + b" "
        self._searched = 0

    def await_login(self) -> None:
        self.connection.when_closed = "The connection was closed before a shell started."
        self._next()
        self.connection.when_closed = "The connection was lost."
        self.connection.forget_errors()

    def sudo(self, user: str, password: str) -> None:
        """Go on as another user. The password is sent only if sudo asks for it."""
        asking = '-S -p "$m%%$m password\n"' if password else "-n"
        loop = quote(_LOOP.format(nonce=self.nonce))
        self.send(f"exec sudo {asking} -H -u {quote(user or 'root')} /bin/sh -c {loop} 2>&1")
        usual, self.connection.when_closed = self.connection.when_closed, "sudo failed."
        if self._next().word == "password":
            self.connection.send(os.fsencode(f"{password}\n"))
            if self._next().word == "password":
                raise HostError("sudo refused the password.")
        self.connection.when_closed = usual

    def send(self, script: str) -> None:
        """Run a script in the shell itself, and do not wait."""
        line = re.sub(rb"[^ -\[\]-~]", lambda char: b"\\0%03o" % char[0][0], os.fsencode(script))
        self.connection.send(line + b"\n")

    def run(self, script: str, failure: str) -> str:
        """Give what a script prints. If a command in it fails, raise with the cause."""
        self.send(f"(set -e\n{script}\n) </dev/null 2>&1; say $?")
        return self._checked(failure)

    def upload(self, source: str, path: str) -> None:
        """`path` is a word of the shell's, so the caller quotes it."""
        size = os.path.getsize(source)
        # After a failure the shell must end, or it would take the rest of the data for scripts.
        store = f"head -c {size} >{path} && [ $(wc -c <{path}) = {size} ]"
        self.send(f"if (umask 077; {store}) 2>&1; then say 0; else say 1; exit; fi")
        with open(source, "rb") as file:
            while data := file.read(2**20):
                self.connection.send(data)
        self._checked("Cannot write a file there.")

    def run_raw(self, command: str) -> tuple[int, str, str]:
        """Run a command in the user's login shell, and give its status, stdout and stderr."""
        run = f'"${{SHELL:-/bin/sh}}" -c {quote(command)} </dev/null 2>&1 >&3 3>&-'
        # The last word keeps `$(...)` from dropping newlines, and carries the status.
        self.send(
            f'say started; {{ e=$({run}; echo " $?"); }} 3>&1; say stdout; '
            'printf %s "${e% *}"; say "${e##* }"'
        )
        self.connection.carries_job = True
        self._next()
        stdout, end = self._next().text, self._next()
        return int(end.word) if end.word.isdecimal() else 1, stdout, end.text

    def leave(self) -> None:
        """Let the shell clean up after a failure, unless it has stopped answering."""
        if self.connection.is_open and not self.connection.has_timed_out:
            self.send("exit")
            self.connection.finish()

    @contextlib.contextmanager
    def patiently(self, timeout: float | None = None) -> Iterator[None]:
        """For the user's own scripts, which may be silent for long."""
        usual, self.connection.timeout = self.connection.timeout, timeout
        try:
            yield
        finally:
            self.connection.timeout = usual

    def _checked(self, failure: str) -> str:
        said = self._next()
        if said.word != "0":
            raise explain(failure, said.text)
        return said.text

    def _next(self) -> Said:
        return self.connection.wait_for(self._take)

    def _take(self, buffer: bytearray) -> Said | None:
        start = buffer.find(self._marker, self._searched)
        self._searched = start if start >= 0 else max(0, len(buffer) - len(self._marker))
        if start < 0 or (end := buffer.find(b"\n", start)) < 0:
            return None
        text, word = buffer[:start], buffer[start + len(self._marker) : end].strip()
        del buffer[: end + 1]
        self._searched = 0
        return Said(text.decode(errors="replace"), word.decode(errors="replace"))


@contextlib.contextmanager
def connect(host: Host, config: MasterConfig) -> Iterator[Shell]:
    """Begin to connect. Call `await_login` before using the shell."""
    nonce = os.urandom(8).hex()
    command = [*ssh_command(host, config), f"/bin/sh -c '{_LOOP.format(nonce=nonce)}'"]
    with (
        password_environment(host, os.path.join(config.cachedir, "ssh")) as environment,
        contextlib.closing(Connection(command, environment, host.timeout)) as connection,
    ):
        yield Shell(connection, nonce)
