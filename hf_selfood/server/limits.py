"""How much work the server takes on."""

from dataclasses import dataclass, field, fields

BODY_SECONDS = 30
"""How long a client may take to send a body, so that a stalled one holds neither its place nor a shutdown."""
QUEUED_REQUESTS = 8
"""The queue holds the texts of this many requests of the largest size."""


@dataclass(frozen=True)
class Limits:
    """Each field is a flag of `selfood serve`."""

    max_body_bytes: int = field(default=1_000_000, metadata={"help": "the largest request body"})
    max_texts: int = field(default=1024, metadata={"help": "the most texts in one request"})
    max_requests: int = field(default=512, metadata={"help": "the most requests in progress"})
    batch_tokens: int = field(default=2048, metadata={"help": "about how many tokens are scored at a time"})

    def __post_init__(self) -> None:
        for limit in fields(self):
            if (value := getattr(self, limit.name)) < 1:
                raise ValueError(f"--{limit.name.replace('_', '-')} must be at least 1, not {value}.")
