"""Uses the installed package `fast_net`, whose Norm has gradients and whose gate has none."""

import copy
import pickle
import sys

import fast_net
import net
import torch

assert not any(name.startswith("warpsmith") and "device" not in name for name in sys.modules)
torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
original = net.Model()
model = fast_net.apply(copy.deepcopy(original))
x = net.get_inputs()["x"]


def check(taken, x=x, function=model, gradients=False):
    """`taken` is how often the kernels of Norm and of gate must run."""
    before = [own.runs for own in fast_net.OPERATORS]
    with torch.set_grad_enabled(gradients):
        got = function(x)
        ran = [own.runs - old for own, old in zip(fast_net.OPERATORS, before, strict=True)]
        assert ran == taken, (ran, taken, fast_net.counts())
        wanted = original(x)
    torch.testing.assert_close(got, wanted)
    if gradients:
        ours, theirs = (
            torch.autograd.grad(y.sum(), list(own.parameters()))
            for y, own in ((got, model), (wanted, original))
        )
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


check([2, 1])
check([2, 1], x[:2, :7].contiguous())
check([2, 0], gradients=True)
assert fast_net.counts()["gate"]["reason"] == "the gradient of a was not checked"
check([0, 0], x.repeat(1, 2, 1))
check([0, 0], x[0])
check([1, 1], x.transpose(0, 1).contiguous().transpose(0, 1))
check([2, 1], torch.cat([x.flatten()[:1], x.flatten()])[1:].view_as(x))
with torch.autocast(x.device.type, torch.bfloat16):
    check([0, 0])
for own in (model, original):
    own.double()
check([0, 0], x.double())
for own in (model, original):
    own.float().first.eps = 0.1
check([1, 1])
assert fast_net.counts()["Norm"]["reason"] == "eps differs from the judged 1e-05"

backend = "inductor" if x.is_cuda else "aot_eager"
compiled = torch.compile(model, fullgraph=True, backend=backend)
check([1, 1], function=compiled)
check([1, 1], x[:3, :9].contiguous(), compiled)
check([0, 0], x.repeat(1, 2, 1), compiled)
check([1, 0], function=compiled, gradients=True)
symbolic = torch.compile(lambda x: model(x), fullgraph=True, dynamic=True, backend=backend)
check([1, 1], function=symbolic)
check([1, 1], x[:1, :1].contiguous(), symbolic)
if x.is_cuda:
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        replayed = model(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(replayed, original(x))

tangents = [torch.func.jvp(own, (x,), (x,))[1] for own in (model, original)]
torch.testing.assert_close(*tangents)

# With nothing else changed, compiled code must notice each swap.
alone = torch.nn.Sequential(net.Norm())
compiled_alone = torch.compile(alone, fullgraph=True, backend=backend)
for change, taken in ((fast_net.undo, 0), (fast_net.apply, 1), (fast_net.undo, 0)):
    change(alone)
    before = fast_net.OPERATORS[0].runs
    with torch.no_grad():
        compiled_alone(x), compiled_alone(x)
    assert fast_net.OPERATORS[0].runs - before == 2 * taken

# In one graph, each call gets its own answer, and a change of a setting is still noticed.
norm, longer = fast_net.apply(alone)[0], x.repeat(1, 2, 1)
mixed = torch.compile(
    lambda: [norm(own) for own in (x, longer, x)], fullgraph=True, backend=backend
)
for eps, taken in ((1e-5, 2), (0.1, 0)):
    norm.eps = eps
    before = fast_net.OPERATORS[0].runs
    with torch.no_grad():
        torch.testing.assert_close(mixed()[1], net.Norm.forward(norm, longer))
    assert fast_net.OPERATORS[0].runs - before == taken
fast_net.undo(alone)

assert type(pickle.loads(pickle.dumps(model)).first) is net.Norm
assert type(fast_net.undo(model).first) is net.Norm
check([0, 0])
check([0, 0], function=compiled)
try:
    fast_net.norm(x.half(), model.first.weight.detach())
    raise AssertionError("it took FP16")
except ValueError as refusal:
    assert "x was judged as torch.float32" in str(refusal)
try:
    torch.ops.fast_net.norm(x.half(), model.first.weight.detach())
    raise AssertionError("its operator took FP16 at sizes that it had run in FP32")
except ValueError as refusal:
    assert "x was judged as torch.float32" in str(refusal)


class Norm(net.Norm):
    def forward(self, x):
        return -super().forward(x)


model.second = original.second = Norm()
fast_net.apply(model)
check([0, 1])
print("all is well")
