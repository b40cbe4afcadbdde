"""A detector over HTTP. Nothing here imports torch; `payloads` and `limits` do not need the `serve` extra."""
