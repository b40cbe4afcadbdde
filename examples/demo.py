"""Train a detector on a small example set, reload it, and show verdicts and metrics. `make demo` runs this."""

import sys
from pathlib import Path

import evaluate

from hf_selfood import METRIC_PATH, IDILConfig, IDILTrainer, OODDetector
from hf_selfood.data.examples import read_examples
from hf_selfood.defaults import MODEL

DATA = Path(__file__).with_name("support_desk")
model, output = sys.argv[1:3] or (MODEL, "runs/demo")

args = IDILConfig(output, save_strategy="no")
trainer = IDILTrainer(model=model, args=args, train_dataset=DATA / "train.csv", eval_dataset=DATA / "validation.csv")
trainer.train()
trainer.save_model()

detector = OODDetector.from_pretrained(output)
texts = ["my parcel still has not turned up", "I can't remember my password", "how deep do whales dive"]
for text, prediction in zip(texts, detector.predict(texts), strict=True):
    print(f"{text:40} {prediction['label'] or 'none of these':16} p = {prediction['p_value']:.2f}")

test = read_examples(DATA / "test.csv", args, "test")
is_ood = [label is None for label in test.labels]
for key, value in evaluate.load(METRIC_PATH).compute(predictions=detector.score(test.texts), references=is_ood).items():
    print(f"{key:26} {value:.3f}")
