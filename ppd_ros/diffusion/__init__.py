"""Physically Plausible Reverse Diffusion, for any state, q, path, M and D.

| Symbol | Meaning |
| --- | --- |
| x | A batch of states: a tensor, or anything else with `detach()` |
| x0 | Finished examples. (In flow matching, x0 is the noise; here it is not) |
| q | `q(x0)` gives a mess ε for each example |
| t, T | Steps left, a tensor with one entry for each example; and the steps in all |
| path | `path(x0, ε)` gives the states x_t between them, from x_0 = x0 to x_T |
| M | `M(x, t)` gives velocities |
| D | `D(x, v)` gives the next state, differentiably |
| L | `L(x_t, x)` is the loss for reaching x in place of x_t |
"""
