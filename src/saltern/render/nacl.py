"""The `nacl` renderer: each value of the form `NACL[...]` becomes its plain text."""

import os
import re
from base64 import b64decode
from typing import Any

from saltern.errors import RenderError, describe_os_error, how_to_install
from saltern.render.hosts.text import host_text
from saltern.render.inputs import Call, through_recorder
from saltern.render.source import Source

_BOX = re.compile(r"NACL\[(.*)\]\n?")


def decrypt(value: Any, source: Source) -> Any:
    if isinstance(value, dict):
        return {key: decrypt(item, source) for key, item in value.items()}
    if isinstance(value, list):
        return [decrypt(item, source) for item in value]
    if not isinstance(value, str) or not (box := _BOX.fullmatch(value)):
        return value
    if host := host_text(source.ctx):  # or a host could have another's secret opened
        host.refuse(value, "[]", "be decrypted", source.file)
    call = Call("decrypt", "the nacl renderer", [box[1]])
    plain = through_recorder(source.ctx, call, lambda: _open(box[1], source))
    try:
        return plain.decode()
    except UnicodeDecodeError:
        return plain


def _open(box: str, source: Source) -> bytes:
    try:
        from nacl.exceptions import CryptoError
        from nacl.public import PrivateKey, SealedBox
        from nacl.secret import SecretBox
    except ImportError:
        cause = f"the renderer 'nacl' is not available: {how_to_install('nacl')}"
        raise RenderError(cause, source.file) from None
    config = source.ctx.config
    settings = config.raw.get("nacl.config") or {}
    if not isinstance(settings, dict):
        raise RenderError("the setting 'nacl.config' must be a mapping", source.file)
    try:
        key = b64decode(settings.get("sk") or _read_key(settings, config.pki_dir))
        is_symmetric = settings.get("box_type") == "secretbox"
        opener = SecretBox(key) if is_symmetric else SealedBox(PrivateKey(key))
        plain = opener.decrypt(b64decode(box))
    except (CryptoError, ValueError, TypeError, OSError) as error:
        reason = describe_os_error(error) if isinstance(error, OSError) else str(error)
        line = source.text.count("\n", 0, at) + 1 if (at := source.text.find(box)) >= 0 else None
        raise RenderError(f"cannot decrypt a NACL value: {reason}", source.file, line) from None
    source.ctx.secrets.add_decrypted(plain)
    return plain


def _read_key(settings: dict[str, Any], pki_dir: str) -> bytes:
    with open(settings.get("sk_file") or os.path.join(pki_dir, "master/nacl"), "rb") as file:
        return file.read()
