"""`selfood push`."""

from argparse import Namespace

from .shared import load_detector


def run(args: Namespace) -> None:
    private = False if args.public else None
    commit = load_detector(args, "cpu").push_to_hub(
        args.repo, private=private, license=args.license, datasets=args.dataset
    )
    print(commit.commit_url)
