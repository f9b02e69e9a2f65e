"""OAuth for one remote server. Only `log_in` ever involves a person or a browser."""

import json
import logging
from collections.abc import Callable
from functools import partial

import httpx2
from mcp.client import oauth

from workbench.errors import StorageError
from workbench.files import private_folder, write_atomically
from workbench.servers.client import network
from workbench.servers.client.errors import LoginNeeded, Unreachable
from workbench.servers.config.model import ServerConfig, login_folder
from workbench.text import Json

_log = logging.getLogger(__name__)

VERSION = 1
LOGIN_SECONDS = 300


class Credentials:
    """A server's OAuth tokens, in the SDK's store, and the state that `log_in` needs.

    That is the server's last challenge, which another process may have received, and the issuer
    that a configured client was first used with, since its secret must go to no other.
    """

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._options = config.oauth
        self._folder = login_folder(config)
        self._has_header = any(name.lower() == "authorization" for name in config.headers)
        self._unattended = self._options.get("grant_type") == "client_credentials"

    def auth(self) -> httpx2.Auth | None:
        """Return the auth that signs requests, or None to skip the store if there is no login."""
        if self._has_header or not (self._unattended or self._login_state().get("logged_in")):
            return None
        return self._user_auth() if self._issuer() or not self._unattended else None

    def login_may_help(self, status: int) -> bool:
        challenged = status == 401 or self._login_state().get("status") == status
        return challenged and not self._has_header

    def login_needed(self) -> LoginNeeded:
        return LoginNeeded(
            f"It needs a login. Run `mcp-workbench servers login {self._config.name}`."
        )

    def note_challenge(self, response: httpx2.Response) -> None:
        if response.status_code not in (401, 403) or self._has_header:
            return
        if oauth.Challenge.from_response(response, self._config.url):
            header = response.headers.get("www-authenticate", "")
            try:
                self._save(status=response.status_code, challenge=header)
            except StorageError:
                _log.warning("cannot store the login challenge of %s", self._config.name)

    async def log_in(self, show_url: Callable[[str], None]) -> None:
        async def open_url(url: str) -> None:
            show_url(url)

        if self._has_header:
            raise Unreachable(
                f"It has an Authorization header in {self._config.source}. Remove that to log in."
            )
        try:
            self._save()
            if "client_id" in self._options and not self._issuer():
                self._save(issuer=(await self._user_auth().discover()).authorization_server.issuer)
            if self._unattended:
                await self._user_auth().refresh()
            else:
                await oauth.authorize_in_browser(
                    self._user_auth(), self._challenge(), open_url=open_url, timeout=LOGIN_SECONDS
                )
        except oauth.OAuthError as error:
            raise self.failure(error) from None
        self._save(logged_in=True, status=None, challenge=None)

    def failure(self, error: oauth.OAuthError) -> Unreachable:
        if isinstance(error, oauth.AuthorizationRequiredError):
            return self.login_needed()
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return Unreachable(
                f"{error.issuer} registers no clients by itself. Register one there, "
                f'and give its id as "oauth": {{"clientId": ...}} in {self._config.source}.'
            )
        summary = f"The login failed: {str(error).rstrip('.')}"
        if isinstance(cause := error.__cause__, httpx2.ConnectError | httpx2.ProxyError):
            return Unreachable(f"{summary}: {network.connection_failure(self._config.url, cause)}")
        return Unreachable(f"{summary}.")

    def _user_auth(self) -> oauth.UserAuth:
        try:
            app = oauth.OAuthApp(
                "mcp-workbench",
                store=oauth.FileOAuthStore(self._folder, encryption_key=None),
                client_metadata_url=self._options.get("client_metadata_url"),
                server_settings={self._config.url: self._settings()},
                http_client_factory=partial(
                    network.build_client, self._config.url, httpx2.AsyncClient
                ),
            )
        except ValueError as error:
            raise Unreachable(f'"oauth" in {self._config.source} cannot be used: {error}') from None
        return app.auth(self._config.url, user_id="local")

    def _settings(self) -> oauth.ServerSettings:
        options, issuer, client = self._options, self._issuer(), None
        if issuer and "client_id" in options:
            client = oauth.RegisteredClient(
                issuer=issuer,
                client_id=options["client_id"],
                client_secret=options.get("client_secret"),
            )
        redirect = options.get("redirect_uri")
        if not redirect and "callback_port" in options:
            redirect = f"http://localhost:{options['callback_port']}/callback"
        scopes = options["scope"].split() if "scope" in options else None
        unattended = self._unattended and client is not None
        return oauth.ServerSettings(
            client=client,
            issuer=options.get("issuer"),
            resource=options.get("resource"),
            grant=oauth.client_credentials if unattended else None,
            scopes=(scopes or []) if unattended else scopes,
            redirect_uri=redirect,
            allow_fixed_redirect_uri=bool(redirect or options.get("client_metadata_url")),
        )

    def _issuer(self) -> str | None:
        return self._options.get("issuer") or self._login_state().get("issuer")

    def _challenge(self) -> oauth.Challenge | None:
        state = self._login_state()
        if not state.get("status"):
            return None
        response = httpx2.Response(
            state["status"],
            headers={"www-authenticate": state["challenge"]},
            request=httpx2.Request("POST", self._config.url),
        )
        return oauth.Challenge.from_response(response, self._config.url)

    def _login_state(self) -> Json:
        path = self._folder / "login.json"
        try:
            state = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        if state.get("version") != VERSION:
            raise Unreachable(f"{path} is from a newer mcp-workbench. Upgrade, or log out.")
        return state

    def _save(self, **state: object) -> None:
        text = json.dumps({**self._login_state(), **state, "version": VERSION})
        private_folder(self._folder.parent)
        write_atomically(private_folder(self._folder) / "login.json", text, private=True)
