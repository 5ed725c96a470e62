"""The compiled unroll as one step of autograd, so that losses stay plain PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ray_imitation.kernels import layout, unroll
from ray_imitation.kernels.layout import Parameters
from ray_imitation.kernels.unroll import Course
from ray_imitation.kernels.workspace import Workspace, Workspaces


def logits_of(course: Course, workspaces: Workspaces, parameters: Sequence[Tensor]) -> Tensor:
    """Returns [choices, rows, outputs]. The parameters are in the order of `Parameters`."""
    if torch.is_grad_enabled():
        return _Unroll.apply(course, workspaces, *parameters)
    workspace = workspaces.lend(len(course.read), borrower=None)
    return _forward(course, workspace, _arrays(parameters), keep=False)


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, course: Course, workspaces: Workspaces, *parameters: Tensor) -> Tensor:
        ctx.course, ctx.parameters = course, _arrays(parameters)
        ctx.workspace = workspaces.lend(len(course.read), borrower=ctx)
        return _forward(course, ctx.workspace, ctx.parameters, keep=True)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        course, space = ctx.course, ctx.workspace
        d_array = d_logits.contiguous().numpy()
        unroll.backward(space.weights, course, space.trace, space.room, d_array, space.gradients)
        result = Parameters(*map(np.empty_like, ctx.parameters))
        layout.gather(ctx.parameters, course.objects, space.weights, space.gradients, result)
        d_array.reshape(len(d_array), -1).sum(1, out=result.head_bias)
        return None, None, *map(torch.from_numpy, result)


def _forward(course: Course, space: Workspace, parameters: Parameters, keep: bool) -> Tensor:
    rows, levels = course.read.shape
    outputs = levels - 1 if space.weights.every_step else 1
    logits = np.empty((len(parameters.head), rows, outputs), np.float32)
    layout.arrange(parameters, course.objects, space.weights)
    unroll.forward(space.weights, course, space.trace, space.room, keep, logits)
    return torch.from_numpy(logits)


def _arrays(parameters: Sequence[Tensor]) -> Parameters:
    return Parameters(*map(Tensor.numpy, parameters))
