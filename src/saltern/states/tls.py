"""A check on a certificate's dates."""

from datetime import UTC, datetime, timedelta

from saltern.errors import StateError
from saltern.modules.x509.loading import load_certificate
from saltern.registry import Plan, ReadContext, state


@state("tls.valid_certificate")
def valid_certificate(
    ctx: ReadContext,
    name: str,
    weeks: float = 0,
    days: float = 0,
    hours: float = 0,
    minutes: float = 0,
    seconds: float = 0,
) -> Plan:
    """Fail unless the certificate in a file is valid now, and for at least this much longer.

    Example:
        /etc/ssl/shop.crt:
          tls.valid_certificate:
            - weeks: 2
    """
    certificate, now = load_certificate(name), datetime.now(UTC).replace(microsecond=0)
    if now < certificate.not_valid_before_utc:
        raise StateError("Certificate is not yet valid")
    left = certificate.not_valid_after_utc - now
    needed = timedelta(weeks=weeks, days=days, hours=hours, minutes=minutes, seconds=seconds)
    if left < timedelta():
        raise StateError("Certificate is expired")
    if left < needed:
        raise StateError(f"Certificate will expire in {left}, which is less than {needed}")
    return Plan(comment=f"Certificate is valid for {left}")
