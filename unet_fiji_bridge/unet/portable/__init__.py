"""Networks as TorchScript that other programs run: from an image to maps of the same size.

deepImageJ runs them on PyTorch 2.0. So scripted code calls torch's operators directly: a function of
`torch.nn.functional` would be saved with all its branches, and with them the newest operators.
"""
