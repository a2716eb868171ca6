from .ops.swiglu import swiglu as swiglu
