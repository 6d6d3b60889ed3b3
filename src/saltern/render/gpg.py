"""The `gpg` renderer: armoured messages, wherever they are in the data, become their plain text."""

import os
import re
import subprocess
from typing import Any

from saltern.config import Config
from saltern.errors import RenderError, describe_os_error
from saltern.logs import Log
from saltern.render.inputs import Call, through_recorder
from saltern.render.source import Source

log = Log(__name__)

_BEGIN = "-----BEGIN PGP MESSAGE-----"
_MESSAGE = re.compile(f"{_BEGIN}.*?-----END PGP MESSAGE-----".encode(), re.DOTALL)
_TIMEOUT = 60


class Decrypter:
    def __init__(self, config: Config, source: Source) -> None:
        self._config, self._source = config, source
        self._keys = config.gpg_keydir or os.path.join(os.path.dirname(config.conf_file), "gpgkeys")

    def decrypt(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.decrypt(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.decrypt(item) for item in value]
        data = value.encode() if isinstance(value, str) and _BEGIN in value else value
        if not isinstance(data, bytes) or _BEGIN.encode() not in data:
            return value
        plain, count = _MESSAGE.subn(self._open_recorded, data)
        if not count:
            self._fail("its END line is missing", data)
            return value
        try:
            return plain.rstrip(b"\n").decode()
        except UnicodeDecodeError:
            return plain.rstrip(b"\n")

    def _open_recorded(self, message: re.Match[bytes]) -> bytes:
        call = Call("decrypt", "the gpg renderer", [message[0]])
        return through_recorder(self._source.ctx, call, lambda: self._open(message[0]))

    def _open(self, message: bytes) -> bytes:
        command = ["gpg", "--homedir", self._keys, "--batch", "--no-tty", "--status-fd", "2", "-d"]
        armour = message.replace(b"\\n", b"\n")  # as written on one line, in single quotes
        try:
            done = subprocess.run(command, input=armour, capture_output=True, timeout=_TIMEOUT)
        except OSError as error:
            raise self._error(f"cannot run {describe_os_error(error)}", message) from None
        except subprocess.TimeoutExpired:
            raise self._error(f"gpg did not finish in {_TIMEOUT} seconds", message) from None
        said = done.stderr.decode(errors="replace").splitlines()
        # The exit status will not do: it also reports a signature that cannot be checked.
        if "[GNUPG:] DECRYPTION_OKAY" not in said or "[GNUPG:] DECRYPTION_FAILED" in said:
            self._fail("; ".join(line for line in said if line.startswith("gpg: ")), message)
            return message
        self._source.ctx.secrets.add_decrypted(done.stdout.rstrip(b"\n"))
        return done.stdout

    def _fail(self, reason: str, message: bytes) -> None:
        error = self._error(reason, message)
        if self._config.gpg_decrypt_must_succeed:
            raise error
        log.warning("%s", error)

    def _error(self, reason: str, message: bytes) -> RenderError:
        cause = f"cannot decrypt a PGP message with the keys in {self._keys}: {reason}"
        return RenderError(cause, self._source.file, _line_of(message, self._source.text))


def _line_of(message: bytes, text: str) -> int | None:
    """Find the line where a message begins, by a piece of its body."""
    pieces = re.findall(r"[A-Za-z0-9+/]{20,}", message.decode(errors="replace"))
    inside = text.find(pieces[-1]) if pieces else -1
    return text.count("\n", 0, max(0, text.rfind(_BEGIN, 0, inside))) + 1 if inside >= 0 else None
