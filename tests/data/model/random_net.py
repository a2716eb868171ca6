"""Both kinds of chance lie between the parts that are replaced and the output."""

import net
import torch

get_inputs = net.get_inputs


class Model(net.Model):
    def forward(self, x):
        kept = torch.empty(len(x), 1, 1, device=x.device).bernoulli_(0.9)
        kept = kept * torch.rand(len(x), 1, 1, device=x.device)
        return torch.nn.functional.dropout(super().forward(x), 0.5, self.training) * kept
