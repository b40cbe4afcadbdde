"""Publish the metric as a static Space under your own name, and print the line that loads it.

python examples/publish_metric.py [--private]
"""

import argparse
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi

import hf_selfood

FILES = ("ood_metrics.py", "core.py", "index.html", "requirements.txt")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--private", action="store_true")
api, private = HfApi(), parser.parse_args().private
# The Space must have the name of its script.
space = api.create_repo("ood_metrics", repo_type="space", space_sdk="static", private=private, exist_ok=True).repo_id
if private and not api.space_info(space).private:
    raise SystemExit(f"{space} is public already. Make it private in its settings, or leave out --private.")
files = [CommitOperationAdd(name, Path(hf_selfood.METRIC_PATH, name)) for name in FILES]
card = Path(hf_selfood.METRIC_PATH, "README.md").read_text(encoding="utf-8")
card = card.replace("import hf_selfood\n", "").replace("hf_selfood.METRIC_PATH", f'"{space}"')
files.append(CommitOperationAdd("README.md", card.encode()))
api.create_commit(space, files, repo_type="space", commit_message=f"hf_selfood {hf_selfood.__version__}")
print(f'evaluate.load("{space}")')
