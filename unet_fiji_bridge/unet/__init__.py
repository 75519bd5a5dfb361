"""U-Nets. The modules here serve both the `fast` and the `classic` method, in 2D and 3D."""

import os
from pathlib import Path

# Faulting in the pages of each new feature map takes a tenth of a wide network's time. torch reads this
# when it first allocates.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
