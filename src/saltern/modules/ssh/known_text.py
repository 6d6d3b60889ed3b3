"""The text of a known_hosts file. Lines with wildcards or markers belong to no single host."""

import hmac
import os
import re
from base64 import b64decode, b64encode

from msgspec import Struct, structs

from saltern.host.inputs import one_word
from saltern.modules.file.edits.text import split_lines
from saltern.modules.ssh.keys import KEY_TYPE, fingerprint_of, is_key


class HostKey(Struct, frozen=True):
    hostname: str  # as the line has it: names between commas, or a hash
    enc: str
    key: str

    def line(self) -> str:
        return f"{self.hostname} {self.enc} {self.key}\n"

    def describe(self, hash_type: str | None) -> dict[str, str]:
        fingerprint = fingerprint_of(self.key, hash_type) if is_key(self.key) else ""
        return structs.asdict(self) | {"fingerprint": fingerprint}


def host_label(hostname: str, port: int | None) -> str:
    """What ssh looks for in the file."""
    name = one_word(hostname, "host name", "#@|").lower()
    return name if port in (None, 22) else f"[{name}]:{port}"


def hashed(label: str, salt: bytes | None = None) -> str:
    salt = salt or os.urandom(20)
    digest = hmac.digest(salt, label.encode(), "sha1")
    return f"|1|{b64encode(salt).decode()}|{b64encode(digest).decode()}"


def parse_host_keys(text: str) -> list[HostKey]:
    rows = (line.split()[:3] for line in split_lines(text))
    keys = (HostKey(*row) for row in rows if len(row) == 3 and row[0][0] not in "#@")
    return [each for each in keys if re.fullmatch(KEY_TYPE, each.enc)]


def keys_of(text: str, label: str) -> list[HostKey]:
    return [each for each in parse_host_keys(text) if _others(each.hostname, label) is not None]


def without_host(text: str, label: str, enc: str | None = None) -> str:
    """Drop a host's keys, or those of one type. Other names on the same line keep the key."""
    kept = []
    for line in split_lines(text):
        found = keys_of(line, label)
        if not found or enc not in (None, found[0].enc):
            kept.append(line)
        elif others := _others(found[0].hostname, label):
            kept.append(line.replace(found[0].hostname, ",".join(others), 1))
    return "".join(kept)


def with_names_hashed(text: str) -> str:
    lines = []
    for line in split_lines(text):
        found = parse_host_keys(line)
        if not found or re.search(r"[|*?!]", field := found[0].hostname):
            lines.append(line)
        else:
            rest = line.lstrip().removeprefix(field).removesuffix("\n")
            lines += [f"{hashed(name.lower())}{rest}\n" for name in field.split(",")]
    return "".join(lines)


def _others(field: str, label: str) -> list[str] | None:
    """The names in a line's first field besides those of `label`; None if it lacks those."""
    wanted = label.split(",")
    if not field.startswith("|1|"):
        names = field.split(",")
        others = [name for name in names if name.lower() not in wanted]
        return None if others == names else others
    salt = field.split("|")[2]
    matches = is_key(salt) and any(hashed(name, b64decode(salt)) == field for name in wanted)
    return [] if matches else None
