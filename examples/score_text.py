"""Download a detector, or open its folder, and score text.

python examples/score_text.py USER/DETECTOR "a text" "another text"
"""

import sys

from hf_selfood import OODDetector

name, *texts = sys.argv[1:]
for text, prediction in zip(texts, OODDetector.from_pretrained(name).predict(texts), strict=True):
    print(f"{prediction['label'] or 'none of these'}\tp={prediction['p_value']:.3f}\t{text}")
