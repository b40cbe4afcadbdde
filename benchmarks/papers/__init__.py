"""The experiments of SELFOOD and of the ENSAE essay."""
