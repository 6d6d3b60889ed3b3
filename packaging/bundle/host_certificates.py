# Saltern's bundle appends this to the standard library's ssl.py, to trust what the host trusts.
# Setting SSL_CERT_FILE would do the same, but would reach every command that a state runs.


def _trust_host_certificates() -> None:
    import os
    import ssl

    files = (
        "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Arch
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # RHEL, Fedora
        "/etc/ssl/ca-bundle.pem",  # SUSE
        "/etc/ssl/cert.pem",
    )
    load_from_environment = ssl.SSLContext.set_default_verify_paths

    def set_default_verify_paths(self: ssl.SSLContext) -> None:
        load_from_environment(self)
        if "SSL_CERT_FILE" not in os.environ:
            file = next((f for f in files if os.access(f, os.R_OK) and os.path.getsize(f)), None)
            if file:
                self.load_verify_locations(cafile=file)
        if "SSL_CERT_DIR" not in os.environ:
            self.load_verify_locations(capath="/etc/ssl/certs")

    ssl.SSLContext.set_default_verify_paths = set_default_verify_paths  # type: ignore[method-assign]


_trust_host_certificates()
