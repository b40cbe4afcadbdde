"""Publish the metric as a static Space under your own name, for `evaluate.load("USER/ood_metrics")`.

python examples/publish_metric.py [--private]
"""

import argparse
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi

import hf_selfood

FILES = ("ood_metrics.py", "core.py", "README.md", "index.html", "requirements.txt")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--private", action="store_true")
api, private = HfApi(), parser.parse_args().private
# The Space must have the name of its script.
space = api.create_repo("ood_metrics", repo_type="space", space_sdk="static", private=private, exist_ok=True).repo_id
files = [CommitOperationAdd(name, Path(hf_selfood.METRIC_PATH, name)) for name in FILES]
api.create_commit(space, files, repo_type="space", commit_message=f"hf_selfood {hf_selfood.__version__}")
print(f'evaluate.load("{space}")')
