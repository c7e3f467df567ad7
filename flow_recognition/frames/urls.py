"""Recognize stream URLs, and remove their credentials before they are shown or stored."""

import re

_URL_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_USER_INFO = re.compile(r"^[^/?]*@")
# Some cameras take the password or a token in the path or query instead of before the host.
_SECRET_PARAMETER = re.compile(r"((?:pas|pwd|token|key|auth|secret|sig)[a-z_]*=)[^&]*", re.IGNORECASE)


def is_url(name: str) -> bool:
    """Return whether `name` starts with a URL scheme."""
    return _URL_SCHEME.match(name) is not None


def is_rtsp_url(name: str) -> bool:
    """Return whether `name` is an `rtsp://` URL."""
    return name.lower().startswith("rtsp://")


def redact_credentials(name: str) -> str:
    """Return a source name that is safe to print: a URL without user, password and tokens, or a path unchanged."""
    scheme = _URL_SCHEME.match(name)
    if scheme is None:
        return name
    location = _USER_INFO.sub("", name[scheme.end() :])
    location = _SECRET_PARAMETER.sub(r"\1***", location)
    location = location.rpartition("@")[2]  # A remaining "@" ends a password that has an unescaped "/" or "?".
    return scheme.group() + location
