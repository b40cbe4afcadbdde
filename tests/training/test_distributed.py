"""Under `torchrun` this file is also the script that each rank runs."""

import json
import os
import socket
import sys
from pathlib import Path

import pytest
import torch

from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from hf_selfood.cli.main import main
from tests import tiny

LOSSES = ("idil", "idil_ce", "idil_ce on broad labels", "crl", "rcl")


def work(folder, encoder, ranks):
    """Five steps with each loss on batches of 16 rows in all, a fit, and `selfood predict`."""
    found = {}
    for loss in LOSSES:
        plain = {"optim": "sgd", "learning_rate": 0.01, "warmup_steps": 0, "logging_steps": 1, "max_grad_norm": 0}
        args = tiny.arguments(folder, IDILConfig, loss=loss.split()[0], max_steps=5, refit_head=False, **plain)
        args.per_device_train_batch_size, args.batch_by_length = 16 // ranks, False
        train = tiny.shuffled(tiny.rows(300)) if "broad" in loss else tiny.rows(96)
        trainer = IDILTrainer(tiny.still(), args, None, train, tiny.rows(30, 1), tiny.tokenizer())
        trainer.train()
        assert trainer.detector.info["reads_untuned"] == ("broad" in loss)
        found[loss] = {
            "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
            "moved": [
                (new - old).detach()
                for new, old in zip(trainer.model.parameters(), tiny.still().parameters(), strict=True)
            ],
        }
    small = IDILTrainer(tiny.still(), args, None, tiny.rows(96), None, tiny.tokenizer())
    small.train()
    found["cross-fitted rows"] = len(small.detector.calibration.scores)
    found["fit"] = torch.from_numpy(OODDetector.fit(encoder, tiny.rows(900)).score(tiny.strange(9)))
    assert (
        main(["predict", str(folder / "detector"), str(folder / "in.csv"), "--output", str(folder / f"{ranks}.jsonl")])
        == 0
    )
    return found


def test_two_ranks_give_what_one_process_gives_on_the_joined_batch(tmp_path, encoder_folder, detector):
    detector.save_pretrained(tmp_path / "detector")
    tiny.write_csv(tmp_path / "in.csv", tiny.rows(2500, 2))
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc_per_node",
        2,
        "--master_addr",
        "127.0.0.1",
        "--master_port",
        free_port(),
    ]
    tiny.python(*launch, "-m", "tests.training.test_distributed", tmp_path, encoder_folder, timeout=600)
    torch.testing.assert_close(
        torch.load(tmp_path / "found.pt"), work(tmp_path, encoder_folder, 1), atol=2e-5, rtol=1e-3
    )
    one, two = (
        [json.loads(line) for line in (tmp_path / f"{ranks}.jsonl").read_text().splitlines()] for ranks in (1, 2)
    )
    assert two == [pytest.approx(row, abs=1e-4) for row in one]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


if __name__ == "__main__":
    result = work(Path(sys.argv[1]), sys.argv[2], 2)
    if torch.distributed.get_rank() == 0:
        torch.save(result, Path(sys.argv[1], "found.pt"))
    torch.distributed.barrier()
    os._exit(0)  # gloo sometimes aborts while the interpreter shuts down
