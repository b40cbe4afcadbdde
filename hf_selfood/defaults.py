"""The defaults that the command line shows."""

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_LENGTH = 256
BATCH_SIZE = 32
DEFAULT_RATE = 0.05
