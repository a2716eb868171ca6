import os

import torch
from torch.utils.cpp_extension import load

here = os.path.dirname(os.path.abspath(__file__))
load(name="myext", sources=[os.path.join(here, "myext/csrc/rmsnorm.cu")], is_python_module=False)


def run(x, w):
    return torch.ops.myext.rmsnorm(x, w)
