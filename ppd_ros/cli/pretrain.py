"""`ppd pretrain`: makes the steering weights that `ppd train` starts from."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from ppd_ros.cli.arguments import add_device, open_device, positive, seed
from ppd_ros.errors import PpdError

UPDATES = 7000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        help="the weights; a checkpoint lies beside them meanwhile",
    )
    parser.add_argument(
        "--part",
        choices=["steering", "following"],
        default="steering",
        help="the network that steers alone, or the one that follows timetables",
    )
    parser.add_argument("--updates", type=lambda text: max(1, int(positive(text))), default=UPDATES)
    parser.add_argument("--seed", type=seed, default=0)
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    from ppd_ros.scene.output import check_output

    if args.out.suffix == ".checkpoint":
        raise PpdError(f"{args.out}: its checkpoint takes that name; end it in .safetensors")
    check_output(args.out, "steering")

    import torch.distributed as distributed
    from tqdm import tqdm

    from ppd_ros.training.pretraining import pretrain

    rank = os.environ.get("LOCAL_RANK")  # set by torchrun
    device = open_device(f"cuda:{rank}" if rank and args.device == "cuda" else args.device)
    if rank:
        # Left to choose, PyTorch sets up only NCCL where there is a GPU, even for --device cpu.
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    command = f"ppd pretrain --out {args.out.name} --updates {args.updates} --seed {args.seed}"
    command += f" --part {args.part}"
    with tqdm(total=args.updates, unit="update", disable=rank not in (None, "0") or None) as bar:
        for update, loss in pretrain(args.out, args.updates, args.seed, device, command, args.part):
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update(update - bar.n)
    if rank:
        distributed.destroy_process_group()
    if rank in (None, "0"):
        use = (
            "with `ppd train --steering`"
            if args.part == "steering"
            else "in place of models/following.safetensors"
        )
        print(f"Wrote {args.out} after {args.updates} updates. Use it {use}.")
    return 0
