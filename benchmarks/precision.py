"""What bfloat16 does to AP: python benchmarks/precision.py [DATA_SET [MODEL]]

UNET_FIJI_DATA names the public data. A CPU without bfloat16 emulates it here, slowly.
"""

import sys
from unittest.mock import patch

import cases

import unet_fiji_bridge as bridge


def precision(data_set: str = "dsb2018", model: str = "general") -> str:
    test = cases.images_of(data_set, "test")
    with patch("unet_fiji_bridge.unet.devices._has_bfloat16", return_value=True):
        reduced, exact = (
            bridge.evaluate(test, model=model, precision=each).overall.segmentation[0.5].ap
            for each in ("auto", "float32")
        )
    return f"precision: on {data_set}, AP 0.5 is {reduced:.4f} in bfloat16 and {exact:.4f} in float32"


if __name__ == "__main__":
    print(precision(*sys.argv[1:]))
