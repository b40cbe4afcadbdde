"""Run the output of `selfood export` with onnxruntime and tokenizers alone. The graph makes the verdict.

python examples/onnx_predict.py FOLDER "a text" "another text"
"""

import json
import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or onnxruntime reports its use

import onnxruntime  # noqa: E402
from tokenizers import Tokenizer  # noqa: E402

onnxruntime.disable_telemetry_events()  # for Windows' own tracing

folder, *texts = sys.argv[1:]
session = onnxruntime.InferenceSession(f"{folder}/detector.onnx")
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])

for text in texts:
    tokens = tokenizer.encode(text if text.strip() else "")
    tokens.pad(1)  # GPT-2 makes no token at all of blank text
    given = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
    outputs = session.run(None, {item.name: [given[item.name]] for item in session.get_inputs()})
    verdict = {item.name: values.item() for item, values in zip(session.get_outputs(), outputs, strict=True)}
    verdict["closest_label"] = labels[verdict["closest_label"]]
    print(json.dumps({"label": None if verdict["is_ood"] else verdict["closest_label"], **verdict}))
