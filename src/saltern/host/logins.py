"""Finding and hiding the user and password in a URL."""

import re

# The second form is a password with an unescaped "/", which the digits of a port are not.
_LOGIN = r"(?i)((?:http|ftp|amqp)s?://)([^/\s]*|[^/\s:@\[]*:(?!\d+/)\S*)@"


def find_logins(text: str) -> list[str]:
    """Each `user:password@`, with its @: a bare user may be a word that is used elsewhere."""
    return [f"{login}@" for _, login in re.findall(_LOGIN, text)]


def hide_logins(text: str) -> str:
    """Hide the user and password of every HTTP, FTP or AMQP address in a text."""
    return re.sub(_LOGIN, r"\1<redacted>@", text)
