"""Turns the SDK's exceptions into CallErrors, whose kind says if the server may have acted."""

import httpx2
import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from workbench.errors import CallError, CallErrorKind
from workbench.servers.client import http
from workbench.servers.client.connection import TOO_LARGE, Connection
from workbench.servers.model import ErrorAnswer

# The SDK's messages for an HTTP error whose body is not JSON-RPC. It gives no other sign of one.
_SDK_PLACEHOLDERS = ("Server returned an error response", "Not Found", "Session terminated")
_CALLERS_FAULT = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
# The server gave up or crashed part way. -32001 is the SDKs' timeout, and Python's SDK 1.x
# answers 0 for an exception that a handler did not catch.
_MAY_HAVE_ACTED = (types.INTERNAL_ERROR, -32001, 0)


def explain(error: BaseException, connection: Connection, status: int) -> CallError:
    """Translate an exception. `status` is that of the request's last HTTP response, or 0."""
    if connection.config.url:
        from mcp.client.oauth import OAuthError  # Loaded only for remote servers.

        if isinstance(error, OAuthError):
            return http.credentials_of(connection.config).failure(error)
    match error:
        case BaseExceptionGroup():
            return explain(error.exceptions[0], connection, status)
        case CallError():
            return error
        case SessionNotFoundError():
            return http.session_expired(connection)
        case httpx2.HTTPError() | httpx2.InvalidURL():
            return http.network_failure(connection, error)
        case ConnectionClosedError(__cause__=httpx2.HTTPError() as cause):
            return http.network_failure(connection, cause)
        case ConnectionClosedError():
            return CallError(
                CallErrorKind.UNKNOWN, str(connection.cause or "The connection was closed.")
            )
        case MCPError():
            return _error_answer(error, connection, status)
        case ValidationError():  # Its text quotes the data.
            return CallError(
                CallErrorKind.UNKNOWN, "The server's answer does not follow the protocol."
            )
    return CallError(CallErrorKind.UNKNOWN, f"{type(error).__name__}: {error}")


def _error_answer(error: MCPError, connection: Connection, status: int) -> CallError:
    unread = error.code == types.PARSE_ERROR or error.message.startswith("SSE stream failed")
    if unread and TOO_LARGE in error.message:
        return connection.too_large()
    if unread and status < 400:  # The SDK's text quotes the data.
        return CallError(CallErrorKind.UNKNOWN, "The server's answer is not valid JSON-RPC.")
    if status in (401, 403) or (status >= 400 and error.message in _SDK_PLACEHOLDERS):
        return http.status_error(connection, status)
    message = error.message
    if error.code == types.URL_ELICITATION_REQUIRED:
        match error.data:
            case {"elicitations": [{"url": str(url)}, *_]}:
                message += f" Visit {url}, then call again."
    return ErrorAnswer(_kind_of(error.code, status), message, error.data, error.code)


def _kind_of(code: int, status: int) -> CallErrorKind:
    if status >= 500 or (code in _MAY_HAVE_ACTED and status < 400):
        return CallErrorKind.UNKNOWN
    return CallErrorKind.INVALID if code in _CALLERS_FAULT else CallErrorKind.TOOL
