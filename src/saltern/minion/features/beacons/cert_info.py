"""Reports the certificates that expire within `notify_days`."""

from datetime import UTC, datetime
from typing import Any

from cryptography import x509

from saltern.errors import ArgumentError, describe_os_error
from saltern.modules.beacons.loading import Beacon, EventData, items, mapping
from saltern.registry import Context

_NAME_KINDS: dict[type, str] = {
    x509.DNSName: "DNS",
    x509.IPAddress: "IP Address",
    x509.RFC822Name: "email",
    x509.UniformResourceIdentifier: "URI",
}


class Watch(Beacon):
    def __init__(self, ctx: Context, options: dict[str, Any]) -> None:
        usual, self._days = options.get("notify_days", 45), dict[str, Any]()
        for entry in items("files", options.get("files")):
            for path, own in (entry if isinstance(entry, dict) else {entry: None}).items():
                self._days[str(path)] = (
                    mapping(path, own).get("notify_days", usual) if own else usual
                )
        if not all(isinstance(days, int) for days in self._days.values()):
            raise ArgumentError("'notify_days' must be a whole number; -1 reports every time")

    def poll(self) -> list[EventData]:
        now, due, errors = datetime.now(UTC), [], {}
        for path, days in self._days.items():
            try:
                with open(path, "rb") as file:
                    certificate = x509.load_pem_x509_certificate(file.read())
                if days < 0 or (certificate.not_valid_after_utc - now).days <= days:
                    due.append({"cert_path": path} | _describe(certificate, now))
            except OSError as error:
                errors[path] = describe_os_error(error)
            except ValueError:
                errors[path] = f"{path} holds no valid PEM certificate"
        if errors and not due:  # one bad file must not hide another's expiry
            raise ArgumentError("; ".join(errors.values()))
        return [{"certificates": due} | ({"errors": errors} if errors else {})] if due else []


def _describe(certificate: x509.Certificate, now: datetime) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for key, name in (("issuer", certificate.issuer), ("subject", certificate.subject)):
        parts = [(part.rfc4514_attribute_name, str(part.value)) for part in name]
        facts |= {key: ",".join(f'{k}="{v}"' for k, v in parts), f"{key}_dict": dict(parts)}
    end = certificate.not_valid_after_utc
    for key, moment in (("notAfter", end), ("notBefore", certificate.not_valid_before_utc)):
        facts |= {key: f"{moment:%Y-%m-%d %H:%M:%SZ}", f"{key}_raw": f"{moment:%Y%m%d%H%M%SZ}"}
    serial = certificate.serial_number
    return facts | {
        "serial_number": serial if serial < 2**64 else str(serial),  # as it reaches Salt's master
        "signature_algorithm": certificate.signature_algorithm_oid._name,
        "version": certificate.version.value,
        "extensions": [
            {"ext_name": each.oid._name, "ext_data": _extension(each.value)}
            for each in certificate.extensions
        ],
        "has_expired": end < now,
    }


def _extension(value: x509.ExtensionType) -> str:
    if isinstance(value, x509.BasicConstraints):
        length = "" if value.path_length is None else f", pathlen:{value.path_length}"
        return f"CA:{str(value.ca).upper()}{length}"
    if isinstance(value, x509.SubjectAlternativeName):
        return ", ".join(f"{_NAME_KINDS.get(type(name), 'other')}:{name.value}" for name in value)
    return str(value)
