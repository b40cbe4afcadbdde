"""Our defaults against the peers, on the same splits and encoder."""
