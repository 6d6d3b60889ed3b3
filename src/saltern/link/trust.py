"""Which masters a node trusts: those in its config, or the first that it connected to."""

import re
from collections.abc import Sequence

from saltern.errors import ConfigError, LinkError, describe_os_error
from saltern.host.files import replace_file
from saltern.link.keys import fingerprint
from saltern.link.salt_keys import SaltKeys
from saltern.logs import Log
from saltern.messages.door import DoorReply

log = Log(__name__)

_HEADER = "# saltern pinned masters 1"
_PIN = re.compile(r"([0-9a-f]{64}) (.+)")


class Trust:
    """The pin file has a line for each master: its key in hex, and its address."""

    def __init__(self, path: str | None, fingerprints: Sequence[str] = (), masters: int = 1):
        self._path = path
        self._fingerprints = [finger.strip().lower() for finger in fingerprints if finger]
        self._masters = masters
        self._pins: dict[str, str] = {}

    async def check_or_migrate(
        self, address: str, reply: DoorReply, salt_keys: SaltKeys | None
    ) -> None:
        """As `check`, but an RSA key that was trusted under Salt can vouch for a new master."""
        is_pinned = not self._fingerprints and reply.master_key.hex() in self._read().values()
        if is_pinned or not (salt_keys and await salt_keys.vouches_for(reply, self._fingerprints)):
            self.check(address, reply.master_key)

    def check(self, address: str, key: bytes) -> None:
        if self._fingerprints:
            if fingerprint(key) not in self._fingerprints:
                raise LinkError(
                    f"its key has the fingerprint {fingerprint(key)}, which is not master_finger"
                )
            return
        pins = self._read()
        # Counting pins means that a new address for an old master is no new first contact.
        first_contact = address not in pins and len(pins) < self._masters
        if key.hex() not in pins.values() and not first_contact:
            raise LinkError(
                f"its key has changed, to {fingerprint(key)}. If that is expected, remove "
                f"{self._path}"
            )

    def pin(self, address: str, key: bytes) -> None:
        """Remember a master that has proved that it holds its key."""
        if self._read().get(address) == key.hex():
            return
        self._pins[address] = key.hex()
        if self._path:
            lines = [_HEADER, *(f"{key} {address}" for address, key in self._pins.items()), ""]
            replace_file(self._path, "\n".join(lines).encode(), mode=0o644)

    def pinned(self) -> list[bytes]:
        return [bytes.fromhex(key) for key in dict.fromkeys(self._read().values())]

    def _read(self) -> dict[str, str]:
        # Read afresh each time, so that removing the file needs no restart.
        if self._path:
            try:
                with open(self._path, encoding="utf-8-sig", errors="replace") as file:
                    self._pins = self._parse(file.read())
            except (FileNotFoundError, NotADirectoryError):
                self._pins = {}
            except OSError as error:
                raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
        return self._pins

    def _parse(self, text: str) -> dict[str, str]:
        """A pin that is lost would let a stranger in as a first contact, so damage is an error."""
        lines = filter(None, map(str.strip, text.splitlines()))
        entries = [_PIN.fullmatch(line) for line in lines if not line.startswith("#")]
        pins = {entry[2]: entry[1] for entry in entries if entry}
        may_lack_lines = not text.endswith("\n") and len(pins) < self._masters
        if pins and all(entries) and not may_lack_lines:
            return pins
        if not self._fingerprints:
            raise ConfigError(
                f"{self._path} is empty or damaged. Restore it, or remove it to trust the next "
                "master that answers"
            )
        log.warning("%s is empty or damaged; the configured fingerprint decides", self._path)
        return {}
