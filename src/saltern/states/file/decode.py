"""The `file.decode` state."""

import hashlib
from base64 import b64decode

from saltern.dialect.keypath import traverse
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.checksums import known_algorithm
from saltern.ops import WriteFile
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.showing import Showing


@state("file.decode")
def decode(
    ctx: ReadContext,
    name: AbsolutePath,
    showing: Showing,
    encoded_data: str | None = None,
    contents_pillar: str | None = None,
    encoding_type: str = "base64",
    checksum: str = "md5",
) -> Plan:
    """Keep a file's content equal to base64 text, given inline or in pillar.

    Example:
        /etc/krb5.keytab:
          file.decode:
            - contents_pillar: kerberos:keytab
    """
    if bool(encoded_data) == bool(contents_pillar):
        raise ArgumentError("Specify either the 'encoded_data' or 'contents_pillar' argument.")
    if encoding_type != "base64":
        raise ArgumentError("The only 'encoding_type' is base64")
    text = traverse(ctx.pillar, contents_pillar) if contents_pillar else encoded_data
    if text is None:
        raise StateError(f"Pillar {contents_pillar} does not exist")
    try:
        data = b64decode(text)
    except (ValueError, TypeError) as error:
        raise StateError(f"The data is not base64: {error}") from None
    found = ctx.host.inspect(name, follow_symlinks=True).with_content()
    new = hashlib.new(known_algorithm(checksum), data).hexdigest()
    old = ctx.host.digest(found.path, checksum) if found.kind == "file" else None
    if old == new:
        return Plan(comment="File is in the correct state.")
    changes = {"old": old, "new": new}
    step = Step(
        op=WriteFile(found.path, ctx.contents.add(data)),
        expect=found,
        predicted=showing.report(Change("File is set to be updated.", changes if old else {})),
        done=showing.report(Change("File was updated.", changes)),
    )
    return Plan([step])
