"""Show how an image's annotations are understood."""

from typing import Unpack

from unet_fiji_bridge.annotations.notes import mention
from unet_fiji_bridge.annotations.options import AnnotationOptions
from unet_fiji_bridge.annotations.sources import Data, Source, read_examples
from unet_fiji_bridge.annotations.summary import describe
from unet_fiji_bridge.commands.data import listed
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import Example


def inspect(
    image: Data | Source, *, preview: PathLike | None = None, **options: Unpack[AnnotationOptions]
) -> list[Example]:
    """Say which classes, objects and ignored area training would see, and return the examples.

    `image` is an annotated image, a folder of them, an `(image, labels)` pair, or a list of any of these.
    `preview` names a picture to write, of the labels over up to nine planes.
    """
    examples = read_examples(listed(image), doubt=mention, **options)
    say(describe(examples))
    if preview is not None:
        from unet_fiji_bridge.results import picture

        refuse_overwriting([preview], [path for example in examples for path in example.files])
        picture.save_picture(preview, picture.preview(examples))
        say(f"Wrote {preview}")
    return examples
