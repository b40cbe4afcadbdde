"""A handler for Inference Endpoints.

Add it to a detector's repo, with a requirements.txt whose line is `hf_selfood @ URL`. URL is where you keep this
library: a git repository or a wheel. The bare name would install whatever PyPI has under it, which is not this library.
"""

from typing import Any

from hf_selfood import OODDetector, Prediction
from hf_selfood.server.payloads import parse_query


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.detector = OODDetector.from_pretrained(path)

    def __call__(self, data: dict[str, Any]) -> list[Prediction]:
        """A verdict for each text or pair. `data` is a request's JSON, as `selfood serve` takes it."""
        query = parse_query(data, self.detector)
        return self.detector.predict(query.texts, query.top_k)
