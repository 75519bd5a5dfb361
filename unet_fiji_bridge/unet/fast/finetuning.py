"""Starting a network from the weights of another model."""

import torch

from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.prediction import network_of
from unet_fiji_bridge.values.model import Model


def inherit(network: Network, model: Model, base: Model) -> None:
    """Copy into `network`, which is `model`'s, all of `base` that fits, and say what does not."""
    old, new = network_of(base).state_dict(), network.state_dict()
    entry = "down.0.convolution.weight"
    for name in new.keys() - {entry, "head.weight", "head.bias"}:
        new[name].copy_(old[name])

    shared = min(old[entry].shape[1], new[entry].shape[1])
    new[entry].zero_()[:, :shared] = old[entry][:, :shared]
    if model.channels != base.channels:
        kept = min(model.channels, base.channels)
        say(
            f"{base.name} takes {base.channels} channel(s) and this model {model.channels}: "
            f"the first {kept} keep their weights."
        )

    if model.finds != base.finds:
        say(f"{base.name} finds {base.finds} and this model {model.finds}: its last layer starts afresh.")
        return
    # The classes are the head's last rows.
    first_class = len(new["head.bias"]) - len(model.class_names)
    source_of = {name: base.class_names.index(name) for name in model.class_names if name in base.class_names}
    if len(model.class_names) == len(base.class_names) == 1:
        source_of = {model.class_names[0]: 0}
    rows = [*range(first_class), *(first_class + model.class_names.index(name) for name in source_of)]
    old_rows = [*range(first_class), *(first_class + index for index in source_of.values())]
    for name in ("head.weight", "head.bias"):
        new[name][torch.tensor(rows, dtype=torch.long)] = old[name][torch.tensor(old_rows, dtype=torch.long)]
    if fresh := [name for name in model.class_names if name not in source_of]:
        say(f"{base.name} does not know the class(es) {', '.join(fresh)}: they start afresh.")
    if dropped := [name for index, name in enumerate(base.class_names) if index not in source_of.values()]:
        say(f"The class(es) {', '.join(dropped)} of {base.name} are not annotated here, and are dropped.")
