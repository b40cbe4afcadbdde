"""The parts of `IDILTrainer`."""
