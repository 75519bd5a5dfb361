"""Make the shipped wound model: python scripts/train_wound_model.py DATA_FOLDER/bbbc019-sn15"""

import argparse
from dataclasses import replace
from pathlib import Path

from unet_fiji_bridge import train
from unet_fiji_bridge.annotations.sources import Pair, read_examples
from unet_fiji_bridge.commands.wound import SHIPPED_MODEL
from unet_fiji_bridge.values.labels import Example

PIXEL_SIZE_UM = 1.24
FALSE_STRIP_PX = 8


def as_wound(example: Example) -> Pair:
    """The masks show the cells, with a false strip of them where the wound meets the left and right edges."""
    kept = slice(FALSE_STRIP_PX, -FALSE_STRIP_PX)
    image = replace(example.image, pixels=example.image.pixels[..., kept])
    return image, example.labels.instances[0, 0, :, kept] == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=SHIPPED_MODEL)
    arguments = parser.parse_args()
    data = [as_wound(example) for example in read_examples(arguments.data)]
    train(data, arguments.output, method="multicellseg", drawn="wound", pixel_size=PIXEL_SIZE_UM)


if __name__ == "__main__":
    main()
