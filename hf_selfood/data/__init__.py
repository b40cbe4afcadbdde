"""Reading and writing users' data. Nothing here imports torch."""
