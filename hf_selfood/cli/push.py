"""`selfood push`."""

from argparse import Namespace

from .shared import load_detector


def run(args: Namespace) -> None:
    private = False if args.public else None
    commit = load_detector(args, "cpu").push_to_hub(
        args.repo,
        private=private,
        create_pr=args.create_pr,
        license=args.license,
        datasets=args.dataset,
        library_source=args.library_source,
    )
    print(commit.pr_url or commit.commit_url)
