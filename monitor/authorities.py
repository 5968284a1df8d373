"""Whose certificates are trusted, in mail, webhooks and the client alike."""

import os
import ssl
from pathlib import Path


def tls_context() -> ssl.SSLContext:
    """Trust the system's public authorities, and also any private one in SSL_CERT_FILE."""
    context = ssl.create_default_context()
    # OpenSSL reads SSL_CERT_FILE in place of the system's own file, so that one is added again.
    public = Path(ssl.get_default_verify_paths().openssl_cafile)
    if "SSL_CERT_FILE" in os.environ and public.is_file():
        context.load_verify_locations(public)
    return context
