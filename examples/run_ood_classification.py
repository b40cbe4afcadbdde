"""Train, evaluate and publish a detector, in the manner of transformers' run_glue.py.

    python examples/run_ood_classification.py --train_file train.csv --validation_file dev.csv --output_dir detector
    python examples/run_ood_classification.py --dataset_name stanfordnlp/sst2 --output_dir detector --push_to_hub

Every field of IDILConfig is a flag, and one .json file can stand for all flags.
"""

import sys
from dataclasses import dataclass, field

from transformers import HfArgumentParser

from hf_selfood import IDILConfig, IDILTrainer
from hf_selfood.defaults import MODEL


@dataclass
class ScriptArguments:
    model_name_or_path: str = MODEL
    dataset_name: str | None = field(default=None, metadata={"help": "A Hub data set, or a folder of splits."})
    dataset_config_name: str | None = None
    train_file: str | None = None
    validation_file: str | None = field(default=None, metadata={"help": "Rows with no label count as OOD."})
    license: str | None = field(default=None, metadata={"help": "For the model card."})


def main() -> None:
    parser = HfArgumentParser((ScriptArguments, IDILConfig))  # type: ignore[arg-type]
    from_file = len(sys.argv) == 2 and sys.argv[1].endswith(".json")
    script, args = parser.parse_json_file(sys.argv[1]) if from_file else parser.parse_args_into_dataclasses()
    if bool(script.dataset_name) == bool(script.train_file):
        parser.error("give either --dataset_name or --train_file")
    train = script.train_file or ":".join(filter(None, [script.dataset_name, script.dataset_config_name]))

    trainer = IDILTrainer(script.model_name_or_path, args, train_dataset=train, eval_dataset=script.validation_file)
    trainer.train(resume_from_checkpoint=args.resume_from_checkpoint)
    trainer.log_metrics("eval", trainer.evaluate())
    if args.push_to_hub:
        trainer.push_to_hub(license=script.license)
    else:
        trainer.save_model()


if __name__ == "__main__":
    main()
