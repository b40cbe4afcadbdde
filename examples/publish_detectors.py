"""Train ready detectors for CLINC150, BANKING77, TREC and SST-2, and push them under your own name.

    python examples/publish_detectors.py [--public] [--only clinc150 trec] [--data FOLDER]

Check each data set's licence before you publish. A detector that is already trained is only uploaded again.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from hf_selfood import DataOptions, IDILConfig, IDILTrainer, OODDetector
from hf_selfood.data.examples import read_training, read_validation
from hf_selfood.defaults import MODEL
from hf_selfood.training.checkpoints import last_whole_checkpoint


@dataclass
class Source:
    hub_id: str
    label_column: str
    ood_label: str | None = None


SOURCES = {
    "clinc150": Source("clinc/clinc_oos:plus", "intent", ood_label="oos"),
    "banking77": Source("mteb/banking77", "label_text"),
    "trec": Source("SetFit/TREC-QC", "label_coarse_text"),
    "sst2": Source("stanfordnlp/sst2", "label"),
}


def train(name: str, args: argparse.Namespace, folder: Path) -> None:
    source = SOURCES[name]
    data = args.data / name if args.data else source.hub_id
    options = DataOptions(label_column=None if args.data else source.label_column)
    rows = read_training(data, options)
    rows = rows.where(label != source.ood_label for label in rows.labels)
    config = IDILConfig(str(folder), unseen_labels="ood")  # the OOD label then feeds the metrics alone
    trainer = IDILTrainer(args.model, config, train_dataset=rows, eval_dataset=read_validation(data, options))
    trainer.train(last_whole_checkpoint(folder))
    trainer.evaluate()
    trainer.save_model()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--data", type=Path, help="a folder of splits for each name, instead of the Hub's copies")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--output", type=Path, default=Path("runs/ready"))
    parser.add_argument("--public", action="store_true")
    parser.add_argument("--library-source", metavar="URL", help="for the cards: where pip can get hf_selfood")
    args = parser.parse_args()
    for name in args.only:
        folder = args.output / name
        if not (folder / "ood_detector.json").exists():
            train(name, args, folder)
        datasets = None if args.data else SOURCES[name].hub_id.split(":")[0]
        private = False if args.public else None
        commit = OODDetector.from_pretrained(folder).push_to_hub(
            f"selfood-{name}", private=private, datasets=datasets, library_source=args.library_source
        )
        print(commit.commit_url)


if __name__ == "__main__":
    main()
