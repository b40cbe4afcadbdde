"""Our speed beside the peers', in one run. Run it on a quiet machine."""
