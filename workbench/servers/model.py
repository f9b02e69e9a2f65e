"""The types that fronts see of a server: its state, its lists, and what it asks for."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum

from workbench.errors import CallError, CallErrorKind
from workbench.servers.config.model import Transport
from workbench.text import Json


class ErrorAnswer(CallError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, kind: CallErrorKind, message: str, data: object, code: int) -> None:
        super().__init__(kind, message, data)
        self.code = code


@dataclass(frozen=True)
class Question:
    """An elicitation: a form (`schema`) or a page to visit (`url`), in the server's words."""

    server: str
    message: str
    schema: Json | None
    url: str | None

    def defaults(self) -> Json:
        """Return the form's default values."""
        fields = (self.schema or {}).get("properties") or {}
        return {
            name: schema["default"]
            for name, schema in fields.items()
            if isinstance(schema, dict) and schema.get("default") is not None
        }


# Returns the form's values, `{}` to agree to a visit, or None to decline.
ElicitationHandler = Callable[[Question], Awaitable[Json | None]]


class InputMethod(StrEnum):
    ELICIT = "elicitation/create"
    SAMPLE = "sampling/createMessage"


_REPLY_FORM = {
    "type": "object",
    "properties": {"reply": {"type": "string", "title": "Reply"}},
    "required": ["reply"],
}


@dataclass(frozen=True)
class InputRequest:
    """A server's request for its user's answer or a model's reply, in the protocol's form."""

    server: str
    method: InputMethod
    params: Json

    def question(self) -> Question:
        """Word the request for a person, who may also write a reply in a model's place."""
        params = self.params
        if self.method is InputMethod.ELICIT:
            schema, url = params.get("requestedSchema"), params.get("url")
            return Question(self.server, params["message"], schema, url)
        texts = [params["systemPrompt"]] if params.get("systemPrompt") else []
        for message in params["messages"]:
            content = message["content"]
            blocks = content if isinstance(content, list) else [content]
            texts += [block.get("text", f"[{block['type']}]") for block in blocks]
        text = "\n".join(["It wants a model's reply to:", *texts])
        return Question(self.server, text, _REPLY_FORM, None)

    def result(self, answer: Json | None) -> Json:
        """Turn a person's answer to `question` into the protocol's result."""
        if answer is None:
            return {"action": "decline"}
        if self.method is InputMethod.SAMPLE:
            content = {"type": "text", "text": str(answer.get("reply", ""))}
            return {"role": "assistant", "content": content, "model": "user"}
        if (question := self.question()).url:
            return {"action": "accept"}
        return {"action": "accept", "content": question.defaults() | answer}


# Returns the protocol's result, or None if it has nobody to ask. A result whose "action" is
# "decline" refuses sampling too.
InputHandler = Callable[[InputRequest], Awaitable[Json | None]]


class ListKind(StrEnum):
    """What a server lists besides tools. The value is the key of the entries in its answer."""

    PROMPTS = "prompts"
    RESOURCES = "resources"
    TEMPLATES = "resourceTemplates"

    @property
    def capability(self) -> str:
        return "prompts" if self is ListKind.PROMPTS else "resources"

    @property
    def method(self) -> str:
        return "resources/templates/list" if self is ListKind.TEMPLATES else f"{self}/list"

    @property
    def read_method(self) -> str:
        return "prompts/get" if self is ListKind.PROMPTS else "resources/read"

    @property
    def key(self) -> str:
        """The field that identifies an entry."""
        return {"prompts": "name", "resources": "uri"}.get(self, "uriTemplate")


@dataclass(frozen=True)
class ListChanged:
    """A server's list may have changed: it said so, or it has just connected."""

    server: str
    kind: ListKind
    announced: bool = True  # Whether it said so.


@dataclass(frozen=True)
class ResourceChanged:
    server: str
    uri: str


Change = ListChanged | ResourceChanged


@dataclass(frozen=True)
class ServerInfo:
    """What a server said of itself when it last connected."""

    version: str = ""
    protocol: str = ""
    capabilities: Json = field(default_factory=dict)
    instructions: str = ""

    def offers(self, capability: str) -> bool:
        return self.capabilities.get(capability) is not None

    def has(self, capability: str, option: str) -> bool:
        options = self.capabilities.get(capability)
        return isinstance(options, dict) and bool(options.get(option))


class Direction(StrEnum):
    SENT = "sent"
    RECEIVED = "received"
    LOG = "log"  # No message, but a line of the server's log.


@dataclass(frozen=True)
class WireEvent:
    """A JSON-RPC message or a line of a server's log, without credentials."""

    time: float  # Seconds since the epoch.
    server: str
    connection: int  # Ids start again with each connection.
    direction: Direction
    message: Json | str
    size: int  # In bytes.


class ServerStatus(StrEnum):
    READY = "ready"
    IDLE = "idle"
    STARTING = "starting"
    FAILED = "failed"
    UNTRUSTED = "untrusted"
    NEEDS_LOGIN = "needs-login"
    DISABLED = "disabled"

    @property
    def may_start(self) -> bool:
        """Whether the config and the user's trust allow the server to start."""
        return self not in (ServerStatus.DISABLED, ServerStatus.UNTRUSTED)


@dataclass(frozen=True)
class ServerState:
    name: str
    transport: Transport
    source: str
    status: ServerStatus
    tools: int
    tokens: int
    error: str | None
    protocol: str | None = None  # The protocol revision, while connected.

    def to_json(self) -> Json:
        return {**vars(self), "transport": self.transport.value, "status": self.status.value}
