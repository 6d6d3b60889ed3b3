"""Where a CA keeps its files, and its index in the format of `openssl ca`."""

import os
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.inputs import one_line
from saltern.modules.file.placing import write_file
from saltern.modules.file.textfile import TextFile
from saltern.modules.x509.names import show_name
from saltern.registry import Context, execution

_SHORT_TIME = "%y%m%d%H%M%SZ"


def _chosen_path(ctx: Context) -> list[str]:
    return []


@execution("tls.cert_base_path", effect="reads")
def cert_base_path(ctx: Context, cacert_path: str | None = None) -> str:
    """Give the folder of all CAs: `cacert_path`, or the setting `ca.cert_base_path` (/etc/pki).

    Example: salt ca tls.cert_base_path
    """
    chosen = [cacert_path] if cacert_path else ctx.shared(_chosen_path)
    return chosen[0] if chosen else str(ctx.call("config.option", "ca.cert_base_path"))


@execution("tls.set_ca_path", effect="reads")
def set_ca_path(ctx: Context, cacert_path: str | None) -> str:
    """Use this folder for the rest of the job. Any function's `cacert_path` does the same.

    Example: salt ca tls.set_ca_path /srv/pki
    """
    if cacert_path:
        ctx.shared(_chosen_path)[:] = [cacert_path]
    return cert_base_path(ctx)


def file_in(folder: str, name: Any, suffix: str) -> str:
    return os.path.join(folder, one_line(name, "a file's name", "/") + suffix)


def put(ctx: Context, path: str, data: bytes, is_secret: bool = False) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)  # not with a key's mode
    write_file(ctx, path, data, mode_if_new=0o600 if is_secret else 0o644)


class Ca(Struct, frozen=True):
    name: str
    folder: str
    certificate: str
    key: str

    @classmethod
    def at(cls, ctx: Context, name: str, path: str | None = None, file: str | None = None) -> "Ca":
        folder, stem = os.path.join(set_ca_path(ctx, path), name), file or f"{name}_ca_cert"
        return cls(name, folder, file_in(folder, stem, ".crt"), file_in(folder, stem, ".key"))

    @property
    def exists(self) -> bool:
        return os.path.exists(self.certificate)

    @property
    def issued(self) -> str:
        return os.path.join(self.folder, "certs")

    @property
    def signer(self) -> dict[str, str]:
        if not self.exists:
            raise CommandError(f'There is no CA named "{self.name}"')
        return {"signing_cert": self.certificate, "signing_private_key": self.key}

    def record(self, ctx: Context, certificate: x509.Certificate, revoke: bool = False) -> bool:
        """Put a certificate in the index. Give False if it is there as revoked."""
        with TextFile.locked(ctx, self._index) as index:
            rows = [line.split("\t") for line in index.text.splitlines()]
            serial = certificate.serial_number
            row = next((row for row in rows if _serial(row) == serial), None)
            if row is None:
                rows.append(row := _row(certificate))
            elif row[0] == "R":
                return False
            if revoke:
                row[0], row[2] = "R", datetime.now(UTC).strftime(_SHORT_TIME)
            index.write(ctx, "".join("\t".join(row) + "\n" for row in rows))
        return True

    def revoked(self) -> dict[int, datetime]:
        rows = [line.split("\t") for line in TextFile(self._index).text.splitlines()]
        try:
            return {
                int(row[3], 16): datetime.strptime(row[2].partition(",")[0], _SHORT_TIME)
                for row in rows
                if row[0] == "R"
            }
        except (ValueError, IndexError):
            raise CommandError(f"A revocation in {self._index} cannot be read") from None

    @property
    def _index(self) -> str:
        return os.path.join(self.folder, "index.txt")


def _serial(row: list[str]) -> int | None:
    try:
        return int(row[3], 16)
    except (ValueError, IndexError):
        return None


def _row(certificate: x509.Certificate) -> list[str]:
    end, serial = certificate.not_valid_after_utc, f"{certificate.serial_number:X}"
    subject = "".join(f"/{key}={value}" for key, value in name_parts(certificate.subject).items())
    ends = end.strftime(_SHORT_TIME if end.year < 2050 else "%Y%m%d%H%M%SZ")
    return ["V", ends, "", "0" * (len(serial) % 2) + serial, "unknown", " ".join(subject.split())]


def name_parts(name: x509.Name) -> dict[str, str]:
    """Under OpenSSL's names."""
    return {"emailAddress" if k == "MAIL" else k: v for k, v in show_name(name).items()}
