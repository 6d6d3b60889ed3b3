"""Turning the bytes of a user's file into text."""

from saltern.errors import SourceError

# The UTF-32 marks come first, since one of them starts with a UTF-16 mark.
_FOREIGN_MARKS = {
    b"\xff\xfe\0\0": "UTF-32",
    b"\0\0\xfe\xff": "UTF-32",
    b"\xff\xfe": "UTF-16",
    b"\xfe\xff": "UTF-16",
}


def decode_text(data: bytes, file: str) -> str:
    """Decode UTF-8 whatever the locale, dropping a byte order mark."""
    try:
        return data.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        offset = error.start
    for mark, encoding in _FOREIGN_MARKS.items():
        if data.startswith(mark):
            raise SourceError(f"the file is encoded as {encoding}; save it as UTF-8", file, 1)
    raise SourceError(
        f"the byte 0x{data[offset]:02x} is not valid UTF-8, so the file has another encoding, "
        "such as Latin-1; save it as UTF-8",
        file,
        data.count(b"\n", 0, offset) + 1,
    )


def tidy_lines(text: str) -> str:
    """Turn CRLF into LF. No final newline is added: it would join a block scalar's value."""
    return text.replace("\r\n", "\n")
