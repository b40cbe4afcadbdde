"""A web page for trying a detector. Needs the [demo] extra.

python examples/gradio_demo.py DETECTOR
"""

import sys
from typing import Any

import gradio

from hf_selfood import OODDetector


def build(name: str) -> gradio.Interface:
    detector = OODDetector.from_pretrained(name)

    def classify(text: str) -> tuple[str, Any]:
        prediction = detector.predict([text])[0]
        return "None of these" if prediction["is_ood"] else prediction["closest_label"], prediction

    outputs = [gradio.Textbox(label="Verdict"), gradio.JSON(label="Details")]
    return gradio.Interface(classify, gradio.Textbox(label="Text"), outputs, flagging_mode="never", api_name="classify")


if __name__ == "__main__":
    build(sys.argv[1]).launch()
