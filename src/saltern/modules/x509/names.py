"""Distinguished names, and the general names of extensions such as `DNS:example.test`."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from typing import Any

from cryptography import x509
from cryptography.x509 import NameOID

# In the order in which they are put in a name.
FIELDS = {
    "C": NameOID.COUNTRY_NAME,
    "ST": NameOID.STATE_OR_PROVINCE_NAME,
    "L": NameOID.LOCALITY_NAME,
    "STREET": NameOID.STREET_ADDRESS,
    "O": NameOID.ORGANIZATION_NAME,
    "OU": NameOID.ORGANIZATIONAL_UNIT_NAME,
    "CN": NameOID.COMMON_NAME,
    "MAIL": NameOID.EMAIL_ADDRESS,
    "SN": NameOID.SURNAME,
    "GN": NameOID.GIVEN_NAME,
    "UID": NameOID.USER_ID,
    "SERIALNUMBER": NameOID.SERIAL_NUMBER,
}

_PREFIXES = {
    x509.DNSName: "DNS",
    x509.IPAddress: "IP",
    x509.RFC822Name: "mail",
    x509.UniformResourceIdentifier: "URI",
}


def parse_name(written: Any) -> x509.Name:
    """An RFC 4514 string, a list of its parts, or a mapping of fields. Raises ValueError."""
    if isinstance(written, Mapping):
        if unknown := written.keys() - FIELDS.keys():
            raise ValueError(f"there is no field '{unknown.pop()}'")
        given = [field for field in FIELDS if written.get(field) is not None]
        return x509.Name([_attribute(field, written[field]) for field in given])
    if isinstance(written, list):
        return x509.Name([rdn for part in written for rdn in parse_name(part).rdns])
    try:
        return x509.Name.from_rfc4514_string(written, FIELDS)
    except ValueError:
        raise ValueError(f"'{written:.100}' is not a name such as 'CN=web,O=Example'") from None


def _attribute(field: str, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"{field} must be text, not {value!r:.100}; quote it")  # C: NO is False
    return x509.NameAttribute(FIELDS[field], str(value))


def show_name(name: x509.Name) -> dict[str, Any]:
    found = {field: name.get_attributes_for_oid(oid) for field, oid in FIELDS.items()}
    return {field: attributes[0].value for field, attributes in found.items() if attributes}


def parse_general_names(items: Iterable[Any]) -> list[x509.GeneralName]:
    """Each item is `TYPE:value`, or a mapping of the same. Raises ValueError."""
    pairs = [
        pair
        for item in items
        for pair in (item.items() if isinstance(item, Mapping) else [str(item).partition(":")[::2]])
    ]
    return [_general_name(str(kind).strip(), value) for kind, value in pairs]


def _general_name(kind: str, value: Any) -> x509.GeneralName:
    text = str(value).strip()
    match kind.lower():
        case "dns":
            return x509.DNSName(_domain(text))
        case "ip" | "ip address":
            return x509.IPAddress(
                (ipaddress.ip_network if "/" in text else ipaddress.ip_address)(text)
            )
        case "email" | "mail":
            user, at, domain = text.rpartition("@")
            return x509.RFC822Name(user + at + _domain(domain))
        case "uri":
            return x509.UniformResourceIdentifier(text)
        case "rid":
            return x509.RegisteredID(parse_oid(text))
        case "dirname":
            return x509.DirectoryName(parse_name(value))
    raise ValueError(f"'{kind:.100}' should begin with DNS:, IP:, email:, URI:, RID: or dirName:")


def _domain(text: str) -> str:
    lead = next(lead for lead in ("*.", ".", "") if text.startswith(lead))
    domain = text.removeprefix(lead)
    labels = [
        label if label.isascii() else "xn--" + label.lower().encode("punycode").decode()
        for label in domain.split(".")
    ]
    if not all(re.fullmatch(r"[\w-]{1,63}", label, re.ASCII) for label in labels):
        raise ValueError(f"'{text:.100}' is not a domain name")
    return lead + ".".join(labels)


def parse_oid(written: Any, known: Mapping[str, str] | None = None) -> x509.ObjectIdentifier:
    try:
        return x509.ObjectIdentifier((known or {}).get(written, str(written)))
    except ValueError:
        choices = f" or one of {', '.join(known)}" if known else ""
        raise ValueError(f"'{written!s:.100}' is not a dotted object identifier{choices}") from None


def show_oid(oid: x509.ObjectIdentifier) -> str:
    name: str = getattr(oid, "_name", "Unknown OID")
    return oid.dotted_string if name == "Unknown OID" else name


def show_general_names(names: Iterable[x509.GeneralName] | None) -> list[str]:
    return [_show_general_name(name) for name in names or ()]


def _show_general_name(name: x509.GeneralName) -> str:
    if isinstance(name, x509.DirectoryName):
        return f"dirName:{name.value.rfc4514_string()}"
    if isinstance(name, x509.RegisteredID):
        return f"RID:{name.value.dotted_string}"
    prefix = _PREFIXES.get(type(name))
    return f"{prefix}:{getattr(name.value, 'exploded', name.value)}" if prefix else str(name)
