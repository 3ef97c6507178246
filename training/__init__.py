"""What runs at a desk: training, evaluation and export."""

import os

# Huge pages for large tensors: on a CPU, fresh small pages cost a step a third of its time.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
