"""A handler for Inference Endpoints.

Add it to a detector's repo, with a requirements.txt whose line is `hf_selfood @ URL`. URL is where you keep this
library: a git repository or a wheel. The bare name would install whatever PyPI has under it, which is not this library.
"""

from typing import Any

from hf_selfood import OODDetector


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        self.detector = OODDetector.from_pretrained(path)

    def __call__(self, data: dict[str, Any]) -> list[Any]:
        """`{"inputs": text or [texts]}` gives a list of verdicts."""
        if "inputs" not in data:
            raise ValueError('Send {"inputs": "a text"} or {"inputs": ["a text", ...]}.')
        return self.detector.predict(data["inputs"])
