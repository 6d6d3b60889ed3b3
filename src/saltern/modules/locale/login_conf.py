"""The language of the default class in FreeBSD's login.conf."""

import re

from saltern.errors import CommandError

_DEFAULT_CLASS = r"(?m)^default[:|](?:.*\\\n)*.*"


def read_lang(text: str) -> str:
    record = re.search(_DEFAULT_CLASS, text)
    found = record and re.search(r":lang=([^:\s]*)", record[0])
    return found[1] if found else ""


def with_lang(text: str, name: str) -> str:
    if not (record := re.search(_DEFAULT_CLASS, text)):
        raise CommandError("/etc/login.conf has no class 'default'")
    new, count = re.subn(r"(?<=:lang=)[^:\s]*", name, record[0])
    if not count:
        new = f"{record[0].rstrip(':')}:\\\n\t:lang={name}:"
    return text[: record.start()] + new + text[record.end() :]
